//! Changes fields of a context file, and leaves every comment and every other line as it is.

use std::path::Path;

use serde_json::Value;

use crate::context::Context;
use crate::{Error, Profile};

/// A list that is longer than this on one line gets a line for each item.
const WIDTH: usize = 100;

/// The text of `context` with the fields of `wanted`.
pub(crate) fn rewrite(path: &Path, context: &Context, wanted: &Profile) -> Result<String, Error> {
    let text = &context.text;
    let (range, _) = kapell_base::text::front_matter(text).expect("it parsed");
    let mut lines: Vec<String> = text[range.clone()].lines().map(String::from).collect();
    let (old, new) = (context.profile.fields(), wanted.fields());
    for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
        if old.get(key) != new.get(key) {
            let empty = if old.get(key).is_some_and(Value::is_array) {
                Value::Array(Vec::new())
            } else {
                Value::Null
            };
            set(&mut lines, key, new.get(key).unwrap_or(&empty));
        }
    }
    let fields: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
    let text = [&text[..range.start], &fields, &text[range.end..]].concat();
    // YAML has more forms than `set` knows. Where one defeats it, the file stays as it is.
    match Context::parse(path, &text) {
        Ok(context) if context.profile == *wanted => Ok(text),
        _ => Err(Error::broken(
            path,
            "cannot update these fields; write each as `name: [a, b]` from the margin",
        )),
    }
}

fn set(lines: &mut Vec<String>, key: &str, value: &Value) {
    let is_key = |line: &String| {
        line.strip_prefix(key).is_some_and(|rest| rest.trim_start().starts_with(':'))
    };
    let start = lines.iter().position(is_key).unwrap_or(lines.len());
    let is_inside = |line: &&String| {
        line.is_empty() || line.starts_with([' ', '\u{a0}', '\t', '-', ']', '}', '#'])
    };
    let below: Vec<_> = lines.iter().skip(start + 1).take_while(is_inside).collect();
    // Comments after the last value belong to the next field.
    let length = below.iter().rposition(|line| !split_comment(line).0.trim().is_empty());
    let end = lines.len().min(start + 1 + length.map_or(0, |last| last + 1));

    let mut new = field(key, value, lines[start..end].len() > 1);
    let mut loose = Vec::new();
    for (position, line) in lines[start..end].iter().enumerate() {
        let (code, Some(comment)) = split_comment(line) else { continue };
        let same =
            new.iter().position(|new| !code.trim().is_empty() && subject(new) == subject(code));
        match if position == 0 { Some(0) } else { same } {
            Some(at) => new[at] = format!("{}  {comment}", new[at]),
            None => loose.push(comment.to_owned()),
        }
    }
    lines.splice(start..end, loose.into_iter().chain(new));
}

/// What a line is about: its key, or its item.
fn subject(line: &str) -> &str {
    let line = line.trim();
    match line.strip_prefix('-') {
        Some(item) => item.trim().trim_matches(['"', '\'']),
        None => line.split(':').next().unwrap_or(line),
    }
}

fn split_comment(line: &str) -> (&str, Option<&str>) {
    let (mut quote, mut previous) = (None, ' ');
    for (at, character) in line.char_indices() {
        match (quote, character) {
            (None, '#') if previous.is_whitespace() => return (&line[..at], Some(&line[at..])),
            (None, '"' | '\'') if " [,{".contains(previous) => quote = Some(character),
            (Some(open), _) if open == character && previous != '\\' => quote = None,
            _ => {}
        }
        previous = character;
    }
    (line, None)
}

/// A field as lines of YAML.
pub(crate) fn field(key: &str, value: &Value, spread: bool) -> Vec<String> {
    let line = format!("{key}: {}", inline(value));
    let below: Vec<String> = match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, value)| field(key, value, false)).collect()
        }
        Value::Array(items) if !items.is_empty() && (spread || line.len() > WIDTH) => {
            items.iter().map(|item| format!("- {}", inline(item))).collect()
        }
        _ => return vec![line],
    };
    [format!("{key}:")].into_iter().chain(below.iter().map(|line| format!("  {line}"))).collect()
}

/// JSON is YAML, so whatever is not plainly a string is written as JSON.
pub(crate) fn inline(value: &Value) -> String {
    let is_plain = |text: &str| {
        let keywords = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
        text.starts_with(|c: char| c.is_ascii_alphabetic())
            && !text.ends_with(' ')
            && text.chars().all(|c| c.is_alphanumeric() || " /._-".contains(c))
            && !keywords.contains(&&*text.to_lowercase())
    };
    match value {
        Value::String(text) if is_plain(text) => text.clone(),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_set;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const FILE: &str = "---\nname: a\nowns: [x]  # mine\nendpoints:\n  # public\n  - GET /a  # old\n  \
        - 'GET /b'  # kept\n\n# about emits\nemits: []\n---\n# a\n";

    fn rewritten(text: &str, change: impl FnOnce(&mut Profile)) -> String {
        let context = Context::parse(Path::new("a.md"), text).unwrap();
        let mut wanted = context.profile.clone();
        change(&mut wanted);
        rewrite(Path::new("a.md"), &context, &wanted).unwrap()
    }

    #[test]
    fn comments_survive() {
        let change = |profile: &mut Profile| {
            profile.owns.push("no".into());
            profile.endpoints = vec!["GET /b".into(), "GET /c/{id}".into()];
            profile.consumes.push("a.b".into());
        };
        let expected = "---\nname: a\nowns: [x, \"no\"]  # mine\n# public\n# old\nendpoints:\n  \
            - GET /b  # kept\n  - \"GET /c/{id}\"\n\n# about emits\nemits: []\nconsumes: [a.b]\n---\n# a\n";
        assert_eq!(rewritten(FILE, change), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..Default::default() })]

        /// `rewrite` parses what it wrote, and fails unless that gives these values.
        #[test]
        fn any_text_stays_text(items in btree_set("[!-~é][ -~\n]{0,12}[!-~]", 0..12)) {
            let text = rewritten(FILE, |profile| {
                profile.owns = items.iter().cloned().collect();
                profile.endpoints = profile.owns.clone();
            });
            prop_assert!(text.contains("# mine") && text.ends_with("---\n# a\n"));
        }
    }
}
