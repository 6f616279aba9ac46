//! What the index is told about each folder.

use std::path::PathBuf;

/// A folder to index: a repository, or one service of a monorepo.
/// Where one source lies inside another, its files belong to the inner one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    pub name: String,
    pub dir: PathBuf,
    pub git: Option<GitSource>,
    /// Holds what belongs to no service, and so is routed to last.
    pub shared: bool,
    /// Only the files directly in `dir` count.
    pub top_only: bool,
}

/// Where a source's history is. The files may be read from a copy elsewhere.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GitSource {
    /// The top of the work tree.
    pub root: PathBuf,
    /// The source's folder, from `root`.
    pub prefix: PathBuf,
    /// `HEAD` if none.
    pub rev: Option<String>,
}

impl GitSource {
    pub(crate) fn dir(&self) -> PathBuf {
        self.root.components().chain(self.prefix.components()).collect()
    }
}
