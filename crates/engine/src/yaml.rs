//! Reading YAML, and finding a value's place in it again.
//!
//! Places are looked up only when there is a problem to report, so a sound file is parsed once.

use std::fmt;

use serde::de::{DeserializeOwned, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{Location, Spanned};

use crate::limits::{DEEPEST_YAML, MOST_YAML_BYTES, MOST_YAML_PARTS};
use crate::problem::Problem;

/// Parses `text`, which came from `file`.
pub fn parse<T: DeserializeOwned>(file: &str, text: &str) -> Result<T, Problem> {
    // One limit bounds the work. The library's others would refuse a step that is reused a few hundred times.
    let budget = serde_saphyr::budget! {
        max_depth: DEEPEST_YAML,
        max_events: MOST_YAML_PARTS,
        max_total_scalar_bytes: MOST_YAML_BYTES,
        max_aliases: MOST_YAML_PARTS,
        max_anchors: MOST_YAML_PARTS,
        max_merge_keys: MOST_YAML_PARTS,
        enforce_alias_anchor_ratio: false,
    };
    let options =
        serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let start = error.location().map_or(0, |location| offset(text, location));
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        if let Some(limit) = limit_behind(&message) {
            return Problem::new(file, text, start..start, limit);
        }
        let mut message =
            message.rsplit_once(" at line ").map_or(&*message, |(head, _)| head).to_owned();
        let line = text[..start].rfind('\n').map_or(text, |newline| &text[newline + 1..]);
        let line = line.lines().next().unwrap_or_default();
        if [": {{", "- {{", "[{{", ", {{", ": {%"].iter().any(|opening| line.contains(opening)) {
            message.push_str("; put quotes around a value that starts with `{`");
        }
        Problem::new(file, text, start..start, message + &kapell_base::text::pasting_fault(text))
    })
}

/// The library has several errors for each limit, and wraps them when an alias is involved.
fn limit_behind(message: &str) -> Option<String> {
    let has = |words: &[&str]| words.iter().any(|word| message.contains(word));
    let is_over = has(&["too large or too complex", "alias replay"]);
    if has(&["recursion limit exceeded"]) || is_over && has(&["depth", "Depth"]) {
        return Some(format!("the YAML is nested more than {DEEPEST_YAML} deep; flatten it"));
    }
    is_over.then(|| {
        format!(
            "with its aliases expanded, the YAML has more than {MOST_YAML_PARTS} parts or {} MiB of text; \
             keep the data in a file of its own",
            MOST_YAML_BYTES >> 20
        )
    })
}

fn offset(text: &str, location: Location) -> usize {
    let lines = text.split_inclusive('\n').take((location.line() as usize).saturating_sub(1));
    let start: usize = lines.map(str::len).sum();
    let column = text[start..].char_indices().nth((location.column() as usize).saturating_sub(1));
    column.map_or(text.len(), |(index, _)| start + index)
}

/// The places of a document's keys and values.
pub(crate) struct Places(Spanned<Tree>);

/// Children with their keys. List items have none.
struct Tree(Vec<(Option<Spanned<String>>, Spanned<Tree>)>);

impl Places {
    pub fn of(text: &str) -> Option<Self> {
        parse("", text).ok().map(Self)
    }

    /// The offset of the value at `path`, or of its key, or of the nearest thing above it.
    pub fn find<'a>(&self, text: &str, path: impl Iterator<Item = &'a str>, of_key: bool) -> usize {
        let (mut key, mut value) = (None, &self.0);
        for segment in path {
            let children = &value.value.0;
            let child = match children.first() {
                Some((None, _)) => {
                    segment.parse().ok().and_then(|index: usize| children.get(index))
                }
                _ => children
                    .iter()
                    .find(|(key, _)| key.as_ref().is_some_and(|key| key.value == segment)),
            };
            let Some(child) = child else { break };
            (key, value) = (child.0.as_ref(), &child.1);
        }
        offset(text, key.filter(|_| of_key).map_or(value.defined, |key| key.defined))
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Tree(Vec::new()))
    }
}

macro_rules! leaves {
    ($($method:ident($($kind:ty)?)),*) => {
        $(fn $method<E: Error>(self $(, _: $kind)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Tree {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    leaves!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str),
        visit_unit()
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(item) = list.next_element()? {
            self.0.push((None, item));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry()? {
            self.0.push((Some(key), value));
        }
        Ok(self)
    }
}
