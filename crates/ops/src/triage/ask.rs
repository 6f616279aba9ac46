//! `ask`: a question about a repository, the workspace or an earlier run.

use kapell_jobs::triage::Work;
use serde::Deserialize;

use super::{require_agents, workspace_for};
use crate::runs::{self, Conclusion, Options, Start};
use crate::{Env, Error};

pub struct Question {
    pub text: String,
    /// Whose specialist answers. Otherwise the earlier run decides, or one agent sees them all.
    pub repo: Option<String>,
    /// An earlier run to follow up, by a prefix of its id.
    pub run: Option<String>,
}

pub fn ask(env: &Env, options: &Options, question: Question) -> Result<Start, Error> {
    let workspace = workspace_for(env, "question", &question.text)?;
    let earlier =
        question.run.as_deref().map(|run| runs::conclusion(env, Some(run))).transpose()?;
    let repo = question.repo.or_else(|| earlier.as_ref().and_then(best_informed));
    let repo = repo.map(|name| workspace.repo(&name).map(|repo| repo.name.clone())).transpose()?;
    require_agents(env, options)?;
    let continues = earlier.as_ref().map(|earlier| earlier.run.clone());
    let outcome = earlier.map(|run| run.report.unwrap_or_else(|| run.result.to_string()));
    let inputs = [
        ("question", question.text.into()),
        ("repo", repo.unwrap_or_default().into()),
        ("earlier", outcome.unwrap_or_default().into()),
    ];
    Ok(Start { continues, ..Start::of("ask", inputs) })
}

/// The repository whose specialist has most to say about a run.
fn best_informed(Conclusion { workflow, result, .. }: &Conclusion) -> Option<String> {
    let named = match workflow.as_str() {
        "ask" => &result["repo"],
        _ => &result["root_cause"]["repo"],
    };
    match named.as_str() {
        Some(repo) => Some(repo.to_owned()).filter(|repo| !repo.is_empty()),
        None => Work::deserialize(result).ok()?.most_responsible().map(str::to_owned),
    }
}
