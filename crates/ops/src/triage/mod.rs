//! `triage`, `deliberate` and `ask`. Each checks its input and gives the run to start.

mod ask;
mod library;

use kapell_workspace::Workspace;

pub use ask::{Question, ask};
pub use library::library;

use crate::runs::{self, Options, Start};
use crate::{Env, Error};

/// Without `agents`, the report comes from the index alone.
pub fn triage(env: &Env, ticket: String, agents: bool) -> Result<Start, Error> {
    workspace_for(env, "ticket", &ticket)?;
    Ok(Start::of("triage", [("ticket", ticket.into()), ("agents", agents.into())]))
}

/// For an issue on GitHub, whose text follows any `words` of the user's own.
pub fn triage_issue(env: &Env, words: &str, issue: &str, agents: bool) -> Result<Start, Error> {
    let issue = crate::gh::ticket(env, issue, None)?;
    let mut start = triage(env, issue.with_words(words), agents)?;
    start.inputs.insert("issue".to_owned(), serde_json::json!(issue));
    Ok(start)
}

/// A large workspace waits for a person's yes, unless that is `confirmed` already.
pub fn deliberate(
    env: &Env,
    options: &Options,
    incident: String,
    confirmed: bool,
) -> Result<Start, Error> {
    let workspace = workspace_for(env, "incident", &incident)?;
    require_agents(env, options)?;
    let limit = confirmed.then(|| ("ask_above", workspace.repos.len().into()));
    Ok(Start::of("deliberate", [("incident", incident.into())].into_iter().chain(limit)))
}

/// Finds bad input here, where it is a usage error and no run has been made.
fn workspace_for(env: &Env, noun: &str, text: &str) -> Result<Workspace, Error> {
    if text.trim().is_empty() {
        return Err(Error::usage(format!("the {noun} is blank"))
            .hint("give it as an argument, or pass - and send it on standard input"));
    }
    let workspace = Workspace::discover(&env.dir)?;
    workspace.hints()?;
    Ok(workspace)
}

fn require_agents(env: &Env, options: &Options) -> Result<(), Error> {
    if runs::has_backend(env, options)? {
        return Ok(());
    }
    Err(Error::usage("no agent is set up, and this command needs one").hint(
        "`kapell doctor` says how to add one; `kapell triage`, `route` and `map` work without",
    ))
}
