//! Fitting text and lists into a message.

/// `text`, cut to `limit` characters with an ellipsis.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The first `most` items, and then "and N more" if there are others.
pub fn first_few(items: impl ExactSizeIterator<Item = String>, most: usize) -> Vec<String> {
    let rest = items.len().saturating_sub(most);
    items.take(most).chain((rest > 0).then(|| format!("and {rest} more"))).collect()
}

/// `1 file` or `2 files`, for a noun whose plural takes an `s`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
