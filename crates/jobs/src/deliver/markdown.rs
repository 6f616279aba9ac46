//! The structure of a Markdown document. What lies in a code block is never structure.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

pub struct Section {
    pub level: usize,
    /// The heading, without its markup.
    pub title: String,
    /// From the heading to the next one of its level or above.
    pub span: Range<usize>,
}

pub fn sections(text: &str) -> Vec<Section> {
    let (mut sections, mut in_heading) = (Vec::<Section>::new(), false);
    // The sections that have not ended, outermost first.
    let mut open: Vec<usize> = Vec::new();
    for (event, at) in Parser::new(text).into_offset_iter() {
        match (event, sections.last_mut()) {
            (Event::Start(Tag::Heading { level, .. }), _) => {
                let level = level as usize;
                while let Some(ended) = open.pop_if(|it| sections[*it].level >= level) {
                    sections[ended].span.end = at.start;
                }
                open.push(sections.len());
                sections.push(Section { level, title: String::new(), span: at.start..text.len() });
                in_heading = true;
            }
            (Event::End(TagEnd::Heading(_)), _) => in_heading = false,
            (Event::Text(words) | Event::Code(words), Some(section)) if in_heading => {
                section.title.push_str(&words);
            }
            _ => {}
        }
    }
    sections
}

/// The lines outside code blocks and comments, trimmed.
pub fn prose(text: &str) -> Vec<&str> {
    let events = Parser::new(text).into_offset_iter();
    let is_hidden =
        |event: &Event| matches!(event, Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock));
    let hidden: Vec<_> = events.filter(|(event, _)| is_hidden(event)).map(|(_, at)| at).collect();
    let mut end = 0;
    let is_shown = |line: &&str| {
        end += line.len();
        let first = end - line.trim_start().len();
        let next = hidden.get(hidden.partition_point(|block| block.end <= first));
        !next.is_some_and(|block| block.contains(&first))
    };
    text.split_inclusive('\n').filter(is_shown).map(str::trim).collect()
}
