//! From a command's surroundings to its workspace and index.

use std::path::PathBuf;

use kapell_index::Index;
use kapell_index::contracts::Rules;
use kapell_workspace::{Repo, Workspace};

use crate::{Env, Error};

pub struct Opened {
    pub workspace: Workspace,
    pub index: Index,
}

pub fn open(env: &Env) -> Result<Opened, Error> {
    let workspace = Workspace::discover(&env.dir)?;
    Ok(Opened { index: open_index(env, &workspace)?, workspace })
}

pub fn open_index(env: &Env, workspace: &Workspace) -> Result<Index, Error> {
    open_index_at(env, workspace, |repo| repo.dir.clone(), None)
}

/// Indexes a copy of the workspace, such as a snapshot, with the real history as far as `rev`.
pub fn open_index_at(
    env: &Env,
    workspace: &Workspace,
    folder: impl Fn(&Repo) -> PathBuf,
    rev: Option<&str>,
) -> Result<Index, Error> {
    if workspace.repos.is_empty() {
        return Err(Error::usage("none of the repositories that config.json lists is on disk")
            .hint("correct their paths, or clone them with `kapell init --clone`"));
    }
    let mut sources = workspace.sources();
    for (source, repo) in sources.iter_mut().zip(workspace.all()) {
        source.dir = folder(repo);
        if let Some(git) = &mut source.git {
            git.rev = rev.map(String::from);
        }
    }
    // A service may be younger than `rev`.
    sources.retain(|source| source.dir.exists());
    let folders = [env.config.join("rules"), workspace.root.join(".kapell/rules")];
    let rules = Rules::load(&folders).map_err(Error::usage)?;
    Ok(Index::open(sources, &env.home.join("index"), rules)?)
}

impl From<kapell_workspace::Error> for Error {
    fn from(error: kapell_workspace::Error) -> Self {
        match error {
            kapell_workspace::Error::Io { .. } | kapell_workspace::Error::Clone { .. } => {
                Self::failed(&error)
            }
            _ => Self::usage(&error),
        }
        .hint(error.hint())
    }
}

impl From<kapell_index::Error> for Error {
    fn from(error: kapell_index::Error) -> Self {
        Self::failed(error).hint("check that you may read the folder")
    }
}
