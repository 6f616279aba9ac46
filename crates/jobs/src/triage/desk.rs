//! Each specialist's turns as the engine records them, and where they leave its report.

use kapell_runtime::library::ToolCall;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::{self, Request};
use super::report::Report;

/// One item of an agent step. If it failed, every field of `said` is empty.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Turn<T> {
    pub key: String,
    pub error: Option<String>,
    pub tool_calls: Option<Vec<ToolCall>>,
    #[serde(flatten)]
    pub said: T,
}

/// An agent step with `each`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Turns<T> {
    pub items: Vec<Turn<T>>,
}

/// What one specialist is sent.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Inbox<T> {
    pub repo: String,
    pub mail: Vec<T>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Delivery<T> {
    /// Only those with mail, so that nobody is woken for nothing.
    pub inboxes: Vec<Inbox<T>>,
}

impl<T> Delivery<T> {
    pub fn to(desks: &[Desk], mail: impl Fn(&str) -> Vec<T>) -> Self {
        let present = desks.iter().filter(|desk| desk.report.is_some());
        let inboxes = present.map(|desk| Inbox { repo: desk.repo.clone(), mail: mail(&desk.repo) });
        Self { inboxes: inboxes.filter(|inbox| !inbox.mail.is_empty()).collect() }
    }
}

/// A request to read another repository: a line of the audit trail.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Read {
    pub by: String,
    pub repo: String,
    pub path: String,
    pub from: Option<usize>,
    pub to: Option<usize>,
    pub reason: String,
    /// Why it was refused, if it was.
    pub denied: Option<String>,
}

impl Read {
    pub fn all(by: &str, calls: &[ToolCall]) -> Vec<Self> {
        let reads = calls.iter().filter(|call| call.tool == access::TOOL).map(|call| {
            // A malformed request was refused, and still belongs in the trail.
            let Request { repo, path, from, to, reason } = Request::deserialize(&call.input)
                .unwrap_or_else(|_| Request { path: call.input.to_string(), ..Request::default() });
            Self { by: by.to_owned(), repo, path, from, to, reason, denied: call.error.clone() }
        });
        reads.collect()
    }
}

#[derive(Debug, Default)]
pub struct Desk {
    pub repo: String,
    /// The latest. Its prose has been checked.
    pub report: Option<Report>,
    /// Why the latest turn failed, if it did.
    pub error: Option<String>,
    pub reads: Vec<Read>,
}

impl Desk {
    /// Records a turn at its specialist's desk, which the first turn sets up.
    pub fn record<T>(desks: &mut Vec<Self>, turn: &Turn<T>, report: Option<Report>) {
        let index = desks.iter().position(|desk| desk.repo == turn.key).unwrap_or_else(|| {
            desks.push(Self { repo: turn.key.clone(), ..Self::default() });
            desks.len() - 1
        });
        let desk = &mut desks[index];
        desk.report = report.or(desk.report.take());
        desk.error.clone_from(&turn.error);
        desk.reads.extend(Read::all(&turn.key, turn.tool_calls.as_deref().unwrap_or_default()));
    }
}

pub fn report_of<'a>(desks: &'a [Desk], repo: &str) -> Option<&'a Report> {
    desks.iter().find(|desk| desk.repo == repo)?.report.as_ref()
}
