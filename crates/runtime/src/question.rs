//! What a person is asked, and their answer. The answer binds the hash of exactly what was shown.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kapell_engine::Hash;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub step: Arc<str>,
    pub topic: Topic,
    pub text: String,
    pub files: Vec<ReviewFile>,
    pub sha256: Hash,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// An `approve` step.
    Approval,
    /// The next agent of a workflow with `pause`.
    Agent,
    /// A `host` command.
    Host,
    /// A `host` command that has been started before.
    HostAgain,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReviewFile {
    /// From the workspace's root.
    pub path: String,
    /// A copy that the person may read and edit.
    pub copy: PathBuf,
    pub sha256: Hash,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub step: Arc<str>,
    pub sha256: Hash,
    pub verdict: Verdict,
    pub comment: String,
    pub by: String,
    pub at: jiff::Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approved,
    Rejected,
    /// The outward effect has already happened: the step counts as done without running.
    AlreadyDone,
}

impl Question {
    pub fn new(step: Arc<str>, topic: Topic, text: String, files: Vec<ReviewFile>) -> Self {
        // Without files it is the hash of the text alone, which anyone can check.
        let listing: String =
            files.iter().map(|file| format!("\0{}\0{}", file.sha256, file.path)).collect();
        Self { sha256: Hash::of(format!("{text}{listing}")), step, topic, text, files }
    }

    /// With the copies that this run folder holds. It may have been asked on another machine.
    pub fn in_folder(mut self, folder: &Path) -> Self {
        for file in &mut self.files {
            let depth = file.copy.iter().count().saturating_sub(2);
            file.copy =
                folder.join("review").join(file.copy.iter().skip(depth).collect::<PathBuf>());
        }
        self
    }

    /// The question as it stands now, with whatever was edited in the copies.
    pub fn refreshed(mut self) -> Result<Self, crate::Error> {
        for file in &mut self.files {
            file.sha256 =
                Hash::of(std::fs::read(&file.copy).map_err(crate::error::at(&file.copy))?);
        }
        Ok(Self::new(self.step, self.topic, self.text, self.files))
    }
}

impl Answer {
    pub fn rejection(&self) -> String {
        match &*self.comment {
            "" => format!("rejected by {}", self.by),
            comment => format!("rejected by {}: {comment}", self.by),
        }
    }
}
