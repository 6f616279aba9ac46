//! Where a protocol's steps and directives lie. The layout is a convention, so this goes by lines:
//! a Markdown parser would end the list at the first paragraph that is not indented.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

pub struct Item {
    pub span: Range<usize>,
    /// The number that is printed on it.
    pub digits: Range<usize>,
}

#[derive(Default)]
pub struct Steps {
    pub items: Vec<Item>,
    /// The number of the first item after them, which is no step.
    pub left_out: Option<Range<usize>>,
}

struct Line<'a> {
    at: usize,
    text: &'a str,
}

impl Line<'_> {
    fn indent(&self) -> usize {
        let margin = self.text.chars().take_while(|it| matches!(it, ' ' | '\t' | '\u{a0}'));
        margin.map(|it| if it == '\t' { 4 } else { 1 }).sum()
    }

    fn end(&self) -> usize {
        self.at + self.text.len()
    }

    /// Lower is larger. A line in bold capitals is the smallest kind of heading.
    fn heading_level(&self) -> Option<usize> {
        static BOLD: LazyLock<Regex> = pattern!(
            r"^(\*\*|__)?[A-Z][A-Z ]{3,}:?(\*\*|__)?:?\s*$|^\*\*[A-Za-z ]+(:\*\*|\*\*:)\s*$"
        );
        let hashes = self.text.bytes().take_while(|it| *it == b'#').count();
        match hashes {
            1..=6 if self.text[hashes..].starts_with(' ') => Some(hashes),
            _ if ["IF", "ELSE", "STOP", "DIRECTIVE"]
                .iter()
                .any(|it| self.text.to_uppercase().trim_start_matches('*').starts_with(it)) =>
            {
                None
            }
            _ => BOLD.is_match(self.text).then_some(7),
        }
    }
}

fn lines(text: &str, within: Range<usize>) -> impl Iterator<Item = Line<'_>> {
    text[within.clone()].split_inclusive('\n').scan(within.start, |at, text| {
        Some(Line { at: std::mem::replace(at, *at + text.len()), text })
    })
}

/// The steps of the text from `start` on, in order.
pub fn steps(text: &str, start: usize) -> Steps {
    static HEADED: LazyLock<Regex> =
        pattern!(r"(?i)^(?:#+ +[*_]*(?:step +)?|[*_]*step +)(\d+)[*_]*(?:[.):]|\s*$|\s+[-–—])");
    static LISTED: LazyLock<Regex> = pattern!(r"^\s*[*_]*(\d{1,9})[.)][*_]*\s");
    static TITLE: LazyLock<Regex> = pattern!(r"(?i)\bsteps\b");
    let mut is_fenced = false;
    let mut lines: Vec<Line> = lines(text, start..text.len()).collect();
    lines.retain(|line| {
        let is_fence = ["```", "~~~"].iter().any(|it| line.text.trim_start().starts_with(it));
        is_fenced ^= is_fence;
        !is_fenced && !is_fence
    });
    let title = lines.iter().position(|it| it.heading_level().is_some() && TITLE.is_match(it.text));
    let numbered = |from: usize, pattern: &Regex| -> Vec<(usize, Range<usize>)> {
        let found = lines.iter().enumerate().skip(from).filter_map(|(index, line)| {
            let digits = pattern.captures(line.text)?.get(1)?;
            Some((index, line.at + digits.start()..line.at + digits.end()))
        });
        found.collect()
    };
    let from = |pattern: &Regex| {
        let titled = title.map(|title| numbered(title + 1, pattern)).filter(|it| !it.is_empty());
        titled.unwrap_or_else(|| numbered(0, pattern))
    };
    let mut found =
        Some(from(&HEADED)).filter(|it| !it.is_empty()).unwrap_or_else(|| from(&LISTED));
    let Some(&(start, _)) = found.first() else { return Steps::default() };
    found.retain(|(index, _)| lines[*index].indent() < lines[start].indent() + 2);
    let levels = |within: Range<usize>| lines[within].iter().filter_map(Line::heading_level);
    let above = levels(0..start + 1).next_back().unwrap_or(7);
    // A title holds its sub-headings. The document's own, such as "Release in five steps", holds too much.
    let outer = title.filter(|title| *title < start).and_then(|title| {
        let level = lines[title].heading_level()?;
        let is_documents = level == 1 && lines[title].text.split_whitespace().count() > 3;
        (!is_documents && levels(title + 1..start).all(|it| it > level)).then_some(level)
    });
    let number = |digits: &Range<usize>| text[digits.clone()].parse::<u64>().unwrap_or(0);
    // The list ends at a heading as large as its title, unless the count goes on behind it.
    let goes_on = |pair: &&[(usize, Range<usize>)]| {
        let (rise, between) =
            (number(&pair[1].1).saturating_sub(number(&pair[0].1)), pair[0].0 + 1..pair[1].0);
        let largest = levels(between).min();
        largest.is_none_or(|it| it > outer.unwrap_or(above) || rise == 1 || it == 7 && rise > 0)
    };
    let count = found.windows(2).take_while(goes_on).count() + 1;
    let left_out = found.drain(count..).next().map(|(_, digits)| digits);
    let mut after = lines[found[count - 1].0 + 1..].iter();
    let end = after.find(|line| line.heading_level().is_some_and(|level| level <= above));
    let end = end.map_or(text.len(), |line| line.at);
    let ends = found.iter().skip(1).map(|(index, _)| lines[*index].at).chain([end]);
    let item = |((index, digits), end): (&(usize, Range<usize>), usize)| Item {
        span: lines[*index].at..end,
        digits: digits.clone(),
    };
    Steps { items: found.iter().zip(ends).map(item).collect(), left_out }
}

