use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("kapell needs git 2.38 or later on PATH; install it")]
    NoGit,
    #[error("the workspace has no repository named `{name}`; it has: {}", listed(known))]
    UnknownRepo { name: String, known: Vec<String> },
    #[error(
        "{} holds more than {limit} that nothing ignores, too much for a snapshot; \
         run kapell in a project's folder, or list the bulk in a .gitignore",
        dir.display()
    )]
    TooLarge { dir: PathBuf, limit: String },
    #[error("`{name}` names no commit in {}; give --ref a branch, tag or commit that every repository has", dir.display())]
    NoSuchRef { name: String, dir: PathBuf },
    #[error("{} is gone; move it back, or take the changes from `kapell diff`", dir.display())]
    NoCheckout { dir: PathBuf },
    #[error("`{pattern}` cannot be used in `{key}`: {reason}")]
    BadScope { key: &'static str, pattern: String, reason: String },
    #[error("changed files outside its `write` scope: {}", listed(paths))]
    Outside { paths: Vec<String>, saved: Vec<Saved> },
    #[error("both sides changed the same part of {}", listed(paths))]
    Conflict { paths: Vec<String> },
    #[error("{} is a link or a file where a folder is needed", path.display())]
    NotAFolder { path: PathBuf },
    #[error("{} changed while kapell was reading it; try again", path.display())]
    Unsteady { path: PathBuf },
    #[error("{} is damaged or from another version of kapell ({reason}); start a new run", path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("git {command} failed in {}: {message}", dir.display())]
    Git { command: String, dir: PathBuf, message: String },
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

/// Where work that was refused or undone can still be found.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Saved {
    pub git_dir: PathBuf,
    pub commit: String,
}

impl Error {
    /// Whether the user's command or workflow is at fault, and not the machine or a step.
    pub fn is_bad_input(&self) -> bool {
        matches!(
            self,
            Self::NoGit
                | Self::UnknownRepo { .. }
                | Self::TooLarge { .. }
                | Self::NoSuchRef { .. }
                | Self::NoCheckout { .. }
                | Self::BadScope { .. }
        )
    }
}

fn listed(names: &[String]) -> String {
    let shown = names.iter().map(|name| name.replace(char::is_control, "?"));
    if names.is_empty() {
        "none".to_owned()
    } else {
        kapell_base::text::first_few(shown, 20).join(", ")
    }
}

/// Names the file in an I/O error.
pub(super) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for std::result::Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::Io { path: path.to_owned(), source: error.into() })
    }
}
