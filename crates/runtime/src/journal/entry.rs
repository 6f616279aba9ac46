//! What a journal holds. This is a stored format, and `logs --json` prints it: only add to it.

use std::sync::Arc;

use kapell_engine::Hash;
use kapell_engine::core::{Key, Record, is_within};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::catalog::{Bundle, Folders};
use crate::options::{Budget, Options};
use crate::question::{Answer, Question};
use crate::trees::{Heads, Layout};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Logged {
    #[serde(rename = "time")]
    pub at: jiff::Timestamp,
    #[serde(flatten)]
    pub entry: Entry,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Entry {
    Began(Box<Manifest>),
    /// The workflow was read again.
    Reloaded {
        workflow: Bundle,
        inputs: Value,
    },
    /// A driver takes the run up.
    Driving(Box<Driving>),
    Started {
        step: Arc<str>,
        kind: String,
        item: Option<Arc<str>>,
    },
    Prompted {
        step: Arc<str>,
        text: String,
    },
    Agent {
        step: Arc<str>,
        detail: kapell_agents::Event,
    },
    /// A `host` command is about to run.
    Acting {
        step: Arc<str>,
        /// Of the command with all that it is given. A step's name can change at a reload.
        #[serde(default)]
        sha256: Option<Hash>,
    },
    /// What a command that takes a while has written since the last of these.
    Printed {
        step: Arc<str>,
        text: String,
    },
    Notice {
        step: Arc<str>,
        text: String,
    },
    Asked(Question),
    Answered(Answer),
    Paused(Pause),
    Recorded(Box<Recorded>),
    /// These records no longer count, and their work will be done again.
    Forgot {
        keys: Vec<Key>,
    },
    /// The driver leaves.
    Ended {
        status: RunStatus,
        message: Option<String>,
        value: Option<Hash>,
    },
}

impl Entry {
    /// The step that it is about, if it is about one.
    pub fn step(&self) -> Option<&str> {
        match self {
            Self::Started { step, .. }
            | Self::Prompted { step, .. }
            | Self::Agent { step, .. }
            | Self::Acting { step, .. }
            | Self::Printed { step, .. }
            | Self::Notice { step, .. }
            | Self::Asked(Question { step, .. })
            | Self::Answered(Answer { step, .. })
            | Self::Paused(Pause { step, .. }) => Some(step),
            Self::Recorded(recorded) => Some(&recorded.key.step),
            Self::Began(_)
            | Self::Reloaded { .. }
            | Self::Driving(_)
            | Self::Forgot { .. }
            | Self::Ended { .. } => None,
        }
    }

    pub fn is_within(&self, block: &str) -> bool {
        self.step().is_some_and(|step| is_within(step, block))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub name: String,
    pub workflow: Bundle,
    pub inputs: Value,
    pub folders: Folders,
    pub layout: Layout,
    /// The conversations taken over from an earlier run.
    pub sessions: Vec<Session>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Driving {
    pub options: Options,
    /// Absent when no step starts a process.
    pub sandbox: Option<kapell_sandbox::Confinement>,
    /// What that sandbox cannot stop.
    pub limits: Vec<String>,
    /// The back end of steps that name none.
    pub default_backend: Option<String>,
    pub backends: Vec<BackendInUse>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BackendInUse {
    pub name: String,
    pub model: Option<String>,
    pub billing: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pause {
    pub step: Arc<str>,
    pub reason: String,
    pub until: Option<jiff::Timestamp>,
    pub waits_for: Wait,
    /// What a resume could change, to go on at once.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ways: Vec<Way>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wait {
    Answer,
    Budget,
    /// A rate or usage limit.
    Limit,
    Login,
    /// Of anything else that a person must put right.
    #[default]
    Repair,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Way {
    Backend { name: String, billing: String },
    Budget(Budget),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recorded {
    #[serde(flatten)]
    pub key: Key,
    #[serde(flatten)]
    pub record: Record,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effects: Option<Box<Effects>>,
}

/// What finished work leaves behind besides its value. It counts for as long as its record does.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Effects {
    pub change: Option<Change>,
    pub session: Option<Session>,
    /// Paths that no later step may change.
    pub frozen: Vec<String>,
    /// Paths whose approval a rejection has withdrawn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub thawed: Vec<String>,
    /// The item's changes did not merge, so a retry starts it afresh.
    pub conflicted: bool,
}

/// A move of one lane: the run's main line of commits (""), or that of an item that writes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub lane: Arc<str>,
    pub before: Heads,
    pub after: Heads,
}

/// A conversation, as of its last finished turn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub name: String,
    pub backend: String,
    /// A step or role chose it. Otherwise the conversation goes where the run goes.
    #[serde(default)]
    pub backend_is_named: bool,
    pub token: Option<String>,
    /// Names the file that holds what was said, for another back end.
    pub record: Option<String>,
    pub repo: Option<String>,
    pub role: Option<kapell_engine::Found>,
    pub model: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    Running,
    /// For a person, a login, a limit or a budget.
    Waiting,
    /// Its driver was killed or interrupted.
    Interrupted,
    Done,
    Failed,
    /// By a `stop` step.
    Stopped,
    Cancelled,
}

impl RunStatus {
    /// Whether the workflow came to an end, good or bad.
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Running | Self::Waiting | Self::Interrupted)
    }
}

impl std::fmt::Display for RunStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
