//! An accent is one character with its letter, or one of its own after it, as macOS and PDF readers give it.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The form that keyboards give.
pub fn composed(text: &str) -> String {
    text.nfc().collect()
}

pub fn without_accents(text: &str) -> String {
    text.nfkd().filter(|it| !is_combining_mark(*it)).collect()
}
