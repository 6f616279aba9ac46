//! Parses the JSON that agents and models send, within the limits.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use crate::Failure;
use crate::limits::{DEEPEST, MOST_VALUES, exceeded};

/// Each broken object in a message is read up to its fault, which may lie far on.
const MOST_BROKEN: usize = 100;

/// `None` if it is not JSON.
pub fn one(bytes: &[u8]) -> Result<Option<Value>, Failure> {
    measure(bytes).map(|()| serde_json::from_str(&mended(bytes)).ok())
}

/// The objects that follow one another, or that a list holds, up to the first fault.
pub fn objects(bytes: &[u8]) -> Result<Vec<Value>, Failure> {
    measure(bytes)?;
    let text = mended(bytes);
    let values = Deserializer::from_str(&text).into_iter().map_while(|value| match value {
        Ok(Value::Array(values)) => Some(values),
        Ok(object @ Value::Object(_)) => Some(vec![object]),
        _ => None,
    });
    Ok(values.flatten().filter(Value::is_object).collect())
}

/// The object that a message ends with. Models put a fence around it, and a sentence before it.
pub fn last_object(message: &str) -> Result<Option<Value>, Failure> {
    let (mut rest, mut last, mut broken) = (message, "", 0);
    while let Some(start) = rest.find('{').filter(|_| broken < MOST_BROKEN) {
        rest = &rest[start..];
        let mut values = Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        let passed = match values.next() {
            Some(Ok(_)) => {
                last = &rest[..values.byte_offset()];
                last.len()
            }
            // A brace in prose.
            _ if !rest[1..].trim_start().starts_with('"') => 1,
            // What lies inside a broken object, or after its fault, is only a part of the answer.
            _ => {
                (last, broken) = ("", broken + 1);
                rest.find("```").unwrap_or(rest.len())
            }
        };
        rest = &rest[passed..];
    }
    one(last.as_bytes())
}

/// Refuses a text by its shape, before anything is built from it.
fn measure(bytes: &[u8]) -> Result<(), Failure> {
    let (mut values, mut depth, mut is_quoted) = (0, 0_usize, false);
    let mut bytes = bytes.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => _ = bytes.next(),
            _ if is_quoted => {}
            b',' => values += 1,
            b'[' | b'{' => (values, depth) = (values + 1, depth + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > DEEPEST {
            return Err(exceeded(format!("a message is nested over {DEEPEST} deep")));
        }
        if values > MOST_VALUES {
            return Err(exceeded(format!("a message holds over {MOST_VALUES} values")));
        }
    }
    Ok(())
}

/// JavaScript cuts text in the middle of a character, and writes the half as an escape that
/// `serde_json` refuses. That half, like a byte that is not UTF-8, becomes U+FFFD.
fn mended(bytes: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(bytes);
    if !text.contains(r"\ud") && !text.contains(r"\uD") {
        return text;
    }
    let (mut done, mut rest) = (String::with_capacity(text.len()), &*text);
    while let Some(at) = rest.find('\\') {
        let unit = |at| u16::from_str_radix(rest.get(at..at + 6)?.strip_prefix(r"\u")?, 16).ok();
        let (kept, dropped) = match (unit(at), unit(at + 6)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, 0),
            (Some(0xD800..0xE000), _) => (0, 6),
            _ => (if rest[at..].starts_with(r"\\") { 2 } else { 1 }, 0),
        };
        done += &rest[..at + kept];
        done.extend((dropped > 0).then_some(char::REPLACEMENT_CHARACTER));
        rest = &rest[at + kept + dropped..];
    }
    (done + rest).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_typed_answer_is_the_last_whole_object() {
        for (message, found) in [
            (r#"{"n": {"m": 1}}"#, Some(json!({ "n": { "m": 1 } }))),
            (
                "Not {\"n\": 0} but {x}:\r\n```json\r\n{\"n\": \"```\"}\r\n```",
                Some(json!({ "n": "```" })),
            ),
            ("```\n{\"n\": …}\n```\n{\"n\": 2}", Some(json!({ "n": 2 }))),
            (r#"{"n": oops, "inner": {"n": 1}}"#, None),
            (r#"Like {"n": 0}: {"inner": {"n": 1}, "cut"#, None),
            ("[1, 2] é {", None),
        ] {
            assert_eq!(last_object(message).unwrap(), found, "{message}");
        }
    }

    #[test]
    fn half_a_character_loses_only_itself() {
        let text = br#"["a\ud83d", "\uDE00\ud83d\ude00", "\\ud83d", "\ud83d\n"]"#;
        let whole = json!(["a\u{fffd}", "\u{fffd}😀", r"\ud83d", "\u{fffd}\n"]);
        assert_eq!(one(text).unwrap(), Some(whole));
        assert_eq!(one(b"\"\xff\"").unwrap(), Some(json!("\u{fffd}")));
    }

    #[test]
    fn only_what_is_outside_strings_counts_towards_a_limit() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        let wide = format!("[{}0]", "0,".repeat(MOST_VALUES));
        assert!(one(nested(DEEPEST).as_bytes()).unwrap().is_some());
        for text in [nested(DEEPEST + 1), wide] {
            assert!(one(text.as_bytes()).is_err());
            assert!(one(format!(r#""\"{text}""#).as_bytes()).unwrap().is_some());
        }
    }
}
