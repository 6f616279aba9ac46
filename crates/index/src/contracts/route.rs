//! HTTP routes in one spelling, whatever the framework's.

use std::fmt;

const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Route {
    /// `None` for any method.
    pub method: Option<&'static str>,
    pub segments: Vec<Segment>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    Literal(String),
    /// One segment with a parameter in it, spelt `{id}` or `{id}.csv`.
    Parameter(String),
    /// Any number of segments.
    Rest,
}

/// The method that a word such as `post`, `PostAsync` or `http.MethodPost` holds.
pub fn method_in(word: &str) -> Option<&'static str> {
    let word = word.rsplit(['.', ':']).next()?.to_ascii_uppercase();
    let word = ["HTTP", "MAP", "METHOD", "$"]
        .iter()
        .find_map(|prefix| word.strip_prefix(prefix))
        .unwrap_or(&word);
    if word == "DEL" {
        return Some("DELETE");
    }
    METHODS.into_iter().find(|method| word.starts_with(method))
}

impl Route {
    pub fn new(method: &str, path: &str) -> Self {
        Self { method: method_in(method), segments: segments(path) }
    }

    /// Reads what `Display` wrote.
    pub fn named(name: &str) -> Self {
        let (method, path) = name.split_once(' ').unwrap_or(("", name));
        Self::new(method, path)
    }

    /// How closely this served route fits `call`; higher is closer, `None` is no match.
    pub fn fit(&self, call: &Self) -> Option<u32> {
        let method = match (self.method, call.method) {
            (Some(served), Some(called)) if served == called => 1,
            (Some("GET"), Some("HEAD")) | (None, _) | (_, None) => 0,
            _ => return None,
        };
        path_fit(&self.segments, &call.segments).map(|fit| fit * 2 + method)
    }

    pub fn literals(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Literal(text) => Some(text.as_str()),
            _ => None,
        })
    }

    /// The same route with its parameters unnamed: renaming one breaks nobody.
    pub fn shape(&self) -> String {
        let name = self.to_string();
        String::from_utf8_lossy(&pattern!(r"\{[^}]*\}").replace_all(name.as_bytes(), b"{}"))
            .to_lowercase()
    }

    pub fn path(&self) -> String {
        let parts: Vec<&str> = self
            .segments
            .iter()
            .map(|segment| match segment {
                Segment::Literal(text) | Segment::Parameter(text) => text.as_str(),
                Segment::Rest => "**",
            })
            .collect();
        format!("/{}", parts.join("/"))
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method.unwrap_or("ANY"), self.path())
    }
}

