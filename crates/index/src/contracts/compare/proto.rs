//! Changes inside the messages of an RPC, which the map's edges do not show.

use std::collections::HashSet;

use super::{Breaks, Change};
use crate::contracts::facts::{Proto, ProtoField, RepoFacts, Rpc};
use crate::contracts::map::{Evidence, Kind, Map, Side};

pub fn protos(repos: &[RepoFacts]) -> impl Iterator<Item = (&str, &str, &Proto)> {
    repos.iter().flat_map(|repo| {
        repo.files.iter().filter_map(|(path, facts)| {
            Some((repo.name.as_str(), path.as_str(), facts.proto.as_deref()?))
        })
    })
}

pub fn changed_protos(
    before: &[RepoFacts],
    after: &[RepoFacts],
    map: &Map,
    mentions: &impl Fn(&Evidence, &str) -> Option<Evidence>,
    changes: &mut Breaks,
) {
    for repo in before {
        let Some(now) = after.iter().find(|now| now.name == repo.name) else { continue };
        let [old, new] =
            [repo, now].map(|version| protos(std::slice::from_ref(version)).collect::<Vec<_>>());
        if old == new {
            continue;
        }
        let at = |path: &str, line| Evidence {
            side: Side::Provider,
            repo: repo.name.clone(),
            path: path.to_owned(),
            line,
        };
        // A file may have moved, so messages are found by name, in the same file if it is still there.
        let new_fields = |path: &str, message: &str| -> Vec<&ProtoField> {
            let has_it = |proto: &Proto| proto.fields.iter().any(|field| field.message == message);
            let file = new
                .iter()
                .filter(|(_, _, proto)| has_it(proto))
                .min_by_key(|(_, own, _)| *own != path);
            file.iter()
                .flat_map(|(_, _, proto)| &proto.fields)
                .filter(|field| field.message == message)
                .collect()
        };
        let fields: Vec<(&str, &ProtoField)> = old
            .iter()
            .flat_map(|(_, path, proto)| proto.fields.iter().map(move |field| (*path, field)))
            .collect();
        let changed: Vec<_> = fields
            .iter()
            .filter_map(|&(path, field)| {
                Some((path, field, difference(field, &new_fields(path, &field.message))?))
            })
            .collect();
        let field_change = |(path, field, what): &(&str, &ProtoField, String)| Change {
            kind: Kind::Grpc,
            contract: format!("{}.{}", field.message, field.name),
            change: what.clone(),
            at: at(path, field.line),
        };
        for each in &changed {
            changes.entry(field_change(each)).or_default();
        }

        for (path, rpc) in
            old.iter().flat_map(|(_, path, proto)| proto.rpcs.iter().map(move |rpc| (*path, rpc)))
        {
            let contract = format!("{}/{}", rpc.service, rpc.name);
            let calls = calls_bound_by(map, &repo.name, &contract);
            let mut same = new
                .iter()
                .flat_map(|(_, _, proto)| &proto.rpcs)
                .filter(|own| (&own.service, &own.name) == (&rpc.service, &rpc.name));
            let what = match same.clone().find(|own| own.package == rpc.package).or(same.next()) {
                Some(own) if own.package != rpc.package => {
                    Some(format!("moved from package {} to {}", rpc.package, own.package))
                }
                Some(own) if own.messages != rpc.messages => Some(format!(
                    "was ({}), is now ({})",
                    rpc.messages.join(" -> "),
                    own.messages.join(" -> ")
                )),
                Some(_) => None,
                // The server's own copy still has it, or its loss would have been seen already.
                None => (!calls.is_empty()).then(|| "removed".to_owned()),
            };
            if let Some(change) = what {
                let change = Change { kind: Kind::Grpc, contract, change, at: at(path, rpc.line) };
                changes.entry(change).or_default().extend(calls.iter().copied().cloned());
            }
            let messages = reachable(rpc, &fields);
            for each @ (_, field, _) in
                changed.iter().filter(|(_, field, _)| messages.contains(field.message.as_str()))
            {
                let users = calls.iter().filter_map(|call| mentions(call, &field.name));
                changes.entry(field_change(each)).or_default().extend(users);
            }
        }
    }
}

/// The calls that a `.proto` file in `holder` speaks for: it is the server's, or everyone's.
fn calls_bound_by<'m>(map: &'m Map, holder: &str, contract: &str) -> Vec<&'m Evidence> {
    let is_common = map.repo(holder).is_some_and(|repo| {
        repo.provides.iter().chain(&repo.uses).all(|own| own.kind != Kind::Grpc)
    });
    let edges =
        map.edges.iter().filter(|edge| edge.kind == Kind::Grpc && edge.contract == contract);
    let edges = edges.filter(|edge| is_common || edge.to == holder);
    edges.flat_map(|edge| &edge.evidence).filter(|at| at.side == Side::Consumer).collect()
}

fn difference(field: &ProtoField, now: &[&ProtoField]) -> Option<String> {
    let by_name = now.iter().find(|own| own.name == field.name);
    Some(match (by_name, now.iter().find(|own| own.number == field.number)) {
        (Some(own), _) if own.number != field.number => {
            format!("number {} is now {}", field.number, own.number)
        }
        (Some(own), _) if own.kind != field.kind => {
            format!("type {} is now {}", field.kind, own.kind)
        }
        (Some(_), _) => return None,
        (None, Some(own)) => format!("renamed to {}", own.name),
        (None, None) => "removed".to_owned(),
    })
}

/// The messages that an RPC sends or gets, at any depth.
fn reachable<'a>(rpc: &'a Rpc, fields: &[(&str, &'a ProtoField)]) -> HashSet<&'a str> {
    let mut waiting: Vec<&str> =
        rpc.messages.iter().flat_map(|message| message.split(' ')).collect();
    let mut seen = HashSet::new();
    while let Some(message) = waiting.pop() {
        if seen.insert(message) {
            waiting.extend(
                fields
                    .iter()
                    .filter(|(_, field)| field.message == message)
                    .flat_map(|(_, field)| field.kind.split(' ')),
            );
        }
    }
    seen
}
