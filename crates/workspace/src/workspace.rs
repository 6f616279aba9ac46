//! A workspace and its repositories, once they are found.

use std::path::{Path, PathBuf};

use kapell_index::{GitSource, Source};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::folder::Folder;

/// The repositories that a command works on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Workspace {
    pub root: PathBuf,
    pub layout: Layout,
    /// Sorted by name. A root with source of its own is one of them, and holds the others.
    pub repos: Vec<Repo>,
    /// What lies outside every service: compose files, manifests, shared schemas.
    pub shared: Option<Repo>,
    /// Repositories that `config.json` lists and that are not on disk.
    pub absent: Vec<Absent>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// A folder of repositories.
    Repositories,
    Monorepo,
    Single,
}

/// A repository, or one service of a monorepo.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Repo {
    pub name: String,
    /// Canonical.
    pub dir: PathBuf,
    /// From the workspace's root: `.` for the root itself, and it may begin with `../`.
    pub path: String,
    /// The top of the git work tree that holds `dir`.
    pub git_root: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Absent {
    pub name: String,
    /// A folder, or an address to clone from.
    pub path: String,
    pub is_url: bool,
}

impl Workspace {
    /// Finds the workspace that `dir` is or lies in. It writes nothing and starts no process.
    pub fn discover(dir: &Path) -> Result<Self, Error> {
        crate::discover::discover(&dir.canonicalize().map_err(Error::io(dir))?)
    }

    /// The repositories, then the shared files.
    pub fn all(&self) -> impl Iterator<Item = &Repo> {
        self.repos.iter().chain(&self.shared)
    }

    /// A repository by its name or its path, as a shell would complete it.
    pub fn repo(&self, name: &str) -> Result<&Repo, Error> {
        self.find(name, self.all())
    }

    /// As [`Self::repo`], but never the shared files: they have no context or summary.
    pub fn service(&self, name: &str) -> Result<&Repo, Error> {
        self.find(name, self.repos.iter())
    }

    fn find<'a>(
        &self,
        name: &str,
        among: impl Iterator<Item = &'a Repo>,
    ) -> Result<&'a Repo, Error> {
        let path = name.trim_start_matches("./").trim_end_matches('/');
        let found = among.filter(|repo| repo.name == name || repo.path == path);
        found.min_by_key(|repo| repo.name != name).ok_or_else(|| Error::UnknownRepo {
            name: name.to_owned(),
            known: self.repos.iter().map(|repo| repo.name.clone()).collect(),
        })
    }

    /// What the index reads: one source for each of [`Self::all`], in that order.
    pub fn sources(&self) -> Vec<Source> {
        let source = |(position, repo): (usize, &Repo)| {
            let shared = position == self.repos.len();
            Source {
                name: repo.name.clone(),
                dir: repo.dir.clone(),
                git: repo.git_root.as_ref().map(|root| GitSource {
                    root: root.clone(),
                    prefix: repo.dir.strip_prefix(root).unwrap_or(Path::new("")).to_owned(),
                    rev: None,
                }),
                shared,
                // Beside a set of clones there may be anything, such as a folder of downloads.
                top_only: shared && self.layout == Layout::Repositories && !self.is_versioned(),
            }
        };
        self.all().enumerate().map(source).collect()
    }

    fn is_versioned(&self) -> bool {
        self.root.join(".git").exists()
    }

    pub(crate) fn folder(&self) -> Folder<'_> {
        Folder(&self.root)
    }
}
