//! The marks that kapell itself puts on a plan, and its list of risks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::report::Severity;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "UPPERCASE")]
pub enum TagKind {
    // Specialists disagree: on one file, on who must change, or on who goes first.
    Conflict,
    // The step's author owns only a part of the problem.
    Partial,
    // A specialist gave no report.
    Incomplete,
    // A repository is affected, and no specialist looked at that.
    Uncovered,
    // A claim lacks true evidence, or a question lacks an answer.
    Unresolved,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tag {
    pub kind: TagKind,
    pub text: String,
}

impl TagKind {
    pub fn tag(self, text: impl Into<String>) -> Tag {
        Tag { kind: self, text: text.into() }
    }

    pub fn risk(self, severity: Severity, repo: &str, text: impl Into<String>) -> Risk {
        Risk { tag: Some(self), ..Risk::new(severity, repo, text) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Risk {
    pub severity: Severity,
    pub tag: Option<TagKind>,
    pub repo: String,
    pub text: String,
}

impl Risk {
    pub fn new(severity: Severity, repo: &str, text: impl Into<String>) -> Self {
        Self { severity, tag: None, repo: repo.to_owned(), text: text.into() }
    }
}
