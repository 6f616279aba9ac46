//! Rules that need no parser: a regular expression over the file.

use super::select::Selection;
use crate::contracts::facts::{Role, Site};
use crate::contracts::files::{Lines, graphql};
use crate::contracts::rules::format::Rule;

pub fn read(rules: &[&Rule], path: &str, text: &str) -> Vec<Site> {
    let lines = Lines::new(text);
    let mut sites = Vec::new();
    for rule in rules {
        let Some(pattern) = &rule.text else { continue };
        let regions = match &rule.inside {
            Some(inside) => {
                inside.anywhere().find_iter(text.as_bytes()).map(|found| found.range()).collect()
            }
            None => Vec::from_iter(Some(0..text.len())),
        };
        for region in regions {
            for found in pattern.anywhere().captures_iter(&text.as_bytes()[region.clone()]) {
                let start = region.start
                    + found.iter().skip(1).flatten().next().unwrap_or(found.get_match()).start();
                let (line, before) = lines.at(start);
                if pattern!(r"^\s*(//|#[^\[]|/?\*[ *]|-- )").is_match(before) {
                    continue;
                }
                if rule.gives == Role::Graphql {
                    sites.extend(graphql::read(text.get(start..).unwrap_or_default(), line));
                } else {
                    let selection = Selection::new(rule, &found, path, None);
                    let site = selection.site(Site { line, ..Site::default() });
                    sites.extend(site.into_iter().flat_map(|site| selection.actions(site)));
                }
            }
        }
    }
    sites
}
