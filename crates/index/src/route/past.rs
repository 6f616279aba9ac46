//! What the history says: which commits read like the ticket, and which files keep changing.

use super::search::{idf, saturate};
use super::ticket::Ticket;
use crate::Index;

/// A change counts half as much a year before the newest one.
const HALF_LIFE_SECONDS: f64 = 365.0 * 86_400.0;

#[derive(Clone, Copy, Default)]
pub(super) struct FilePast {
    pub churn: f64,
    /// The score of the commit most like the ticket, among those that changed the file.
    pub likeness: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Alike {
    pub score: f64,
    pub history: usize,
    pub change: usize,
}

pub(super) struct Past {
    /// By source, then by file.
    pub files: Vec<Vec<FilePast>>,
    /// For each source, the commits that share a word with the ticket.
    pub alike: Vec<Vec<Alike>>,
}

impl Past {
    pub fn read(index: &Index, ticket: &Ticket) -> Self {
        let shards = &index.shards;
        let mut past = Self {
            files: shards
                .iter()
                .map(|shard| vec![FilePast::default(); shard.files().len()])
                .collect(),
            alike: vec![Vec::new(); shards.len()],
        };
        let changes = index.histories.iter().flat_map(|history| history.changes());
        let newest = changes.map(|change| change.time).max().unwrap_or(0);
        for (history, scores) in index.histories.iter().zip(scores(index, ticket)) {
            let place = |(source, path): (usize, _)| (source, shards[source].position(path));
            let places: Vec<_> = history.paths().map(|path| path.map(place)).collect();
            for (change, alike) in history.changes().iter().zip(scores) {
                let age = newest.saturating_sub(change.time) as f64 / HALF_LIFE_SECONDS;
                let churn = (-age).exp2() / (change.files.len() as f64).sqrt();
                for (source, file) in change.files.iter().filter_map(|path| places[*path as usize])
                {
                    let commits = &mut past.alike[source];
                    if alike.score > 0.0
                        && commits.last().is_none_or(|last| last.change != alike.change)
                    {
                        commits.push(alike);
                    }
                    if let Some(file) = file.map(|file| &mut past.files[source][file]) {
                        file.churn += churn;
                        file.likeness = file.likeness.max(alike.score);
                    }
                }
            }
        }
        past
    }
}

/// BM25 over commit messages: by history, then by commit.
fn scores(index: &Index, ticket: &Ticket) -> Vec<Vec<Alike>> {
    let histories = &index.histories;
    let lengths =
        || histories.iter().flat_map(|history| history.changes()).map(|c| f64::from(c.length));
    let count = lengths().count();
    let mean_length = (lengths().sum::<f64>() / count.max(1) as f64).max(1.0);
    let mut scores: Vec<Vec<Alike>> = (histories.iter().enumerate())
        .map(|(history, commits)| {
            let unscored = |change| Alike { score: 0.0, history, change };
            (0..commits.changes().len()).map(unscored).collect()
        })
        .collect();
    for key in &ticket.keys {
        let lists = histories.iter().map(|history| history.postings().of(key.term)).enumerate();
        let found: Vec<_> = lists.flat_map(|(at, list)| list.map(move |p| (at, p))).collect();
        let worth = key.weight * idf(found.len(), count);
        for (history, posting) in found {
            let change = posting.document as usize;
            let length = f64::from(histories[history].changes()[change].length);
            scores[history][change].score += worth * saturate(posting.count, length / mean_length);
        }
    }
    scores
}
