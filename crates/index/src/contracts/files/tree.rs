//! YAML and JSON, with the line of every value.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use granit_parser::{Event, Parser};

/// Counts aliases at their full size, so that a small file cannot stand for a huge one.
const MAX_NODES: usize = 1_000_000;
const MAX_DEPTH: usize = 100;

#[derive(Debug, Default)]
pub struct Node {
    pub line: u32,
    /// Empty for a list or a mapping.
    pub text: String,
    /// The items of a list have empty keys.
    entries: Vec<(Rc<Node>, Rc<Node>)>,
    size: usize,
    depth: usize,
}

impl Node {
    /// Keys are compared without regard to case.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().find(|(own, _)| own.text.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }

    /// Follows a path such as `spec.template.spec`. One key may spell several steps of it.
    pub fn at(&self, path: &str) -> Option<&Self> {
        self.entries().find_map(|(key, value)| {
            let (start, rest) = path.split_at_checked(key.text.len())?;
            match (start.eq_ignore_ascii_case(&key.text), rest) {
                (false, _) => None,
                (true, "") => Some(value),
                (true, rest) => value.at(rest.strip_prefix('.')?),
            }
        })
    }

    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.at(path).map(|node| node.text.as_str()).filter(|text| !text.is_empty())
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Self, &Self)> {
        self.entries.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn entries_at(&self, path: &str) -> impl Iterator<Item = (&Self, &Self)> + use<'_> {
        self.at(path).into_iter().flat_map(Self::entries)
    }

    pub fn items_at(&self, path: &str) -> impl Iterator<Item = &Self> + use<'_> {
        self.entries_at(path).map(|(_, item)| item)
    }

    /// Every value under this key, at any depth.
    pub fn find_all(&self, key: &str) -> Vec<&Self> {
        let found = self.entries().flat_map(|(own, value)| {
            if own.text.eq_ignore_ascii_case(key) { vec![value] } else { value.find_all(key) }
        });
        found.collect()
    }
}

struct Open {
    node: Node,
    anchor: usize,
    is_mapping: bool,
    key: Option<Rc<Node>>,
    /// The values of its `<<` keys.
    merged: Vec<Rc<Node>>,
}

pub fn parse(text: &str, is_json: bool) -> Result<Vec<Rc<Node>>, String> {
    let text = if is_json { plain_json(text) } else { without_templates(text) };
    let (mut documents, mut open) = (Vec::new(), Vec::<Open>::new());
    let mut anchors: HashMap<usize, Rc<Node>> = HashMap::new();
    for event in Parser::new_from_str(&text) {
        let (event, span) = event.map_err(|error| error.to_string())?;
        let leaf = Node { line: u32::try_from(span.start.line()).unwrap_or(0), ..Node::default() };
        let (node, anchor) = match event {
            Event::Scalar { value, anchor_id, .. } => {
                (Rc::new(Node { text: value.into_owned(), ..leaf }), anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                (anchors.get(&anchor_id).cloned().unwrap_or_default(), 0)
            }
            Event::MappingStart { anchor_id, .. } | Event::SequenceStart { anchor_id, .. } => {
                let is_mapping = matches!(event, Event::MappingStart { .. });
                let (anchor, merged) = (anchor_id, Vec::new());
                open.push(Open { node: leaf, anchor, is_mapping, key: None, merged });
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => match open.pop() {
                Some(closed) => closed.close(),
                None => continue,
            },
            _ => continue,
        };
        if node.size > MAX_NODES || node.depth > MAX_DEPTH {
            return Err("it is too large or too deeply nested".to_owned());
        }
        anchors.insert(anchor, node.clone());
        match open.last_mut() {
            Some(parent) => parent.add(node),
            None => documents.push(node),
        }
    }
    Ok(documents)
}

impl Open {
    fn add(&mut self, node: Rc<Node>) {
        self.node.size += node.size + 1;
        self.node.depth = self.node.depth.max(node.depth + 1);
        match self.key.take() {
            None if self.is_mapping => self.key = Some(node),
            Some(key) if key.text == "<<" => self.merged.push(node),
            key => self.node.entries.push((key.unwrap_or_default(), node)),
        }
    }

    /// A mapping's own keys win over merged ones, and so do those that were merged first.
    fn close(mut self) -> (Rc<Node>, usize) {
        if !self.merged.is_empty() && self.node.size <= MAX_NODES {
            let mut known: HashSet<String> =
                self.node.entries().map(|(key, _)| key.text.clone()).collect();
            let entries = self.merged.iter().flat_map(|node| &node.entries).flat_map(|entry| {
                let is_listed = entry.0.text.is_empty();
                if is_listed { &entry.1.entries[..] } else { std::slice::from_ref(entry) }
            });
            self.node
                .entries
                .extend(entries.filter(|(key, _)| known.insert(key.text.clone())).cloned());
        }
        (Rc::new(self.node), self.anchor)
    }
}

/// JSON is YAML, but for its tabs and the comments that settings files allow.
fn plain_json(text: &str) -> String {
    let token = pattern!(r#"(?s)"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/|\t"#);
    let plain =
        token.replace_all(text.as_bytes(), |found: &regex::bytes::Captures| match &found[0] {
            string @ [b'"', ..] => string.to_vec(),
            other => other.iter().map(|&byte| if byte == b'\n' { byte } else { b' ' }).collect(),
        });
    String::from_utf8_lossy(&plain).into_owned()
}

/// YAML as it was meant, when it was pasted from a page with its fence or with no-break spaces.
/// Lines keep their numbers.
pub fn plain_yaml(text: &str) -> String {
    let mut text = text.to_owned();
    if text.trim_start().starts_with("```") {
        let bare = pattern!(r"(?m)^```\w*").replace_all(text.as_bytes(), b"");
        text = String::from_utf8_lossy(&bare).into_owned();
    }
    if !text.contains('\u{a0}') {
        return text;
    }
    let layout = pattern!(r"(?m)^(?:[ -]|\xC2\xA0)*(?:[\w./{}-]+:(?: |\xC2\xA0)*)?");
    let plain = layout.replace_all(text.as_bytes(), |found: &regex::bytes::Captures| {
        String::from_utf8_lossy(&found[0]).replace('\u{a0}', " ")
    });
    String::from_utf8_lossy(&plain).into_owned()
}

/// Leaves what a Helm, Jinja or Terraform template says for certain.
fn without_templates(text: &str) -> String {
    let directive = pattern!(r"(?m)^[ \t]*(\{\{[^\n]*\}\}|\{%[^\n]*%\}|%\{[^\n]*\})[ \t\r]*$");
    let text = directive.replace_all(text.as_bytes(), b"");
    let text = pattern!(r"\{\{[^\n]*?\}\}").replace_all(&text, b"_");
    String::from_utf8_lossy(&text).into_owned()
}
