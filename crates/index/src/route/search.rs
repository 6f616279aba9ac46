//! Full-text scores: BM25 for each file, and where in the workspace each word gathers.

use super::past::Past;
use super::ticket::{KeyKind, Ticket};
use crate::Index;
use crate::files::Role;
use crate::postings::Posting;

const K1: f64 = 2.0;
const B: f64 = 0.75;
/// A file that is often changed counts for more than one that was copied in and left.
const CHURN: f64 = 3.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Hit {
    pub body: f64,
    pub path: f64,
}

pub(super) struct Search {
    /// By source, then by file.
    pub hits: Vec<Vec<Hit>>,
    /// For each source: how far the ticket's words gather there, whatever its size.
    pub gathering: Vec<f64>,
    /// For each source: the keys that gather there most, each with its weight.
    pub telling: Vec<Vec<(usize, f64)>>,
    /// For each key: what one occurrence is worth, or 0 if no file has it.
    pub worth: Vec<f64>,
}

/// How much a file speaks for its repository.
pub(super) fn voice(role: Role) -> f64 {
    match role {
        Role::Source => 1.0,
        Role::Config | Role::Test => 0.5,
        Role::Record => 0.3,
        Role::Unread => 0.0,
    }
}

pub(super) fn idf(holders: usize, all: usize) -> f64 {
    (1.0 + (all.saturating_sub(holders) as f64 + 0.5) / (holders as f64 + 0.5)).ln()
}

pub(super) fn saturate(count: u32, relative_length: f64) -> f64 {
    let count = f64::from(count);
    count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * relative_length))
}

impl Search {
    pub fn run(index: &Index, ticket: &Ticket, past: &Past) -> Self {
        let shards = &index.shards;
        let files = || shards.iter().flat_map(|shard| shard.files());
        let count = files().filter(|file| file.role != Role::Unread).count();
        let words: f64 = files().map(|file| f64::from(file.length)).sum();
        let mean_length = (words / count.max(1) as f64).max(1.0);
        let voices: Vec<Vec<f64>> = (shards.iter().zip(&past.files))
            .map(|(shard, past)| {
                let files = shard.files().iter().zip(past);
                files
                    .map(|(file, past)| voice(file.role) * (1.0 + CHURN * past.churn.ln_1p()))
                    .collect()
            })
            .collect();
        let sizes: Vec<f64> = (shards.iter().zip(&voices))
            .map(|(shard, voices)| {
                let files = shard.files().iter().zip(voices);
                files.map(|(file, voice)| voice * f64::from(file.variety)).sum::<f64>().max(1.0)
            })
            .collect();

        let mut search = Self {
            hits: shards.iter().map(|shard| vec![Hit::default(); shard.files().len()]).collect(),
            gathering: vec![0.0; shards.len()],
            telling: vec![Vec::new(); shards.len()],
            worth: vec![0.0; ticket.keys.len()],
        };
        let sources = shards.len() as f64;
        let postings = |term| -> Vec<(usize, Posting)> {
            let lists = shards.iter().enumerate();
            lists.flat_map(|(at, shard)| shard.postings().of(term).map(move |p| (at, p))).collect()
        };
        for (position, key) in ticket.keys.iter().enumerate() {
            let found = postings(key.term);
            let by_source = || found.chunk_by(|a, b| a.0 == b.0);
            let spread = (1.0 + sources / by_source().count().max(1) as f64).ln();
            let is_word = !matches!(key.kind, KeyKind::Pair | KeyKind::Respelling);
            let weight = key.weight * if is_word { burstiness(&found) } else { 1.0 };

            if key.kind != KeyKind::Respelling || !found.is_empty() {
                let in_paths = postings(key.term.in_path());
                let worth = weight * spread * idf(in_paths.len(), count);
                for (source, posting) in in_paths {
                    search.hits[source][posting.document as usize].path += worth;
                }
            }
            if found.is_empty() {
                continue;
            }
            let worth = weight * spread * idf(found.len(), count);
            search.worth[position] = worth;
            for &(source, Posting { document, count, .. }) in &found {
                let length = f64::from(shards[source].files()[document as usize].length);
                search.hits[source][document as usize].body +=
                    worth * saturate(count, length / mean_length);
            }

            let shares = by_source().map(|list| {
                let source = list[0].0;
                let held: f64 = list.iter().map(|(_, p)| voices[source][p.document as usize]).sum();
                (source, held / sizes[source])
            });
            let shares: Vec<(usize, f64)> = shares.collect();
            let mean = shares.iter().map(|(_, share)| share).sum::<f64>() / sources;
            for (source, share) in shares {
                let gain = weight * (share / mean).ln_1p();
                search.gathering[source] += gain;
                if is_word && key.kind != KeyKind::Prose && share >= mean / 2.0 {
                    search.telling[source].push((position, gain * worth.sqrt()));
                }
            }
        }
        for telling in &mut search.telling {
            telling.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        search
    }
}

/// A file that is about a word repeats it. Ordinary English turns up once, in a comment.
fn burstiness(found: &[(usize, Posting)]) -> f64 {
    let repeats: f64 = found.iter().map(|(_, p)| f64::from(1 + p.count).log2()).sum();
    ((repeats + 1.0) / (found.len() + 1) as f64 / 2.0).min(1.0)
}
