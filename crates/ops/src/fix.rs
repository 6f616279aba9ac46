//! `fix`. It checks its input and gives the run to start.

use kapell_jobs::fix::{Attempt, Diagnosis};
use serde::Deserialize;
use serde_json::json;

use crate::deliver::Tests;
use crate::runs::{self, Conclusion, Start};
use crate::{Env, Error, gh};

#[derive(Debug, Default)]
pub struct Fix {
    pub issue: String,
    pub ticket: Option<String>,
    pub tests: Tests,
    /// A command that must fail before the fix, and pass after it.
    pub repro: Option<String>,
    pub repeat: Option<u32>,
    pub cycles: Option<u32>,
}

pub fn fix(
    env: &Env,
    Fix { issue, ticket, tests, repro, repeat, cycles }: Fix,
) -> Result<Start, Error> {
    if issue.trim().is_empty() && ticket.is_none() {
        return Err(Error::usage("the issue is blank").hint(
            "give it as an argument, pass - and send it on standard input, or use --ticket",
        ));
    }
    if repro.as_ref().is_some_and(|command| command.trim().is_empty()) {
        return Err(Error::usage("--repro is blank").hint("give a command that shows the problem"));
    }
    let tests = tests.inputs(env, &crate::project::Project::open(env)?.layout, repro.is_some())?;
    let ticket = ticket.map(|ticket| gh::ticket(env, &ticket, None)).transpose()?;
    let issue = ticket.as_ref().map_or(issue.clone(), |ticket| ticket.with_words(&issue));
    let own = json!({"issue": issue, "ticket": ticket, "repro": repro, "repeat": repeat, "cycles": cycles});
    Ok(crate::deliver::start("fix", [tests, own]))
}

#[derive(Deserialize)]
struct Offer {
    diagnosis: Diagnosis,
    attempts: Vec<Attempt>,
}

impl Offer {
    fn of(run: &Conclusion) -> Option<Self> {
        Self::deserialize(&run.result)
            .ok()
            .filter(|offer: &Self| !offer.attempts.iter().any(|it| it.resolved))
    }
}

/// How many options a run that fixed nothing has left to pick from.
pub fn options(run: &Conclusion) -> Option<usize> {
    Offer::of(run).map(|offer| offer.diagnosis.options.len())
}

/// A run like the earlier one, whose first cycle makes this option of it.
pub fn pick(env: &Env, run: Option<&str>, number: usize) -> Result<Start, Error> {
    let run = match run {
        Some(run) => Some(run.to_owned()),
        None => {
            let mut all = runs::list(env, &runs::Listing::default())?.runs.into_iter();
            all.find(|run| run.workflow == "fix").map(|summary| summary.run)
        }
    };
    let run = run.ok_or_else(|| Error::usage("this workspace has no run of `fix` to pick from"))?;
    let earlier = crate::deliver::earlier_run(env, &run)?;
    let Conclusion { run, status, .. } = &earlier.conclusion;
    let Offer { mut diagnosis, attempts, .. } =
        Offer::of(&earlier.conclusion).ok_or_else(|| {
            Error::usage(format!("run {run} is {status}, and has no options to pick from"))
                .hint("name a run of `fix` that ended without one, with --from")
        })?;
    let option =
        diagnosis.options.iter().find(|option| option.number == number).ok_or_else(|| {
            Error::usage(format!("run {run} has options 1 to {}", diagnosis.options.len()))
                .hint(format!("`kapell show {run}` lists them"))
        })?;
    diagnosis.chosen = vec![option.clone()];
    let own = json!({"picked": diagnosis, "earlier": attempts});
    let mut start = crate::deliver::start("fix", [earlier.inputs, own]);
    start.options.git_ref = earlier.driving.and_then(|driving| driving.options.git_ref);
    Ok(start)
}
