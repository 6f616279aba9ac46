use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no repository in {}", dir.display())]
    NoRepository { dir: PathBuf },
    #[error("no repository is named {name:?}")]
    UnknownRepo { name: String, known: Vec<String> },
    /// A file that people edit does not parse, or says something impossible.
    #[error("{}{}: {problem}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
    Broken { path: PathBuf, line: Option<u64>, problem: String },
    #[error("{} is a link that leads out of the workspace", path.display())]
    Outside { path: PathBuf },
    #[error("the registry is damaged: {0}")]
    BrokenRegistry(Box<Self>),
    #[error("{} was written by a newer kapell (version {version})", path.display())]
    Newer { path: PathBuf, version: u64 },
    #[error("{0}")]
    BadEdit(String),
    #[error("the entry is not valid: {0}")]
    BadEntry(String),
    #[error("{name} has no context file yet")]
    NoContext { name: String },
    #[error("cannot clone {url}: {problem}")]
    Clone { url: String, problem: String },
    #[error("this workspace has no registry yet")]
    NotInitialised,
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

impl Error {
    /// What to do next.
    pub fn hint(&self) -> String {
        match self {
            Self::NoRepository { .. } => {
                "run kapell in a repository, a monorepo or a folder of repositories, name one with -C, or list them in .repo-orchestrator/config.json"
                    .into()
            }
            Self::UnknownRepo { known, .. } => format!("the repositories are {}", known.join(", ")),
            Self::Broken { .. } => "correct the file and run the command again".into(),
            Self::Outside { .. } => "replace the link with a real file or folder".into(),
            Self::BrokenRegistry(_) => {
                "run `kapell sync`, which keeps a copy and rebuilds it from the context files".into()
            }
            Self::Newer { .. } => "upgrade kapell".into(),
            Self::BadEdit(_) => "write it like --add owns=refunds or --set owner.team=payments".into(),
            Self::BadEntry(_) => "nothing was written; correct it and send it again".into(),
            Self::NoContext { .. } => "run `kapell init`".into(),
            Self::Clone { .. } => "check the address in config.json, or clone it yourself".into(),
            Self::NotInitialised => "run `kapell init`".into(),
            Self::Io { .. } => "check that the path exists and that you may use it".into(),
        }
    }

    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }

    pub(crate) fn broken(path: &Path, problem: impl Into<String>) -> Self {
        Self::Broken { path: path.to_owned(), line: None, problem: problem.into() }
    }
}
