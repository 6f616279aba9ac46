//! The audit's findings, and who has to mend what. The verdict is worked out here.

use kapell_runtime::library::{Context, Review};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dispatch::review_words;
use super::plan::Task;
use crate::suites::{Outcome, Verdict, owners};
use crate::triage::{Checker, Citation, Evidence};

// The auditor's answer. Doc comments here reach the model.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Audit {
    /// Your verdict, in three sentences at most.
    summary: String,
    /// One line: what the owner should know before release.
    observation: String,
    findings: Vec<Finding>,
    /// Only if no edit to the plan's files can make it right: why a person must decide.
    escalate: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Finding<At = Citation> {
    severity: Severity,
    /// What is wrong, and what would be right.
    text: String,
    at: At,
    /// The number of the task whose files must change to mend it.
    task: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Severity {
    Blocker,
    Major,
    Minor,
}

#[derive(Deserialize, JsonSchema)]
pub struct Round {
    audit: Audit,
    qa: Verdict,
    tasks: Vec<Task>,
    previous: Option<Weighed>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Weighed {
    /// The audit has nothing that blocks, and the tests are green.
    passed: bool,
    findings: Vec<Finding<Evidence>>,
    rework: Vec<Rework>,
    /// Why another round would not help.
    stuck: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Rework {
    task: Task,
    findings: Vec<Finding<Evidence>>,
    /// The suites that it has to turn green.
    tests: Vec<Outcome>,
    /// The rework before it. Tasks may share files, so they go one by one.
    after: Vec<u32>,
}

impl Audit {
    pub fn review(&self, context: &dyn Context) -> Review {
        let doubts = Checker::of(context).doubts("", self);
        Review { doubts, ..review_words(&self.summary, &self.observation) }
    }
}

pub fn weigh(context: &dyn Context, Round { audit, qa, tasks, previous }: Round) -> Weighed {
    let checker = Checker::of(context);
    let checked = |Finding { severity, text, at, task }: Finding| {
        let at = checker.evidence("", &[at]).pop()?;
        let named = tasks.iter().find(|it| Some(it.number) == task);
        let task = named.or_else(|| tasks.iter().rfind(|it| it.files.contains(&at.path)));
        Some(Finding { severity, text, at, task: task.map(|task| task.number) })
    };
    // A finding with a false citation is marked, and still counts: the fault may be real.
    let findings: Vec<_> = audit.findings.into_iter().filter_map(checked).collect();
    let blocking = || findings.iter().filter(|finding| finding.severity != Severity::Minor);
    let mender = |suite: &Outcome| {
        let is_in = |file: &String| owners(&qa.suites, file).any(|owner| owner.name == suite.name);
        tasks.iter().rfind(|task| task.files.iter().any(is_in)).or(tasks.last())
    };
    let mut rework: Vec<Rework> = Vec::new();
    for task in &tasks {
        let findings = blocking().filter(|it| it.task == Some(task.number));
        let red =
            qa.results.iter().filter(|it| it.required && !it.passed && mender(it) == Some(task));
        let (findings, tests): (Vec<_>, Vec<_>) =
            (findings.cloned().collect(), red.cloned().collect());
        if !findings.is_empty() || !tests.is_empty() {
            let after = rework.last().map(|last| last.task.number).into_iter().collect();
            rework.push(Rework { task: task.clone(), findings, tests, after });
        }
    }
    let escalation = audit.escalate.filter(|reason| !reason.trim().is_empty());
    let stuck = if let Some(reason) = escalation {
        Some(format!("ORCH_AUDIT_ESCALATE: {reason}"))
    } else if let Some(stray) = blocking().find(|finding| finding.task.is_none()) {
        Some(format!("ORCH_AUDIT_ESCALATE: no task may change {}: {}", stray.at.path, stray.text))
    } else {
        let is_no_better = |previous: &Weighed| {
            let now = open_points(&rework);
            let before = open_points(&previous.rework);
            !before.is_empty()
                && now.len() >= before.len()
                && before.iter().all(|it| now.contains(it))
        };
        let reason = "ORCH_AUDIT_RETURN: the rework closed none of the open points";
        previous.filter(is_no_better).map(|_| reason.to_owned())
    };
    Weighed { passed: stuck.is_none() && rework.is_empty() && qa.green, findings, rework, stuck }
}

/// Each by where it is, since a fresh auditor words the same point differently.
fn open_points(rework: &[Rework]) -> Vec<&str> {
    let files = rework.iter().flat_map(|it| &it.findings).map(|finding| &*finding.at.path);
    files.chain(rework.iter().flat_map(|it| &it.tests).map(|suite| &*suite.name)).collect()
}
