//! The map as tables.

use std::collections::BTreeSet;

use kapell_ops::contracts::{Contract, Edge, Kind, Map, Repo, Side};

use super::graph::links;
use super::{cell, count};
use crate::cli::output::table;

/// How many rows of a long list are shown without `--all`.
const BRIEF_ROWS: usize = 8;

pub fn tables(map: &Map, in_full: bool, with_contracts: bool) -> String {
    let mut parts = vec![table(
        &["REPO", "LANGUAGES", "FRAMEWORKS", "PROVIDES"],
        &map.repos.iter().map(outline).collect::<Vec<_>>(),
    )];
    let mut add = |header: &[&str], mut rows: Vec<Vec<String>>, most: usize| {
        let hidden = if in_full { 0 } else { rows.len().saturating_sub(most) };
        rows.truncate(rows.len() - hidden);
        let more =
            if hidden == 0 { String::new() } else { format!("and {hidden} more: see --all\n") };
        parts.extend((!rows.is_empty()).then(|| table(header, &rows) + &more));
    };
    for repo in map.repos.iter().filter(|_| with_contracts) {
        let row = |own: &Contract| {
            vec![own.kind.to_string(), cell(&own.name), cell(format!("{}:{}", own.path, own.line))]
        };
        add(&["PROVIDES", "", "AT"], repo.provides.iter().map(row).collect(), usize::MAX);
    }
    let rows = links(map).into_values().flat_map(|edges| match in_full {
        true => edges.iter().map(|edge| link(edge, 0)).collect(),
        false => {
            vec![link(edges[0], edges[1..].iter().filter(|edge| edge.contract != "*").count())]
        }
    });
    add(&["CONSUMER", "PROVIDER", "KIND", "CONTRACT", "USED AT"], rows.collect(), usize::MAX);

    let mut shared: Vec<_> = map.shared.iter().collect();
    shared.sort_by_key(|shared| shared.kind == Kind::Env);
    let rows = shared.iter().map(|shared| {
        let repos: BTreeSet<&str> = shared.evidence.iter().map(|at| at.repo.as_str()).collect();
        vec![shared.kind.to_string(), cell(&shared.name), cell(Vec::from_iter(repos).join(", "))]
    });
    add(&["SHARED", "NAME", "REPOS"], rows.collect(), BRIEF_ROWS);
    let rows = map.unmatched.iter().map(|own| {
        vec![
            cell(&own.contract),
            cell(format!("{}/{}:{}", own.repo, own.path, own.line)),
            cell(&own.reason),
        ]
    });
    add(&["UNMATCHED", "AT", "WHY"], rows.collect(), BRIEF_ROWS);
    let rows = map
        .unparsed
        .iter()
        .map(|file| vec![cell(format!("{}/{}", file.repo, file.path)), cell(&file.reason)]);
    add(&["NOT READ IN FULL", "WHY"], rows.collect(), BRIEF_ROWS);
    if map.edges.is_empty() {
        parts.push("No links between services were found.\n".to_owned());
    }
    parts.join("\n")
}

fn outline(repo: &Repo) -> Vec<String> {
    let nouns = [
        (Kind::Http, "route"),
        (Kind::Grpc, "RPC"),
        (Kind::Graphql, "GraphQL field"),
        (Kind::Event, "event"),
        (Kind::Request, "request"),
        (Kind::Websocket, "socket event"),
        (Kind::Claim, "claim"),
        (Kind::Table, "table"),
    ];
    let counts = nouns.into_iter().filter_map(|(kind, noun)| {
        let names: BTreeSet<&str> = repo
            .provides
            .iter()
            .filter(|own| own.kind == kind)
            .map(|own| own.name.as_str())
            .collect();
        (!names.is_empty()).then(|| count(names.len(), noun))
    });
    vec![
        cell(&repo.name),
        repo.languages.join(", "),
        cell(repo.frameworks.join(", ")),
        counts.collect::<Vec<_>>().join(", "),
    ]
}

fn link(edge: &Edge, others: usize) -> Vec<String> {
    let used = edge.evidence.iter().find(|at| at.side == Side::Consumer);
    let contract =
        if others == 0 { edge.contract.clone() } else { format!("{} +{others}", edge.contract) };
    // A configuration server may hold the consumer's line.
    let used = used.map_or(String::new(), |at| match at.repo == edge.from {
        true => format!("{}:{}", at.path, at.line),
        false => at.to_string(),
    });
    [&edge.from, &edge.to, edge.kind.as_str(), &contract, &used].map(cell).to_vec()
}

pub fn rule_failures(failures: &[String]) -> String {
    if failures.is_empty() {
        return "Every example in your rule files passes.".to_owned();
    }
    failures.iter().map(cell).collect::<Vec<_>>().join("\n")
}
