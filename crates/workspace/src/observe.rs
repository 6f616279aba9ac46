//! A repository's profile as the index sees it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use kapell_index::Index;
use kapell_index::contracts::{Contract, Kind};

use crate::Profile;
use crate::registry::MAX_ITEMS;

const MAX_OWNS: usize = 8;
const MAX_ITEM_CHARS: usize = 200;
/// Words of routes and file names that say nothing about a domain.
const GENERIC: &str = "all and any api app application base by client common config configuration \
    constants controller create delete dto error errors exception get handler handlers health \
    healthcheck healthz helper helpers impl index init json lib list main metrics middleware mod \
    model models new patch ping post program put ready repository request response rest router \
    routes rpc server service services settings src status the types update util utils view views";

pub(crate) struct Observer<'a> {
    index: &'a Index,
    dependencies: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// How many repositories have each word in the name of a file.
    spread: BTreeMap<String, usize>,
}

impl<'a> Observer<'a> {
    pub fn new(index: &'a Index) -> Self {
        let mut spread = BTreeMap::new();
        for source in index.sources() {
            for word in file_words(index, &source.name).collect::<BTreeSet<_>>() {
                *spread.entry(word).or_default() += 1;
            }
        }
        Self { index, dependencies: index.map().dependencies(), spread }
    }

    pub fn profile(&self, name: &str) -> Profile {
        let map = self.index.map();
        let repo = map.repo(name).cloned().unwrap_or_default();
        let edges = map.edges.iter().filter(|edge| edge.to == name);
        let used: BTreeSet<&str> = edges.map(|edge| edge.contract.as_str()).collect();
        // The list has a limit, so what other services use comes first.
        let listed = |contracts: &[Contract], spell: fn(&Contract) -> Option<String>| {
            let items =
                contracts.iter().filter_map(|c| Some((!used.contains(&*c.name), spell(c)?)));
            let items =
                items.filter(|(_, item)| item.len() <= MAX_ITEM_CHARS).collect::<BTreeSet<_>>();
            items.into_iter().map(|(_, item)| item.trim().to_owned()).take(MAX_ITEMS).collect()
        };
        let callers = self.dependencies.iter().filter(|(_, callees)| callees.contains(name));
        let callees = self.dependencies.get(name).into_iter().flatten();
        let others = |other: &&str| (*other != name).then(|| (*other).to_owned());
        Profile {
            owns: self.owns(name, &repo.provides),
            endpoints: listed(&repo.provides, endpoint),
            emits: listed(&repo.provides, event),
            consumes: listed(&repo.uses, event),
            depends_on: callees.filter_map(others).collect(),
            provides_to: callers.map(|(caller, _)| caller).filter_map(others).collect(),
            languages: repo.languages,
            frameworks: repo.frameworks,
            ..Profile::default()
        }
    }

    /// A first guess for a person to correct: its name, then what its contracts and files are called.
    fn owns(&self, name: &str, provides: &[Contract]) -> Vec<String> {
        let contracts = provides.iter().filter(|contract| contract.kind != Kind::Env);
        let parts = contracts.flat_map(|contract| contract.name.split('/'));
        let named = parts.filter(|part| !part.contains('{')).flat_map(domain_words);
        // A word that a quarter of the repositories have is plumbing.
        let most = (self.index.sources().len() / 4).max(1);
        let files = file_words(self.index, name).filter(|word| self.spread[word] <= most);
        let mut counts = BTreeMap::<String, usize>::new();
        for (word, weight) in (domain_words(name).map(|word| (word, 10_000)))
            .chain(named.map(|word| (word, 2)))
            .chain(files.map(|word| (word, 1)))
        {
            *counts.entry(word).or_default() += weight;
        }
        let mut words: Vec<_> = counts.into_iter().collect();
        words.sort_by_key(|(_, count)| Reverse(*count));
        let mut singulars = BTreeSet::new();
        let words = words.into_iter().map(|(word, _)| word);
        words
            .filter(|word| singulars.insert(word.trim_end_matches('s').to_owned()))
            .take(MAX_OWNS)
            .collect()
    }
}

fn file_words<'a>(index: &'a Index, repo: &'a str) -> impl Iterator<Item = String> {
    let names = index.source_files(repo).filter_map(|path| path.rsplit('/').next());
    names.filter_map(|name| name.split('.').next()).flat_map(domain_words)
}

fn domain_words(text: &str) -> impl Iterator<Item = String> {
    kapell_index::words(text).into_iter().map(str::to_lowercase).filter(|word| {
        let is_generic = GENERIC.split(' ').any(|generic| generic == word);
        word.len() > 2 && word.chars().all(char::is_alphabetic) && !is_generic
    })
}

fn endpoint(contract: &Contract) -> Option<String> {
    match contract.kind {
        Kind::Http => Some(contract.name.clone()),
        Kind::Grpc => Some(format!("RPC {}", contract.name)),
        Kind::Request => Some(format!("REQUEST {}", contract.name)),
        Kind::Graphql => {
            let (operation, field) = contract.name.split_once(' ')?;
            Some(format!("{} {field}", operation.to_uppercase()))
        }
        _ => None,
    }
}

fn event(contract: &Contract) -> Option<String> {
    matches!(contract.kind, Kind::Event | Kind::Websocket).then(|| contract.name.clone())
}
