//! A ticket as search terms, quotations and URLs.

use std::ops::Range;

use foldhash::HashMap;

use super::{trace, vocabulary};
use crate::contracts::Route;
use crate::terms::{self, Term};

/// Words past these add little but time. Stack frames are read to the end of the ticket.
const MAX_WORDS: usize = 1500;
const MAX_BYTES: usize = 64 << 10;
const MAX_URLS: usize = 20;

/// Weights, where a word of the ticket's body is 1.
const TITLE: f64 = 1.5;
const PAIR: f64 = 0.3;
const IDENTIFIER: f64 = 2.0;
const SYNONYM: f64 = 0.3;
const PROSE: f64 = 0.1;

pub(super) struct Ticket {
    /// Without the stack frames of libraries, which say nothing about the owner.
    pub text: String,
    pub words: Vec<Word>,
    /// Each once.
    pub keys: Vec<Key>,
    pub urls: Vec<Url>,
    positions: HashMap<Term, usize>,
}

pub(super) struct Word {
    pub term: Term,
    /// In [`Ticket::text`].
    pub span: Range<usize>,
    pub line: usize,
}

/// A term to search for.
pub(super) struct Key {
    pub term: Term,
    pub weight: f64,
    pub kind: KeyKind,
    /// As the ticket spells it.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyKind {
    Word,
    Prose,
    Identifier,
    Pair,
    /// The same letters with the spaces elsewhere: `health check` for `healthcheck`.
    Respelling,
    Synonym,
}

pub(super) struct Url {
    pub route: Route,
    pub text: String,
}

impl Ticket {
    pub fn parse(text: &str) -> Self {
        let mut kept = String::new();
        for line in text.lines().map(str::trim) {
            if kept.len() < MAX_BYTES && !line.is_empty() && !trace::is_library_frame(line) {
                kept += &line[..line.floor_char_boundary(MAX_BYTES)];
                kept.push('\n');
            }
        }
        let kept = kapell_base::text::composed(&kept);
        let mut ticket = Self {
            text: String::new(),
            words: Vec::new(),
            keys: Vec::new(),
            urls: urls(&kept),
            positions: HashMap::default(),
        };
        let mut offset = 0;
        for (number, line) in kept.split_inclusive('\n').enumerate() {
            ticket.add_line(line, number, offset);
            offset += line.len();
        }
        for word in vocabulary::expand(&kept) {
            if let Some(term) = terms::term(word) {
                ticket.add(term, SYNONYM, KeyKind::Synonym, word);
            }
        }
        Self { text: kept, ..ticket }
    }

    fn add_line(&mut self, line: &str, number: usize, offset: usize) {
        let weight = if number == 0 { TITLE } else { 1.0 };
        let mut previous: Option<(&str, Term)> = None;
        terms::scan(line, |word, term| {
            if self.words.len() == MAX_WORDS {
                return;
            }
            let start = offset + (word.as_ptr().addr() - line.as_ptr().addr());
            self.words.push(Word { term, span: start..start + word.len(), line: number });
            let lowercase = word.to_lowercase();
            if vocabulary::is_prose(&lowercase) {
                self.add(term, weight * PROSE, KeyKind::Prose, &lowercase);
            } else {
                self.add(term, weight, KeyKind::Word, &lowercase);
            }
            if let Some((before, first)) = previous.replace((word, term)) {
                self.add(first.then(term), weight * PAIR, KeyKind::Pair, "");
                if let Some(joined) = terms::term(&format!("{before}{word}")) {
                    self.add(joined, weight, KeyKind::Respelling, "");
                }
            }
            for cut in (3..word.len().saturating_sub(2)).filter(|_| word.is_ascii()) {
                if let Some((head, tail)) = terms::term(&word[..cut]).zip(terms::term(&word[cut..]))
                {
                    self.add(head.then(tail), 2.0 * weight * PAIR, KeyKind::Respelling, "");
                }
            }
        });
        if self.words.len() < MAX_WORDS {
            for identifier in terms::identifiers(line) {
                self.add(Term::exactly(identifier), IDENTIFIER, KeyKind::Identifier, identifier);
            }
        }
    }

    fn add(&mut self, term: Term, weight: f64, kind: KeyKind, text: &str) {
        let key = || Key { term, weight, kind, text: text.to_owned() };
        match self.positions.get(&term) {
            None => {
                self.positions.insert(term, self.keys.len());
                self.keys.push(key());
            }
            Some(&at) if kind == KeyKind::Word && self.keys[at].kind != kind => {
                self.keys[at] = key()
            }
            Some(_) => {}
        }
    }

    /// A term's position in [`Self::keys`].
    pub fn position(&self, term: Term) -> Option<usize> {
        self.positions.get(&term).copied()
    }

    /// 1 for a word of the ticket, less for one that it only suggests, and otherwise 0.
    pub fn presence(&self, term: Term) -> f64 {
        match self.position(term).map(|at| self.keys[at].kind) {
            None => 0.0,
            Some(KeyKind::Synonym) => 0.5,
            Some(_) => 1.0,
        }
    }

    pub fn has_phrase(&self, phrase: &[Term]) -> bool {
        let is_phrase = |words: &[Word]| words.iter().map(|word| &word.term).eq(phrase);
        !phrase.is_empty() && self.words.windows(phrase.len()).any(is_phrase)
    }

    /// What stands between spaces, without the punctuation round it.
    pub fn tokens(&self) -> impl Iterator<Item = &str> {
        tokens(&self.text)
    }
}

fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let tokens = text.split(|c: char| c.is_whitespace() || "`'\"“”‘’(),;=|".contains(c));
    let tokens = tokens.map(|token| token.trim_end_matches(['.', ':', '!', '?']));
    tokens.filter(|token| !token.is_empty())
}

fn urls(text: &str) -> Vec<Url> {
    let mut urls: Vec<Url> = Vec::new();
    let mut previous = "";
    for token in tokens(text) {
        let before = std::mem::replace(&mut previous, token);
        let rest = token.split_once("://").map_or(token, |(_, rest)| rest);
        let Some(start) = rest.find('/') else { continue };
        let (host, path) = rest.split_at(start);
        let is_host = host.is_empty() || rest != token || host.contains(['.', ':']);
        if !is_host || path.len() < 2 || trace::is_file(path) {
            continue;
        }
        let is_method = before.bytes().all(|byte| byte.is_ascii_uppercase());
        let route = Route::new(if is_method { before } else { "" }, path);
        if urls.len() < MAX_URLS && urls.iter().all(|url| url.route != route) {
            urls.push(Url { route, text: path.split('?').next().unwrap_or(path).to_owned() });
        }
    }
    urls
}
