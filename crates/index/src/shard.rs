//! One source's part of the index: its files, their terms and their contracts.

use std::path::Path;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::cache::{self, Cache, Sections};
use crate::contracts::{self, Facts, Rules};
use crate::files::{self, Role, Stamp};
use crate::postings::{self, Posting, Postings};
use crate::terms::{self, Term};
use crate::{GitSource, Source};

const KIND: &str = "files";
const HEAD: usize = 0;
const TERMS: usize = 1;
const FACTS: usize = 2;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct File {
    pub path: String,
    pub role: Role,
    /// In words.
    pub length: u32,
    /// How many different terms it has.
    pub variety: u32,
    /// A hash of the text.
    pub content: u64,
    stamp: Stamp,
}

#[derive(Serialize, Deserialize)]
struct Head {
    /// A hash of what decides the listing besides the disk.
    scope: u64,
    watched: Vec<(String, Stamp)>,
    files: Vec<File>,
}

pub(crate) struct Shard {
    head: Head,
    sections: Sections<3>,
    /// How many files this process parsed.
    pub parsed: usize,
}

/// Where a file's terms and facts come from.
enum Origin {
    Kept(usize),
    Parsed { counts: Vec<(Term, u32)>, facts: Vec<u8> },
}

impl Shard {
    pub fn open(source: &Source, nested: &[&Path], cache: &Cache, rules: &Rules) -> Self {
        let key = |dir: &Path| cache::hash_of((dir, rules.fingerprint()));
        let scope =
            cache::hash_of((nested, source.top_only, source.git.as_ref().map(|git| &git.root)));
        let old = match Self::load(cache, key(&source.dir)) {
            Some(shard) if shard.head.scope == scope && shard.is_fresh(&source.dir) => {
                return shard;
            }
            Some(shard) => Some(shard),
            // A copy of a checkout has most of its files in common with the checkout.
            None => {
                source.git.as_ref().map(GitSource::dir).and_then(|dir| Self::load(cache, key(&dir)))
            }
        };
        let shard = Self::build(source, nested, scope, old.as_ref(), rules);
        cache.store(KIND, key(&source.dir), &shard.sections);
        shard
    }

    /// Sorted by path. A file's position is its number in [`Self::postings`].
    pub fn files(&self) -> &[File] {
        &self.head.files
    }

    pub fn position(&self, path: &str) -> Option<usize> {
        self.files().binary_search_by(|file| file.path.as_str().cmp(path)).ok()
    }

    pub fn postings(&self) -> Postings<'_> {
        Postings::new(self.sections.get(TERMS))
    }

    /// The files that have facts.
    pub fn facts(&self) -> Vec<(String, Facts)> {
        let files = self.files().iter().zip(self.encoded_facts());
        let decoded = |(file, bytes): (&File, &[u8])| {
            postcard::from_bytes(bytes).ok().map(|facts| (file.path.clone(), facts))
        };
        files.filter(|(_, bytes)| !bytes.is_empty()).filter_map(decoded).collect()
    }

    /// Changes when the map may have.
    pub fn facts_digest(&self) -> u64 {
        let paths: Vec<_> = self.files().iter().map(|file| &file.path).collect();
        cache::hash_of((paths, self.sections.get(FACTS)))
    }

    fn encoded_facts(&self) -> Vec<&[u8]> {
        postcard::from_bytes(self.sections.get(FACTS)).expect("the checksum held")
    }

    fn load(cache: &Cache, key: u64) -> Option<Self> {
        let sections = cache.load(KIND, key)?;
        Some(Self { head: postcard::from_bytes(sections.get(HEAD)).ok()?, sections, parsed: 0 })
    }

    /// One `stat` for each file and folder. A new or removed file changes its folder.
    fn is_fresh(&self, dir: &Path) -> bool {
        let watched = self.head.watched.iter().map(|(path, stamp)| (path, stamp));
        let files = self.files().iter().map(|file| (&file.path, &file.stamp));
        watched.chain(files).all(|(path, stamp)| stamp.matches(Stamp::of(&dir.join(path))))
    }

    fn build(
        source: &Source,
        nested: &[&Path],
        scope: u64,
        old: Option<&Self>,
        rules: &Rules,
    ) -> Self {
        let listing = files::walk(source, nested);
        let read = |(path, stamp)| read(&source.dir, path, stamp, old, rules);
        let (files, origins): (Vec<File>, Vec<Origin>) =
            listing.files.into_par_iter().map(read).unzip();

        let old_facts = old.map(Self::encoded_facts).unwrap_or_default();
        let mut moved_to = vec![None; old_facts.len()];
        let (mut all, mut all_facts, mut parsed) = (Vec::new(), Vec::new(), 0);
        for (document, origin) in (0..).zip(&origins) {
            match origin {
                Origin::Kept(position) => {
                    moved_to[*position] = Some(document);
                    all_facts.push(old_facts[*position]);
                }
                Origin::Parsed { counts, facts } => {
                    all.extend(counts.iter().map(|&(term, count)| Posting {
                        term,
                        document,
                        count,
                    }));
                    all_facts.push(facts);
                    parsed += 1;
                }
            }
        }
        let terms = match old {
            Some(old) if parsed == 0 && files.len() == old.files().len() => {
                old.sections.get(TERMS).to_vec()
            }
            _ => {
                let kept = old.into_iter().flat_map(|old| old.postings().all());
                all.extend(kept.filter_map(|posting| {
                    Some(Posting { document: moved_to[posting.document as usize]?, ..posting })
                }));
                postings::encode(all)
            }
        };
        let head = Head { scope, watched: listing.watched, files };
        let sections = Sections::new([&cache::encode(&head), &terms, &cache::encode(&all_facts)]);
        Self { head, sections, parsed }
    }
}

fn read(
    dir: &Path,
    path: String,
    stamp: Stamp,
    old: Option<&Shard>,
    rules: &Rules,
) -> (File, Origin) {
    let before = old.and_then(|old| old.position(&path).map(|at| (at, &old.files()[at])));
    if let Some((position, file)) = before.filter(|(_, file)| file.stamp.matches(stamp)) {
        return (file.clone(), Origin::Kept(position));
    }
    let text = files::read_text(&dir.join(&path));
    let content = text.as_ref().map_or(0, |text| xxh3_64(text.as_bytes()));
    if let Some((position, file)) = before.filter(|(_, file)| file.content == content) {
        return (File { stamp, ..file.clone() }, Origin::Kept(position));
    }
    let role = if text.is_some() { Role::of(&path) } else { Role::Unread };
    // An environment file names the hosts of services. It gives those, and no terms.
    let facts = match &text {
        Some(text) => contracts::extract(rules, &path, text),
        None => contracts::unread(&path),
    };
    let facts = if facts == Facts::default() { Vec::new() } else { cache::encode(&facts) };
    let (counts, length) = match text.filter(|_| role != Role::Unread) {
        Some(text) => {
            let (mut counts, length) = terms::count(&text);
            counts.extend(terms::count(&path).0.into_keys().map(|term| (term.in_path(), 1)));
            (counts, length)
        }
        None => (HashMap::default(), 0),
    };
    let variety = counts.len() as u32;
    let counts = counts.into_iter().collect();
    (File { path, role, length, variety, content, stamp }, Origin::Parsed { counts, facts })
}
