//! Finding the run that a command means.

use kapell_engine::core::Phase;
use kapell_runtime::folder::{RunFolder, Summary};
use kapell_runtime::inspect::Inspection;
use kapell_runtime::journal::RunStatus;

use super::list::{newest_first, summaries};
use crate::project::Project;
use crate::{Env, Error, cluster};

const MOST_OFFERED: usize = 8;

/// Which run is meant when none is named.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// For commands that only look.
    Latest,
    Resumable,
    Asking,
    Unfinished,
    Unapplied,
}

pub(crate) fn find(env: &Env, prefix: Option<&str>, wanted: Wanted) -> Result<RunFolder, Error> {
    find_among(env, prefix, wanted, |_| true)
}

/// Where several runs could be meant, those that `fits` count, if there are any.
pub(super) fn find_among(
    env: &Env,
    prefix: Option<&str>,
    wanted: Wanted,
    fits: impl Fn(&RunFolder) -> bool,
) -> Result<RunFolder, Error> {
    let named = |prefix: &str| {
        let all = RunFolder::all(&env.home).into_iter();
        all.filter(|folder| folder.id.starts_with(prefix)).collect::<Vec<_>>()
    };
    // Ids are hexadecimal, so none begins like this.
    let (prefix, wanted) =
        if prefix == Some("last") { (None, Wanted::Latest) } else { (prefix, wanted) };
    let mut candidates = match prefix.filter(|prefix| !prefix.is_empty()) {
        Some(prefix) => match named(prefix) {
            none if none.is_empty() => cluster::discover(env, prefix).map(|()| named(prefix))?,
            some => some,
        },
        None => cluster::list(env).map(|()| unnamed(env, wanted))?,
    };
    if candidates.len() > 1 && candidates.iter().any(&fits) {
        candidates.retain(fits);
    }
    match (candidates.len(), prefix) {
        (1, _) => cluster::catch_up(env, &candidates[0]).map(|()| candidates.remove(0)),
        (0, Some(prefix)) => Err(Error::usage(format!("there is no run `{prefix}`"))
            .hint("`kapell runs --all` lists them")),
        (0, None) => Err(Error::usage("this workspace has no runs")
            .hint("`kapell runs --all` lists those of other workspaces")),
        (count, _) => {
            let lines: String = candidates.iter().take(MOST_OFFERED).map(offer).collect();
            Err(Error::usage(format!("{count} runs could be meant:{lines}"))
                .hint("name one by the start of its id, or say `last` for the latest run"))
        }
    }
}

fn offer(folder: &RunFolder) -> String {
    let about = folder.summary().map(|Summary { workflow, status, title, .. }| {
        let title: String = title.chars().take(40).collect();
        format!("{:<11}  {workflow}: {title}", status.to_string())
    });
    format!("\n  {}  {}", folder.id, about.unwrap_or_default()).trim_end().to_owned()
}

fn unnamed(env: &Env, wanted: Wanted) -> Vec<RunFolder> {
    let folders = newest_first(env, false);
    let runs = summaries(if wanted == Wanted::Latest { &[] } else { &folders });
    let history = |folder| {
        // One that cannot be read is no candidate.
        let _ = cluster::catch_up(env, folder);
        Inspection::open(folder).map(|run| run.history).unwrap_or_default()
    };
    // What newer runs began from. Each of them holds those changes too.
    let mut built_on = Vec::new();
    let fitting = runs.iter().filter(|(folder, Summary { status, .. })| match wanted {
        Wanted::Latest => false,
        Wanted::Resumable => {
            !matches!(status, RunStatus::Done | RunStatus::Cancelled | RunStatus::Running)
        }
        Wanted::Asking => !status.is_over() && !history(folder).questions.is_empty(),
        Wanted::Unfinished => !status.is_over(),
        Wanted::Unapplied => {
            let history = history(folder);
            let heads = history.heads();
            let is_carried = built_on.contains(&heads);
            built_on.extend(history.effects().into_iter().find_map(|(key, effects)| {
                let is_start = key.step.is_empty() && key.phase == Phase::Enter;
                Some(effects.change.as_ref().filter(|_| is_start)?.after.clone())
            }));
            !heads.is_empty()
                && !is_carried
                && !kapell_runtime::trees::is_applied(&folder.path, &heads)
        }
    });
    let fitting: Vec<_> = fitting.map(|(folder, _)| RunFolder::clone(folder)).collect();
    // With none that fits, the latest is the one to say why not.
    if fitting.is_empty() { folders.iter().take(1).cloned().collect() } else { fitting }
}

/// The project that a run belongs to, wherever the command was given.
pub(crate) fn project_of(env: &Env, folder: &RunFolder) -> Result<Project, Error> {
    let dir =
        folder.summary().map(|summary| summary.workspace).filter(|workspace| workspace.is_dir());
    let project =
        Project::open(&Env { dir: dir.unwrap_or_else(|| env.dir.clone()), ..env.clone() })?;
    Ok(project.sending_to(cluster::of(env, folder)?))
}
