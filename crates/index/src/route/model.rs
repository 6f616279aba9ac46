//! Adds the evidence up and turns it into probabilities.
//!
//! The six weights are those of a conditional logit, fitted by maximum likelihood.
//! `docs/routing.md` has the data and the scores on systems left out of the fit.

use super::past::Past;
use super::search::{Search, voice};
use super::ticket::{KeyKind, Ticket};
use super::{Clue, Hints, contract, hints, message, names, trace};
use crate::files::Role;
use crate::{Index, terms};

const BEST_FILES: f64 = 0.28;
const BUSY_FILES: f64 = 0.44;
const GATHERING: f64 = 0.31;
const PAST_COMMITS: f64 = 0.32;
const NAME: f64 = 1.44;
const FILE_KINDS: f64 = 0.66;

/// A word in a file's path, against one in its text.
const PATH: f64 = 0.6;
const MAX_KEYWORDS: usize = 12;
const MAX_CLUE_REASONS: usize = 4;

pub(super) struct Evidence<'a> {
    pub index: &'a Index,
    pub ticket: Ticket,
    pub past: Past,
    pub search: Search,
    /// Strongest first.
    pub clues: Vec<Clue>,
    mentions: Vec<f64>,
}

pub(super) struct Ranked {
    pub source: usize,
    pub score: f64,
    pub probability: f64,
}

impl<'a> Evidence<'a> {
    pub fn gather(index: &'a Index, text: &str, hints: &[Hints]) -> Self {
        let ticket = Ticket::parse(text);
        let past = Past::read(index, &ticket);
        let search = Search::run(index, &ticket, &past);
        let mut clues = trace::clues(index, text);
        clues.extend(message::clues(index, &ticket));
        clues.extend(contract::clues(index, &ticket));
        clues.extend(hints::clues(index, &ticket, hints));
        clues.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        let mentions = names::mentions(index, &ticket);
        Self { index, ticket, past, search, clues, mentions }
    }

    /// The sources with any evidence, best first.
    pub fn rank(&self) -> Vec<Ranked> {
        let Index { sources, shards, .. } = self.index;
        let files = shards.iter().zip(&self.search.hits).map(|(shard, hits)| {
            let files = shard.files().iter().zip(hits);
            best(files.map(|(file, hit)| voice(file.role) * (hit.body + PATH * hit.path)))
        });
        let commits = self.past.alike.iter().map(|all| best(all.iter().map(|alike| alike.score)));
        let signals = [
            (BEST_FILES, damped(files.collect())),
            (BUSY_FILES, self.busy_files()),
            (GATHERING, damped(self.search.gathering.clone())),
            (PAST_COMMITS, damped(commits.collect())),
            (NAME, self.mentions.clone()),
            (FILE_KINDS, names::kinds(self.index, &self.ticket)),
        ];
        let score = |source: usize| {
            let words: f64 = signals.iter().map(|(weight, values)| weight * values[source]).sum();
            words + best(self.clues_of(source).map(|clue| clue.strength))
        };
        let mut scores: Vec<f64> = (0..sources.len()).map(score).collect();

        // Compose files and manifests mention every service, and own none of their faults.
        let owners =
            scores.iter().zip(sources).filter(|(score, source)| !source.shared && **score > 0.0);
        let weakest = owners.map(|(score, _)| *score).fold(f64::INFINITY, f64::min);
        for (source, score) in scores.iter_mut().enumerate() {
            let is_traced = self.clues_of(source).any(|clue| clue.strength >= trace::INNERMOST);
            if sources[source].shared && !is_traced {
                *score = score.min(weakest / 2.0);
            }
        }

        // A source with no evidence keeps its part of the doubt.
        let top = scores.iter().copied().fold(0.0, f64::max);
        let total: f64 = scores.iter().map(|score| (score - top).exp()).sum();
        let scored = scores.into_iter().enumerate().filter(|(_, score)| *score > 0.0);
        let mut ranked: Vec<Ranked> = scored
            .map(|(source, score)| Ranked {
                source,
                score,
                probability: (score - top).exp() / total,
            })
            .collect();
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
        ranked
    }