/// The host with its port, and the path. Without a scheme, all of it is the path.
pub fn split_url(url: &str) -> (&str, &str) {
    let Some((_, rest)) = url.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?']))
    else {
        return ("", url);
    };
    let (host, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    (host.rsplit('@').next().unwrap_or(host), path)
}

fn path_fit(served: &[Segment], call: &[Segment]) -> Option<u32> {
    use Segment::{Literal, Parameter, Rest};
    let step = match (served.first(), call.first()) {
        (None, None) => return Some(1),
        (Some(Rest), _) => return Some(0),
        (Some(Parameter(own)), None) if own.ends_with("?}") => return path_fit(&served[1..], call),
        (Some(Literal(own)), Some(Literal(called))) => {
            own.eq_ignore_ascii_case(called).then_some(6)
        }
        (Some(Parameter(own)), Some(Parameter(called))) if ends(own) == ends(called) => Some(4),
        (Some(Parameter(own)), Some(Parameter(called))) => {
            (covers(own, called) || covers(called, own)).then_some(2)
        }
        (Some(Parameter(own)), Some(Literal(called))) => covers(own, called).then_some(2),
        // `items{query}` and `report.{format}` may turn out as these; a bare `{id}` is not a word.
        (Some(Literal(own)), Some(Parameter(called))) => {
            (ends(called) != ("", "") && covers(called, own)).then_some(5)
        }
        _ => None,
    };
    Some(step? + path_fit(&served[1..], &call[1..])?)
}

/// The text of a segment before its first parameter and after its last.
fn ends(parameter: &str) -> (&str, &str) {
    (
        parameter.split('{').next().unwrap_or_default(),
        parameter.rsplit('}').next().unwrap_or_default(),
    )
}

fn covers(parameter: &str, text: &str) -> bool {
    let (start, end) = ends(parameter);
    text.starts_with(start) && text.ends_with(end)
}

/// No real path is this deep, and matching recurses once for each segment.
const MAX_SEGMENTS: usize = 64;

fn segments(path: &str) -> Vec<Segment> {
    let path = respell(path);
    let mut segments = Vec::new();
    for part in path.split('/').take(MAX_SEGMENTS) {
        match part {
            "" | "." => {}
            ".." => drop(segments.pop()),
            "*" | "**" | "{**}" => segments.push(Segment::Rest),
            _ if part.contains('{') => segments.push(Segment::Parameter(part.to_owned())),
            _ => match part.strip_suffix('*') {
                Some(start) => segments.extend([Segment::Literal(start.to_owned()), Segment::Rest]),
                None => segments.push(Segment::Literal(part.to_owned())),
            },
        }
    }
    // Before the end of a path, a wildcard is one segment.
    for segment in segments.iter_mut().rev().skip(1).filter(|own| **own == Segment::Rest) {
        *segment = Segment::Parameter("{}".to_owned());
    }
    segments
}

/// Writes `:id`, `<int:id>`, `{id:[0-9]+}`, `(?P<id>\d+)`, `[id]` and `%s` as `{id}` or `{}`, and
/// drops the query.
fn respell(path: &str) -> String {
    let mut out = String::new();
    let mut rest = path.trim().trim_start_matches('^').trim_end_matches('$');
    while let Some(first) = rest.chars().next() {
        let starts_segment = out.is_empty() || out.ends_with('/');
        let taken = match first {
            '?' | '#' => break,
            '{' | '<' | '(' | '[' => {
                let group = &rest[..group_length(rest)];
                out.push_str(&parameter(group));
                group.len() + usize::from(first == '(' && rest[group.len()..].starts_with('?'))
            }
            ':' | '*' if starts_segment && word_length(&rest[1..]) > 0 => {
                let mut length = 1 + word_length(&rest[1..]);
                let name = if first == '*' { "**" } else { &rest[1..length] };
                if rest[length..].starts_with('(') {
                    length += group_length(&rest[length..]);
                }
                let optional = if matches!(&rest[length..], "?" | "?/") { "?" } else { "" };
                out.push_str(&format!("{{{name}{optional}}}"));
                length + optional.len()
            }
            '%' if rest[1..].starts_with(['s', 'd', 'v']) => {
                out.push_str("{}");
                2
            }
            '\\' | '^' => 1,
            _ => {
                out.push(first);
                first.len_utf8()
            }
        };
        rest = &rest[taken..];
    }
    out
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())
}

/// The length of the bracketed group that `text` starts with.
fn group_length(text: &str) -> usize {
    let (open, close) = match text.as_bytes()[0] {
        b'{' => ('{', '}'),
        b'<' => ('<', '>'),
        b'(' => ('(', ')'),
        _ => ('[', ']'),
    };
    let mut depth = 0;
    for (at, character) in text.char_indices() {
        depth += i32::from(character == open) - i32::from(character == close);
        if depth == 0 {
            return at + 1;
        }
    }
    text.len()
}

fn parameter(group: &str) -> String {
    let inner = group[1..].trim_end_matches(['}', '>', ')', ']']);
    let takes_rest = inner.starts_with('*')
        || inner.contains("...")
        || inner.starts_with("path:")
        || [":path", "..", ".*", ".+", "=**"].iter().any(|end| inner.ends_with(end));
    if takes_rest {
        return "{**}".to_owned();
    }
    let name = match group.as_bytes()[0] {
        b'<' => inner.rsplit(':').next().unwrap_or_default(),
        b'(' => inner.split_once('<').map_or("", |(_, name)| name),
        _ => inner,
    };
    let optional = if inner.ends_with('?') { "?" } else { "" };
    format!("{{{}{optional}}}", &name[..word_length(name)])
}
