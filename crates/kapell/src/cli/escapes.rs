//! Keeps a terminal from obeying what agents, commands, tickets and file names hold.
//!
//! All that is printed passes [`guarded`] last. Text that is styled or measured before then passes [`plain`] first.

use std::fmt::Write as _;

/// The styles that kapell uses: none, bold, dim, italic, underlined, struck through and the colours but black.
const OWN_STYLES: [&str; 13] =
    ["0", "1", "2", "3", "4", "9", "31", "32", "33", "34", "35", "36", "37"];

/// A control character, or one that reorders the text around it.
fn is_obeyed(character: char) -> bool {
    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || character.is_control() && !matches!(character, '\n' | '\t')
}

/// Spells out the characters that a terminal would obey.
pub fn plain(text: &str) -> String {
    guarded(text, false)
}

/// As [`plain`], but with `colours` kapell's own styles stay.
pub fn guarded(mut text: &str, colours: bool) -> String {
    let mut safe = String::with_capacity(text.len());
    while let Some((at, character)) = text.char_indices().find(|(_, it)| is_obeyed(*it)) {
        safe.push_str(&text[..at]);
        text = &text[at + character.len_utf8()..];
        match character {
            '\r' if text.starts_with('\n') => {}
            '\u{1b}' if colours && begins_own_style(text) => safe.push(character),
            _ => safe.extend(character.escape_default()),
        }
    }
    safe + text
}

fn begins_own_style(text: &str) -> bool {
    let after = |style: &&str| text.strip_prefix('[')?.strip_prefix(*style);
    OWN_STYLES.iter().filter_map(after).any(|rest| rest.starts_with('m'))
}

/// The same JSON value, with escapes for the characters that JSON itself lets stand.
pub fn json(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match is_obeyed(character) {
            true => _ = write!(safe, "\\u{:04x}", u32::from(character)),
            false => safe.push(character),
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_kapells_own_styles_pass_and_only_with_colours() {
        let text = "\u{1b}[1mbold\u{1b}[0m\r\n\u{1b}[8mhidden\u{1b}[2J\r";
        assert_eq!(guarded(text, true), "\u{1b}[1mbold\u{1b}[0m\n\\u{1b}[8mhidden\\u{1b}[2J\\r");
        assert!(!plain(text).contains('\u{1b}'));
    }
}
