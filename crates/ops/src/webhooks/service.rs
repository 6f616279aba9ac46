//! What GitHub, Jira and a plain sender have in common.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::secret::Secret;
use crate::http::Trouble;

pub struct Incoming {
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Incoming {
    pub(super) fn header(&self, name: &str) -> &str {
        self.headers.get(&name.to_lowercase()).map_or("", String::as_str)
    }

    /// What kind of body it is must be read from here: `Content-Type` is not signed.
    pub(super) fn content(&self) -> &[u8] {
        self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body).trim_ascii()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("no webhook is set up at this path")]
    NoSuchService,
    #[error("{0} is missing, or is not the signature of this body under the shared secret")]
    Unsigned(&'static str),
    #[error("{0}")]
    Malformed(String),
    #[error("the ticket is longer than 512 KiB")]
    TooLong,
    #[error("too many deliveries are waiting; send it again later")]
    Full,
    #[error("the delivery could not be stored ({0}); send it again later")]
    Unstored(#[from] rusqlite::Error),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Ticket {
    /// Its name at the service, such as `acme/shop#12`. It says where the comment goes.
    pub name: String,
    pub text: String,
}

impl Ticket {
    pub fn new(name: String, title: &str, body: &str) -> Self {
        let text = format!("{title}\n\n{body}").replace("\r\n", "\n").trim().to_owned();
        Self { name, text }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unwanted {
    /// A sound delivery that should start nothing.
    Ignored(String),
    Malformed(String),
}

pub fn ignore<T>(reason: impl Into<String>) -> Result<T, Unwanted> {
    Err(Unwanted::Ignored(reason.into()))
}

pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Unwanted> {
    serde_json::from_slice(json)
        .map_err(|error| Unwanted::Malformed(format!("cannot read the payload: {error}")))
}

/// The entry of `list` that is `name`. Both services ignore case in names.
pub fn listed<'a>(list: &'a [String], name: &str) -> Option<&'a String> {
    list.iter().find(|entry| entry.to_lowercase() == name.to_lowercase())
}

pub struct Plan<'a> {
    pub ticket: &'a str,
    pub run: &'a str,
    pub markdown: &'a str,
    pub result: &'a serde_json::Value,
}

impl Plan<'_> {
    /// The plan in a service's markup, within `most` UTF-16 units. Whole lines go from its end.
    pub fn fitted(&self, most: usize, convert: impl Fn(&str) -> String) -> String {
        let fits = |text: &String| text.encode_utf16().count() <= most;
        let whole = convert(self.markdown);
        if fits(&whole) {
            return whole;
        }
        let lines: Vec<&str> = self.markdown.lines().collect();
        let start = |kept: usize| {
            let fences = lines[..kept].iter().filter(|line| line.starts_with("```")).count();
            let close = if fences % 2 == 1 { "\n```" } else { "" };
            convert(&format!(
                "{}{close}\n\nThe rest does not fit in a comment. `kapell show {}` prints it all.",
                lines[..kept].join("\n"),
                self.run
            ))
        };
        let counts: Vec<usize> = (1..lines.len()).collect();
        start(counts.partition_point(|kept| fits(&start(*kept))))
    }
}

pub trait Service: Send + Sync {
    fn secret(&self) -> &Secret;

    fn signature_header(&self) -> &'static str;

    /// Called only once the signature holds.
    fn read(&self, incoming: &Incoming) -> Result<Ticket, Unwanted>;

    /// Doing it twice leaves one comment.
    fn post(&self, plan: &Plan) -> Result<(), Trouble>;

    /// Whether a redelivery is answered with the plan.
    fn is_polled(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_plan_loses_whole_lines_and_says_so() {
        let markdown = format!("# Plan\n\n```\n{}```\n", "é😀 line\n".repeat(100));
        let plan = Plan { ticket: "t", run: "abc", markdown: &markdown, result: &().into() };
        assert_eq!(plan.fitted(10_000, str::to_owned), markdown);
        for most in [100, 101, 333, 900] {
            let cut = plan.fitted(most, str::to_owned);
            assert!((most - 13..=most).contains(&cut.encode_utf16().count()), "{most}: {cut}");
            assert_eq!(cut.matches("```").count(), 2, "{cut}");
            assert!(cut.ends_with("`kapell show abc` prints it all."));
        }
    }
}
