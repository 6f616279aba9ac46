//! `apply`: writes a run's changes into the checkout, uncommitted.

use kapell_runtime::inspect::Inspection;
use kapell_runtime::trees::{self, Files};
use serde::Serialize;

use crate::runs::{RunStatus, Wanted, find};
use crate::{Env, Error};

#[derive(Debug, Serialize)]
pub struct Applied {
    pub run: String,
    pub status: RunStatus,
    /// Whether the run changed anything. If so and no file is listed, the checkout had it all.
    pub has_changes: bool,
    #[serde(flatten)]
    pub files: Files,
}

pub fn apply(env: &Env, run: Option<&str>) -> Result<Applied, Error> {
    let folder = find(env, run, Wanted::Unapplied)?;
    let mut run = Inspection::open(&folder)?;
    // Held from here on, so that the run is neither resumed nor removed meanwhile.
    let lock = (!folder.is_driven()).then(|| folder.lock().ok()).flatten();
    let _lock = lock.ok_or_else(|| {
        Error::usage(format!("run {} is still going", folder.id))
            .hint(format!("wait for it, or stop it with `kapell cancel {}`", folder.id))
    })?;
    if run.status == RunStatus::Running {
        run = Inspection::open(&folder)?;
    }
    let opened = super::open(env, &run)?;
    if !opened.has_checkout {
        let root = run.manifest()?.layout.root.display();
        return Err(Error::usage(format!(
            "run {} began in {root}, which is not on this machine",
            folder.id
        ))
        .hint("run this in a workspace that has the same repositories"));
    }
    let heads = run.history.heads();
    let files = opened.trees.apply(&heads).map_err(|error| match error {
        trees::Error::Conflict { .. } => {
            Error::failed(format!("nothing was applied, because the checkout has changed since the run began: {error}")).hint(format!(
                "take your own changes to those files out and apply again, or merge by hand from `kapell diff {}`",
                folder.id
            ))
        }
        error => error.into(),
    })?;
    Ok(Applied { run: folder.id, status: run.status, has_changes: !heads.is_empty(), files })
}
