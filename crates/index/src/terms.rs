//! From text to search terms: words split at case changes, lowered, stemmed and hashed.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

/// Longer runs of letters are hashes or encoded data.
const MAX_WORD_BYTES: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(pub u32);

impl Term {
    /// The term for this word followed by `next`, as in an identifier or a message.
    pub fn then(self, next: Self) -> Self {
        Self::of(&(u64::from(self.0) << 32 | u64::from(next.0)).to_le_bytes())
    }

    /// The term for this word in a file's path.
    pub fn in_path(self) -> Self {
        Self(0).then(self)
    }

    /// The term for a whole identifier, spelt exactly so.
    pub fn exactly(identifier: &str) -> Self {
        Self(1).then(Self::of(identifier.as_bytes()))
    }

    fn of(bytes: &[u8]) -> Self {
        Self(xxh3_64(bytes) as u32)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Lower,
    Upper,
    Digit,
    /// A script that is written without spaces: each character is a word.
    Alone,
    Gap,
}

fn class(character: char) -> Class {
    match character {
        'a'..='z' => Class::Lower,
        'A'..='Z' => Class::Upper,
        '0'..='9' => Class::Digit,
        '\0'..='\x7f' => Class::Gap,
        '\u{3040}'..='\u{9fff}' => Class::Alone,
        _ if character.is_uppercase() => Class::Upper,
        _ if character.is_alphabetic() => Class::Lower,
        _ => Class::Gap,
    }
}

/// Calls `visit` with each word that has a term: `parseHTTPBody2` is `parse`, `HTTP` and `Body`.
pub(crate) fn scan<'a>(text: &'a str, mut visit: impl FnMut(&'a str, Term)) {
    let mut emit = |word: &'a str| {
        if let Some(term) = term(word) {
            visit(word, term);
        }
    };
    let (mut start, mut last, mut previous) = (0, 0, Class::Gap);
    for (offset, character) in text.char_indices() {
        let class = class(character);
        if class != previous || class == Class::Alone {
            // The last capital of a run begins the next word.
            let cut = if (previous, class) == (Class::Upper, Class::Lower) { last } else { offset };
            if previous != Class::Gap && cut > start {
                emit(&text[start..cut]);
            }
            start = cut;
            previous = class;
        }
        last = offset;
    }
    if previous != Class::Gap {
        emit(&text[start..]);
    }
}

/// The words of a text or an identifier, without the commonest of English.
pub fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    scan(text, |word, _| words.push(word));
    words
}

/// The same words as numbers, which are equal for forms of one word.
pub fn stems(text: &str) -> Vec<u32> {
    terms(text).into_iter().map(|term| term.0).collect()
}

pub(crate) fn terms(text: &str) -> Vec<Term> {
    let mut terms = Vec::new();
    scan(text, |_, term| terms.push(term));
    terms
}

/// The names in `text` that join words, as `virus_free` and `addItem` do.
pub(crate) fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let joins = |pair: &[u8]| {
        pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
            || pair[0].is_ascii_alphabetic() && pair[1] == b'_'
    };
    let names = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    names.filter(move |name| name.len() > 4 && name.as_bytes().windows(2).any(joins))
}

/// How often each word, pair of neighbours and identifier occurs, and the number of words.
pub(crate) fn count(text: &str) -> (HashMap<Term, u32>, u32) {
    let mut counts = HashMap::with_capacity_and_hasher(text.len() / 24, Default::default());
    let (mut length, mut previous) = (0, None::<Term>);
    scan(text, |_, term| {
        *counts.entry(term).or_default() += 1;
        if let Some(previous) = previous.replace(term) {
            *counts.entry(previous.then(term)).or_default() += 1;
        }
        length += 1;
    });
    for identifier in identifiers(text) {
        *counts.entry(Term::exactly(identifier)).or_default() += 1;
    }
    (counts, length)
}

pub(crate) fn term(word: &str) -> Option<Term> {
    let bytes = word.as_bytes();
    if bytes.first()?.is_ascii_digit() {
        // Status and error codes, and ports.
        return (3..=5).contains(&bytes.len()).then(|| Term::of(bytes));
    }
    if !(2..=MAX_WORD_BYTES).contains(&bytes.len()) {
        return None;
    }
    if !word.is_ascii() {
        return Some(Term::of(word.to_lowercase().as_bytes()));
    }
    let mut buffer = [0; MAX_WORD_BYTES];
    let lower = &mut buffer[..bytes.len()];
    lower.copy_from_slice(bytes);
    lower.make_ascii_lowercase();
    (!is_stop_word(lower)).then(|| Term::of(stem(lower)))
}

/// Cuts plural and verb endings, so that `retries`, `retried` and `retry` meet.
fn stem(word: &mut [u8]) -> &[u8] {
    let mut end = word.len();
    let mut cut = |word: &[u8], ending: &[u8]| {
        let fits = end >= ending.len() + 3 && word[..end].ends_with(ending);
        end -= if fits { ending.len() } else { 0 };
        fits
    };
    if !word.ends_with(b"ss") && !word.ends_with(b"us") {
        cut(word, b"s");
    }
    let _ = cut(word, b"ing") || cut(word, b"ed") || cut(word, b"e");
    if end > 3 && word[end - 1] == word[end - 2] {
        end -= 1;
    }
    if end > 3 && word[end - 1] == b'y' {
        word[end - 1] = b'i';
    }
    &word[..end]
}

#[rustfmt::skip]
fn is_stop_word(word: &[u8]) -> bool {
    matches!(
        word,
        b"the" | b"an" | b"is" | b"was" | b"were" | b"are" | b"be" | b"been" | b"being" | b"has"
            | b"have" | b"had" | b"do" | b"does" | b"did" | b"will" | b"would" | b"could"
            | b"should" | b"may" | b"might" | b"must" | b"can" | b"cannot" | b"to" | b"of" | b"in"
            | b"for" | b"and" | b"or" | b"on" | b"with" | b"it" | b"this" | b"that" | b"we" | b"as"
            | b"by" | b"from" | b"at" | b"so" | b"if" | b"but" | b"not" | b"when" | b"which"
            | b"these" | b"they" | b"there" | b"our" | b"its" | b"now" | b"also"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_split_into_words() {
        let words = words("parseHTTPBody2 the_user-ID 401 Größe 订单");
        assert_eq!(words, ["parse", "HTTP", "Body", "user", "ID", "401", "Größe", "订", "单"]);
    }

    #[test]
    fn forms_of_a_word_meet() {
        for forms in ["retry retries retried", "ship shipping shipped", "price Prices pricing"] {
            assert!(terms(forms).windows(2).all(|pair| pair[0] == pair[1]), "{forms}");
        }
        assert_eq!(terms("address status"), terms("addresses statuses"));
        assert_ne!(terms("cart"), terms("card"));
    }
}
