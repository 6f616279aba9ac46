//! What triage asks of the contract map, and of what people wrote beside it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use kapell_index::contracts::{Evidence, Kind, Map, Side, Usage};
use kapell_workspace::Profile;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::order::Link;

/// A route is declared at the top of its handler, so a line this far below it is likely inside.
const HANDLER_LINES: u32 = 40;

/// The words of a name in any style: `paymentAuth`, `JWT_SECRET`, `scan-file`.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\p{Lu}?\p{Ll}+|\p{Lu}+|\d+").expect("a valid pattern"));

pub struct Atlas<'a> {
    map: &'a Map,
    profiles: Vec<(String, Profile)>,
}

/// A line that the ticket's words led to.
pub struct Spot<'a> {
    pub repo: &'a str,
    pub path: &'a str,
    pub line: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Consumer {
    pub repo: String,
    /// Where it uses the contract, if the index found the line.
    pub at: Option<Evidence>,
    /// False when it is only known to call the provider somehow.
    pub certain: bool,
}

impl<'a> Atlas<'a> {
    pub fn new(map: &'a Map, profiles: Vec<(String, Profile)>) -> Self {
        Self { map, profiles }
    }

    /// Who depends on whom. The best attested come first, so a cycle breaks at its weakest link.
    pub fn links(&self) -> Vec<Link> {
        let mut weights: BTreeMap<Link, usize> = BTreeMap::new();
        let mut add = |provider: &str, consumer: &str, weight: usize| {
            let total = weights.entry(Link::new(provider, consumer)).or_default();
            *total = total.saturating_add(weight);
        };
        self.map.edges.iter().for_each(|edge| add(&edge.to, &edge.from, 1));
        for shared in self.map.shared.iter().filter(|shared| shared.kind != Kind::Env) {
            let on = |side| shared.evidence.iter().filter(move |at| at.side == side);
            for provider in on(Side::Provider) {
                on(Side::Consumer).for_each(|consumer| add(&provider.repo, &consumer.repo, 1));
            }
        }
        for (repo, profile) in &self.profiles {
            profile.depends_on.iter().for_each(|provider| add(provider, repo, usize::MAX));
            profile.provides_to.iter().for_each(|consumer| add(repo, consumer, usize::MAX));
        }
        let mut links: Vec<_> = weights.into_iter().collect();
        links.sort_by_key(|(_, weight)| Reverse(*weight));
        let links = links.into_iter().map(|(link, _)| link);
        links.filter(|link| link.provider != link.consumer).collect()
    }

    /// Everyone who uses a contract of `provider`, however loosely a specialist named it.
    pub fn consumers(&self, provider: &str, contract: &str, named: &[String]) -> Vec<Consumer> {
        let mut usages = self.map.lookup(contract);
        usages.retain(|usage| {
            usage.kind.is_shared() || usage.providers.iter().any(|at| at.repo == provider)
        });
        let mut found = BTreeMap::new();
        let mut add = |repo: &str, at: Option<&Evidence>, certain| {
            let consumer = Consumer { repo: repo.to_owned(), at: at.cloned(), certain };
            found.entry(repo.to_owned()).or_insert(consumer);
        };
        usages
            .iter()
            .flat_map(|usage| &usage.consumers)
            .for_each(|at| add(&at.repo, Some(at), true));
        named.iter().for_each(|repo| add(repo, None, true));
        for (repo, profile) in &self.profiles {
            let claims = profile.auth_contracts.iter().flat_map(|auth| &auth.requires);
            let tables = profile.data_contracts.iter().flat_map(|data| &data.shared_tables);
            if profile.consumes.iter().chain(claims).chain(tables).any(|used| names(contract, used))
            {
                add(repo, None, true);
            }
        }
        // A call whose path is unknown may be this one; for a contract off the map, so may any.
        for edge in self.map.edges.iter().filter(|edge| edge.to == provider && edge.contract == "*")
        {
            if usages.iter().any(|usage| usage.kind == edge.kind) {
                add(&edge.from, edge.evidence.iter().find(|at| at.side == Side::Consumer), false);
            }
        }
        if usages.is_empty() {
            let links = self.links().into_iter().filter(|link| link.provider == provider);
            links.for_each(|link| add(&link.consumer, None, false));
        }
        found.remove(provider);
        found.into_values().collect()
    }

    /// Contracts that cross repositories, each with how much it bears on the ticket, most first.
    /// Zero means not at all.
    pub fn ranked(&self, spots: &[Spot], keywords: &[String]) -> Vec<(u32, Usage)> {
        let crossing = self.map.usages().into_iter().filter(|usage| {
            let repos: BTreeSet<&str> = sites(usage).map(|at| at.repo.as_str()).collect();
            repos.len() > 1 || (usage.kind == Kind::Claim && usage.providers.is_empty())
        });
        let mut ranked: Vec<_> =
            crossing.map(|usage| (relevance(&usage, spots, keywords), usage)).collect();
        ranked.sort_by_key(|(relevance, _)| Reverse(*relevance));
        ranked
    }
}

pub fn sites(usage: &Usage) -> impl Iterator<Item = &Evidence> {
    usage.providers.iter().chain(&usage.consumers)
}

fn relevance(usage: &Usage, spots: &[Spot], keywords: &[String]) -> u32 {
    let is_keyword = |word: &str| {
        let word = word.trim_end_matches('s');
        keywords.iter().any(|keyword| keyword.trim_end_matches('s').eq_ignore_ascii_case(word))
    };
    // An HTTP method is no clue.
    let words = WORD.find_iter(&usage.contract).skip(usize::from(usage.kind == Kind::Http));
    let words: BTreeSet<&str> = words.map(|word| word.as_str()).collect();
    let named = words.iter().filter(|word| is_keyword(word)).count();
    let nearness = |spot: &Spot| {
        let in_file = sites(usage).filter(|at| at.repo == spot.repo && at.path == spot.path);
        in_file.map(|at| if at.line.abs_diff(spot.line) <= HANDLER_LINES { 2 } else { 1 }).max()
    };
    let near: usize = spots.iter().filter_map(nearness).sum();
    let is_owner = |at: &Evidence| spots.iter().any(|spot| spot.repo == at.repo);
    let leads_to_named_repo =
        sites(usage).any(is_owner) && sites(usage).any(|at| !is_owner(at) && is_keyword(&at.repo));
    let clues = near + named + usize::from(leads_to_named_repo);
    match usage.kind {
        // Read and never issued: very likely the fault itself.
        Kind::Claim if usage.providers.is_empty() && clues > 0 => u32::MAX,
        // Every service reads `exp` and PORT, so these count only when the ticket names them.
        Kind::Claim | Kind::Env if named < words.len() => 0,
        // One clue is too few: a big file holds many routes, and many routes share a word.
        _ if clues > 1 => clues as u32,
        _ => 0,
    }
}

/// Whether `contract` holds the key of an entry such as `sub (user id)`.
fn names(contract: &str, entry: &str) -> bool {
    let key = entry.split_whitespace().next();
    contract.split_whitespace().any(|word| Some(word.trim_matches(['`', '\'', '"', ','])) == key)
}
