//! `impact --diff`: what the working files break since a revision.

use std::collections::HashMap;
use std::path::Path;

use kapell_index::contracts::{compare, facts_at, resolve};
use serde::Serialize;

use crate::contracts::Comparison;
use crate::knowledge::open;
use crate::{Env, Error};

#[derive(Debug, Clone, Serialize)]
pub struct Diff {
    pub revision: String,
    pub compared: Vec<String>,
    /// Repositories that have no such revision, and are taken as unchanged.
    pub skipped: Vec<String>,
    #[serde(flatten)]
    pub comparison: Comparison,
}

/// Compares the contracts at `revision` with those in the working files.
pub fn impact_diff(env: &Env, revision: &str) -> Result<Diff, Error> {
    let index = open(env)?.index;
    let (sources, after) = (index.sources(), index.facts());
    let unreadable = |name: &str, error| {
        Error::failed(format!("cannot read {name} at {revision}: {error}"))
            .hint("check that git is installed, and fetch that revision's files")
    };
    let mut commits: HashMap<&Path, Option<String>> = HashMap::new();
    let (mut before, mut compared, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
    for (source, now) in sources.iter().zip(&after) {
        let root = source.git.as_ref().map(|git| git.root.as_path());
        if let Some(root) = root.filter(|root| !commits.contains_key(root)) {
            commits.insert(
                root,
                resolve(root, revision).map_err(|error| unreadable(&source.name, error))?,
            );
        }
        if let Some(commit) = root.and_then(|root| commits[root].as_ref()) {
            let old = facts_at(index.rules(), source, sources, commit, now);
            before.push(old.map_err(|error| unreadable(&source.name, error))?);
            compared.push(source.name.clone());
        } else {
            before.push(now.clone());
            skipped.extend((!source.shared).then(|| source.name.clone()));
        }
    }
    if compared.is_empty() {
        return Err(Error::usage(format!("no repository here has a revision called {revision}"))
            .hint("name a branch, tag or commit, such as HEAD or origin/main; a shallow clone may need `git fetch`"));
    }
    let comparison = compare(&before, &after, sources);
    Ok(Diff { revision: revision.to_owned(), compared, skipped, comparison })
}
