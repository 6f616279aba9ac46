//! A run's journal: an append-only log of entries, and of the values that they name by hash.

mod copy;
mod database;
mod entry;
mod history;
mod reader;
pub(crate) mod rows;
mod writer;

use std::path::{Path, PathBuf};

use kapell_engine::Hash;

pub use entry::{
    BackendInUse, Change, Driving, Effects, Entry, Logged, Manifest, Pause, Recorded, RunStatus,
    Session, Wait, Way,
};
pub use history::{End, History, StepTimes};
pub use reader::Reader;
pub use writer::Journal;

const DATABASE: &str = "journal.db";
const COPY: &str = "journal.copy";

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("the journal in {} is damaged ({cause}); `kapell resume` rebuilds it from its second copy", folder.display())]
    Damaged { folder: PathBuf, cause: String },
    #[error(
        "the journal in {} is damaged ({cause}), and so is its second copy; nothing was changed, so restore the folder from a backup or start a new run",
        folder.display()
    )]
    BeyondRepair { folder: PathBuf, cause: String },
    #[error("the journal in {} has format {version}, which needs a newer kapell", folder.display())]
    Newer { folder: PathBuf, version: usize },
    #[error("cannot use the journal in {}: {cause}; free some space on that disk, then `kapell resume`", folder.display())]
    Disk { folder: PathBuf, cause: String },
}

enum Fault {
    Damaged(String),
    Newer(usize),
    Disk(String),
}

impl Fault {
    fn at(self, folder: &Path) -> JournalError {
        let folder = folder.to_owned();
        match self {
            Self::Damaged(cause) => JournalError::Damaged { folder, cause },
            Self::Newer(version) => JournalError::Newer { folder, version },
            Self::Disk(cause) => JournalError::Disk { folder, cause },
        }
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Disk(error.to_string())
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

pub(crate) struct Row {
    pub is_value: bool,
    pub hash: Hash,
    pub json: String,
}

impl Row {
    pub fn new(is_value: bool, json: String) -> Self {
        Self { is_value, hash: Hash::of(&json), json }
    }
}
