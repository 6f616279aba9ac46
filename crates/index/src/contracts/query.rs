//! Questions that `impact` and triage ask of a map.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::map::{Contract, Evidence, Kind, Map, Repo, Side};
use super::names::fold;
use super::route::{Route, split_url};

/// A contract with everyone who provides and uses it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub kind: Kind,
    pub contract: String,
    pub providers: Vec<Evidence>,
    /// Lines in other repositories than the provider's.
    pub consumers: Vec<Evidence>,
}

impl Map {
    pub fn repo(&self, name: &str) -> Option<&Repo> {
        self.repos.iter().find(|repo| repo.name == name)
    }

    /// For each repository, those it depends on by an edge or a package. There may be cycles.
    pub fn dependencies(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        let mut graph: BTreeMap<&str, BTreeSet<&str>> =
            self.repos.iter().map(|repo| (repo.name.as_str(), BTreeSet::new())).collect();
        for edge in &self.edges {
            graph.entry(&edge.from).or_default().insert(&edge.to);
        }
        for package in self.shared.iter().filter(|shared| shared.kind == Kind::Package) {
            let on = |side| package.evidence.iter().filter(move |at| at.side == side);
            for user in on(Side::Consumer) {
                let publishers = on(Side::Provider).map(|at| at.repo.as_str());
                graph.entry(&user.repo).or_default().extend(publishers);
            }
        }
        graph
    }

    /// The contracts that loosely written text names: `POST /users/:id`, `/users/42`,
    /// `Cart.AddItem`, `order.created`, `JWT claim sub`.
    pub fn lookup(&self, text: &str) -> Vec<Usage> {
        let query = Query::parse(text);
        let usages = self.usages();
        let best = usages.iter().filter_map(|usage| query.fit(usage)).max();
        let behind = query.route.as_ref().map(|route| self.behind(route)).unwrap_or_default();
        let is_behind = |usage: &Usage| {
            behind.iter().any(|(repo, contract)| {
                usage.contract == contract.name && usage.providers.iter().any(|at| at.repo == *repo)
            })
        };
        // The service's route says more than the gateway's, which is all that the path fits.
        let is_hidden = |usage: &Usage| !behind.is_empty() && usage.contract.ends_with("**");
        let is_best = |usage: &Usage| best.is_some() && query.fit(usage) == best;
        usages
            .into_iter()
            .filter(|usage| is_behind(usage) || is_best(usage) && !is_hidden(usage))
            .collect()
    }

    /// The routes that a request reaches through a gateway, with their repositories.
    pub(crate) fn behind(&self, call: &Route) -> Vec<(&str, &Contract)> {
        let mut fits = Vec::new();
        for forward in &self.forwards {
            let [prefix, rewrite] =
                [&forward.prefix, &forward.rewrite].map(|path| Route::new("", path).segments);
            let Some(rest) = call.segments.strip_prefix(&prefix[..]) else { continue };
            let call = Route { method: call.method, segments: [&rewrite, rest].concat() };
            let served = self.repo(&forward.to).into_iter().flat_map(|repo| &repo.provides);
            for contract in served.filter(|contract| contract.kind == Kind::Http) {
                let route = Route::named(&contract.name);
                let fit = route.fit(&call).filter(|_| route.literals().next().is_some());
                fits.extend(fit.map(|fit| ((prefix.len(), fit), (&*forward.to, contract))));
            }
        }
        let best = fits.iter().map(|(fit, _)| *fit).max();
        fits.into_iter().filter(|(fit, _)| Some(*fit) == best).map(|(_, found)| found).collect()
    }

    /// The contracts of a repository that others use.
    pub fn provided_by(&self, repo: &str) -> Vec<Usage> {
        let mut usages = self.usages();
        usages.retain(|usage| {
            usage.providers.iter().any(|at| at.repo == repo)
                && usage.consumers.iter().any(|at| at.repo != repo)
        });
        usages
    }

    /// The contracts that a file provides, with their consumers.
    pub fn provided_by_file(&self, repo: &str, path: &str) -> Vec<Usage> {
        let mut usages = self.usages();
        usages.retain(|usage| usage.providers.iter().any(|at| at.repo == repo && at.path == path));
        usages
    }

