//! `logs`: the journal's entries, in order.

use std::ops::ControlFlow;

use kapell_runtime::journal::{Entry, Logged, Reader};
use serde::Serialize;
use serde_json::Value;

use super::{Wanted, find};
use crate::{Env, Error};

#[derive(Serialize)]
pub struct LogLine {
    #[serde(flatten)]
    pub logged: Logged,
    /// The value that a record names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gave: Option<Value>,
}

impl LogLine {
    pub(super) fn of(reader: &Reader, logged: Logged) -> Result<Self, Error> {
        let value = match &logged.entry {
            Entry::Recorded(recorded) => recorded.record.value,
            _ => None,
        };
        let gave = value.map(|value| reader.value(value)).transpose().map_err(Error::failed)?;
        Ok(Self { logged, gave })
    }
}

/// With `follow`, goes on for as long as the run has a driver, reading only what is new.
/// `step` keeps the entries of that step and of those inside it.
pub fn logs(
    env: &Env,
    run: Option<&str>,
    step: Option<&str>,
    follow: bool,
    mut visit: impl FnMut(LogLine) -> ControlFlow<()>,
) -> Result<(), Error> {
    let folder = find(env, run, Wanted::Latest)?;
    let mut reader = Reader::open(&folder.path).map_err(Error::failed)?;
    let mut is_known = step.is_none();
    loop {
        let goes_on = follow && folder.is_driven();
        let mut entries = Vec::new();
        reader.read(|logged| entries.push(logged)).map_err(Error::failed)?;
        for logged in entries
            .into_iter()
            .filter(|logged| step.is_none_or(|step| logged.entry.is_within(step)))
        {
            is_known = true;
            if visit(LogLine::of(&reader, logged)?).is_break() {
                return Ok(());
            }
        }
        if !goes_on && !is_known {
            let step = step.unwrap_or_default();
            return Err(Error::usage(format!("run {} has logged nothing of `{step}`", folder.id))
                .hint(format!("`kapell show {} --all` lists its steps", folder.id)));
        }
        if !goes_on {
            return Ok(());
        }
        std::thread::sleep(crate::cluster::pace(&folder));
        crate::cluster::catch_up(env, &folder)?;
    }
}
