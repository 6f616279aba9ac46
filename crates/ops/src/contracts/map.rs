//! `map`, and checking the examples of the user's own rules.

use crate::contracts::Map;
use crate::knowledge::{Opened, open};
use crate::{Env, Error};

/// The contract map, or the part of it that touches `repo`.
pub fn map(env: &Env, repo: Option<&str>) -> Result<Map, Error> {
    let Opened { workspace, index } = open(env)?;
    let mut map = index.map().clone();
    // Loose files beside the repositories are no service unless they take part.
    if let Some(shared) = &workspace.shared {
        let is_linked =
            map.edges.iter().any(|edge| edge.from == shared.name || edge.to == shared.name);
        map.repos.retain(|own| own.name != shared.name || is_linked || !own.provides.is_empty());
    }
    if let Some(repo) = repo {
        let name = &workspace.repo(repo)?.name;
        map.repos.retain(|own| own.name == *name);
        map.edges.retain(|edge| edge.from == *name || edge.to == *name);
        map.unmatched.retain(|unmatched| unmatched.repo == *name);
        map.shared.retain(|shared| shared.evidence.iter().any(|at| at.repo == *name));
        map.unparsed.retain(|file| file.repo == *name);
    }
    Ok(map)
}

/// Runs the examples in the user's rule files, and gives a line for each that fails.
pub fn check_rules(env: &Env) -> Result<Vec<String>, Error> {
    let failures = open(env)?.index.rules().check_own_examples();
    Ok(failures
        .iter()
        .map(|fault| format!("{}: {}", fault.path.display(), fault.message))
        .collect())
}
