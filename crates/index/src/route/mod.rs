//! From a ticket to the repositories that own it and the lines to open.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Index;
use crate::files::{self, Role};
use crate::terms::{self, Term};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Routing {
    /// Every repository that matches, best first.
    pub candidates: Vec<Candidate>,
    /// The chance, in percent, that the first candidate is an owner.
    pub confidence: u8,
    /// The ticket's words that count, the most telling first.
    pub keywords: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    pub repo: String,
    pub score: f64,
    /// The chance that this is the owner, from 0 to 1.
    pub probability: f64,
    pub reasons: Vec<String>,
    /// Where to look first. Only the first five candidates have these.
    pub files: Vec<Lead>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lead {
    /// From the top of the repository.
    pub path: String,
    pub line: u32,
    /// The text of that line, trimmed.
    pub text: String,
}

/// What people wrote about a repository. Each string is a key, and may go on with free text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Hints {
    pub repo: String,
    pub owns: Vec<String>,
    pub endpoints: Vec<String>,
    pub events: Vec<String>,
    /// Languages and frameworks.
    pub stack: Vec<String>,
    pub team: Option<String>,
    pub error_codes: Vec<String>,
    pub claims: Vec<String>,
    /// Environment variables and feature flags.
    pub settings: Vec<String>,
    /// Tables and cache keys.
    pub data: Vec<String>,
}

/// `text`, cut to `limit` characters with an ellipsis.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

impl Index {
    pub fn route(&self, text: &str, _hints: &[Hints]) -> Routing {
        let (words, scores) = self.search(text);
        let mut candidates: Vec<Candidate> = Vec::new();
        for (position, ranked) in scores.iter().enumerate().filter(|(_, files)| !files.is_empty()) {
            let source = &self.sources[position];
            let score: f64 = ranked.iter().zip([1.0, 2.0, 3.0]).map(|(hit, n)| hit.1 / n).sum();
            let postings = self.shards[position].postings();
            let found = words.iter().filter(|word| postings.of(word.1).next().is_some());
            let found: Vec<_> = found.map(|word| &*word.0).take(5).collect();
            candidates.push(Candidate {
                repo: source.name.clone(),
                score: if source.shared { score / 10.0 } else { score },
                probability: 0.0,
                reasons: vec![format!("its files mention {}", found.join(", "))],
                files: self.lines(position, ranked, &words),
            });
        }
        candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
        let total: f64 = candidates.iter().map(|candidate| candidate.score.powi(4)).sum();
        for candidate in &mut candidates {
            candidate.probability = candidate.score.powi(4) / total;
        }
        let confidence = candidates.first().map_or(0.0, |first| first.probability * 100.0) as u8;
        let keywords = words.into_iter().map(|word| word.0).collect();
        Routing { candidates, confidence, keywords, warnings: Vec::new() }
    }

    /// The lines to open in one repository.
    pub fn leads(&self, text: &str, repo: &str) -> Vec<Lead> {
        let (words, scores) = self.search(text);
        self.position(repo).map(|at| self.lines(at, &scores[at], &words)).unwrap_or_default()
    }

    #[expect(clippy::type_complexity)]
    fn search(&self, text: &str) -> (Vec<(String, Term)>, Vec<Vec<(usize, f64)>>) {
        let mut words: Vec<(String, Term)> = Vec::new();
        terms::scan(text, |word, term| {
            if words.len() < 500 && words.iter().all(|known| known.1 != term) {
                words.push((word.to_lowercase(), term));
            }
        });
        let total = self.shards.iter().map(|shard| shard.files().len()).sum::<usize>() as f64;
        let mut scores: Vec<_> = self.shards.iter().map(|s| vec![0.0; s.files().len()]).collect();
        for term in words.iter().flat_map(|word| [word.1, word.1.in_path()]) {
            let found = self.shards.iter().map(|s| s.postings().of(term).count()).sum::<usize>();
            let idf = (1.0 + (total - found as f64 + 0.5) / (found as f64 + 0.5)).ln();
            for (shard, scores) in self.shards.iter().zip(&mut scores) {
                for posting in shard.postings().of(term) {
                    let file = &shard.files()[posting.document as usize];
                    let count = f64::from(posting.count);
                    let norm = 0.3 + 0.9 * f64::from(file.length) / 500.0;
                    let weight = if file.role == Role::Source { 1.0 } else { 0.5 };
                    scores[posting.document as usize] += weight * idf * count / (count + norm);
                }
            }
        }
        let rank = |scores: Vec<f64>| {
            let mut hits: Vec<_> =
                scores.into_iter().enumerate().filter(|hit| hit.1 > 0.0).collect();
            hits.sort_by(|a, b| b.1.total_cmp(&a.1));
            hits
        };
        (words, scores.into_iter().map(rank).collect())
    }

    fn lines(&self, source: usize, ranked: &[(usize, f64)], words: &[(String, Term)]) -> Vec<Lead> {
        let lead = |&(file, _): &(usize, f64)| {
            let path = self.shards[source].files()[file].path.clone();
            let text = files::read_text(&self.sources[source].dir.join(&path))?;
            let (line, best) = (1..).zip(text.lines()).min_by_key(|(_, line)| {
                let terms = terms::terms(line);
                words.iter().filter(|word| !terms.contains(&word.1)).count()
            })?;
            Some(Lead { path, line, text: shorten(best.trim(), 200) })
        };
        ranked.iter().take(5).filter_map(lead).collect()
    }
}
