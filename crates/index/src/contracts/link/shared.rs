//! What services have in common without calling each other. None of it makes an edge.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::builder::Builder;
use super::{Place, System};
use crate::contracts::facts::Role;
use crate::contracts::map::{Kind, Side};

fn meaning(role: Role) -> Option<(Kind, Side)> {
    Some(match role {
        Role::ClaimIssue => (Kind::Claim, Side::Provider),
        Role::ClaimRead => (Kind::Claim, Side::Consumer),
        Role::Env => (Kind::Env, Side::Consumer),
        Role::TableDefine => (Kind::Table, Side::Provider),
        Role::TableUse => (Kind::Table, Side::Consumer),
        Role::Package => (Kind::Package, Side::Provider),
        Role::Dependency => (Kind::Package, Side::Consumer),
        _ => return None,
    })
}

pub fn link(system: &System, map: &mut Builder) {
    let mut all: BTreeMap<(Kind, String), BTreeSet<(Side, Place)>> = BTreeMap::new();
    let mut guesses = Vec::new();
    let mut seen = HashSet::new();
    for found in system.sites(|role| meaning(role).is_some()) {
        let Some((kind, side)) = meaning(found.site.role) else { continue };
        for name in system.names(found) {
            let name = if kind == Kind::Table { name.to_lowercase() } else { name };
            // One line of a file is enough to cite.
            if !seen.insert((kind, side, name.clone(), found.at.repo, found.at.file)) {
                continue;
            }
            if found.site.weak {
                guesses.push(((kind, name), (side, found.at)));
            } else {
                all.entry((kind, name)).or_default().insert((side, found.at));
            }
        }
    }
    for (key, place) in guesses {
        if let Some(places) = all.get_mut(&key) {
            places.insert(place);
        }
    }
    let is_issued =
        all.iter().any(|((kind, _), places)| *kind == Kind::Claim && has(places, Side::Provider));
    for ((kind, name), mut places) in all {
        if kind == Kind::Package {
            let publishers: BTreeSet<usize> = places
                .iter()
                .filter(|(side, _)| *side == Side::Provider)
                .map(|(_, at)| at.repo)
                .collect();
            // With two publishers, the name is a coincidence such as `app`.
            places.retain(|(side, at)| {
                *side == Side::Provider || publishers.len() == 1 && !publishers.contains(&at.repo)
            });
        }
        for &(side, at) in &places {
            map.list(side, kind, &name, at);
            if kind == Kind::Claim
                && is_issued
                && !has(&places, Side::Provider)
                && !is_set_by_libraries(&name)
            {
                map.unmatched(kind, &name, at, "no token that is issued here has this claim");
            }
        }
        let repos: BTreeSet<usize> = places.iter().map(|(_, at)| at.repo).collect();
        let is_shared = match kind {
            Kind::Env => !is_everyones(&name),
            _ => has(&places, Side::Consumer),
        };
        if repos.len() > 1 && is_shared {
            map.share(kind, &name, places);
        }
    }
}

fn has(places: &BTreeSet<(Side, Place)>, side: Side) -> bool {
    places.iter().any(|(own, _)| *own == side)
}

fn is_set_by_libraries(claim: &str) -> bool {
    matches!(claim, "iat" | "exp" | "nbf")
}

/// Variables that each process has its own value of.
fn is_everyones(name: &str) -> bool {
    pattern!("^(PORT|HOST|HOSTNAME|HOME|PATH|PWD|USER|DEBUG|CI|TZ|ENV|NODE_ENV|LOG_LEVEL|VERSION)$")
        .is_match(name.as_bytes())
}
