//! Markdown as wrapped, styled text for a terminal.

use console::{Style, Term, measure_text_width};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use textwrap::{WordSeparator, WordSplitter};

use super::output::plain;

/// Longer lines are hard to read, however wide the window is.
const WIDEST: usize = 100;
/// A column or an indented paragraph never gets less room than this.
const NARROWEST: usize = 20;

/// Renders for stdout. Mermaid blocks are left out, and control characters are spelt out.
pub fn for_terminal(markdown: &str) -> String {
    let window = super::layout::window(&Term::stdout()).unwrap_or(WIDEST);
    render(markdown, window.min(WIDEST), console::colors_enabled())
}

fn render(markdown: &str, width: usize, colours: bool) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS;
    let mut page = Page { width, colours, ..Page::default() };
    for event in Parser::new_ext(markdown, options) {
        page.take(event);
    }
    page.flush();
    page.text
}

/// What a list item or a quotation puts before its lines.
struct Margin {
    /// Used once, for the first line.
    marker: Option<String>,
    indent: String,
    /// The item belongs to a list whose items are set apart by empty lines.
    loose: bool,
}

#[derive(Default)]
struct Page {
    width: usize,
    colours: bool,
    text: String,
    /// The paragraph, cell or code block being read.
    pending: String,
    /// Whether an empty line comes before the next one.
    gap: bool,
    styles: Vec<Style>,
    margins: Vec<Margin>,
    /// The next number of each open list, if it is numbered.
    lists: Vec<Option<u64>>,
    /// The address of each open link, and where its text begins in `pending`.
    links: Vec<(String, usize)>,
    rows: Vec<Vec<String>>,
    in_diagram: bool,
}

impl Page {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            // With no colour, only backticks can show where code ends. A path is plain enough.
            Event::Code(code) if !self.colours && !is_path(&code) => {
                self.write(&format!("`{code}`"), self.style());
            }
            Event::Code(code) => self.write(&code, self.style().cyan()),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.write(&text, self.style());
            }
            Event::SoftBreak => self.pending.push(' '),
            Event::HardBreak => self.pending.push('\n'),
            Event::TaskListMarker(done) => self.pending += if done { "[x] " } else { "[ ] " },
            Event::Rule => {
                self.block();
                self.line(&"─".repeat(self.room()));
                self.gap = true;
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { level, .. } => {
                self.block();
                let bold = self.style().bold();
                self.styles.push(if level <= HeadingLevel::H2 { bold.underlined() } else { bold });
            }
            Tag::Strong => self.styles.push(self.style().bold()),
            Tag::Emphasis => self.styles.push(self.style().italic()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.to_string(), self.pending.len()));
            }
            Tag::List(start) => {
                self.flush();
                self.gap &= self.lists.is_empty();
                self.lists.push(start);
            }
            Tag::Paragraph => self.margins.last_mut().into_iter().for_each(|m| m.loose = true),
            Tag::Item => {
                let marker = match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ => "- ".to_owned(),
                };
                let indent = " ".repeat(marker.len());
                self.margins.push(Margin { marker: Some(marker), indent, loose: false });
            }
            Tag::BlockQuote(_) => {
                self.block();
                self.margins.push(Margin { marker: None, indent: "│ ".to_owned(), loose: false });
            }
            Tag::CodeBlock(kind) => {
                self.flush();
                self.in_diagram =
                    matches!(kind, CodeBlockKind::Fenced(name) if &*name == "mermaid");
            }
            Tag::Table(_) | Tag::HtmlBlock => self.block(),
            Tag::TableHead => {
                self.styles.push(self.style().bold());
                self.rows.push(Vec::new());
            }
            Tag::TableRow => self.rows.push(Vec::new()),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.block(),
            TagEnd::Heading(level) => {
                self.styles.pop();
                let width = measure_text_width(&self.pending).min(self.room());
                self.flush();
                // With no styles, only a rule can set a heading apart.
                if !self.colours && level <= HeadingLevel::H2 {
                    self.line(&if level == HeadingLevel::H1 { "=" } else { "-" }.repeat(width));
                }
            }
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::TableHead => {
                self.styles.pop();
            }
            TagEnd::Link | TagEnd::Image => {
                if let Some((address, start)) = self.links.pop()
                    && console::strip_ansi_codes(&self.pending[start..]) != address
                {
                    self.write(&format!(" ({address})"), self.style());
                }
            }
            TagEnd::Item => {
                self.flush();
                self.gap |= self.margins.pop().is_some_and(|margin| margin.loose);
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.gap |= self.lists.is_empty();
            }
            TagEnd::BlockQuote(_) => {
                self.margins.pop();
            }
            TagEnd::CodeBlock => {
                let code = std::mem::take(&mut self.pending);
                if !std::mem::take(&mut self.in_diagram) {
                    code.lines().for_each(|line| self.line(&format!("    {line}")));
                    self.gap = true;
                }
            }
            TagEnd::TableCell => {
                if let Some(row) = self.rows.last_mut() {
                    row.push(std::mem::take(&mut self.pending));
                }
            }
            TagEnd::Table => self.table(),
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().cloned().unwrap_or_default().force_styling(self.colours)
    }

    /// Entities such as `&#27;` are decoded by now, so this is the place to disarm text.
    /// Each word is styled alone, so that no style runs over a line's end into a margin.
    fn write(&mut self, text: &str, style: Style) {
        for word in plain(text).replace('\t', "    ").split_inclusive([' ', '\n']) {
            let letters = word.trim_end_matches([' ', '\n']);
            if !letters.is_empty() {
                self.pending += &style.apply_to(letters).to_string();
            }
            self.pending += &word[letters.len()..];
        }
    }

    fn room(&self) -> usize {
        let margin: usize = self.margins.iter().map(|margin| margin.indent.chars().count()).sum();
        self.width.saturating_sub(margin).max(NARROWEST)
    }

    fn block(&mut self) {
        self.flush();
        self.gap = true;
    }

    fn flush(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        if !pending.trim().is_empty() {
            wrap(pending.trim_end(), self.room()).iter().for_each(|line| self.line(line));
        }
    }

    fn line(&mut self, line: &str) {
        if std::mem::take(&mut self.gap) && !self.text.is_empty() {
            self.text.push('\n');
        }
        let margin: String = self
            .margins
            .iter_mut()
            .map(|margin| margin.marker.take().unwrap_or_else(|| margin.indent.clone()))
            .collect();
        self.text += (margin + line).trim_end();
        self.text.push('\n');
    }

    fn table(&mut self) {
        let rows = std::mem::take(&mut self.rows);
        let widths = column_widths(&rows, self.room());
        for row in &rows {
            let cells: Vec<_> =
                row.iter().zip(&widths).map(|(cell, &width)| wrap(cell, width)).collect();
            for index in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let parts = cells.iter().zip(&widths).map(|(lines, &width)| {
                    let part = lines.get(index).map_or("", String::as_str);
                    console::pad_str(part, width, console::Alignment::Left, None)
                });
                self.line(&parts.collect::<Vec<_>>().join("  "));
            }
        }
        self.gap = true;
    }
}

