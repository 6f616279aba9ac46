//! gRPC. The server's code names the provider, a `.proto` file the methods, and a call the use.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::builder::Builder;
use super::directory::Directory;
use super::{Found, Place, System};
use crate::contracts::facts::{Role, Rpc};
use crate::contracts::map::{Kind, Side};
use crate::contracts::names::fold;

#[derive(Default)]
struct Service<'a> {
    /// Each method of each copy of its `.proto` file.
    declared: Vec<(&'a Rpc, Place)>,
    /// By folded name, for recognising calls.
    methods: BTreeMap<String, &'a str>,
    /// The first line of each repository that serves it.
    servers: BTreeMap<usize, Place>,
    /// Where each server implements each method.
    offered: HashMap<(usize, &'a str), Place>,
}

pub fn link<'a>(system: &System<'a>, former: &[&'a Rpc], map: &mut Builder) {
    let mut services: BTreeMap<String, Service> = BTreeMap::new();
    for (repo, facts) in system.repos.iter().enumerate() {
        for (file, (_, facts)) in facts.files.iter().enumerate() {
            for rpc in facts.proto.iter().flat_map(|proto| &proto.rpcs) {
                let service = services.entry(rpc.service.clone()).or_default();
                service.declared.push((rpc, Place { repo, file, line: rpc.line }));
                service.methods.insert(fold(&rpc.name), &rpc.name);
            }
        }
    }
    for rpc in former {
        services.entry(rpc.service.clone()).or_default().methods.insert(fold(&rpc.name), &rpc.name);
    }
    for found in system.sites(|role| role == Role::RpcServer) {
        for name in system.names(found) {
            if !found.site.weak || services.contains_key(&name) {
                services.entry(name).or_default().servers.entry(found.at.repo).or_insert(found.at);
            }
        }
    }
    // Every server has these.
    services.retain(|name, _| !matches!(&**name, "Health" | "ServerReflection"));
    for (name, service) in &mut services {
        offer(system, name, service, map);
    }

    let mut stubs: BTreeMap<usize, BTreeMap<&str, Vec<Place>>> = BTreeMap::new();
    for found in system.sites(|role| role == Role::RpcClient) {
        for name in system.names(found) {
            if let Some((name, _)) = services.get_key_value(&name) {
                stubs.entry(found.at.repo).or_default().entry(name).or_default().push(found.at);
            }
        }
    }
    let calls: Vec<Found> = system.sites(|role| role == Role::RpcCall).collect();
    let calls: HashMap<usize, &[Found]> =
        calls.chunk_by(|a, b| a.at.repo == b.at.repo).map(|own| (own[0].at.repo, own)).collect();
    for (repo, stubs) in &stubs {
        let mut called = BTreeSet::new();
        for &call in calls.get(repo).copied().unwrap_or_default() {
            if let Some((name, method)) = called_by(call, stubs, &services) {
                called.insert(name);
                connect(name, method, &services[name], call.at, &system.directory, map);
            }
        }
        for (name, places) in stubs.iter().filter(|(name, _)| !called.contains(*name)) {
            if !services[*name].servers.contains_key(repo) {
                map.unmatched(
                    Kind::Grpc,
                    name,
                    places[0],
                    "a stub is made, but none of its methods is called",
                );
                services[*name].servers.keys().for_each(|&server| map.settle(*repo, server));
            }
        }
    }
}

fn offer<'a>(system: &System<'a>, name: &str, service: &mut Service<'a>, map: &mut Builder) {
    for (&repo, &server) in &service.servers {
        // The server's own copy of the file is the one that it was built from.
        let rank = |at: &Place| (at.repo != repo, system.directory.has_code(at.repo));
        let best = service.declared.iter().map(|(_, at)| rank(at)).min();
        let declared: Vec<&Rpc> = service
            .declared
            .iter()
            .filter(|(_, at)| Some(rank(at)) == best)
            .map(|(rpc, _)| *rpc)
            .collect();
        let symbols = &system.symbols[repo];
        let functions = symbols.functions_by_folded_name();
        let written = |rpc: &Rpc| {
            let ids = functions.get(&fold(&rpc.name))?.iter().copied();
            let is_servers = |id| fold(&symbols.binding(id).owner).contains("serv");
            let id = ids.min_by_key(|&id| (id.0 != server.file, !is_servers(id), id))?;
            Some(Place { repo, file: id.0, line: symbols.binding(id).line })
        };
        // Where handlers are named after their methods, a method without one is not served.
        let is_by_name = declared.iter().any(|rpc| written(rpc).is_some())
            && symbols.language(server.file).is_some_and(|own| !own.is_script());
        for rpc in &declared {
            if let Some(at) = written(rpc).or((!is_by_name).then_some(server)) {
                service.offered.insert((repo, &rpc.name), at);
                map.list(Side::Provider, Kind::Grpc, &format!("{name}/{}", rpc.name), at);
            }
        }
        if service.methods.is_empty() {
            map.list(Side::Provider, Kind::Grpc, name, server);
        }
    }
}

