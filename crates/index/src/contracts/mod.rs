//! Contracts: what each service provides and uses, and who depends on whom.
//!
//! [`extract`] reads one file into [`Facts`], which the index caches. [`link`] joins the facts of
//! all repositories into a [`Map`].

mod map;
mod query;
mod route;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use map::{Contract, Edge, Evidence, Kind, Map, Repo, Shared, Side, Unmatched, Unparsed};
pub use query::Usage;
pub(crate) use route::Route;

#[derive(Debug, thiserror::Error)]
#[error("{}: {message}", path.display())]
pub struct RuleError {
    pub path: PathBuf,
    pub message: String,
}

pub struct Rules(());

impl Rules {
    pub fn load(_folders: &[PathBuf]) -> Result<Self, RuleError> {
        Ok(Self(()))
    }

    pub fn fingerprint(&self) -> &str {
        "0"
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    language: Option<String>,
}

pub fn extract(_rules: &Rules, _path: &str, _text: &str) -> Facts {
    Facts::default()
}

pub struct RepoFacts {
    pub name: String,
    /// Paths are relative to the repository, with `/` between folders.
    pub files: Vec<(String, Facts)>,
}

pub fn link(repos: &[RepoFacts]) -> Map {
    let repos = repos.iter().map(|repo| Repo { name: repo.name.clone(), ..Repo::default() });
    Map { repos: repos.collect(), ..Map::default() }
}
