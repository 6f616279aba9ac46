//! `impact --diff`: what the working files break since a revision.

use std::collections::HashMap;
use std::path::Path;

use kapell_index::Source;
use kapell_index::contracts::{compare, facts_at, resolve};
use rayon::prelude::*;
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
    let roots: HashMap<&Path, &str> =
        sources.iter().filter_map(|it| Some((&*it.git.as_ref()?.root, &*it.name))).collect();
    let commits: HashMap<&Path, Option<String>> = roots
        .into_par_iter()
        .map(|(root, name)| Ok((root, resolve(root, revision).map_err(|it| unreadable(name, it))?)))
        .collect::<Result<_, Error>>()?;
    let commit = |source: &Source| commits[&*source.git.as_ref()?.root].as_ref();
    let before: Vec<_> = sources
        .par_iter()
        .zip(&after)
        .map(|(source, now)| match commit(source) {
            Some(commit) => facts_at(index.rules(), source, sources, commit, now)
                .map_err(|error| unreadable(&source.name, error)),
            None => Ok(now.clone()),
        })
        .collect::<Result<_, _>>()?;
    let (mut compared, mut skipped) = (Vec::new(), Vec::new());
    for source in sources {
        match commit(source) {
            Some(_) => compared.push(source.name.clone()),
            None => skipped.extend((!source.shared).then(|| source.name.clone())),
        }
    }
    if compared.is_empty() {
        return Err(Error::usage(format!("no repository here has a revision called {revision}"))
            .hint("name a branch, tag or commit, such as HEAD or origin/main; a shallow clone may need `git fetch`"));
    }
    let comparison = compare(&before, &after, sources);
    Ok(Diff { revision: revision.to_owned(), compared, skipped, comparison })
}
