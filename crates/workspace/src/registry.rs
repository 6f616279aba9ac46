//! `registry.json`: one entry for each repository, for tools that read no YAML.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::folder::{self, Folder, Writer};
use crate::profile::unknown_field;
use crate::{Error, Profile, Repo, config};

const VERSION: u64 = 1;
/// The format allows no more in `owns`, `endpoints`, `emits` and `consumes`.
pub(crate) const MAX_ITEMS: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Registry {
    version: u64,
    generated_at: String,
    pub repos: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entry {
    pub name: String,
    pub path: String,
    agent_type: String,
    agent_file: String,
    context_file: String,
    #[serde(flatten)]
    pub profile: Profile,
    pub fingerprint: String,
    pub last_indexed: Timestamp,
    pub user_edited: bool,
}

impl Entry {
    pub fn new(repo: &Repo, profile: &Profile, fingerprint: String, now: Timestamp) -> Self {
        Self {
            name: repo.name.clone(),
            path: path_of(repo),
            agent_type: format!("repo-{}", repo.name),
            agent_file: folder::agent(&repo.name),
            context_file: folder::context(&repo.name),
            profile: capped(profile),
            fingerprint,
            last_indexed: whole_seconds(now),
            user_edited: false,
        }
    }

    /// As the file holds it: the format wants even the empty lists.
    pub fn to_value(&self) -> Value {
        let mut entry = json!(self);
        for list in Profile::LISTS {
            if entry.get(list).is_none() {
                entry[list] = json!([]);
            }
        }
        entry
    }
}

pub(crate) fn path_of(repo: &Repo) -> String {
    match repo.path.as_str() {
        "." => "./".into(),
        path if path.starts_with("../") => path.into(),
        path => format!("./{path}"),
    }
}

/// As much of a profile as an entry can hold.
pub(crate) fn capped(profile: &Profile) -> Profile {
    let mut profile = profile.clone();
    let Profile { owns, endpoints, emits, consumes, .. } = &mut profile;
    for list in [owns, endpoints, emits, consumes] {
        list.truncate(MAX_ITEMS);
    }
    profile
}

pub(crate) fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

impl Registry {
    pub fn empty() -> Self {
        Self { version: VERSION, generated_at: String::new(), repos: Vec::new() }
    }

    pub fn load(folder: Folder) -> Result<Option<Self>, Error> {
        Self::parse(folder).map_err(|error| match error {
            Error::Broken { .. } => Error::BrokenRegistry(Box::new(error)),
            other => other,
        })
    }

    fn parse(folder: Folder) -> Result<Option<Self>, Error> {
        let Some(given) = folder.read_json::<Value>(folder::REGISTRY)? else { return Ok(None) };
        let path = folder.path(folder::REGISTRY);
        if let Some(version) = given["version"].as_u64().filter(|version| *version > VERSION) {
            return Err(Error::Newer { path, version });
        }
        let registry =
            Self::deserialize(&given).map_err(|error| Error::broken(&path, error.to_string()))?;
        for (position, entry) in registry.repos.iter().enumerate() {
            let name = &entry.name;
            let problem = if !config::is_name(name) {
                format!("{name:?} cannot be the name of a repository")
            } else if registry.repos[..position].iter().any(|earlier| earlier.name == *name) {
                format!("two entries are named {name:?}")
            } else if let Some(field) = unknown_field(&given["repos"][position], &json!(entry)) {
                // Saving would drop it.
                format!("{name} has the unknown field {field}")
            } else {
                continue;
            };
            return Err(Error::broken(&path, problem));
        }
        Ok(Some(registry))
    }

    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.repos.iter().find(|entry| entry.name == name)
    }

    pub fn upsert(&mut self, entry: Entry) {
        match self.repos.iter_mut().find(|known| known.name == entry.name) {
            Some(known) => *known = entry,
            None => self.repos.push(entry),
        }
    }

    pub fn save(&self, writer: &Writer, now: Timestamp) -> Result<(), Error> {
        let mut value =
            json!(Self { generated_at: whole_seconds(now).to_string(), ..self.clone() });
        value["repos"] = self.repos.iter().map(Entry::to_value).collect();
        writer.write_json(folder::REGISTRY, &value)
    }
}