/// The service and the method that a call is to. The method is unknown without a `.proto` file.
fn called_by<'s>(
    call: Found,
    stubs: &BTreeMap<&'s str, Vec<Place>>,
    services: &'s BTreeMap<String, Service>,
) -> Option<(&'s str, Option<&'s str>)> {
    let method = fold(call.site.name.as_text()?);
    let receiver = call.site.target.as_text().unwrap_or_default();
    let candidates = stubs.iter().filter_map(|(&name, places)| {
        let methods = &services[name].methods;
        let known =
            methods.get(&method).or_else(|| methods.get(method.strip_suffix("async")?)).copied();
        let folded = fold(name);
        let is_named = receiver.contains(folded.trim_end_matches("service"));
        let is_near = places.iter().any(|at| at.file == call.at.file);
        let is_stub = receiver.contains("client") || receiver.contains("stub");
        let is_call = if methods.is_empty() {
            is_named && is_stub && !method.contains(&folded)
        } else {
            known.is_some() && (is_named || is_near || is_stub)
        };
        is_call.then_some(((is_named, is_near), name, known))
    });
    let mut candidates: Vec<_> = candidates.collect();
    candidates.sort();
    let (clues, name, known) = candidates.pop()?;
    candidates.last().is_none_or(|(next, ..)| *next < clues).then_some((name, known))
}

fn connect(
    name: &str,
    method: Option<&str>,
    service: &Service,
    at: Place,
    directory: &Directory,
    map: &mut Builder,
) {
    if service.servers.contains_key(&at.repo) {
        return;
    }
    let contract = method.map_or(name.to_owned(), |method| format!("{name}/{method}"));
    map.list(Side::Consumer, Kind::Grpc, &contract, at);
    let mut servers = service.servers.iter();
    match (servers.next(), servers.next()) {
        (Some((&to, &server)), None) => match method
            .map_or(Some(&server), |method| service.offered.get(&(to, method)))
        {
            Some(&written) => {
                let declared = service.declared.iter().filter(|(rpc, own)| {
                    Some(&*rpc.name) == method && (own.repo == to || !directory.has_code(own.repo))
                });
                let evidence = declared
                    .map(|(_, own)| (Side::Provider, *own))
                    .chain([(Side::Provider, written)]);
                map.edge(Kind::Grpc, &contract, at, to, evidence);
            }
            None => {
                map.edge(Kind::Grpc, super::builder::ANYTHING, at, to, [(Side::Provider, server)]);
                map.unmatched(
                    Kind::Grpc,
                    &contract,
                    at,
                    format!("{} has no such method", map.name_of(to)),
                );
            }
        },
        (None, _) => {
            map.unmatched(Kind::Grpc, &contract, at, format!("no service here implements {name}"))
        }
        _ => {
            let reason = format!(
                "{} implement {name}, and nothing says which is called",
                map.names_of(service.servers.keys().copied())
            );
            map.unmatched(Kind::Grpc, &contract, at, reason);
        }
    }
}
