//! Where in a file a problem lies.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use super::Found;
use crate::problem::Problem;
use crate::yaml::Places;

/// A place in a file, named by the way to it.
#[derive(Debug, Clone)]
pub(crate) struct At {
    found: Found,
    /// Keys and indexes, each after a NUL.
    path: String,
    on_key: bool,
    /// A word inside the value, and how often it occurs before the place that is meant.
    word: Option<(String, usize)>,
}

impl At {
    /// The whole of a file.
    pub fn text(found: &Found) -> Self {
        Self { found: found.clone(), path: String::new(), on_key: false, word: None }
    }

    pub fn file(&self) -> &str {
        &self.found.path
    }

    pub fn child(&self, segment: impl Display) -> Self {
        Self { path: format!("{}\0{segment}", self.path), ..Self::text(&self.found) }
    }

    pub fn key(&self, key: &str) -> Self {
        Self { on_key: true, ..self.child(key) }
    }

    /// The `word` at `offset` of this value's `text`. YAML folds and escapes text, so offsets do not carry over.
    pub fn within(&self, text: &str, offset: usize, word: &str) -> Self {
        let earlier = text.get(..offset).map_or(0, |head| head.matches(word).count());
        Self { word: (!word.is_empty()).then(|| (word.to_owned(), earlier)), ..self.clone() }
    }
}

/// Gives places their line and column. It parses each file once.
#[derive(Default)]
pub(crate) struct Locator(BTreeMap<Arc<str>, Option<Places>>);

impl Locator {
    pub fn problem(&mut self, at: &At, message: String) -> Problem {
        let text = &*at.found.text;
        let start = match &*at.path {
            "" => 0,
            path => {
                let places =
                    self.0.entry(at.found.path.clone()).or_insert_with(|| Places::of(text));
                places
                    .as_ref()
                    .map_or(0, |places| places.find(text, path.split('\0').skip(1), at.on_key))
            }
        };
        let word = at
            .word
            .as_ref()
            .and_then(|(word, earlier)| text[start..].match_indices(&**word).nth(*earlier));
        let span =
            word.map_or(start..start, |(offset, word)| start + offset..start + offset + word.len());
        Problem::new(&at.found.path, text, span, message)
    }
}
