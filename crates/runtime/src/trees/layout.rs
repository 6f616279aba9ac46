//! From the repositories that a user names to the sources that get snapshots.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::paths::{self, Rel};

/// A workspace as a run saw it at its start. Every path is absolute and canonical.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub root: PathBuf,
    pub repos: Vec<Repo>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repo {
    pub name: String,
    pub dir: PathBuf,
    /// The top of the git repository that `dir` is, or lies in.
    pub git_root: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Git,
    Plain,
    /// What a folder of repositories holds besides them.
    Loose,
}

/// One git repository or plain folder.
#[derive(Debug)]
pub struct Source {
    /// Its key in [`super::Heads`]: the way to it from the workspace's root.
    pub key: String,
    /// Names its private repository.
    pub id: String,
    pub kind: Kind,
    /// The user's checkout.
    pub dir: PathBuf,
    /// Where it lies in a tree. Sources keep their places relative to each other.
    pub place: Rel,
    /// The sources inside it, which are no part of it.
    pub nested: Vec<Rel>,
    /// The workspace's root and the named repositories, where they lie inside it.
    pub wanted: Vec<Rel>,
}

/// What a step sees, by its `repo`.
#[derive(Debug)]
pub struct Target {
    /// The user's folder that the step's own stands for.
    pub dir: PathBuf,
    pub place: Rel,
    /// Indexes of sources, outer ones first.
    pub sources: Vec<usize>,
}

#[derive(Debug)]
pub struct Sources {
    pub all: Vec<Source>,
    pub workspace: Target,
    repos: BTreeMap<String, Target>,
}

impl Sources {
    pub fn of(layout: &Layout) -> Self {
        let kinds = kinds(layout);
        let shared = layout.root.ancestors().find(|top| kinds.keys().all(|it| it.starts_with(top)));
        // The top folder keeps its name, which some build tools take for the project's.
        let base = shared.and_then(Path::parent).unwrap_or(Path::new("/"));
        let inside = |dir: &Path, path: &Path| -> Option<Rel> {
            Some(paths::bytes(path.strip_prefix(dir).ok()?).to_vec())
        };
        let place = |dir: &Path| inside(base, dir).unwrap_or_default();
        let named = || layout.repos.iter().map(|repo| &repo.dir).chain([&layout.root]);

        let source = |(&dir, &kind): (&&Path, &Kind)| {
            let key = paths::text(paths::bytes(&paths::relative(&layout.root, dir)));
            let others = kinds.keys().filter(|other| **other != dir);
            Source {
                key: if key.is_empty() { ".".to_owned() } else { key },
                id: paths::digest(paths::bytes(dir)),
                kind,
                dir: dir.to_owned(),
                place: place(dir),
                nested: others.filter_map(|other| inside(dir, other)).collect(),
                wanted: named().filter_map(|wanted| inside(dir, wanted)).collect(),
            }
        };
        let all: Vec<Source> = kinds.iter().map(source).collect();

        let target = |dir: &Path, top: &Path| Target {
            dir: dir.to_owned(),
            place: place(dir),
            sources: (0..all.len()).filter(|&index| all[index].dir.starts_with(top)).collect(),
        };
        let repos = layout.repos.iter().map(|repo| {
            let top = repo.dir.ancestors().find(|dir| kinds.contains_key(dir));
            (repo.name.clone(), target(&repo.dir, top.unwrap_or(&repo.dir)))
        });
        Self { repos: repos.collect(), workspace: target(&layout.root, base), all }
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.repos.values().chain([&self.workspace])
    }

    pub fn target(&self, repo: Option<&str>) -> Result<&Target> {
        let Some(name) = repo else { return Ok(&self.workspace) };
        self.repos.get(name).ok_or_else(|| Error::UnknownRepo {
            name: name.to_owned(),
            known: self.repos.keys().cloned().collect(),
        })
    }
}

fn kinds(layout: &Layout) -> BTreeMap<&Path, Kind> {
    let root = layout.root.as_path();
    let mut kinds: BTreeMap<&Path, Kind> =
        layout.repos.iter().filter_map(|it| Some((it.git_root.as_deref()?, Kind::Git))).collect();
    if super::origin::git_dir(root).is_some() {
        kinds.insert(root, Kind::Git);
    }
    if !kinds.keys().any(|dir| root.starts_with(dir)) {
        // Without git, services side by side are one project, and may share the files above them.
        let one_project = !kinds.keys().any(|dir| dir.starts_with(root))
            || layout.repos.iter().any(|repo| repo.dir == root);
        kinds.insert(root, if one_project { Kind::Plain } else { Kind::Loose });
    }
    for repo in &layout.repos {
        let holds =
            |(dir, kind): (&&Path, &Kind)| *kind != Kind::Loose && repo.dir.starts_with(dir);
        if !kinds.iter().any(holds) {
            kinds.insert(&repo.dir, Kind::Plain);
        }
    }
    kinds
}
