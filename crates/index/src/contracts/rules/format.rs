//! A rule file, as it is written. docs/contracts.md describes each key.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use regex::bytes::Regex;
use serde::Deserialize;

use super::selector::Selector;
use crate::contracts::facts::Role;
use crate::contracts::language::Language;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleFile {
    /// Empty for every language. `javascript` covers TypeScript.
    #[serde(default)]
    pub languages: Vec<Language>,
    /// For each framework, the starts of the package names that show it in a manifest.
    #[serde(default)]
    pub frameworks: BTreeMap<String, Vec<String>>,
    /// The default for each rule's `when`.
    #[serde(default)]
    pub when: Vec<String>,
    pub rules: Vec<Rule>,
    #[serde(default)]
    pub examples: Vec<Example>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub gives: Role,

    // What it looks at: exactly one of these.
    pub call: Option<Pattern>,
    pub annotation: Option<Pattern>,
    pub field: Option<Pattern>,
    pub read: Option<Pattern>,
    /// An object literal, by the name of the call that it is written in.
    pub record: Option<Pattern>,
    pub text: Option<Pattern>,

    // Conditions.
    #[serde(default)]
    pub languages: Vec<Language>,
    /// The file holds one of these. Only such files are parsed.
    #[serde(default)]
    pub when: Vec<String>,
    pub file: Option<Pattern>,
    pub receiver: Option<Pattern>,
    pub not_receiver: Option<Pattern>,
    pub inside: Option<Pattern>,
    pub has: Option<Selector>,
    pub lacks: Option<Selector>,
    pub like: Option<Pattern>,
    #[serde(default)]
    pub weak: bool,

    // What it takes.
    pub name: Option<Selector>,
    pub method: Option<Selector>,
    pub base: Option<Selector>,
    pub target: Option<Selector>,
    pub default: Option<Selector>,
    #[serde(default)]
    pub replace: Vec<(Pattern, Selector)>,
    /// The routes of a resource, as `action: METHOD /suffix`.
    #[serde(default)]
    pub actions: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Example {
    pub file: String,
    pub code: String,
    /// Everything that the code must give, and so also what it must not.
    pub finds: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Call,
    Annotation,
    Field,
    Read,
    Record,
    Text,
}

impl Rule {
    pub fn shapes(&self) -> impl Iterator<Item = (Shape, &Pattern)> {
        [
            (Shape::Call, &self.call),
            (Shape::Annotation, &self.annotation),
            (Shape::Field, &self.field),
            (Shape::Read, &self.read),
            (Shape::Record, &self.record),
            (Shape::Text, &self.text),
        ]
        .into_iter()
        .filter_map(|(shape, pattern)| Some((shape, pattern.as_ref()?)))
    }

    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        let conditions = [&self.file, &self.receiver, &self.not_receiver, &self.inside, &self.like];
        self.shapes()
            .map(|(_, pattern)| pattern)
            .chain(conditions.into_iter().flatten())
            .chain(self.replace.iter().map(|(pattern, _)| pattern))
    }
}

/// A regular expression that is compiled when a file first needs it.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern {
    pub source: String,
    anywhere: OnceLock<Regex>,
    whole: OnceLock<Regex>,
}

impl From<String> for Pattern {
    fn from(source: String) -> Self {
        Self { source, anywhere: OnceLock::new(), whole: OnceLock::new() }
    }
}

impl Pattern {
    pub fn anywhere(&self) -> &Regex {
        self.anywhere.get_or_init(|| checked(&self.source))
    }

    pub fn whole(&self) -> &Regex {
        self.whole.get_or_init(|| checked(&format!("^(?:{})$", self.source)))
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.anywhere().is_match(text.as_bytes())
    }
}

fn checked(source: &str) -> Regex {
    super::compile(source).expect("a rule's patterns are checked before it is used")
}
