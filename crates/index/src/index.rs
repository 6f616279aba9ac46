//! Opening the index of a workspace, and what can be asked of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::cache::{self, Cache, Sections};
use crate::contracts::{self, Map, RepoFacts, Rules};
use crate::files::Role;
use crate::history::History;
use crate::shard::Shard;
use crate::{Commit, Source, git};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {source}", dir.display())]
    Unreadable { dir: PathBuf, source: std::io::Error },
}

/// A workspace's text, history and contracts, as they were when it was opened.
pub struct Index {
    pub(crate) sources: Vec<Source>,
    /// One for each source.
    pub(crate) shards: Vec<Shard>,
    pub(crate) histories: Vec<History>,
    rules: Rules,
    cache: Cache,
    map: OnceLock<Map>,
}

impl Index {
    /// Brings the cache in the folder `cache` up to date. Only changed files are parsed.
    pub fn open(sources: Vec<Source>, cache: &Path, rules: Rules) -> Result<Self, Error> {
        let cache = Cache { folder: cache.to_owned() };
        for Source { dir, .. } in &sources {
            dir.read_dir().map_err(|source| Error::Unreadable { dir: dir.clone(), source })?;
        }
        // Sorted, a folder is followed by those inside it. The cache may be one of them.
        let mut dirs: Vec<&Path> = sources.iter().map(|source| &*source.dir).collect();
        dirs.extend(cache.folder.parent());
        dirs.sort();
        let shard = |source: &Source| {
            let after = &dirs[dirs.partition_point(|dir| *dir <= &*source.dir)..];
            let nested = &after[..after.partition_point(|dir| dir.starts_with(&source.dir))];
            Shard::open(source, nested, &cache, &rules)
        };
        let groups = History::groups(&sources);
        let (shards, histories): (Vec<Shard>, _) = rayon::join(
            || sources.par_iter().map(shard).collect(),
            || groups.par_iter().filter_map(|group| History::open(group, &cache)).collect(),
        );
        if shards.iter().any(|shard| shard.parsed > 0) {
            cache.prune();
        }
        Ok(Self { sources, shards, histories, rules, cache, map: OnceLock::new() })
    }

    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// How many files had to be parsed because the cache did not hold them.
    pub fn parsed(&self) -> usize {
        self.shards.iter().map(|shard| shard.parsed).sum()
    }

    /// The contract map. It is linked on first use, and cached until a file's contracts change.
    pub fn map(&self) -> &Map {
        self.map.get_or_init(|| {
            let places: Vec<_> =
                self.sources.iter().map(|source| (&source.name, &source.dir)).collect();
            let key = cache::hash_of((places, self.rules.fingerprint()));
            let digests: Vec<u64> = self.shards.iter().map(Shard::facts_digest).collect();
            let digest = cache::encode(&digests);
            let cached = self.cache.load::<2>("map", key).filter(|stored| stored.get(0) == digest);
            cached.and_then(|stored| postcard::from_bytes(stored.get(1)).ok()).unwrap_or_else(
                || {
                    let map = contracts::link(&self.facts());
                    self.cache.store("map", key, &Sections::new([&digest, &cache::encode(&map)]));
                    map
                },
            )
        })
    }

    /// What was extracted from each source, in the order of [`Self::sources`].
    pub fn facts(&self) -> Vec<RepoFacts> {
        let facts = |(source, shard): (&Source, &Shard)| RepoFacts {
            name: source.name.clone(),
            files: shard.facts(),
        };
        self.sources.par_iter().zip(&self.shards).map(facts).collect()
    }

    /// The paths of a repository's searchable files, sorted.
    pub fn files(&self, repo: &str) -> impl Iterator<Item = &str> {
        let files = self.position(repo).into_iter().flat_map(|at| self.shards[at].files());
        files.filter(|file| file.role != Role::Unread).map(|file| file.path.as_str())
    }

    /// `sha256:` and a hash of a repository's text, committed or not. Times play no part in it.
    pub fn fingerprint(&self, repo: &str) -> String {
        let mut hasher = Sha256::new();
        let files = self.position(repo).into_iter().flat_map(|at| self.shards[at].files());
        for file in files.filter(|file| file.role != Role::Unread) {
            hasher.update(format!("{}\0{:x}\0", file.path, file.content));
        }
        format!("sha256:{}", hex::encode(hasher.finalize()))
    }

    /// The newest commits that changed `files`, or anything in the repository if none is given.
    pub fn recent_commits(&self, repo: &str, files: &[&str], limit: usize) -> Vec<Commit> {
        let source = self.position(repo).and_then(|at| self.sources[at].git.as_ref());
        source.map(|source| git::recent_commits(source, files, limit)).unwrap_or_default()
    }

    /// The indexed files that the last `limit` commits changed, each with the subjects of its
    /// commits, newest first.
    pub fn recent_changes(&self, repo: &str, limit: usize) -> BTreeMap<String, Vec<String>> {
        let Some(at) = self.position(repo) else { return BTreeMap::new() };
        let source = self.sources[at].git.as_ref();
        let mut changes =
            source.map(|source| git::recent_changes(source, limit)).unwrap_or_default();
        changes.retain(|path, _| self.shards[at].position(path).is_some());
        changes
    }

    /// The paths of a repository's code, without tests, settings and documents.
    pub fn source_files(&self, repo: &str) -> impl Iterator<Item = &str> {
        let files = self.position(repo).into_iter().flat_map(|at| self.shards[at].files());
        files.filter(|file| file.role == Role::Source).map(|file| file.path.as_str())
    }

    pub(crate) fn position(&self, repo: &str) -> Option<usize> {
        self.sources.iter().position(|source| source.name == repo)
    }
}
