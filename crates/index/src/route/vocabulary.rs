//! Acronyms and synonyms, from `vocabulary.txt`, and ordinary English, from `prose.txt`.

use std::sync::LazyLock;

use foldhash::HashSet;

use crate::terms::{self, Term};

const TABLE: &str = include_str!("vocabulary.txt");

/// Whether any ticket might have this word, whatever it is about. Such words are rare in code,
/// so they would otherwise look telling.
pub(super) fn is_prose(lowercase: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| include_str!("prose.txt").split_ascii_whitespace().collect());
    WORDS.contains(lowercase)
}

/// The words that stand for something in `text`.
pub(super) fn expand(text: &str) -> Vec<&'static str> {
    let words = keys(text);
    let entries = TABLE.lines().filter(|line| !line.starts_with('#'));
    let entries = entries.filter_map(|line| line.split_once(": "));
    let said = |phrase: &str| {
        let phrase = keys(phrase);
        words.windows(phrase.len()).any(|window| window == phrase)
    };
    let entries = entries.filter(|(phrases, _)| phrases.split(", ").any(said));
    let mut found: Vec<_> = entries.flat_map(|(_, words)| words.split(' ')).collect();
    // In small letters this one is a verb.
    if text.split(|c: char| !c.is_alphanumeric()).any(|word| word == "BE") {
        found.push("backend");
    }
    found
}

/// Unlike search terms, these keep `k8s` whole and the `in` of `sign in`.
fn keys(text: &str) -> Vec<Term> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words
        .map(|word| terms::term(word).unwrap_or_else(|| Term::exactly(&word.to_lowercase())))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::expand;

    #[test]
    fn phrases_acronyms_and_plurals_expand() {
        assert_eq!(
            expand("Rate-limited on K8s"),
            ["kubernetes", "infra", "deploy", "throttling", "quota"]
        );
        assert_eq!(expand("BE invoices"), ["billing", "payments", "finance", "backend"]);
        assert!(expand("it should be a sign of the rate").is_empty());
    }
}
