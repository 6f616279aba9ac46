//! What a specialist hands back. Doc comments here reach the model, so each word costs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// Every turn of a conversation has this one shape. The schema is part of the cached prefix, so
// changing it between turns would pay for the whole conversation again.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    /// Your whole report. It replaces any earlier one.
    pub report: Option<Report>,
    /// For other repositories' specialists.
    pub questions: Option<Vec<Question>>,
    /// To the questions that you were sent.
    pub answers: Option<Vec<Answer>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub verdict: Verdict,
    /// Percent chance that the verdict and the changes are right.
    #[schemars(range(max = 100))]
    pub confidence: u8,
    /// The reason for the verdict, in three sentences at most.
    pub summary: String,
    pub evidence: Vec<Citation>,
    /// How the code behaves today, before any change.
    #[serde(default)]
    pub baseline: String,
    /// In the order to make them.
    #[serde(default)]
    pub changes: Vec<Change>,
    /// What your changes do to contracts that this repository provides.
    #[serde(default)]
    pub contracts: Vec<ContractChange>,
    /// Repositories whose changes must be deployed before yours.
    #[serde(default)]
    pub after: Vec<String>,
    /// Repositories outside the team that you believe must change.
    #[serde(default)]
    pub suspects: Vec<String>,
    /// Required with changes.
    pub rollout: Option<Rollout>,
    #[serde(default)]
    pub risks: Vec<Concern>,
    /// Commands or checks that show the change worked.
    #[serde(default)]
    pub validation: Vec<String>,
}

impl Report {
    /// Sure enough of having no part that it asks nothing more.
    pub fn is_dismissal(&self) -> bool {
        self.verdict == Verdict::NotResponsible && self.confidence >= 80
    }

    /// Leaves the verdict and drops all that rests on the proposed changes.
    pub fn withdraw_changes(&mut self) {
        (self.changes, self.contracts, self.validation, self.rollout) = Default::default();
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Responsible,
    PartiallyResponsible,
    NotResponsible,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Citation {
    pub repo: Option<String>,
    pub path: String,
    pub line: u32,
    pub quote: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// One imperative sentence.
    pub what: String,
    pub why: String,
    /// Only if not your own.
    pub repo: Option<String>,
    /// Existing files to edit or delete, tests included.
    pub files: Vec<String>,
    #[serde(default)]
    pub new_files: Vec<String>,
    pub evidence: Vec<Citation>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ContractChange {
    /// Its name today: `POST /users/{id}`, `event order.paid`, `claim sub`, `table users`.
    pub contract: String,
    pub change: String,
    /// Whether an unchanged consumer would fail.
    pub breaking: bool,
    /// Whether a test covers it, or your changes add one.
    pub tested: bool,
    /// Repositories that you know use it.
    #[serde(default)]
    pub consumers: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Rollout {
    /// Whether old and new versions can run side by side.
    pub rolling_safe: YesNo,
    /// Who is affected if the change is wrong, and any service level at stake.
    pub blast_radius: String,
    /// The signal, as a phrase that follows "Roll back if".
    pub roll_back_if: String,
    pub roll_back_by: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum YesNo {
    Yes,
    No,
    Unknown,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Concern {
    pub severity: Severity,
    pub text: String,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "UPPERCASE")]
pub enum Severity {
    High,
    Medium,
    Low,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    /// A repository.
    pub to: String,
    pub contract: String,
    /// Names your change, and can be answered yes or no.
    pub question: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    /// The question's number.
    pub id: usize,
    pub answer: YesNo,
    pub detail: String,
    pub evidence: Vec<Citation>,
}
