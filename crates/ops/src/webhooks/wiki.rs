//! Markdown as Jira's wiki markup, in which text stays text.

use std::fmt::Write;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// Links and images keep only their text. Jira cannot draw Mermaid, so that is left out.
pub fn from_markdown(markdown: &str) -> String {
    let mut page = Page::default();
    Parser::new_ext(markdown, Options::ENABLE_TABLES).for_each(|event| page.take(event));
    page.text.trim_end().to_owned()
}

#[derive(Default)]
struct Page {
    text: String,
    /// `*` or `#` for each open list.
    lists: String,
    in_head: bool,
    in_code: bool,
    in_diagram: bool,
}

impl Page {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(_) if self.in_diagram => {}
            // Nothing can be escaped in there, so its end is broken up by an unseen character.
            Event::Text(text) if self.in_code => self.text += &text.replace('{', "{\u{200b}"),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.escape(&text),
            Event::Code(text) => {
                self.text += "{{";
                self.escape(text.trim());
                self.text += "}}";
            }
            Event::SoftBreak | Event::HardBreak => self.text += " ",
            Event::Rule => self.block("----"),
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { level, .. } => self.block(&format!("{level}. ")),
            Tag::Paragraph if !self.lists.is_empty() && !self.text.ends_with(' ') => {
                self.text += " "
            }
            Tag::Paragraph if !self.lists.is_empty() || self.text.ends_with("{quote}\n") => {}
            Tag::Paragraph | Tag::HtmlBlock | Tag::Table(_) => self.block(""),
            Tag::BlockQuote(_) => self.block("{quote}\n"),
            Tag::CodeBlock(CodeBlockKind::Fenced(kind)) if &*kind == "mermaid" => {
                self.in_diagram = true
            }
            Tag::CodeBlock(_) => {
                self.block("{noformat}\n");
                self.in_code = true;
            }
            Tag::List(number) => {
                if self.lists.is_empty() {
                    self.block("");
                }
                self.lists.push(if number.is_some() { '#' } else { '*' });
            }
            Tag::Item => {
                self.line();
                let _ = write!(self.text, "{} ", self.lists);
            }
            Tag::TableHead => self.in_head = true,
            Tag::TableRow => self.line(),
            Tag::TableCell => self.text += if self.in_head { "|| " } else { "| " },
            Tag::Strong => self.text += "*",
            Tag::Emphasis => self.text += "_",
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::BlockQuote(_) => self.text += "\n{quote}",
            TagEnd::CodeBlock => {
                self.text += if self.in_code { "{noformat}" } else { "" };
                (self.in_code, self.in_diagram) = (false, false);
            }
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::TableHead => {
                self.text += "||";
                self.in_head = false;
            }
            TagEnd::TableRow => self.text += "|",
            TagEnd::TableCell => self.text += " ",
            TagEnd::Strong => self.text += "*",
            TagEnd::Emphasis => self.text += "_",
            _ => {}
        }
    }

    fn line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
    }

    /// An empty line would end the lists that are open.
    fn block(&mut self, opening: &str) {
        self.line();
        if !self.text.is_empty() && self.lists.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self.text += opening;
    }

    fn escape(&mut self, text: &str) {
        for character in text.chars() {
            match character {
                // Two backslashes are a line break.
                '\\' => self.text += "&#92;",
                '&' => self.text += "&amp;",
                '\n' => self.text.push(' '),
                _ if "*_{}[]|!^~+-?#".contains(character) => self.text.extend(['\\', character]),
                _ => self.text.push(character),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_report_keeps_its_shape() {
        let markdown = "# Triage\n\n> It fails\n\n1. **auth** at `a_b.js:3`\n   - why\n\n2. orders\n\n\
            | Repo | Verdict |\n|---|---|\n| auth | *yes* |\n\n```mermaid\nflowchart LR\n```\n\n```\n{noformat}\n```\n\nEnd.";
        let wiki = "h1. Triage\n\n{quote}\nIt fails\n{quote}\n\n# *auth* at {{a\\_b.js:3}}\n#* why\n# orders\n\n\
            || Repo || Verdict ||\n| auth | _yes_ |\n\n{noformat}\n{\u{200b}noformat}\n{noformat}\n\nEnd.";
        assert_eq!(from_markdown(markdown), wiki);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_text_becomes_a_macro_link_image_or_mention(text in r"[a-c \[\]{}!|~\\*#:&]{1,30}") {
            let escaped: String = text.chars().flat_map(|c| [c.is_ascii_punctuation().then_some('\\'), Some(c)]).flatten().collect();
            let wiki = from_markdown(&format!("a {escaped} a"));
            for (at, _) in wiki.match_indices(['[', '{', '!', '|', '*']) {
                prop_assert!(wiki[..at].ends_with('\\') && !wiki[..at].ends_with("\\\\"), "{wiki}");
            }
            prop_assert_eq!(wiki.replace('\\', "").replace("&#92;", "\\").replace("&amp;", "&"), format!("a {text} a"));
        }
    }
}