    /// Every contract, once for each provider; shared kinds once in all.
    pub fn usages(&self) -> Vec<Usage> {
        let mut all: BTreeMap<(Kind, &str, &str), [BTreeSet<Evidence>; 2]> = BTreeMap::new();
        for repo in &self.repos {
            let at = |side, contract: &Contract| Evidence {
                side,
                repo: repo.name.clone(),
                path: contract.path.clone(),
                line: contract.line,
            };
            for contract in &repo.provides {
                let owner = if contract.kind.is_shared() { "" } else { &repo.name };
                let [providers, _] = all.entry((contract.kind, &contract.name, owner)).or_default();
                providers.insert(at(Side::Provider, contract));
            }
            for contract in repo.uses.iter().filter(|contract| contract.kind.is_shared()) {
                let [_, consumers] = all.entry((contract.kind, &contract.name, "")).or_default();
                consumers.insert(at(Side::Consumer, contract));
            }
        }
        for edge in self.edges.iter().filter(|edge| edge.contract != "*") {
            let [providers, consumers] =
                all.entry((edge.kind, &edge.contract, &edge.to)).or_default();
            let on = |side| edge.evidence.iter().filter(move |at| at.side == side).cloned();
            providers.extend(on(Side::Provider));
            consumers.extend(on(Side::Consumer));
        }
        all.into_iter()
            .map(|((kind, contract, _), [providers, consumers])| Usage {
                kind,
                contract: contract.to_owned(),
                providers: providers.into_iter().collect(),
                consumers: consumers.into_iter().collect(),
            })
            .collect()
    }
}

struct Query<'a> {
    text: &'a str,
    route: Option<Route>,
    /// The kind that a word such as "claim" or "topic" points to.
    kind: Option<Kind>,
    /// The other words.
    words: Vec<&'a str>,
}

impl<'a> Query<'a> {
    fn parse(text: &'a str) -> Self {
        let text = text.trim();
        let all: Vec<&str> = text
            .split(|c: char| c.is_whitespace() || "`'\"(),;".contains(c))
            .map(|word| word.trim_end_matches(['.', ':']))
            .filter(|word| !word.is_empty())
            .collect();
        let route = all.iter().position(|word| word.starts_with('/') || word.contains("://"));
        let route = route.map(|at| {
            let method = at.checked_sub(1).map_or("", |before| all[before]);
            Route::new(method, split_url(all[at]).1)
        });
        let kind = all.iter().find_map(|word| kind_named(word)).filter(|_| all.len() > 1);
        let words = all.into_iter().filter(|word| kind.is_none() || kind_named(word).is_none());
        Self { text, route, kind, words: words.collect() }
    }

    /// How well the text names this contract; higher is better.
    fn fit(&self, usage: &Usage) -> Option<u32> {
        let name = usage.contract.as_str();
        if usage.kind == Kind::Http {
            return Route::named(name).fit(self.route.as_ref()?).map(|fit| 100 + fit);
        }
        if name == self.text {
            return Some(99);
        }
        if self.kind.is_some_and(|kind| kind != usage.kind) {
            return None;
        }
        // In a sentence, a plain word such as "name" or "orders" names nothing by itself.
        let deliberate = self.kind.is_some() || self.words.len() == 1;
        let plain = |word: &str| word.chars().skip(1).all(char::is_lowercase);
        let words = self.words.iter().filter(|word| deliberate || !plain(word));
        words.filter_map(|word| word_fit(word, usage.kind, name)).max()
    }
}

fn word_fit(word: &str, kind: Kind, name: &str) -> Option<u32> {
    if word == name {
        return Some(4);
    }
    if word.eq_ignore_ascii_case(name) {
        return Some(3);
    }
    match kind {
        Kind::Graphql => {
            let field = word.rsplit('.').next()?;
            name.split_once(' ').filter(|(_, own)| fold(own) == fold(field)).map(|_| 2)
        }
        Kind::Grpc => {
            let (service, method) = name.split_once('/').unwrap_or((name, ""));
            let parts: Vec<&str> = word.rsplit(['/', '.']).collect();
            match parts[..] {
                [last, before, ..] if last.eq_ignore_ascii_case(method) => {
                    before.eq_ignore_ascii_case(service).then_some(3)
                }
                [last] if last.eq_ignore_ascii_case(method) => Some(2),
                [last, ..] => last.eq_ignore_ascii_case(service).then_some(1),
                [] => None,
            }
        }
        _ => None,
    }
}

fn kind_named(word: &str) -> Option<Kind> {
    Some(match word.to_ascii_lowercase().as_str() {
        "jwt" | "claim" | "claims" => Kind::Claim,
        "env" | "environment" | "variable" => Kind::Env,
        "table" => Kind::Table,
        "package" | "library" => Kind::Package,
        "event" | "topic" | "queue" | "task" => Kind::Event,
        "rpc" | "grpc" => Kind::Grpc,
        "graphql" | "query" | "mutation" | "subscription" => Kind::Graphql,
        "websocket" | "socket" => Kind::Websocket,
        _ => return None,
    })
}
