//! What can keep a run from starting or going on.

use std::path::{Path, PathBuf};

use crate::journal::JournalError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Workflow(#[from] kapell_engine::Problems),
    /// A name, an input or an option is wrong.
    #[error("{0}")]
    Input(String),
    #[error(
        "run {id} is being driven by another process; follow it with `kapell logs {id} --follow`, or `kapell cancel {id}`"
    )]
    Busy { id: String },
    #[error("processes of run {id} are still being ended; try again in a moment")]
    Lingering { id: String },
    #[error("run {id} was stopped before it began, so there is nothing to resume; start it again")]
    NeverBegan { id: String },
    /// Temporal or the store does not answer, or refuses us.
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Cluster(String),
    #[error("someone else has gone on with run {id} meanwhile; see `kapell show {id}`")]
    Overtaken { id: String },
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("{0}; `kapell resume --from STEP` does that step again")]
    Misfit(#[from] kapell_engine::core::Misfit),
    #[error(transparent)]
    Trees(#[from] crate::trees::Error),
    #[error(transparent)]
    Sandbox(#[from] kapell_sandbox::Error),
    #[error(transparent)]
    Backend(#[from] kapell_agents::Failure),
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: std::io::Error },
}

impl Error {
    /// Whether the user has to change the command or their setup, rather than try again.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Workflow(_)
            | Self::Input(_)
            | Self::Busy { .. }
            | Self::NeverBegan { .. }
            | Self::Unreachable(_)
            | Self::Overtaken { .. }
            | Self::Sandbox(_)
            | Self::Backend(_) => true,
            Self::Trees(error) => error.is_bad_input(),
            Self::Lingering { .. }
            | Self::Cluster(_)
            | Self::Journal(_)
            | Self::Misfit(_)
            | Self::Io { .. } => false,
        }
    }
}

pub(crate) fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    let path = path.to_owned();
    move |source| Error::Io { path, source }
}
