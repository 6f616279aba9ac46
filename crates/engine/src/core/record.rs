//! What is stored about finished work. This is a stored format: journals hold it as JSON.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Hash;

pub type Records = BTreeMap<Key, Record>;

/// Names a piece of work. It never depends on the order in which things happened.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    /// Such as `build[api].attempt[2].test`. The run itself is "".
    pub step: Arc<str>,
    pub phase: Phase,
}

/// Whether `step` is `block`, or lies inside it.
pub fn is_within(step: &str, block: &str) -> bool {
    step.strip_prefix(block).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// The whole of an action. For a block: its `if`, and its list, bound or inputs.
    Enter,
    /// A block is cut short from outside.
    Halt,
    /// A block's value is put together, and its `until` and `expect` are evaluated.
    Leave,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub outcome: Outcome,
    /// The step's value. For an opened block: its list or its inputs. For a halt: the reason.
    pub value: Option<Hash>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Done,
    Failed,
    Skipped,
    /// A `stop` step ran.
    Stopped,
    /// A round ended without meeting `until`.
    Missed,
    /// A round missed `until`, and `stalled` held.
    Stalled,
    Halted,
    /// A block was left unfinished, because one around it was halted.
    Cancelled,
    /// A group or a workflow may begin.
    Opened,
    Items {
        items: Vec<Item>,
        jobs: Option<u32>,
    },
    /// `allowed` starts at `bound`. A resume of a loop that ran out or stalled allows `bound` more rounds.
    Rounds {
        bound: u32,
        allowed: u32,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub key: Arc<str>,
    /// The positions of the items that it waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Done,
    Failed,
    /// Its `if` was false.
    Skipped,
    /// Something that it waits for failed.
    Blocked,
    /// A block around it was halted first.
    Cancelled,
}
