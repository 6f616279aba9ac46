//! One locked update of a workspace's files: what `init`, `sync` and `edit` have in common.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::context::Context;
use crate::folder::{self, Writer};
use crate::ledger::{self, Ledger};
use crate::registry::{self, Entry, MAX_ITEMS, Registry};
use crate::{Error, Profile, Repo, Workspace, frontmatter, render};

/// How one field changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Difference {
    /// Such as `owns` or `owner.team`.
    pub field: String,
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

pub(crate) struct Update<'a> {
    pub workspace: &'a Workspace,
    pub writer: Writer<'a>,
    pub registry: Registry,
    pub ledger: Ledger,
    pub warnings: Vec<String>,
    now: Timestamp,
    entries_before: Vec<Entry>,
}

impl<'a> Update<'a> {
    /// With `repair`, a damaged registry is set aside and counts as empty.
    pub fn begin(workspace: &'a Workspace, now: Timestamp, repair: bool) -> Result<Self, Error> {
        let writer = workspace.folder().lock()?;
        let ledger = Ledger::load(workspace.folder())?;
        let mut warnings = Vec::new();
        let registry = match Registry::load(workspace.folder()) {
            Err(Error::BrokenRegistry(cause)) if repair => {
                // The context files are about to be its only source, so they must all parse.
                workspace.hints()?;
                let copy = writer.set_aside(folder::REGISTRY)?;
                warnings
                    .push(format!("rebuilt the registry and kept the old one as {copy}: {cause}"));
                None
            }
            other => other?,
        };
        let registry = registry.unwrap_or_else(Registry::empty);
        let entries_before = registry.repos.clone();
        Ok(Self { workspace, writer, registry, ledger, warnings, now, entries_before })
    }

    /// The context's fields, and those that another tool wrote into the registry alone.
    pub fn written_profile(&self, name: &str, context: &Context) -> Profile {
        let Some(entry) = self.registry.entry(name) else { return context.profile.clone() };
        let was_patched = match self.ledger.of(name).registered {
            Some(digest) => digest != ledger::profile_digest(&entry.profile),
            None => entry.user_edited,
        };
        if was_patched {
            context.profile.with_rest_of(&entry.profile)
        } else {
            context.profile.clone()
        }
    }

    pub fn write_context(
        &mut self,
        name: &str,
        context: &Context,
        profile: &Profile,
    ) -> Result<(), Error> {
        let file = folder::context(name);
        if let Some(field) = context.unknown_field() {
            self.warnings.push(format!("{file}: the field {field} is not one that kapell knows"));
        }
        if registry::capped(profile) != *profile {
            self.warnings.push(format!(
                "{file}: the registry holds only the first {MAX_ITEMS} items of a list"
            ));
        }
        if *profile == context.profile {
            return Ok(());
        }
        let text = frontmatter::rewrite(&self.workspace.folder().path(&file), context, profile)?;
        self.writer.write(&file, &text)
    }

    pub fn register(&mut self, entry: Entry) {
        self.ledger.record(&entry.name).registered = Some(ledger::profile_digest(&entry.profile));
        self.registry.upsert(entry);
    }

    /// Writes the specialist file, unless a person or another tool has.
    pub fn write_specialist(&mut self, repo: &Repo, profile: &Profile) -> Result<(), Error> {
        let (file, text) = (folder::agent(&repo.name), render::specialist(repo, profile));
        let on_disk = self.workspace.folder().read(&file)?.map(|text| ledger::digest(&text));
        let (record, wanted) = (self.ledger.record(&repo.name), Some(ledger::digest(&text)));
        if on_disk != wanted && (on_disk.is_none() || on_disk == record.specialist) {
            self.writer.write(&file, &text)?;
            record.specialist = wanted;
        }
        Ok(())
    }

    /// Saves, and returns the warnings.
    pub fn finish(self) -> Result<Vec<String>, Error> {
        if self.registry.repos != self.entries_before {
            if self.registry.repos.is_empty() {
                self.writer.remove(folder::REGISTRY)?;
            } else {
                self.registry.save(&self.writer, self.now)?;
            }
        }
        self.ledger.save(&self.writer)?;
        Ok(self.warnings)
    }
}

pub(crate) fn differences(before: &Profile, after: &Profile) -> Vec<Difference> {
    let (before, after) = (flatten(before), flatten(after));
    let mut fields: Vec<&String> = Vec::new();
    for (field, _) in after.iter().chain(&before) {
        if !fields.contains(&field) {
            fields.push(field);
        }
    }
    let only =
        |these: &[(String, String)], those: &[(String, String)], field: &String| -> Vec<String> {
            let items = these.iter().filter(|item| item.0 == *field && !those.contains(item));
            items.map(|(_, value)| value.clone()).collect()
        };
    let difference = |field: &String| Difference {
        field: field.clone(),
        added: only(&after, &before, field),
        removed: only(&before, &after, field),
    };
    let all = fields.into_iter().map(difference);
    all.filter(|difference| difference.added.len() + difference.removed.len() > 0).collect()
}

/// Every value, with its field.
fn flatten(profile: &Profile) -> Vec<(String, String)> {
    fn visit(field: &str, value: &Value, all: &mut Vec<(String, String)>) {
        match value {
            Value::Object(fields) => {
                for (key, value) in fields {
                    visit(format!("{field}.{key}").trim_start_matches('.'), value, all);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| visit(field, item, all)),
            Value::String(text) => all.push((field.to_owned(), text.clone())),
            other => all.push((field.to_owned(), other.to_string())),
        }
    }
    let mut all = Vec::new();
    visit("", &Value::Object(profile.fields()), &mut all);
    all
}
