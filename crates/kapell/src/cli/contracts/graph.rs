//! The map as a picture. Arrows point from consumer to provider, and events are dashed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;

use kapell_ops::contracts::{Edge, Kind, Map};

use super::cell;

/// The edges between two repositories that are of one kind.
pub fn links(map: &Map) -> BTreeMap<(&str, &str, Kind), Vec<&Edge>> {
    let mut links: BTreeMap<_, Vec<&Edge>> = BTreeMap::new();
    for edge in &map.edges {
        links.entry((edge.from.as_str(), edge.to.as_str(), edge.kind)).or_default().push(edge);
    }
    // The edges that name a contract say more.
    links.values_mut().for_each(|edges| edges.sort_by_key(|edge| edge.contract == "*"));
    links
}

fn nodes(map: &Map) -> BTreeSet<&str> {
    let linked = map.edges.iter().flat_map(|edge| [edge.from.as_str(), edge.to.as_str()]);
    map.repos.iter().map(|repo| repo.name.as_str()).chain(linked).collect()
}

fn label(kind: Kind, edges: &[&Edge]) -> String {
    let named: Vec<&str> =
        edges.iter().map(|edge| edge.contract.as_str()).filter(|name| *name != "*").collect();
    match named[..] {
        [] => kind.to_string(),
        [only] => cell(format!("{kind}: {only}")),
        _ => format!("{kind}: {} contracts", named.len()),
    }
}

pub fn mermaid(map: &Map) -> String {
    let quoted = |text: &str| -> String {
        let is_plain = |c: char| c.is_alphanumeric() || " -_./:{}*".contains(c);
        text.chars()
            .map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) })
            .collect()
    };
    let ids: BTreeMap<&str, usize> = nodes(map).into_iter().zip(0..).collect();
    let mut text = String::from("flowchart LR\n");
    for (name, id) in &ids {
        let _ = writeln!(text, "  n{id}[\"{}\"]", quoted(name));
    }
    for ((from, to, kind), edges) in links(map) {
        let arrow = if kind == Kind::Event { "-.->" } else { "-->" };
        let _ = writeln!(
            text,
            "  n{} {arrow}|\"{}\"| n{}",
            ids[from],
            quoted(&label(kind, &edges)),
            ids[to]
        );
    }
    text
}

pub fn dot(map: &Map) -> String {
    let quoted =
        |text: &str| format!("\"{}\"", cell(text).replace('\\', "\\\\").replace('"', "\\\""));
    let mut text = String::from("digraph contracts {\n  rankdir=LR;\n  node [shape=box];\n");
    for name in nodes(map) {
        let _ = writeln!(text, "  {};", quoted(name));
    }
    for ((from, to, kind), edges) in links(map) {
        let style = if kind == Kind::Event { ", style=dashed" } else { "" };
        let _ = writeln!(
            text,
            "  {} -> {} [label={}{style}];",
            quoted(from),
            quoted(to),
            quoted(&label(kind, &edges))
        );
    }
    text + "}\n"
}
