//! Who uses a contract, and what a change breaks, as text.

use std::collections::BTreeSet;

use console::style;
use kapell_ops::contracts::{Change, Diff, Evidence, Impact};

use super::{cell, count};

/// How many harmless changes are listed; `--json` has them all.
const BRIEF_ROWS: usize = 20;

fn cited<'a>(role: &'a str, places: &'a [Evidence]) -> impl Iterator<Item = String> + 'a {
    places.iter().map(move |at| format!("  {role:<12}{}", cell(at)))
}

pub fn users(impact: &Impact) -> String {
    let mut lines = Vec::new();
    if let (Some(file), []) = (&impact.file, &impact.contracts[..]) {
        lines.push(format!("{} provides no contract.", cell(file)));
    } else if impact.contracts.is_empty() && impact.possible.is_empty() {
        lines.push("No other service here was seen to use it.".to_owned());
    }
    for usage in &impact.contracts {
        lines.push(format!("{} ({})", style(cell(&usage.contract)).bold(), usage.kind));
        lines.extend(
            cited("provided at", &usage.providers).chain(cited("used at", &usage.consumers)),
        );
        if usage.consumers.is_empty() {
            lines.push("  no other service here was seen to use it".to_owned());
        }
        lines.push(String::new());
    }
    if !impact.possible.is_empty() {
        lines.push("These reach the same service by a path that is not known:".to_owned());
        lines.extend(impact.possible.iter().map(|at| format!("  {}", cell(at))));
    }
    lines.join("\n")
}

pub fn diff(diff: &Diff) -> String {
    let found = &diff.comparison;
    let headline = |change: &Change| {
        format!("{} ({}): {}", cell(&change.contract), change.kind, cell(&change.change))
    };
    let mut lines = Vec::new();
    for broken in &found.breaking {
        lines.push(format!("{} {}", style("BREAKING").red().bold(), headline(&broken.change)));
        lines.extend(
            cited("was at", std::slice::from_ref(&broken.change.at))
                .chain(cited("used at", &broken.consumers)),
        );
        lines.push(String::new());
    }
    let mut list = |title: &str, rows: Vec<String>| {
        if !rows.is_empty() {
            lines.push(style(title).bold().to_string());
            lines.extend(rows.iter().take(BRIEF_ROWS).map(|row| format!("  {row}")));
            lines.extend(
                (rows.len() > BRIEF_ROWS)
                    .then(|| format!("  and {} more: see --json", rows.len() - BRIEF_ROWS)),
            );
            lines.push(String::new());
        }
    };
    list(
        "Gone or changed, with no use found",
        found.removed.iter().map(|own| format!("{}  {}", headline(own), cell(&own.at))).collect(),
    );
    list(
        "Added",
        found
            .added
            .iter()
            .map(|own| format!("{} ({})  {}", cell(&own.contract), own.kind, cell(&own.at)))
            .collect(),
    );
    let unparsed = found
        .unparsed
        .iter()
        .map(|file| cell(format!("{}/{}: {}", file.repo, file.path, file.reason)));
    list("Not read in full", unparsed.collect());

    let revision = cell(&diff.revision);
    if !diff.skipped.is_empty() {
        lines.push(format!(
            "Taken as unchanged, having no {revision}: {}.",
            cell(diff.skipped.join(", "))
        ));
    }
    let hit: BTreeSet<&str> =
        found.breaking.iter().flat_map(|own| &own.consumers).map(|at| at.repo.as_str()).collect();
    lines.push(match (found.breaking.len(), diff.compared.len() + diff.skipped.len()) {
        (0, 1) => {
            "There is no other service here to break: run this in the folder that holds them all."
                .to_owned()
        }
        (0, _) => format!("No change since {revision} breaks a use that was found."),
        (number, _) => format!(
            "{} since {revision}, affecting {}.",
            count(number, "breaking change"),
            cell(Vec::from_iter(hit).join(", "))
        ),
    });
    lines.join("\n")
}
