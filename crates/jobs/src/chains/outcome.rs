//! What a phase hands back, and what the chain makes of it.

use kapell_runtime::library::Review;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Phase;
use crate::tasks::claim;

/// Skills written for other runners say "not applicable" with this as their last line, in any case.
pub const MARKER: &str = "chain_phase_status: not_applicable";
/// What may stand around it on that line.
pub const TRIMMINGS: &str = " *_`.";

#[derive(Deserialize, JsonSchema)]
pub struct Handback {
    outcome: Claimed,
    /// Your whole answer, in Markdown. If the phase is not done, the reason.
    text: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Claimed {
    Done,
    NotApplicable,
    Failed,
}

pub fn review(Handback { outcome, text }: &Handback) -> Review {
    claim("outcome", *outcome == Claimed::Done, text)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Success,
    Failed,
    NotApplicable,
    Skipped,
    /// The chain ended before it.
    NotRun,
}

/// The agent step of a phase.
#[derive(Deserialize, JsonSchema)]
pub struct Ran {
    status: String,
    error: Option<String>,
    outcome: Option<Claimed>,
    text: Option<String>,
}

impl Ran {
    fn passed(&self) -> bool {
        let last = self.text.as_ref().and_then(|text| text.trim().lines().next_back());
        let last = last.unwrap_or_default().trim_matches(|it| TRIMMINGS.contains(it));
        self.outcome == Some(Claimed::NotApplicable) || last.to_lowercase() == MARKER
    }

    pub fn status(&self) -> Status {
        match &*self.status {
            "done" if self.passed() => Status::NotApplicable,
            "done" => Status::Success,
            "failed" => Status::Failed,
            "skipped" => Status::Skipped,
            _ => Status::NotRun,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Collect {
    phases: Vec<Phase>,
    steps: Vec<Ran>,
}

#[derive(Serialize, JsonSchema)]
pub struct Collected {
    run: String,
    phases: Vec<Finished>,
    /// Every phase that ran failed.
    all_failed: bool,
}

#[derive(Serialize, JsonSchema)]
struct Finished {
    number: usize,
    id: String,
    name: String,
    skill: Option<String>,
    status: Status,
    text: String,
    error: Option<String>,
}

pub fn collect(run: &str, Collect { phases, steps }: Collect) -> Collected {
    let finished = |(Phase { number, id, name, skill, .. }, ran): (Phase, Ran)| {
        let status = ran.status();
        let error = ran.error.filter(|_| status == Status::Failed);
        Finished { number, id, name, skill, status, error, text: ran.text.unwrap_or_default() }
    };
    let phases: Vec<_> = phases.into_iter().zip(steps).map(finished).collect();
    let has = |status| phases.iter().any(|phase| phase.status == status);
    let all_failed = has(Status::Failed) && !has(Status::Success) && !has(Status::NotApplicable);
    Collected { run: run.to_owned(), phases, all_failed }
}
