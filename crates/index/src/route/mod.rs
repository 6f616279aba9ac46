//! From a ticket to the repositories that own it and the lines to open.
//!
//! Two kinds of evidence add up, in log-odds. Words are weighed by a fitted model (`model`).
//! Clues, such as a stack frame or a line in `owns`, point at a repository outright.

mod contract;
mod hints;
mod leads;
mod message;
mod model;
mod names;
mod past;
mod search;
mod ticket;
mod trace;
mod vocabulary;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Index;
pub use hints::Hints;
use model::Evidence;

const CANDIDATES_WITH_LEADS: usize = 5;
const FEW_WORDS: usize = 4;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Routing {
    /// Every repository that matches, best first.
    pub candidates: Vec<Candidate>,
    /// The chance, in percent, that the first candidate is an owner.
    pub confidence: u8,
    /// The ticket's words that count, the most telling first.
    pub keywords: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    pub repo: String,
    pub score: f64,
    /// The chance that this is the owner, from 0 to 1.
    pub probability: f64,
    pub reasons: Vec<String>,
    /// Where to look first. Only the first five candidates have these.
    pub files: Vec<Lead>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lead {
    /// From the top of the repository.
    pub path: String,
    pub line: u32,
    /// The text of that line, trimmed.
    pub text: String,
}

/// Something in the ticket that points at one repository.
#[derive(Debug)]
struct Clue {
    source: usize,
    /// In log-odds.
    strength: f64,
    reason: String,
    /// A file's position, and the line if it is known.
    place: Option<(usize, Option<u32>)>,
}

impl Index {
    pub fn route(&self, text: &str, hints: &[Hints]) -> Routing {
        let evidence = Evidence::gather(self, text, hints);
        let ranked = evidence.rank();
        let candidate = |(position, ranked): (usize, &model::Ranked)| Candidate {
            repo: self.sources[ranked.source].name.clone(),
            score: (ranked.score * 100.0).round() / 100.0,
            probability: (ranked.probability * 1000.0).floor() / 1000.0,
            reasons: evidence.reasons(ranked.source),
            files: if position < CANDIDATES_WITH_LEADS {
                leads::find(&evidence, ranked.source)
            } else {
                Vec::new()
            },
        };
        let candidates: Vec<Candidate> = ranked.par_iter().enumerate().map(candidate).collect();

        let mut warnings = Vec::new();
        if candidates.is_empty() {
            warnings.push(
                "nothing in the workspace matches the ticket; add an error message, a URL or a \
                 feature's name, or list its words under `owns` with `kapell edit REPO`"
                    .into(),
            );
        } else if evidence.ticket.words.len() < FEW_WORDS && evidence.clues.is_empty() {
            warnings.push(
                "the ticket is short; an error message, a URL or a stack trace would help".into(),
            );
        }
        let first = candidates.first().map_or(0.0, |first| first.probability);
        let confidence = (first * 100.0).round() as u8;
        Routing { candidates, confidence, keywords: evidence.keywords(), warnings }
    }

    /// The lines to open in one repository, whether or not it is a likely owner.
    pub fn leads(&self, text: &str, repo: &str) -> Vec<Lead> {
        let leads = |source| leads::find(&Evidence::gather(self, text, &[]), source);
        self.position(repo).map(leads).unwrap_or_default()
    }
}
