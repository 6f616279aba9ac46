//! `sandbox`: runs a command as a step would, to see whether it works there.

use kapell_runtime::options::Options;
use kapell_runtime::{Streams, Trial, Tried};
use kapell_sandbox::Cancel;

use super::inspect;
use crate::project::Project;
use crate::runs::{Wanted, project_of};
use crate::{Env, Error};

#[derive(Debug, Default)]
pub struct Sandboxed {
    pub command: Vec<String>,
    /// By default, the repository that the current folder is in.
    pub repo: Option<String>,
    /// Start from this run's result.
    pub run: Option<String>,
    /// As a step's `network`: addresses, or `true`.
    pub network: Vec<String>,
    pub git_ref: Option<String>,
    pub no_sandbox: bool,
    pub read_only: bool,
}

pub fn sandbox(
    env: &Env,
    request: Sandboxed,
    streams: Streams,
    cancel: &Cancel,
) -> Result<Tried, Error> {
    let Sandboxed { command, repo, run, network, git_ref, no_sandbox, read_only } = request;
    let (program, args) = command.split_first().ok_or_else(|| Error::usage("give a command"))?;
    let run = run.map(|run| inspect(env, Some(&run), Wanted::Latest)).transpose()?;
    let project = match &run {
        Some(run) => project_of(env, &run.folder)?,
        None => Project::open(env)?,
    };
    for warning in &project.warnings {
        let _ = writeln!(streams.stderr, "warning: {warning}");
    }
    let layout = match &run {
        Some(run) => run.manifest()?.layout.clone(),
        None => project.layout,
    };
    let around = layout.repos.iter().filter(|repo| env.dir.starts_with(&repo.dir));
    let here =
        around.max_by_key(|repo| &repo.dir).filter(|_| repo.is_none() && env.dir != layout.root);
    let top = here.map_or(&layout.root, |repo| &repo.dir);
    let subfolder = env.dir.strip_prefix(top).ok().filter(|_| repo.is_none());
    let trial = Trial {
        program: program.clone(),
        args: args.to_vec(),
        subfolder: subfolder.map(Into::into).unwrap_or_default(),
        repo: repo.or(here.map(|repo| repo.name.clone())),
        after: run.map(|run| (run.folder.path, run.history.heads())),
        options: Options { git_ref, no_sandbox, ..Options::default() },
        layout,
        network,
        read_only,
    };
    Ok(trial.run(&project.machine, streams, cancel)?)
}
