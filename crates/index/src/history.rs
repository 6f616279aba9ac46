//! Past commits as documents: what was said, and which files changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use kapell_base::text::shorten;
use serde::{Deserialize, Serialize};

use crate::cache::{self, Cache, Sections};
use crate::postings::{self, Posting, Postings};
use crate::{GitSource, Source, git, terms};

const KIND: &str = "history";
const HEAD: usize = 0;
const TERMS: usize = 1;
const SUBJECTS: usize = 2;

const COMMITS_PER_SOURCE: usize = 2000;
const MAX_COMMITS: usize = 10_000;
/// A commit that changes more files is an import or a reformatting, and says nothing of any.
const MAX_FILES: usize = 40;
const MAX_MESSAGE_BYTES: usize = 2000;
const SUBJECT_CHARS: usize = 80;

#[derive(Serialize, Deserialize)]
pub(crate) struct Change {
    /// Of the message, in words.
    pub length: u32,
    /// Seconds since 1970.
    pub time: i64,
    /// Positions in [`History::paths`].
    pub files: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
struct Head {
    tip: u64,
    paths: Vec<String>,
    changes: Vec<Change>,
}

/// The history of one git repository, read once for all the sources in it.
pub(crate) struct History {
    head: Head,
    sections: Sections<3>,
    /// Each source's position, by its folder in the repository.
    sources: HashMap<String, usize>,
}

impl History {
    /// The positions of the sources that have a history, grouped by repository.
    pub fn groups(sources: &[Source]) -> Vec<Vec<(usize, &GitSource)>> {
        let mut groups = BTreeMap::<&Path, Vec<_>>::new();
        for (position, source) in sources.iter().enumerate() {
            if let Some(git) = &source.git {
                groups.entry(&git.root).or_default().push((position, git));
            }
        }
        groups.into_values().collect()
    }

    pub fn open(group: &[(usize, &GitSource)], cache: &Cache) -> Option<Self> {
        let first = group.first()?.1;
        let holds_all =
            |folder: &&Path| group.iter().all(|(_, git)| git.prefix.starts_with(folder));
        let prefix =
            first.prefix.ancestors().find(holds_all).map(PathBuf::from).unwrap_or_default();
        let whole = GitSource { prefix, ..first.clone() };
        let limit = (COMMITS_PER_SOURCE * group.len()).min(MAX_COMMITS);
        let key = cache::hash_of((&whole.root, &whole.prefix, whole.rev.is_some(), limit));
        let tip = git::tip(&whole);
        let cached = cache.load(KIND, key).and_then(|sections| {
            let head: Head = postcard::from_bytes(sections.get(HEAD)).ok()?;
            (head.tip == tip).then_some((head, sections))
        });
        let (head, sections) = cached.or_else(|| {
            let (head, sections) = read(&whole, limit, tip)?;
            cache.store(KIND, key, &sections);
            Some((head, sections))
        })?;
        let folders = group.iter().map(|(at, git)| (git.prefix.to_string_lossy().into(), *at));
        Some(Self { head, sections, sources: folders.collect() })
    }

    /// Newest first. A commit's position is its number in [`Self::postings`].
    pub fn changes(&self) -> &[Change] {
        &self.head.changes
    }

    /// For each path that a commit changed, its source's position and its path there.
    pub fn paths(&self) -> impl Iterator<Item = Option<(usize, &str)>> {
        self.head.paths.iter().map(|path| {
            let splits = path.rmatch_indices('/').map(|(at, _)| (&path[..at], &path[at + 1..]));
            let mut splits = splits.chain([("", path.as_str())]);
            splits.find_map(|(folder, rest)| Some((*self.sources.get(folder)?, rest)))
        })
    }

    pub fn subject(&self, change: usize) -> &str {
        let subject = self.sections.get(SUBJECTS).split(|byte| *byte == b'\n').nth(change);
        subject.and_then(|subject| str::from_utf8(subject).ok()).unwrap_or_default()
    }

    pub fn postings(&self) -> Postings<'_> {
        Postings::new(self.sections.get(TERMS))
    }
}

fn read(source: &GitSource, limit: usize, tip: u64) -> Option<(Head, Sections<3>)> {
    let log = git::log_with_files(source, limit, "%ct %B")?;
    let mut head = Head { tip, paths: Vec::new(), changes: Vec::new() };
    let mut numbers = HashMap::<&str, u32>::default();
    let (mut all, mut subjects) = (Vec::new(), String::new());
    for (text, paths) in git::commits_with_files(&log) {
        let (time, message) = text.split_once(' ').unwrap_or_default();
        if !(1..=MAX_FILES).contains(&paths.len()) {
            continue;
        }
        let number = |path| {
            *numbers.entry(path).or_insert_with(|| {
                head.paths.push(path.to_owned());
                head.paths.len() as u32 - 1
            })
        };
        let files = paths.into_iter().map(number).collect();
        let (counts, length) =
            terms::count(&message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]);
        let document = head.changes.len() as u32;
        all.extend(counts.into_iter().map(|(term, count)| Posting { term, document, count }));
        subjects += &shorten(message.lines().next().unwrap_or_default(), SUBJECT_CHARS);
        subjects.push('\n');
        head.changes.push(Change { length, time: time.parse().unwrap_or(0), files });
    }
    let sections =
        Sections::new([&cache::encode(&head), &postings::encode(all), subjects.as_bytes()]);
    Some((head, sections))
}
