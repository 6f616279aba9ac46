//! The other repositories that a repository's build reaches by a relative path, as in
//! `replace lib => ../lib`. Its worktree must have them at its side.

use std::collections::BTreeSet;

use kapell_base::paths::folded;

use super::layout::{Kind, Source};
use super::walk::Walked;
use super::{Trees, disk, paths, toolchains};

const MANIFESTS: &[&str] = &[
    "Cargo.toml",
    "Gemfile",
    "Pipfile",
    "composer.json",
    "go.mod",
    "go.work",
    "package.json",
    "pom.xml",
    "pyproject.toml",
    "settings.gradle",
    "settings.gradle.kts",
    "tsconfig.json",
];

pub fn is_manifest(path: &[u8]) -> bool {
    let name = paths::split(path).1;
    MANIFESTS.iter().any(|manifest| manifest.as_bytes() == name)
        || name.ends_with(b".csproj")
        || name.starts_with(b"requirements") && name.ends_with(b".txt")
}

/// The keys of those sources.
pub fn of(trees: &Trees, source: &Source, walked: &Walked) -> Vec<String> {
    let all = &trees.sources.all;
    if all.len() == 1 {
        return Vec::new();
    }
    let mut reached = Vec::new();
    for path in walked.files.keys().filter(|path| is_manifest(path)) {
        let text = disk::read_start(&source.dir.join(paths::os(path)), 1 << 20).unwrap_or_default();
        let text = paths::text(&text).replace('\\', "/");
        let dir = paths::under(&source.dir, paths::split(path).0);
        let words = text.split(|it: char| it.is_whitespace() || "\"'`<>=:,;()[]".contains(it));
        reached
            .extend(words.filter(|word| word.starts_with("../")).map(|way| folded(&dir.join(way))));
    }
    for copied in &walked.standing.copied {
        reached.extend(toolchains::editable_installs(&source.dir.join(copied)));
    }
    let owners =
        reached.iter().filter_map(|path| all.iter().rev().find(|it| path.starts_with(&it.dir)));
    let others = owners.filter(|other| other.kind != Kind::Loose && other.key != source.key);
    others.map(|other| other.key.clone()).collect::<BTreeSet<_>>().into_iter().collect()
}

impl Trees {
    /// `sources` and whatever they reach, in the order of all sources.
    pub(super) fn with_neighbours(&self, sources: &[usize]) -> super::Result<Vec<usize>> {
        let (all, mut found) = (&self.sources.all, sources.to_vec());
        let mut next = 0;
        while next < found.len() && found.len() < all.len() {
            for key in &self.pinned(found[next])?.pin.neighbours {
                let Some(other) = all.iter().find(|other| other.key == *key) else { continue };
                for (index, source) in all.iter().enumerate() {
                    if source.dir.starts_with(&other.dir) && !found.contains(&index) {
                        found.push(index);
                    }
                }
            }
            next += 1;
        }
        found.sort_unstable();
        Ok(found)
    }
}
