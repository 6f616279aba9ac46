//! Appends a chain's events to `dispatch_events.jsonl`.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use kapell_jobs::chains::events::Teller;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;
use crate::runs::Moment;

#[derive(Serialize, Deserialize)]
pub struct Log {
    /// Absent when logging is off.
    pub(super) file: Option<PathBuf>,
    pub(super) teller: Teller,
    pub(crate) apply: bool,
}

impl Log {
    pub(crate) fn follow(&self, moment: &Moment) -> Result<(), Error> {
        self.append(&self.teller.tell(moment.logged, &moment.gave, moment.history))
    }

    /// In one write, so that the lines of two runs do not mix.
    pub(super) fn append(&self, events: &[Value]) -> Result<(), Error> {
        let Some(path) = self.file.as_ref().filter(|_| !events.is_empty()) else { return Ok(()) };
        let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
        (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| {
                File::options().append(true).create(true).open(path)?.write_all(lines.as_bytes())
            })
            .map_err(|error| {
                Error::failed(format!("cannot log events to {}: {error}", path.display()))
            })
    }
}