/// The words of each directive that begins `within`, without the quotes around them.
pub fn directives(text: &str, within: Range<usize>) -> Vec<Range<usize>> {
    static LABEL: LazyLock<Regex> = pattern!(r"(?i)\bdirective\b[^:\n]{0,40}:[*_]*\s*");
    static BULLET: LazyLock<Regex> = pattern!(r"^\s*([-*+]|\d+[.)]|#+)\s");
    static CLOSING: LazyLock<Regex> = pattern!(r#"(?m)["”][*_.]*[ \t]*$"#);
    let mut found: Vec<Range<usize>> = Vec::new();
    for label in LABEL.find_iter(&text[within.clone()]) {
        let (at, start) = (within.start + label.start(), within.start + label.end());
        if found.last().is_some_and(|earlier| at < earlier.end) {
            continue;
        }
        let own = text[..at].rfind('\n').map_or(0, |newline| newline + 1).max(within.start);
        let mut lines = lines(text, own..within.end);
        let Some(own) = lines.next() else { continue };
        // It goes on for as long as its list item does.
        let (mut end, mut after_gap) = (own.end(), false);
        for line in lines {
            let is_blank = line.text.trim().is_empty();
            let is_outside = line.indent() <= own.indent() && line.at > start;
            if !is_blank && is_outside && (after_gap || BULLET.is_match(line.text)) {
                break;
            }
            (end, after_gap) = (line.end(), is_blank);
        }
        let item = text[start..end.max(start)].trim_end();
        let quoted =
            item.trim_start_matches(['*', '_']).strip_prefix(['"', '“']).and_then(|inner| {
                let from = start + item.len() - inner.len();
                let is_closed = inner.matches(['"', '“', '”']).count() % 2 == 1;
                let beyond = || CLOSING.find(&text[from..within.end]).map(|it| it.start());
                Some(from..from + inner.rfind(['"', '”']).filter(|_| is_closed).or_else(beyond)?)
            });
        found.extend(Some(quoted.unwrap_or(start..start + item.len())).filter(|it| !it.is_empty()));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn titles(text: &str) -> Vec<&str> {
        steps(text, 0).items.into_iter().map(|it| text[it.span].trim_end()).collect()
    }

    #[test]
    fn steps_are_found_in_lists_and_headings() {
        let listed = "1. A goal\n\n**EXECUTION STEPS:**\n1. One\n   1. inner\n\nloose\n```\n2. code\n```\n7. Two\n\n**RULES:**\n1. A rule\n";
        assert_eq!(titles(listed), ["1. One\n   1. inner\n\nloose\n```\n2. code\n```", "7. Two"]);
        let headed = "## Step 1: One\n1. inner\n### Notes\n## Step 2\nTwo\n## Rules\nNone";
        assert_eq!(titles(headed), ["## Step 1: One\n1. inner\n### Notes", "## Step 2\nTwo"]);
        assert_eq!(titles("Ask one, then the other."), [""; 0]);
    }

    #[test]
    fn a_directive_is_taken_whole() {
        let cases = [
            ("- Directive: \"Say \"no\" twice.\"\n- Capture \"it\"\n", "Say \"no\" twice."),
            ("- **Directive:** “One.\n  Two.”\n- Next\n", "One.\n  Two."),
            ("- **Directive**: \"One:\n- a\n- b\"\n- Next\n", "One:\n- a\n- b"),
            ("- Directive: Plain words\n  that go on.\n- Next\n", "Plain words\n  that go on."),
            ("Directive:\n\n> Quoted\n> twice\n\nAfter.\n", "> Quoted\n> twice"),
        ];
        for (text, words) in cases {
            let found: Vec<_> =
                directives(text, 0..text.len()).into_iter().map(|it| &text[it]).collect();
            assert_eq!(found, [words]);
        }
    }
}