fn is_path(code: &str) -> bool {
    code.contains(['/', ':']) && !code.contains(' ')
}

/// Narrows the widest column until the table fits, but never below its longest word.
fn column_widths(rows: &[Vec<String>], room: usize) -> Vec<usize> {
    let column = |index| rows.iter().filter_map(move |row: &Vec<String>| row.get(index));
    let (mut widths, mut least) = (Vec::new(), Vec::new());
    for index in 0..rows.first().map_or(0, Vec::len) {
        let cells = || column(index).map(String::as_str);
        widths.push(cells().map(measure_text_width).max().unwrap_or(0).min(room));
        let word = cells().flat_map(|cell| cell.split(' ')).map(measure_text_width).max();
        least.push(word.unwrap_or(0).max(NARROWEST));
    }
    while widths.iter().map(|width| width + 2).sum::<usize>() > room + 2 {
        let narrowable = (0..widths.len()).filter(|&index| widths[index] > least[index]);
        let Some(widest) = narrowable.max_by_key(|&index| widths[index]) else { break };
        widths[widest] -= 1;
    }
    widths
}

/// Breaks at spaces only, so that a `path:line` stays whole and can be clicked.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
    textwrap::wrap(text, options).into_iter().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::render;

    #[test]
    fn lists_wrap_under_their_markers_and_paths_stay_whole() {
        let markdown = "## Plan\n\n9. Read the `sub` claim in both of the places\n   \
            - `src/a-very/long-path/require-user.js:8`\n10. Ship\n\n> A \\*note\\*";
        let expected = "Plan\n----\n9. Read the `sub` claim in\n   both of the places\n   \
            - src/a-very/long-path/require-user.js:8\n10. Ship\n\n│ A *note*\n";
        assert_eq!(render(markdown, 30, false), expected);
    }

    #[test]
    fn diagrams_are_left_out_and_code_is_kept() {
        let markdown = "a\n\n```mermaid\ngraph LR\n```\n\n```sh\nls  -l\n```\n\n[b](http://c)";
        assert_eq!(render(markdown, 80, false), "a\n\n    ls  -l\n\nb (http://c)\n");
    }

    #[test]
    fn a_wide_table_wraps_its_widest_column() {
        let markdown = "|Repo|Why|\n|-|-|\n|auth|It issues the token that all others read|";
        let expected = "Repo  Why\nauth  It issues the token that\n      all others read\n";
        assert_eq!(render(markdown, 30, false), expected);
    }

    #[test]
    fn styles_are_ours_alone() {
        assert_eq!(render("**a** &#27;[2J", 80, true), "\u{1b}[1ma\u{1b}[0m \\u{1b}[2J\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_text_panics_or_controls_the_terminal(
            markdown in "([-*#>|`\\[\\]()<!1. aé\n\r\t\u{1b}\u{9b}]|&#7;|```|\\|-\\|\n){0,60}",
            width in 0..60usize,
        ) {
            let text = render(&markdown, width, false);
            prop_assert!(!text.chars().any(|letter| letter.is_control() && letter != '\n'));
        }
    }
}
