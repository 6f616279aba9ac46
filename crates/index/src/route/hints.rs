//! Clues from what people wrote in context files.

use foldhash::HashMap;
use kapell_base::text::shorten;

use super::Clue;
use super::ticket::Ticket;
use crate::Index;
use crate::contracts::Route;
use crate::terms::{self, Term};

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

/// How an entry is compared with the ticket.
#[derive(Clone, Copy)]
enum Match {
    /// All of its words, or words that stand for them.
    Topic,
    /// Its first word, which is the key.
    Key,
    Endpoint,
}

pub(super) fn clues(index: &Index, ticket: &Ticket, hints: &[Hints]) -> Vec<Clue> {
    let mut found: Vec<(Vec<Term>, Clue)> = Vec::new();
    for hints in hints {
        let Some(source) = index.position(&hints.repo) else { continue };
        let fields = [
            ("it owns", 5.0, Match::Topic, &hints.owns[..]),
            ("it lists the endpoint", 5.0, Match::Endpoint, &hints.endpoints),
            ("it lists the event", 3.0, Match::Key, &hints.events),
            ("it lists the error", 3.0, Match::Key, &hints.error_codes),
            ("it lists the claim", 2.0, Match::Key, &hints.claims),
            ("it lists the setting", 2.0, Match::Key, &hints.settings),
            ("it lists the data", 1.5, Match::Key, &hints.data),
            ("its team is", 2.0, Match::Topic, hints.team.as_slice()),
            ("it is built with", 0.7, Match::Key, &hints.stack),
        ];
        for (label, strength, how, entries) in fields {
            for entry in entries {
                if let Some((key, fit)) = fit(ticket, entry, how) {
                    let reason = format!("{label} \"{}\" (context file)", shorten(entry, 80));
                    found.push((
                        key,
                        Clue { source, strength: strength * fit, reason, place: None },
                    ));
                }
            }
        }
    }
    // A word that every repository lists singles out none.
    let mut claims = HashMap::<Vec<Term>, f64>::default();
    for (key, _) in &found {
        *claims.entry(key.clone()).or_default() += 1.0;
    }
    let shared = |(key, clue): (_, Clue)| Clue { strength: clue.strength / claims[&key], ..clue };
    found.into_iter().map(shared).collect()
}

/// The entry's key, and how well the ticket has it, from 0 to 1.
fn fit(ticket: &Ticket, entry: &str, how: Match) -> Option<(Vec<Term>, f64)> {
    match how {
        Match::Topic => {
            let key = terms::terms(entry);
            let fit = key.iter().map(|term| ticket.presence(*term)).reduce(f64::min)?;
            (fit > 0.0).then_some((key, fit))
        }
        Match::Key => {
            let key = terms::terms(entry.split_whitespace().next()?);
            ticket.has_phrase(&key).then_some((key, 1.0))
        }
        Match::Endpoint => {
            let mut words = entry.split_whitespace();
            let (first, second) = (words.next()?, words.next());
            let (method, name) = match second {
                Some(name) if !first.contains('/') => (first, name),
                _ => ("", first),
            };
            let key = terms::terms(name);
            if !name.starts_with('/') {
                // `RPC Cart/AddItem` and `QUERY orders` go by their last name.
                let last = terms::terms(name.rsplit('/').next()?);
                return ticket.has_phrase(&last).then_some((key, 0.5));
            }
            let (exact, below) = (Route::new(method, name), Route::new("", &format!("{name}/**")));
            let fits =
                |route: &Route| ticket.urls.iter().any(|url| route.fit(&url.route).is_some());
            let fit = if fits(&exact) { 1.0 } else { f64::from(fits(&below)) * 0.6 };
            (fit > 0.0 && !key.is_empty()).then_some((key, fit))
        }
    }
}
