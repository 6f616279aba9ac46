//! Markdown as a flat list of pieces, from which the page builds elements. No HTML is made or passed on.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use serde::Serialize;

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Piece {
    /// An element's name, and a link's address, a list's first number or a block's language.
    Open(String, String),
    Close,
    Text(String),
    Code(String),
}

pub fn pieces(markdown: &str) -> Vec<Piece> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let empty = |name: &str| vec![Piece::Open(name.to_owned(), String::new()), Piece::Close];
    let mut in_head = false;
    let pieces = Parser::new_ext(markdown, options).flat_map(|event| match event {
        Event::Start(tag) => {
            in_head |= tag == Tag::TableHead;
            let (name, detail) = element(tag, in_head);
            vec![Piece::Open(name, detail)]
        }
        Event::End(tag) => {
            in_head &= tag != TagEnd::TableHead;
            vec![Piece::Close]
        }
        Event::Code(text) => vec![Piece::Code(text.into_string())],
        Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
            vec![Piece::Text(text.into_string())]
        }
        Event::SoftBreak => vec![Piece::Text(" ".to_owned())],
        Event::TaskListMarker(done) => vec![Piece::Text(if done { "☑ " } else { "☐ " }.to_owned())],
        Event::HardBreak => empty("br"),
        Event::Rule => empty("hr"),
        _ => Vec::new(),
    });
    pieces.collect()
}

fn element(tag: Tag, in_head: bool) -> (String, String) {
    let name = match tag {
        Tag::Heading { level, .. } => return (level.to_string(), String::new()),
        Tag::List(Some(first)) => return ("ol".to_owned(), first.to_string()),
        Tag::CodeBlock(CodeBlockKind::Fenced(language)) => {
            return ("pre".to_owned(), language.into_string());
        }
        // An image is only linked to: to load it would tell its server what an agent put in the address.
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }
            if dest_url.starts_with("https://") || dest_url.starts_with("http://") =>
        {
            return ("a".to_owned(), dest_url.into_string());
        }
        Tag::Paragraph => "p",
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) | Tag::HtmlBlock => "pre",
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell if in_head => "th",
        Tag::TableCell => "td",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        _ => "span",
    };
    (name.to_owned(), String::new())
}