    /// For each source, how well the file that is changed next should be expected to match.
    /// One good match among a thousand files says less than one among five.
    fn busy_files(&self) -> Vec<f64> {
        let scale = self.text_scale();
        let sources = self.index.shards.iter().zip(&self.search.hits).zip(&self.past.files);
        let expected = sources.map(|((shard, hits), past)| {
            let (mut gain, mut total) = (0.0, f64::MIN_POSITIVE);
            for ((file, hit), past) in shard.files().iter().zip(hits).zip(past) {
                let chance = (0.1 + past.churn)
                    * match file.role {
                        Role::Source => 1.0,
                        Role::Config | Role::Test => 0.1,
                        Role::Record => 0.02,
                        Role::Unread => 0.0,
                    };
                gain += chance * (scale * (hit.body + PATH * hit.path)).exp_m1();
                total += chance;
            }
            (gain / total).ln_1p()
        });
        expected.collect()
    }

    /// What turns a file's text score into log-odds.
    pub fn text_scale(&self) -> f64 {
        damping(self.search.hits.iter().flatten().map(|hit| hit.body + hit.path))
    }

    pub fn clues_of(&self, source: usize) -> impl Iterator<Item = &Clue> {
        self.clues.iter().filter(move |clue| clue.source == source)
    }

    pub fn reasons(&self, source: usize) -> Vec<String> {
        let mut reasons: Vec<String> = Vec::new();
        for Clue { reason, .. } in self.clues_of(source) {
            if reasons.len() < MAX_CLUE_REASONS && !reasons.contains(reason) {
                reasons.push(reason.clone());
            }
        }
        if self.mentions[source] > 0.6 {
            reasons.push("the ticket has its name".into());
        }
        let telling = self.search.telling[source].iter().take(5);
        let words: Vec<&str> = telling.map(|(key, _)| &*self.ticket.keys[*key].text).collect();
        if !words.is_empty() {
            reasons.push(format!("its files mention {}", words.join(", ")));
        }
        let alike = self.past.alike[source].iter().max_by(|a, b| a.score.total_cmp(&b.score));
        let subject = alike.map(|alike| self.index.histories[alike.history].subject(alike.change));
        let is_close = |subject: &&str| {
            let words = terms::terms(subject);
            let shared = words.iter().filter(|term| self.ticket.presence(**term) == 1.0).count();
            shared >= 2 && shared * 3 >= words.len()
        };
        if let Some(subject) = subject.filter(|subject| reasons.is_empty() || is_close(subject)) {
            reasons.push(format!("a past commit reads alike: \"{subject}\""));
        }
        if reasons.is_empty() {
            reasons.push("its name or the names of its files resemble the ticket".into());
        }
        reasons
    }

    /// The ticket's own words, those that single out the fewest files first.
    pub fn keywords(&self) -> Vec<String> {
        let keys = self.ticket.keys.iter().zip(&self.search.worth);
        let mut keys: Vec<_> = keys
            .filter(|(key, _)| matches!(key.kind, KeyKind::Word | KeyKind::Identifier))
            .collect();
        keys.sort_by(|a, b| b.1.total_cmp(a.1));
        keys.iter().take(MAX_KEYWORDS).map(|(key, _)| key.text.clone()).collect()
    }
}

/// The best value, half the second and a third of the third, so that size alone does not win.
fn best(values: impl Iterator<Item = f64>) -> f64 {
    let mut top = [0.0; 3];
    for mut value in values {
        for kept in &mut top {
            if value > *kept {
                std::mem::swap(kept, &mut value);
            }
        }
    }
    top[0] + top[1] / 2.0 + top[2] / 3.0
}

/// Words are not independent witnesses: four times the text is about twice the evidence.
fn damped(values: Vec<f64>) -> Vec<f64> {
    let scale = damping(values.iter().copied());
    values.into_iter().map(|value| value * scale).collect()
}

pub(super) fn damping(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(f64::MIN_POSITIVE, f64::max).sqrt().recip()
}
