//! `edit`: changing a repository's fields, and taking them into the registry.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::profile::unknown_field;
use crate::update::{Update, differences};
use crate::{Difference, Error, Profile, Workspace, folder, registry};

/// A field is named as in the file: `owns`, or `owner.team`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    Add {
        field: String,
        item: String,
    },
    Remove {
        field: String,
        item: String,
    },
    /// A list is given with commas, and an empty value clears the field.
    Set {
        field: String,
        value: String,
    },
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Edited {
    pub repo: String,
    pub file: PathBuf,
    pub profile: Profile,
    /// Against the registry, or against the file if the repository is not registered yet.
    pub differences: Vec<Difference>,
    pub warnings: Vec<String>,
}

impl Workspace {
    /// Where a repository's context file is, whether or not it parses.
    pub fn context_file(&self, name: &str) -> Result<PathBuf, Error> {
        let name = &self.service(name)?.name;
        let file = folder::context(name);
        self.folder().read(&file)?.ok_or_else(|| Error::NoContext { name: name.clone() })?;
        Ok(self.folder().path(&file))
    }

    /// Applies `changes`, all or none, and registers the fields as they then stand in the file.
    pub fn edit(&self, name: &str, changes: &[Change], now: Timestamp) -> Result<Edited, Error> {
        let file = self.context_file(name)?;
        let repo = self.service(name)?;
        let name = &repo.name;
        let mut update = Update::begin(self, now, false)?;
        let context = self.context(name)?.ok_or_else(|| Error::NoContext { name: name.clone() })?;
        let mut profile = update.written_profile(name, &context);
        for change in changes {
            profile = change.apply(&profile)?;
            // Adding what the index had only guessed makes it a person's word.
            if let Change::Add { field, item } = change {
                let lists = update.ledger.record(name).generated.lists();
                for (_, list) in
                    Profile::LISTS.into_iter().zip(lists).filter(|(known, _)| known == field)
                {
                    list.retain(|generated| generated != item);
                }
            }
        }
        update.write_context(name, &context, &profile)?;
        let differences = match update.registry.entry(name).cloned() {
            Some(mut entry) => {
                let before = std::mem::replace(&mut entry.profile, registry::capped(&profile));
                entry.user_edited |= entry.profile != before;
                let differences = differences(&before, &entry.profile);
                update.register(entry);
                update.write_specialist(repo, &profile)?;
                differences
            }
            None => differences(&context.profile, &profile),
        };
        Ok(Edited { repo: name.clone(), file, profile, differences, warnings: update.finish()? })
    }
}

impl Change {
    fn apply(&self, profile: &Profile) -> Result<Profile, Error> {
        let (Self::Add { field, .. } | Self::Remove { field, .. } | Self::Set { field, .. }) = self;
        let bad = |problem: &str| Error::BadEdit(format!("{field} {problem}"));
        let with = |value: Value| {
            let mut fields = Value::Object(profile.fields());
            *slot(&mut fields, field).ok_or_else(|| bad("is not a field of a context file"))? =
                value;
            let changed: Profile = serde_json::from_value(fields.clone())
                .map_err(|_| bad("cannot hold that value"))?;
            match unknown_field(&fields, &Value::Object(changed.fields())) {
                Some(_) => Err(bad("is not a field of a context file")),
                None => Ok(changed),
            }
        };
        let mut fields = Value::Object(profile.fields());
        let mut items =
            slot(&mut fields, field).and_then(|list| list.as_array().cloned()).unwrap_or_default();
        match self {
            Self::Add { item, .. } => items.push(item.as_str().into()),
            Self::Remove { item, .. } => {
                let position = items.iter().position(|known| known == item);
                items.remove(position.ok_or_else(|| bad(&format!("does not hold {item:?}")))?);
            }
            Self::Set { value, .. } if value.is_empty() => return with(Value::Null),
            Self::Set { value, .. } => {
                let flag = value.parse::<bool>().ok().filter(|_| field.ends_with(".idempotent"));
                return with(flag.map_or_else(|| value.as_str().into(), Value::Bool));
            }
        }
        with(items.into())
    }
}

fn slot<'a>(fields: &'a mut Value, field: &str) -> Option<&'a mut Value> {
    field.split('.').try_fold(fields, |value, key| {
        (value.is_object() || value.is_null()).then(|| &mut value[key])
    })
}
