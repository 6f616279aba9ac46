//! Messages for a run's driver, a file each.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use kapell_base::files;
use serde::{Deserialize, Serialize};

use super::RunFolder;
use crate::error::{Error, at};
use crate::question::Answer;
use crate::versioned;

/// What other processes tell the driver.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "message", rename_all = "lowercase")]
pub enum Message {
    Answer(Answer),
    Cancel { by: String },
}

impl RunFolder {
    /// Leaves a message for the driver. The file is gone once the message is in the journal.
    pub fn post(&self, message: &Message) -> Result<PathBuf, Error> {
        let name = format!("{}-{}.json", Timestamp::now().as_nanosecond(), std::process::id());
        let path = self.path.join("inbox").join(name);
        let write = || files::replace_durably(&path, &versioned::encode(message)?);
        write().map_err(at(&path))?;
        Ok(path)
    }

    /// Oldest first.
    pub fn inbox(&self) -> Vec<(PathBuf, Message)> {
        let entries = fs::read_dir(self.path.join("inbox")).into_iter().flatten().flatten();
        let read = |path: PathBuf| {
            // Any other file is a message that is still being written.
            path.extension().filter(|extension| *extension == "json")?;
            Some((path.clone(), versioned::decode(&fs::read(path).ok()?).ok()?))
        };
        let mut messages: Vec<_> = entries.filter_map(|entry| read(entry.path())).collect();
        messages.sort_by(|(a, _), (b, _)| a.cmp(b));
        messages
    }
}
