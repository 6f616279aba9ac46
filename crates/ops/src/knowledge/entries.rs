//! The registry's entries, for tools that read and write them whole.

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::{Opened, open};
use crate::{Env, Error};

/// One for each repository, whether or not `init` has registered it.
pub fn entries(env: &Env) -> Result<Vec<Value>, Error> {
    let Opened { workspace, index } = open(env)?;
    Ok(workspace.entries(&index, Timestamp::now())?)
}

pub fn entry(env: &Env, name: &str) -> Result<Value, Error> {
    let Opened { workspace, index } = open(env)?;
    Ok(workspace.entry(&index, name, Timestamp::now())?)
}

/// Replaces the fields that `patch` names, and gives the entry as it was saved.
pub fn patch_entry(env: &Env, name: &str, patch: &Map<String, Value>) -> Result<Value, Error> {
    let Opened { workspace, index } = open(env)?;
    Ok(workspace.patch_entry(&index, name, patch, Timestamp::now())?)
}

/// Adds or replaces an entry, and gives it as it was saved.
pub fn register_entry(env: &Env, entry: &Map<String, Value>) -> Result<Value, Error> {
    let Opened { workspace, index } = open(env)?;
    Ok(workspace.register_entry(&index, entry, Timestamp::now())?)
}
