//! Registry entries as other tools read and write them. None of this needs `init`.

use std::cell::LazyCell;

use jiff::Timestamp;
use kapell_index::Index;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::observe::Observer;
use crate::profile::unknown_field;
use crate::registry::{self, Entry, MAX_ITEMS, Registry};
use crate::update::Update;
use crate::{Error, Profile, Repo, Workspace, config, folder, render};

/// The fields that follow from an entry's name.
const DERIVED: [&str; 4] = ["name", "agentType", "agentFile", "contextFile"];

impl Workspace {
    /// The registry's entries, then what `init` would record for each repository that it lacks.
    pub fn entries(&self, index: &Index, now: Timestamp) -> Result<Vec<Value>, Error> {
        let mut registry = Registry::load(self.folder())?.unwrap_or_else(Registry::empty);
        let observer = LazyCell::new(|| Observer::new(index));
        for repo in &self.repos {
            if registry.entry(&repo.name).is_none() {
                let written = self.context(&repo.name)?.map(|context| context.profile);
                let profile = written.unwrap_or_else(|| observer.profile(&repo.name));
                registry.upsert(Entry::new(repo, &profile, index.fingerprint(&repo.name), now));
            }
        }
        Ok(registry.repos.iter().map(Entry::to_value).collect())
    }

    pub fn entry(&self, index: &Index, name: &str, now: Timestamp) -> Result<Value, Error> {
        let entries = self.entries(index, now)?;
        entries.iter().find(|entry| entry["name"] == name).cloned().ok_or_else(|| {
            let known = entries.iter().filter_map(|entry| entry["name"].as_str());
            Error::UnknownRepo { name: name.to_owned(), known: known.map(String::from).collect() }
        })
    }

    /// Replaces the fields that `patch` names, and marks the entry as edited.
    pub fn patch_entry(
        &self,
        index: &Index,
        name: &str,
        patch: &Map<String, Value>,
        now: Timestamp,
    ) -> Result<Value, Error> {
        self.put(index, patch, now, |update| {
            let mut entry = match update.and_then(|update| update.registry.entry(name)) {
                Some(entry) => entry.clone(),
                None => Entry::deserialize(self.entry(index, name, now)?).expect("an entry"),
            };
            // A person's edits that `sync` has not taken in yet must outlast the patch.
            if let Some((update, context)) = update.zip(self.context(name)?) {
                entry.profile = update.written_profile(name, &context);
            }
            let mut entry = self.overlay(&entry, patch)?;
            entry.user_edited = true;
            Ok(entry)
        })
    }

    /// Adds an entry, or replaces the one of that name. Its repository need not be on disk yet.
    pub fn register_entry(
        &self,
        index: &Index,
        given: &Map<String, Value>,
        now: Timestamp,
    ) -> Result<Value, Error> {
        let name = given.get("name").and_then(Value::as_str).filter(|name| config::is_name(name));
        let name = name.ok_or_else(|| bad("`name` must be the name of a folder, with no slash"))?;
        let blank = match self.on_disk(name) {
            Some(repo) => Entry::new(repo, &Profile::default(), index.fingerprint(name), now),
            None => {
                let (name, path) = (name.to_owned(), name.to_owned());
                let repo = Repo { dir: self.root.join(&name), name, path, git_root: None };
                Entry::new(&repo, &Profile::default(), format!("sha256:{:064}", 0), now)
            }
        };
        self.put(index, given, now, |_| self.overlay(&blank, given))
    }

    /// Saves an entry, and the same fields in its context file, which is what routing reads.
    fn put(
        &self,
        index: &Index,
        given: &Map<String, Value>,
        now: Timestamp,
        make: impl Fn(Option<&Update>) -> Result<Entry, Error>,
    ) -> Result<Value, Error> {
        // Taking the lock creates a folder, and a refusal must leave nothing behind.
        make(None)?;
        let mut update = Update::begin(self, now, false)?;
        let mut entry = make(Some(&update))?;
        if let Some(repo) = self.on_disk(&entry.name) {
            let context = update.context_of(repo, index, &Observer::new(index))?;
            if given.contains_key("owns") {
                // Repeating what the index had only guessed makes it a person's word.
                let guessed = &mut update.ledger.record(&repo.name).generated.owns;
                guessed.retain(|word| !entry.profile.owns.contains(word));
            }
            update.write_context(&repo.name, &context, &entry.profile)?;
            update.writer.create(&folder::notes(&repo.name), || render::notes(index, repo))?;
            update.write_specialist(repo, &entry.profile)?;
        }
        entry.profile = registry::capped(&entry.profile);
        let saved = entry.to_value();
        update.register(entry);
        update.finish().map(|_| saved)
    }

    /// `base` with the `given` fields in place of its own, if that is a valid entry.
    fn overlay(&self, base: &Entry, given: &Map<String, Value>) -> Result<Entry, Error> {
        let mut all = json!(base);
        for (field, value) in given {
            if DERIVED.contains(&&**field) && all[field] != *value {
                return Err(bad(format!("`{field}` must be {}", all[field])));
            }
            if value.as_array().is_some_and(|items| items.len() > MAX_ITEMS) {
                return Err(bad(format!("`{field}` has more than {MAX_ITEMS} items")));
            }
            all[field] = value.clone();
            // Field by field, so that the error can name the one at fault.
            Entry::deserialize(&all).map_err(|error| bad(format!("`{field}`: {error}")))?;
        }
        let entry = Entry::deserialize(&all).expect("checked above");
        if let Some(field) = unknown_field(&all, &json!(entry)) {
            return Err(bad(format!("`{field}` is not one of its fields")));
        }
        let digits = entry.fingerprint.strip_prefix("sha256:").unwrap_or_default();
        if given.contains_key("fingerprint") && (digits.len() != 64 || hex::decode(digits).is_err())
        {
            return Err(bad("`fingerprint` must be sha256: and 64 hex digits"));
        }
        if given.contains_key("path") {
            self.check_path(&entry)?;
        }
        Ok(entry)
    }

    fn check_path(&self, Entry { name, path, .. }: &Entry) -> Result<(), Error> {
        let is_at = |repo: &Repo| {
            registry::path_of(repo).trim_end_matches('/') == path.trim_end_matches('/')
        };
        match (self.on_disk(name), self.repos.iter().find(|repo| is_at(repo))) {
            (Some(repo), _) if is_at(repo) => Ok(()),
            (Some(repo), _) => Err(bad(format!("{name} is at {}", registry::path_of(repo)))),
            (None, Some(other)) => Err(bad(format!("{path} is the repository {}", other.name))),
            (None, None) => {
                let rest = path.strip_prefix("./").unwrap_or(path.trim_start_matches("../"));
                let is_plain = rest.trim_end_matches('/').split('/').all(config::is_name);
                (rest != path && is_plain)
                    .then_some(())
                    .ok_or_else(|| bad("`path` must be like ./orders or ../orders"))
            }
        }
    }

    fn on_disk(&self, name: &str) -> Option<&Repo> {
        self.repos.iter().find(|repo| repo.name == name)
    }
}

fn bad(problem: impl Into<String>) -> Error {
    Error::BadEntry(problem.into())
}
