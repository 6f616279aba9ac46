//! `graph`: choosing the repositories to summarise, and saving what the run returns.

use jiff::Timestamp;
use kapell_jobs::graph::{Survey, Surveys};
use kapell_workspace::{Repo, SummaryState};
use serde::{Deserialize, Serialize};

use super::{Opened, open};
use crate::runs::{Conclusion, Options, Start};
use crate::{Env, Error};

const WORKFLOW: &str = "graph";

pub struct GraphPlan {
    /// None if every summary is current.
    pub start: Option<Start>,
    /// The repositories whose summaries are current.
    pub skipped: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Graphed {
    pub written: Vec<String>,
    pub skipped: Vec<String>,
    pub failed: Vec<GraphFailure>,
}

#[derive(Debug, Serialize)]
pub struct GraphFailure {
    pub repo: String,
    pub error: String,
}

/// The run that summarises one repository, or all whose code has changed since their summary.
pub fn graph(
    env: &Env,
    options: &Options,
    repo: Option<&str>,
    rebuild: bool,
) -> Result<GraphPlan, Error> {
    if options.git_ref.is_some() {
        return Err(Error::usage("a summary describes the files on disk").hint("leave out --ref"));
    }
    let Opened { workspace, index } = open(env)?;
    let repos: Vec<&Repo> = match repo {
        Some(name) => vec![workspace.service(name)?],
        None => workspace.repos.iter().collect(),
    };
    let (mut wanted, mut skipped) = (Vec::new(), Vec::new());
    for (repo, state) in repos.iter().zip(workspace.summary_states(&index, &repos)?) {
        let list =
            if state == SummaryState::Current && !rebuild { &mut skipped } else { &mut wanted };
        list.push(repo.name.clone());
    }
    let start = (!wanted.is_empty()).then(|| Start::of(WORKFLOW, [("repos", wanted.into())]));
    Ok(GraphPlan { start, skipped })
}

/// Writes the summaries that a finished `graph` run holds.
pub fn save_summaries(env: &Env, conclusion: &Conclusion) -> Result<Graphed, Error> {
    let surveys = Surveys::deserialize(&conclusion.result).map_err(|_| {
        Error::usage(format!("run {} holds no summaries", conclusion.run))
            .hint("name a `graph` run that has finished; `kapell runs` lists them")
    })?;
    let Opened { workspace, index } = open(env)?;
    let mut graphed = Graphed::default();
    for Survey { repo, fingerprint, findings, error } in surveys.surveys {
        match findings {
            Some(findings) => {
                let service = workspace.service(&repo)?;
                workspace.save_summary(&index, service, findings, fingerprint, Timestamp::now())?;
                graphed.written.push(repo);
            }
            None => graphed.failed.push(GraphFailure { repo, error: error.unwrap_or_default() }),
        }
    }
    Ok(graphed)
}
