//! Collects what the matchers find, and puts it in a stable order.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Place;
use super::directory::Directory;
use crate::contracts::facts::{RepoFacts, Role};
use crate::contracts::map::{
    Contract, Edge, Evidence, Forward, Kind, Map, Repo, Shared, Side, Unmatched, Unparsed,
};

/// The contract of an edge whose target is known, but not what it asks for.
pub const ANYTHING: &str = "*";

/// The consumer, the provider and the contract.
type EdgeKey = (usize, usize, Kind, String);

pub struct Builder<'a> {
    repos: &'a [RepoFacts],
    directory: &'a Directory<'a>,
    map: Map,
    edges: BTreeMap<EdgeKey, BTreeSet<(Side, Place)>>,
    /// Consumers and providers that a call joins, or that an unused stub does not.
    settled: HashSet<(usize, usize)>,
}

impl<'a> Builder<'a> {
    pub fn new(repos: &'a [RepoFacts], directory: &'a Directory<'a>) -> Self {
        let unparsed = repos.iter().flat_map(|repo| {
            repo.files.iter().filter_map(|(path, facts)| {
                Some(Unparsed {
                    repo: repo.name.clone(),
                    path: path.clone(),
                    reason: facts.problem.clone()?,
                })
            })
        });
        let map = Map {
            repos: repos.iter().map(outline).collect(),
            unparsed: unparsed.collect(),
            ..Map::default()
        };
        Self { repos, directory, map, edges: BTreeMap::new(), settled: HashSet::new() }
    }

    pub fn name_of(&self, repo: usize) -> &'a str {
        &self.repos[repo].name
    }

    /// `a, b and c`.
    pub fn names_of(&self, repos: impl IntoIterator<Item = usize>) -> String {
        let repos: BTreeSet<usize> = repos.into_iter().collect();
        let mut names: Vec<String> =
            repos.iter().take(5).map(|&repo| self.name_of(repo).to_owned()).collect();
        if repos.len() > names.len() {
            names.push(format!("{} more", repos.len() - names.len()));
        }
        match names.split_last() {
            Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
            _ => names.concat(),
        }
    }

    fn path(&self, at: Place) -> String {
        self.repos[at.repo].files[at.file].0.clone()
    }

    pub fn list(&mut self, side: Side, kind: Kind, name: &str, at: Place) {
        let contract = Contract { kind, name: name.to_owned(), path: self.path(at), line: at.line };
        let repo = &mut self.map.repos[at.repo];
        if side == Side::Provider { &mut repo.provides } else { &mut repo.uses }.push(contract);
    }

    pub fn edge(
        &mut self,
        kind: Kind,
        contract: &str,
        consumer: Place,
        to: usize,
        more: impl IntoIterator<Item = (Side, Place)>,
    ) {
        let Some(from) = self.directory.reader(consumer).filter(|&from| from != to) else { return };
        if kind != Kind::Event {
            self.settle(from, to);
        }
        let evidence = self.edges.entry((from, to, kind, contract.to_owned())).or_default();
        evidence.insert((Side::Consumer, consumer));
        evidence.extend(more);
    }

    pub fn forward(&mut self, prefix: String, to: usize, rewrite: String) {
        self.map.forwards.push(Forward { prefix, to: self.name_of(to).to_owned(), rewrite });
    }

    pub fn settle(&mut self, from: usize, to: usize) {
        self.settled.insert((from, to));
    }

    pub fn is_settled(&self, from: usize, to: usize) -> bool {
        self.settled.contains(&(from, to))
    }

    pub fn provides(&self, repo: usize, kind: Kind) -> bool {
        self.map.repos[repo].provides.iter().any(|contract| contract.kind == kind)
    }

    pub fn unmatched(&mut self, kind: Kind, contract: &str, at: Place, reason: impl Into<String>) {
        self.map.unmatched.push(Unmatched {
            repo: self.name_of(at.repo).to_owned(),
            kind,
            contract: contract.to_owned(),
            path: self.path(at),
            line: at.line,
            reason: reason.into(),
        });
    }

    pub fn share(&mut self, kind: Kind, name: &str, places: BTreeSet<(Side, Place)>) {
        let evidence = self.evidence(places);
        self.map.shared.push(Shared { kind, name: name.to_owned(), evidence });
    }

    fn evidence(&self, places: BTreeSet<(Side, Place)>) -> Vec<Evidence> {
        let each = |(side, at): (Side, Place)| Evidence {
            side,
            repo: self.name_of(at.repo).to_owned(),
            path: self.path(at),
            line: at.line,
        };
        let mut evidence: Vec<Evidence> = places.into_iter().map(each).collect();
        evidence.sort();
        evidence
    }

    pub fn finish(mut self) -> Map {
        for ((from, to, kind, contract), places) in std::mem::take(&mut self.edges) {
            let (from, to) = (self.name_of(from).to_owned(), self.name_of(to).to_owned());
            let evidence = self.evidence(places);
            self.map.edges.push(Edge { from, to, kind, contract, evidence });
        }
        for repo in &mut self.map.repos {
            for contracts in [&mut repo.provides, &mut repo.uses] {
                contracts.sort();
                contracts.dedup();
            }
        }
        self.map.unmatched.sort();
        self.map.unmatched.dedup();
        self.map.unparsed.sort();
        self.map.forwards.sort();
        self.map.forwards.dedup();
        self.map
    }
}

fn outline(repo: &RepoFacts) -> Repo {
    let mut files: BTreeMap<&str, usize> = BTreeMap::new();
    for title in repo.files.iter().filter_map(|(_, facts)| facts.language?.title()) {
        *files.entry(title).or_default() += 1;
    }
    let mut languages: Vec<&str> = files.keys().copied().collect();
    languages.sort_by_key(|title| std::cmp::Reverse(files[title]));
    let sites = repo.files.iter().flat_map(|(_, facts)| &facts.sites);
    let frameworks: BTreeSet<&str> = sites
        .filter(|site| site.role == Role::Framework)
        .filter_map(|site| site.name.as_text())
        .collect();
    Repo {
        name: repo.name.clone(),
        languages: languages.into_iter().map(str::to_owned).collect(),
        frameworks: frameworks.into_iter().map(str::to_owned).collect(),
        ..Repo::default()
    }
}
