//! A text of which parts may be unknown, and the few alternatives that are kept for one value.

use super::Place;
use crate::contracts::route::split_url;

pub const MAX_CHOICES: usize = 16;
const MAX_LENGTH: usize = 1000;

/// What is not known stands between these: `⟨name⟩`.
pub const HOLE: char = '\u{1}';
/// Starts a hole that a caller of the enclosing function fills.
pub const OPEN_HOLE: char = '\u{2}';
pub const HOLE_END: char = '\u{3}';

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Text {
    pub text: String,
    /// The settings and variables that its start came through, outermost first.
    pub keys: Vec<String>,
    /// The line that sets its start, when that is a setting.
    pub config: Option<Place>,
}

impl Text {
    pub fn literal(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    pub fn hole(start: char, name: &str) -> Self {
        Self::literal(&format!(
            "{start}{}{HOLE_END}",
            name.replace(|c: char| !c.is_alphanumeric(), "_")
        ))
    }

    pub fn is_whole(&self) -> bool {
        !self.text.is_empty() && !self.text.contains(HOLE_END)
    }

    pub fn shown(&self) -> String {
        shown(&self.text)
    }

    pub fn through(mut self, key: &str) -> Self {
        if !key.is_empty() && !self.keys.iter().any(|known| known == key) {
            self.keys.insert(0, key.to_owned());
        }
        self
    }

    pub fn then(&self, next: &Self) -> Self {
        let mut joined = self.clone();
        // Only what comes before the path can tell whose address this is.
        let is_in_host = self.text.is_empty() || self.text.ends_with("://");
        if is_in_host {
            joined.keys.extend_from_slice(&next.keys);
            joined.config = self.config.or(next.config);
        }
        if joined.text.len() < MAX_LENGTH {
            joined.text.push_str(&next.text);
        }
        joined
    }
}

/// Holes as `{name}`.
pub fn shown(text: &str) -> String {
    text.replace([HOLE, OPEN_HOLE], "{").replace(HOLE_END, "}")
}

pub fn has_literal(text: &Text) -> bool {
    let (host, path) = split_url(&text.text);
    let part = if host.is_empty() { path } else { host };
    !part.starts_with([HOLE, OPEN_HOLE]) || !part.ends_with(HOLE_END) || part.contains('/')
}

pub fn product(starts: &[Text], ends: &[Text]) -> Vec<Text> {
    starts
        .iter()
        .flat_map(|start| ends.iter().map(|end| start.then(end)))
        .take(MAX_CHOICES)
        .collect()
}

/// Drops repeats, and bare holes where something is known. With nothing left, a hole called `name`.
pub fn settle(texts: Vec<Text>, name: &str) -> Vec<Text> {
    let is_blank = |text: &Text| {
        text.text.starts_with(HOLE) && text.text.find(HOLE_END) == Some(text.text.len() - 1)
    };
    let (blank, known): (Vec<Text>, Vec<Text>) = texts.into_iter().partition(is_blank);
    let mut kept: Vec<Text> = Vec::new();
    for text in known {
        if kept.len() < MAX_CHOICES && !kept.iter().any(|other| other.text == text.text) {
            kept.push(text);
        }
    }
    if kept.iter().all(|text| text.text.is_empty()) && !blank.is_empty() || kept.is_empty() {
        let mut hole = blank
            .first()
            .filter(|_| name.is_empty())
            .cloned()
            .unwrap_or_else(|| Text::hole(HOLE, name));
        hole.keys = blank.into_iter().flat_map(|text| text.keys).take(MAX_CHOICES).collect();
        kept.insert(0, hole);
    }
    kept
}
