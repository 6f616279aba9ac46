//! `impact`: who uses a contract, or what a file provides.

use std::collections::BTreeSet;
use std::path::Path;

use kapell_index::Index;
use kapell_workspace::Workspace;
use serde::Serialize;

use crate::contracts::{Evidence, Kind, Map, Side, Usage};
use crate::knowledge::{Opened, open};
use crate::{Env, Error};

#[derive(Debug, Clone, Serialize)]
pub struct Impact {
    /// `repo/path`, if a file was asked about.
    pub file: Option<String>,
    pub contracts: Vec<Usage>,
    /// Calls that reach a provider of these contracts by a path or method that could not be read.
    pub possible: Vec<Evidence>,
}

/// Who uses a contract, or the contracts that a file or a repository provides.
pub fn impact(env: &Env, subject: &str) -> Result<Impact, Error> {
    let subject = subject.trim();
    if subject.is_empty() {
        return Err(Error::usage("nothing to look up")
            .hint("name a contract, such as \"POST /orders\", or a file"));
    }
    if subject.contains('\n') {
        return Err(Error::usage("impact looks up one contract, file or repository")
            .hint("for a ticket or a stack trace, use `kapell route`"));
    }
    let Opened { workspace, index } = open(env)?;
    let map = index.map();
    let repo = workspace.repo(subject).ok();
    let file = match file_named(env, &workspace, without_line(subject)) {
        None if repo.is_none() && map.lookup(subject).is_empty() => {
            file_ending(&workspace, &index, without_line(subject))?
        }
        file => file,
    };
    let contracts = match (&file, repo) {
        (Some((repo, path)), _) => map.provided_by_file(repo, path),
        (None, Some(repo)) => {
            // A table or a topic may be called what its repository is.
            let mut named = map.lookup(subject);
            let used = map.provided_by(&repo.name);
            named.retain(|usage| !used.contains(usage) && !usage.consumers.is_empty());
            [used, named].concat()
        }
        (None, None) => map.lookup(subject),
    };
    if contracts.is_empty() && file.is_none() && repo.is_none() {
        return Err(Error::usage(format!("no contract or file is called {subject}"))
            .hint(suggestion(map, subject)));
    }
    let called = contracts.iter().filter(|usage| usage.kind == Kind::Http);
    let providers = called.flat_map(|usage| &usage.providers).map(|at| at.repo.as_str());
    let providers: BTreeSet<&str> = providers.chain(repo.map(|repo| &*repo.name)).collect();
    let known: BTreeSet<&Evidence> = map
        .edges
        .iter()
        .filter(|edge| edge.contract != "*")
        .flat_map(|edge| &edge.evidence)
        .collect();
    let vague = map
        .edges
        .iter()
        .filter(|edge| edge.contract == "*" && providers.contains(edge.to.as_str()));
    let possible = vague
        .flat_map(|edge| &edge.evidence)
        .filter(|at| at.side == Side::Consumer && !known.contains(at));
    Ok(Impact {
        file: file.map(|(repo, path)| format!("{repo}/{path}")),
        possible: possible.cloned().collect(),
        contracts,
    })
}

fn without_line(text: &str) -> &str {
    let cited = text.rsplit_once(':').filter(|(_, line)| line.parse::<u32>().is_ok());
    cited.map_or(text, |(path, _)| path)
}

/// The one file whose path ends like this, as a stack trace names it.
fn file_ending(
    workspace: &Workspace,
    index: &Index,
    end: &str,
) -> Result<Option<(String, String)>, Error> {
    const MOST_OFFERED: usize = 8;
    let files = workspace
        .all()
        .flat_map(|repo| index.files(&repo.name).map(move |path| (&repo.name, path)));
    match &files.filter(|(_, path)| Path::new(path).ends_with(end)).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [(repo, path)] => Ok(Some(((*repo).clone(), (*path).to_owned()))),
        several => {
            let offered = several.iter().take(MOST_OFFERED);
            let lines: Vec<_> = offered.map(|(repo, path)| format!("  {repo}/{path}")).collect();
            let count = several.len();
            Err(Error::usage(format!("{count} files are called {end}:\n{}", lines.join("\n")))
                .hint("give the path of one"))
        }
    }
}

/// A path from the current folder or the workspace's root, or `repo/path` as reports write it.
fn file_named(env: &Env, workspace: &Workspace, text: &str) -> Option<(String, String)> {
    let cited = text
        .split_once('/')
        .and_then(|(repo, path)| Some(workspace.repo(repo).ok()?.dir.join(path)));
    let mut candidates = [env.dir.join(text), workspace.root.join(text)].into_iter().chain(cited);
    let file = candidates.find(|path| path.is_file())?.canonicalize().ok()?;
    let holders =
        workspace.all().filter_map(|repo| Some((repo, file.strip_prefix(&repo.dir).ok()?)));
    let (repo, path) = holders.min_by_key(|(_, path)| path.as_os_str().len())?;
    Some((repo.name.clone(), path.to_string_lossy().into_owned()))
}

fn suggestion(map: &Map, subject: &str) -> String {
    let subject: String = subject.chars().take(200).collect();
    let names = map.repos.iter().flat_map(|repo| &repo.provides).map(|contract| &contract.name);
    let scored = names.map(|name| (strsim::normalized_levenshtein(name, &subject), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(likeness, _)| *likeness > 0.6) {
        Some((_, name)) => format!("did you mean \"{name}\"?"),
        None => "`kapell map REPO` lists a repository's contracts".to_owned(),
    }
}
