//! `init` and `sync`.

use jiff::Timestamp;
use kapell_workspace::{Absent, Drafted, Synced, Workspace};

use super::{Opened, open, open_index};
use crate::{Env, Error};

/// Clones the repositories that `config.json` lists by address, as far as `agree` says yes.
/// Returns the listed repositories that are still not on disk.
pub fn clone_listed(
    env: &Env,
    mut agree: impl FnMut(&Absent) -> bool,
) -> Result<Vec<Absent>, Error> {
    let workspace = Workspace::discover(&env.dir)?;
    let mut left = Vec::new();
    for absent in &workspace.absent {
        if absent.is_url && agree(absent) {
            workspace.fetch(absent)?;
        } else {
            left.push(absent.clone());
        }
    }
    Ok(left)
}

/// The first half of `init`: context files for a person to review.
pub fn draft(env: &Env) -> Result<Drafted, Error> {
    let Opened { workspace, index } = open(env)?;
    Ok(workspace.draft(&index, Timestamp::now())?)
}

/// The second half of `init`: the registry, notes and specialists, from the files as they now are.
pub fn register(env: &Env) -> Result<Synced, Error> {
    let Opened { workspace, index } = open(env)?;
    Ok(workspace.sync(&index, None, Timestamp::now())?)
}

/// Brings one repository's files, or all, in line with the code and with people's edits.
pub fn sync(env: &Env, repo: Option<&str>) -> Result<Synced, Error> {
    let workspace = Workspace::discover(&env.dir)?;
    if !workspace.is_registered() {
        return Err(kapell_workspace::Error::NotInitialised.into());
    }
    Ok(workspace.sync(&open_index(env, &workspace)?, repo, Timestamp::now())?)
}

/// Deletes what is known about a repository that [`sync`] reported as gone.
pub fn forget(env: &Env, repo: &str) -> Result<(), Error> {
    Ok(Workspace::discover(&env.dir)?.forget(repo, Timestamp::now())?)
}
