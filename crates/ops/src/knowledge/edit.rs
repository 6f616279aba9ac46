use std::path::PathBuf;

use jiff::Timestamp;
use kapell_workspace::{Change, Edited, Workspace};

use crate::{Env, Error};

/// The file for a person to edit. Follow it with [`edit`], which takes the result in.
pub fn context_file(env: &Env, repo: &str) -> Result<PathBuf, Error> {
    Ok(Workspace::discover(&env.dir)?.context_file(repo)?)
}

/// Changes a repository's fields, and brings the registry in line with its context file.
pub fn edit(env: &Env, repo: &str, changes: &[Change]) -> Result<Edited, Error> {
    Ok(Workspace::discover(&env.dir)?.edit(repo, changes, Timestamp::now())?)
}
