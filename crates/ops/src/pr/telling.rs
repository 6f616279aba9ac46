//! Which parts of a private line would tell that it was copied, and which anyone might write.

use std::sync::LazyLock;

use regex::Regex;

/// In letters and digits: the least that makes a whole line, and a part of a line, someone's own.
const LEAST_OF_A_LINE: usize = 6;
pub const LEAST_OF_A_PART: usize = 12;
/// The bytes of letters that make a line telling though it has few words, or no spaces.
const LONG: usize = 24;
/// A longer value is looked for by its start.
const MOST_OF_A_VALUE: usize = 200;

const KEYWORDS: &str = "and as assert async await begin bool break case catch class console const \
    continue def default defer do done elif else end enumerate err error except exception export \
    false final finally fn for func function if in init int is len let log main match mut name new \
    nil none not null ok or pass print private pub public raise range result return self some \
    static str strict string super switch then this throw true try undefined use value var void \
    while with yield";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// A key or a token, which is copied without the rest of its line.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9+/_-]{16,}"));
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"^(import (static )?[\w.*]+( as \w+|(, \w+)*);?|import .*['"];?|from [\w.]+ import .*"#,
        r"|(use|using|package) [\w.:]+(\{.*\}|\*)?;?|#include .*|#!/.*|\w+ .*= require\(.*\);?)$",
    ))
});
static SETTING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([\w.-]+)["']?\s*[=:]\s*"#));
static SECRET_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)pass|pwd|secret|token|credential|salt|.key$|^(?-i:KEY)$"));
static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^\s:/@]*:([^\s/@]+)@"));

/// From the weakest sign of a copy to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// A line so short that one alone may be chance.
    Short,
    Line,
    /// It tells wherever it stands as a word.
    Secret,
}

/// What to look for of a trimmed line. `is_copied` is for a file that `copy` names.
pub fn parts(line: &str, is_copied: bool) -> Vec<(&str, Sign)> {
    let passwords = URL_PASSWORD.captures_iter(line).filter_map(|it| Some(it.get(1)?.as_str()));
    let secrets = tokens(line).chain(passwords).chain(values(line, is_copied));
    let mut parts: Vec<_> = secrets.map(|text| (text, Sign::Secret)).collect();
    parts.extend(sign(line, is_copied).map(|sign| (line, sign)));
    parts.retain(|(text, _)| weight(text) >= LEAST_OF_A_LINE && own_words(text) > 0);
    parts
}

fn sign(line: &str, is_copied: bool) -> Option<Sign> {
    let is_phrase =
        || weight(line) >= LEAST_OF_A_PART && words(line).count() >= 3 && own_words(line) >= 2;
    if IMPORT.is_match(line) {
        None
    } else if is_copied && !line.contains(' ') {
        Some(Sign::Secret)
    } else if is_copied || is_phrase() || words(line).map(str::len).sum::<usize>() >= LONG {
        Some(Sign::Line)
    } else {
        Some(Sign::Short)
    }
}

/// What follows `NAME=` or `name:`, where the name is a secret's or the line is a copied setting.
fn values(line: &str, is_copied: bool) -> impl Iterator<Item = &str> {
    SETTING.captures_iter(line).flat_map(move |found| {
        let (all, name) = (found.get(0).expect("the whole match").range(), &found[1]);
        let (before, rest) = (&line[..all.start], &line[all.end..]);
        let rest = &rest[..rest.floor_char_boundary(MOST_OF_A_VALUE)];
        let is_variable = !name.contains(char::is_lowercase);
        let is_code = !is_variable && (!is_copied || rest.contains(['(', '[', '{']));
        let values: Vec<&str> = match rest.chars().next() {
            Some(mark @ ('"' | '\'')) => rest[1..].split(mark).take(1).collect(),
            _ if is_code => Vec::new(),
            // These marks may end the value, or be a part of it.
            _ => rest.split(" #").take(1).chain(rest.split([';', ',', '&', '"']).take(1)).collect(),
        };
        let is_setting = is_copied && matches!(before.trim(), "" | "export" | "-" | "\"" | "'");
        let is_secret = SECRET_NAME.is_match(name);
        let tells = move |it: &&str| is_secret || is_setting && weight(it) >= LEAST_OF_A_PART;
        values.into_iter().map(str::trim).filter(tells)
    })
}

fn tokens(line: &str) -> impl Iterator<Item = &str> {
    let is_random = |word: &&str| {
        let digits = word.bytes().filter(u8::is_ascii_digit).count();
        digits >= 3 && word.split(['/', '_', '-']).any(|part| part.len() >= 12)
    };
    TOKEN.find_iter(line).map(|found| found.as_str()).filter(is_random)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn own_words(text: &str) -> usize {
    let is_keyword = |word: &str| KEYWORDS.split(' ').any(|it| it.eq_ignore_ascii_case(word));
    words(text).filter(|word| word.len() > 1 && !is_keyword(word)).take(2).count()
}

pub fn weight(text: &str) -> usize {
    text.chars().filter(|it| it.is_alphanumeric()).count()
}
