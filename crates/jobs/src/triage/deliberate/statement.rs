//! What a specialist says in a deliberation. Doc comments here reach the model.

use kapell_runtime::library::Review;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::triage::citations::Checker;
use crate::triage::report::{Citation, Report};
use crate::triage::review;

// One shape for every turn, for the same reason as in triage: the schema is cached.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Statement {
    /// Your whole report. It replaces any earlier one.
    pub report: Option<Report>,
    /// Your best account of the root cause. It replaces any earlier one.
    pub hypothesis: Option<Hypothesis>,
    /// An empty list says that you have none.
    pub challenges: Option<Vec<Challenge>>,
    /// Repositories whose hypothesis describes the same cause as yours.
    pub same_cause: Option<Vec<String>>,
    /// To the challenges that you were sent.
    pub defences: Option<Vec<Defence>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Hypothesis {
    pub cause: String,
    /// The symptoms that it explains, each quoted from the incident.
    pub symptoms: Vec<String>,
    /// The code path.
    pub evidence: Vec<Citation>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Challenge {
    /// The repository whose hypothesis you dispute.
    pub to: String,
    /// The contract of yours that it contradicts.
    pub contract: String,
    pub objection: String,
    pub evidence: Vec<Citation>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Defence {
    /// The challenge's number.
    pub id: usize,
    pub reply: Reply,
    pub detail: String,
    pub evidence: Vec<Citation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reply {
    // The objection is true, and the hypothesis holds all the same.
    Confirmed,
    // The objection is false.
    Refuted,
    // The hypothesis is withdrawn.
    Conceded,
}

pub fn review(checker: &Checker, author: &str, statement: &Statement) -> Review {
    let Statement { report, hypothesis, challenges, defences, .. } = statement;
    let mut doubts = checker.doubts(author, statement);
    doubts.extend(report.iter().flat_map(|report| review::report(checker, author, report)));
    if hypothesis.as_ref().is_some_and(|hypothesis| hypothesis.evidence.is_empty()) {
        doubts.push("A hypothesis must cite its code path.".to_owned());
    }
    for challenge in challenges.iter().flatten().filter(|challenge| challenge.evidence.is_empty()) {
        doubts.push(format!("The challenge to {} must cite the contract.", challenge.to));
    }
    for defence in defences.iter().flatten() {
        if defence.evidence.is_empty() && defence.reply != Reply::Conceded {
            doubts.push(format!("The reply to challenge {} needs a citation.", defence.id));
        }
    }
    let is_blank = report.is_none() && challenges.is_none() && defences.is_none();
    let blank = "Give what this turn asks for: `report`, `challenges` or `defences`.";
    Review { errors: is_blank.then(|| blank.to_owned()).into_iter().collect(), doubts }
}
