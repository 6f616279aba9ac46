//! What the analyst and the verifier hand back. Doc comments here reach the model.

use kapell_runtime::library::{Context, Review};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::triage::{Checker, Citation, proven};

// `At` is a citation as it was given, or as it was looked up.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Analysis<At = Citation> {
    /// One sentence: what happens, when, where and to whom.
    pub problem: String,
    /// One chain, about five long. Each asks about the answer before it.
    pub whys: Vec<Why>,
    pub root_cause: String,
    pub category: Category,
    /// The lines that prove the chain.
    pub evidence: Vec<At>,
    /// What stops the harm.
    pub immediate_fix: String,
    /// What keeps this kind of fault from coming back.
    pub systemic_fix: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Why {
    pub why: String,
    pub because: String,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    Design,
    Data,
    Dependencies,
    Environment,
    Process,
    Knowledge,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Solutions {
    /// Two to five that really differ.
    pub options: Vec<Solution>,
    /// Why those that you recommend beat the others.
    pub recommendation: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Solution {
    pub name: String,
    /// What changes, and in which files: enough for someone else to make it.
    pub description: String,
    pub pros: Vec<String>,
    pub cons: Vec<String>,
    pub effort: Effort,
    /// Percent chance that it ends the problem.
    #[schemars(range(max = 100))]
    pub confidence: u8,
    /// Higher is worse.
    #[schemars(range(max = 100))]
    pub risk: u8,
    #[schemars(range(max = 100))]
    pub soundness: u8,
    /// True of several only if they should all be made together.
    pub recommended: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    High,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Verification {
    /// Whether the whole problem is gone, and for the right reason.
    pub resolved: bool,
    /// What you checked, and what is still wrong.
    pub reason: String,
    pub evidence: Vec<Citation>,
}

pub fn review_analysis(context: &dyn Context, analysis: &Analysis) -> Review {
    let mut review = cited(context, analysis, &analysis.evidence);
    let answered = analysis.whys.iter().filter(|it| !it.because.trim().is_empty()).count();
    if answered < 3 {
        review.errors.push(format!(
            "The chain has {answered} answered whys, which rarely gets past the symptom. Ask on."
        ));
    }
    if analysis.root_cause.trim().is_empty() {
        review.errors.push("`root_cause` is blank.".to_owned());
    }
    review
}

pub fn review_solutions(Solutions { options, .. }: &Solutions) -> Review {
    let mut errors = Vec::new();
    if !(2..=5).contains(&options.len()) {
        errors.push(format!("Give two to five options, not {}.", options.len()));
    }
    let is_blank = |it: &&Solution| it.name.trim().is_empty() || it.description.trim().is_empty();
    errors.extend(options.iter().find(is_blank).map(|_| "Name and describe each option.".into()));
    Review { errors, doubts: Vec::new() }
}

pub fn review_verification(context: &dyn Context, verdict: &Verification) -> Review {
    match verdict.resolved {
        true => cited(context, verdict, &verdict.evidence),
        // What is missing may have no line to cite, and a no changes nothing.
        false => Review { errors: Vec::new(), doubts: Checker::of(context).doubts("", verdict) },
    }
}

/// An answer that code is changed or kept on needs at least one true citation.
fn cited(context: &dyn Context, answer: &impl Serialize, evidence: &[Citation]) -> Review {
    let checker = Checker::of(context);
    let doubts = checker.doubts("", answer);
    if proven(&checker.evidence("", evidence)) {
        return Review { errors: Vec::new(), doubts };
    }
    let lack = "`evidence` needs at least one citation that is true.".to_owned();
    Review { errors: [lack].into_iter().chain(doubts).collect(), doubts: Vec::new() }
}
