//! `gc`: removes old runs, and the caches that no run uses.

use std::time::Duration;

use jiff::Timestamp;
use kapell_runtime::folder::RunFolder;
use kapell_runtime::inspect::Inspection;
use kapell_runtime::journal::RunStatus;
use kapell_runtime::trees;
use serde::Serialize;

use super::{Wanted, find};
use crate::{Env, Error};

pub struct Sweep {
    /// Only this run, whatever its age.
    pub run: Option<String>,
    pub older_than: Duration,
    /// Also runs that could be resumed, or whose changes were never applied.
    pub force: bool,
    pub dry_run: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Collection {
    pub removed: Vec<String>,
    pub kept: Vec<Kept>,
}

/// A run that is old enough to go.
#[derive(Debug, Serialize)]
pub struct Kept {
    pub run: String,
    pub reason: &'static str,
}

pub fn gc(env: &Env, sweep: &Sweep) -> Result<Collection, Error> {
    let runs = match &sweep.run {
        Some(run) => vec![find(env, Some(run), Wanted::Latest)?],
        None => RunFolder::all(&env.home)
            .into_iter()
            .filter(|folder| age(folder).is_some_and(|age| age >= sweep.older_than))
            .collect(),
    };
    let mut collection = Collection::default();
    // Each holds a lock, and a process may have only so many files open.
    for batch in runs.chunks(32) {
        let (mut doomed, mut locks) = (Vec::new(), Vec::new());
        for folder in batch {
            // Age alone removes only this machine's copy of a run in a store: others may want the run.
            if sweep.run.is_none() && crate::cluster::is_for_workers(folder) {
                doomed.extend((!folder.is_locked()).then_some(folder));
                continue;
            }
            let reason = precious(folder).filter(|_| !sweep.force);
            let (is_driven, lock) = (folder.is_driven(), folder.lock());
            if let Some(reason) = reason.or((is_driven || lock.is_err()).then_some("it is running"))
            {
                collection.kept.push(Kept { run: folder.id.clone(), reason });
                continue;
            }
            if !sweep.dry_run {
                crate::cluster::erase(env, folder)?;
            }
            doomed.push(folder);
            locks.push(lock);
            collection.removed.push(folder.id.clone());
        }
        if !sweep.dry_run {
            kapell_runtime::gc::remove_all(&env.home, &doomed)?;
        }
    }
    if !sweep.dry_run {
        trees::sweep(&env.home, sweep.older_than, &env.vars).map_err(Error::failed)?;
    }
    Ok(collection)
}

fn age(folder: &RunFolder) -> Option<Duration> {
    let touched = folder
        .summary()
        .and_then(|summary| summary.ended)
        .or_else(|| folder.path.metadata().ok()?.modified().ok()?.try_into().ok())?;
    Timestamp::now().duration_since(touched).try_into().ok()
}

/// Why a run holds something that would be missed.
fn precious(folder: &RunFolder) -> Option<&'static str> {
    let Ok(run) = Inspection::open(folder) else {
        return folder.summary().map(|_| "its journal cannot be read");
    };
    let heads = run.history.heads();
    let has_side_work = run.status != RunStatus::Done
        && run.history.effects().iter().any(|(_, effects)| effects.change.is_some());
    match run.status {
        _ if run.history.began.is_none() => None,
        RunStatus::Running => Some("it is running"),
        RunStatus::Waiting | RunStatus::Interrupted => Some("it can be resumed"),
        _ if trees::is_pushed(&folder.path, &heads) => None,
        _ if (has_side_work || !heads.is_empty()) && !trees::is_applied(&folder.path, &heads) => {
            Some("its changes were not applied")
        }
        _ => None,
    }
}
