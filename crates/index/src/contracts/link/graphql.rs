//! GraphQL: operations are matched to the schema that has their root field.

use std::collections::{BTreeMap, BTreeSet};

use super::builder::Builder;
use super::{Place, System};
use crate::contracts::facts::Role;
use crate::contracts::map::{Kind, Side};
use crate::contracts::names::fold;

pub fn link(system: &System, map: &mut Builder) {
    // Code-first schemas turn `order_by_id` into `orderById`, so names are compared folded.
    let mut fields: BTreeMap<String, BTreeMap<usize, (String, Place)>> = BTreeMap::new();
    for found in system.sites(|role| role == Role::GraphqlField) {
        for name in system.names(found) {
            fields.entry(fold(&name)).or_default().entry(found.at.repo).or_insert((name, found.at));
        }
    }
    let uses = system.sites(|role| role == Role::GraphqlUse);
    let uses: Vec<(String, Place)> = uses
        .flat_map(|found| system.names(found).into_iter().map(move |name| (name, found.at)))
        .collect();
    // A client keeps a copy of the schema to generate its types from.
    let users: BTreeSet<usize> = uses.iter().map(|(_, at)| at.repo).collect();
    for providers in fields.values_mut() {
        if providers.keys().any(|repo| !users.contains(repo)) {
            providers.retain(|repo, _| !users.contains(repo));
        }
        providers
            .values()
            .for_each(|(name, at)| map.list(Side::Provider, Kind::Graphql, name, *at));
    }
    for (name, at) in uses {
        map.list(Side::Consumer, Kind::Graphql, &name, at);
        let providers: Vec<&(String, Place)> =
            fields.get(&fold(&name)).into_iter().flat_map(BTreeMap::values).take(8).collect();
        match providers[..] {
            [(contract, field)] => {
                map.edge(Kind::Graphql, contract, at, field.repo, [(Side::Provider, *field)])
            }
            [] => map.unmatched(Kind::Graphql, &name, at, "no schema here has this field"),
            _ => {
                let names = map.names_of(providers.iter().map(|(_, field)| field.repo));
                map.unmatched(
                    Kind::Graphql,
                    &name,
                    at,
                    format!("{names} have this field, and nothing says which is asked"),
                );
            }
        }
    }
}
