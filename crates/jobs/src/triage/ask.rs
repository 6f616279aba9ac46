//! A direct question's answer.

use kapell_runtime::library::{Review, ToolCall};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::citations::{Checker, Evidence, holds_false, proven};
use super::desk::Read;
use super::report::Citation;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    /// Short paragraphs, with the direct answer first.
    pub answer: Vec<String>,
    pub evidence: Vec<Citation>,
}

/// The agent step that gave a reply.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Replied {
    #[serde(flatten)]
    reply: Reply,
    tool_calls: Vec<ToolCall>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Answer {
    pub run: String,
    /// The specialist that answered; empty for the whole workspace.
    pub repo: String,
    pub answer: Vec<String>,
    pub evidence: Vec<Evidence>,
    /// Whether it has evidence, and all that it cites is true.
    pub verified: bool,
    pub reads: Vec<Read>,
}

pub fn review(checker: &Checker, author: &str, reply: &Reply) -> Review {
    let mut doubts = checker.doubts(author, reply);
    if reply.evidence.is_empty() {
        doubts.push("Cite the code that the answer rests on, or say that none does.".to_owned());
    }
    Review { errors: Vec::new(), doubts }
}

impl Answer {
    pub fn new(checker: &Checker, repo: String, Replied { reply, tool_calls }: &Replied) -> Self {
        let answer = checker.tagged(&repo, &reply.answer);
        let evidence = checker.evidence(&repo, &reply.evidence);
        Self {
            run: checker.context.run_id().to_owned(),
            verified: proven(&evidence) && !holds_false(&(&answer, &evidence)),
            reads: Read::all(&repo, tool_calls),
            repo,
            answer,
            evidence,
        }
    }
}
