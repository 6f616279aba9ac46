//! Clues from the contract map: the URLs, RPCs, events and tables that a ticket names.

use super::Clue;
use super::ticket::{Ticket, Url};
use crate::Index;
use crate::contracts::{Contract, Kind, Map, Route};

/// In log-odds.
const SERVES_URL: f64 = 6.0;
const NAMED: f64 = 2.5;
/// A gateway may put this many segments, such as `/api/v1`, before a service's own path.
const MAX_PREFIX: usize = 2;

type Found<'a> = Vec<(&'a str, &'static str, &'a Contract)>;

pub(super) fn clues(index: &Index, ticket: &Ticket) -> Vec<Clue> {
    // In a sentence, a plain word such as "orders" names no contract.
    let is_name =
        |token: &&str| token.chars().skip(1).any(|c| c.is_uppercase() || "._-/:".contains(c));
    let mut names: Vec<&str> =
        ticket.tokens().filter(|token| token.len() > 5).filter(is_name).collect();
    if names.is_empty() && ticket.urls.is_empty() {
        return Vec::new();
    }
    names.sort_unstable();
    names.dedup();
    let map = index.map();
    let mut clues = Vec::new();
    if !ticket.urls.is_empty() {
        let routes = routes(map);
        for url in &ticket.urls {
            let mut levels = serving(&routes, url);
            // A gateway only hands the request on: the service behind it does the work.
            let behind: Found = map
                .behind(&url.route)
                .into_iter()
                .map(|(repo, contract)| (repo, "serves", contract))
                .collect();
            if !behind.is_empty() {
                for (_, found) in &mut levels {
                    found.retain(|own| !own.2.name.ends_with("**") && !behind.contains(own));
                }
                levels.push((SERVES_URL, behind));
            }
            for (strength, found) in levels {
                clues.extend(share(index, strength, found));
            }
        }
    }
    let mut named: Vec<(usize, _)> = Vec::new();
    for repo in &map.repos {
        let provided = repo.provides.iter().map(|contract| (true, contract));
        for (provides, contract) in
            provided.chain(repo.uses.iter().map(|contract| (false, contract)))
        {
            let verb = match (contract.kind, provides) {
                (Kind::Grpc | Kind::Graphql | Kind::Request | Kind::Websocket, true) => "serves",
                (Kind::Event, true) => "sends",
                (Kind::Event, false) => "receives",
                (Kind::Table, true) => "defines the table",
                (Kind::Package, true) => "publishes",
                _ => continue,
            };
            if let Some(name) = names.iter().position(|name| spells(name, contract)) {
                named.push((name, (&*repo.name, verb, contract)));
            }
        }
    }
    named.sort_by_key(|(name, _)| *name);
    for same in named.chunk_by(|a, b| a.0 == b.0) {
        clues.extend(share(index, NAMED, same.iter().map(|(_, found)| *found).collect()));
    }
    clues
}

fn spells(token: &str, contract: &Contract) -> bool {
    token == contract.name
        || matches!(contract.kind, Kind::Grpc | Kind::Graphql)
            && token.rsplit(['/', '.']).next() == contract.name.rsplit(['/', ' ']).next()
}

fn routes(map: &Map) -> Vec<(&str, Route, &Contract)> {
    let served =
        map.repos.iter().flat_map(|repo| repo.provides.iter().map(move |c| (&*repo.name, c)));
    let served = served.filter(|(_, contract)| contract.kind == Kind::Http);
    served.map(|(repo, contract)| (repo, Route::named(&contract.name), contract)).collect()
}

/// The closest routes to the URL, and then to the URL without its first segments.
fn serving<'a>(routes: &[(&'a str, Route, &'a Contract)], url: &Url) -> Vec<(f64, Found<'a>)> {
    let mut levels = Vec::new();
    let mut call = url.route.clone();
    for dropped in 0..=MAX_PREFIX {
        // `/{slug}` and `/**` fit anything.
        let is_specific = |contract: &Contract| {
            contract.name.split('/').skip(1).any(|part| !part.is_empty() && url.text.contains(part))
        };
        let fits = routes.iter().filter_map(|(repo, route, contract)| {
            let fit = route.fit(&call).filter(|_| is_specific(contract))?;
            Some((fit, (*repo, "serves", *contract)))
        });
        let fits: Vec<_> = fits.collect();
        if let Some(best) = fits.iter().map(|(fit, _)| *fit).max() {
            let found = fits.into_iter().filter(|(fit, _)| *fit == best).map(|(_, found)| found);
            levels.push((SERVES_URL / (1 + dropped) as f64, found.collect()));
        }
        if call.segments.len() < 2 {
            break;
        }
        call.segments.remove(0);
    }
    levels
}

/// One clue for each repository. Where several have the contract, each has less of a claim.
fn share(index: &Index, strength: f64, mut found: Found) -> Vec<Clue> {
    found.dedup_by_key(|(repo, ..)| *repo);
    let strength = strength / (found.len() as f64).sqrt();
    let clue = |(repo, verb, contract): (&str, &str, &Contract)| {
        let source = index.position(repo)?;
        let file = index.shards[source].position(&contract.path);
        let reason = format!("it {verb} {} at {}:{}", contract.name, contract.path, contract.line);
        Some(Clue { source, strength, reason, place: file.map(|file| (file, Some(contract.line))) })
    };
    found.into_iter().filter_map(clue).collect()
}
