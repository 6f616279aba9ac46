//! The YAML at the head of a Markdown file.

use std::ops::Range;

/// Where the YAML is, between its two fences, and the text after it.
pub fn front_matter(text: &str) -> Option<(Range<usize>, &str)> {
    let (mut start, mut offset) = (None, 0);
    for line in text.split_inclusive('\n') {
        let end = offset + line.len();
        match (start, line.trim_end()) {
            (None, "") => {}
            (None, "---") => start = Some(end),
            (None, _) => return None,
            (Some(start), "---" | "...") => return Some((start..offset, &text[end..])),
            (Some(_), _) => {}
        }
        offset = end;
    }
    None
}

/// The text after the front matter, or all of it if there is none.
pub fn without_front_matter(text: &str) -> &str {
    front_matter(text).map_or(text, |(_, body)| body)
}
