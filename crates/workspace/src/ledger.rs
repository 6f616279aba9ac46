//! `kapell.json`: what kapell itself wrote, so that it can tell what a person did.
//!
//! Times cannot tell that: a checkout changes them all. Without this file, everything counts as
//! written by a person, which loses nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::folder::{self, Folder, Writer};
use crate::{Error, Profile};

const VERSION: u64 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ledger {
    version: u64,
    pub repos: BTreeMap<String, Record>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    /// What the index last gave, less what a person had written first.
    pub generated: Profile,
    /// A digest of the profile that was last put in the registry.
    pub registered: Option<String>,
    /// A digest of the specialist file as it was written.
    pub specialist: Option<String>,
    /// The fingerprint of the code that the summary describes.
    pub summarised: Option<String>,
}

impl Ledger {
    pub fn load(folder: Folder) -> Result<Self, Error> {
        match folder.read_json::<Self>(folder::LEDGER)? {
            Some(Self { version, .. }) if version > VERSION => {
                Err(Error::Newer { path: folder.path(folder::LEDGER), version })
            }
            Some(ledger) => Ok(ledger),
            None => Ok(Self { version: VERSION, repos: BTreeMap::new() }),
        }
    }

    pub fn of(&self, name: &str) -> Record {
        self.repos.get(name).cloned().unwrap_or_default()
    }

    pub fn record(&mut self, name: &str) -> &mut Record {
        self.repos.entry(name.to_owned()).or_default()
    }

    pub fn save(&self, writer: &Writer) -> Result<(), Error> {
        writer.write_json(folder::LEDGER, self)
    }
}

pub(crate) fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

pub(crate) fn profile_digest(profile: &Profile) -> String {
    digest(&serde_json::Value::Object(profile.fields()).to_string())
}
