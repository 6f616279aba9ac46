//! Splits Protocol Buffers and GraphQL text into words, strings and punctuation.

use super::Lines;

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
}

/// The matches of `token`, less those that take part in its first group: the comments.
pub fn split<'a>(token: &'a regex::bytes::Regex, text: &'a str) -> impl Iterator<Item = Token<'a>> {
    let lines = Lines::new(text);
    token.captures_iter(text.as_bytes()).filter(|found| found.get(1).is_none()).filter_map(
        move |found| {
            let range = found.get_match().range();
            Some(Token { line: lines.at(range.start).0, text: text.get(range)? })
        },
    )
}
