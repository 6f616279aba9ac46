//! Finds what another service still uses and a change has taken away.

mod proto;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::facts::{RepoFacts, Rpc};
use super::link::link_remembering;
use super::map::{Contract, Edge, Evidence, Kind, Map, Side, Unparsed};
use super::mentions::mention;
use super::route::Route;
use crate::Source;
use proto::{changed_protos, protos};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    /// Contracts that have gone or changed while another service uses them.
    pub breaking: Vec<Break>,
    /// Contracts that have gone or changed, with no use left that could be found.
    pub removed: Vec<Change>,
    pub added: Vec<Change>,
    /// Files of either version that could not be read in full.
    pub unparsed: Vec<Unparsed>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub kind: Kind,
    pub contract: String,
    /// `removed`, `added`, or what is different now.
    pub change: String,
    /// Where it is, or where it was in the old version if it has gone.
    pub at: Evidence,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Break {
    #[serde(flatten)]
    pub change: Change,
    /// Lines of the new version that still rely on it.
    pub consumers: Vec<Evidence>,
}

type Breaks = BTreeMap<Change, BTreeSet<Evidence>>;

/// `sources` are those of `after`, in its order. Their code is searched for proto fields that changed.
pub fn compare(before: &[RepoFacts], after: &[RepoFacts], sources: &[Source]) -> Comparison {
    let mentions = |call: &Evidence, field: &str| {
        let (source, facts) = sources.iter().zip(after).find(|(it, _)| it.name == call.repo)?;
        mention(source, facts, call, field)
    };
    let former: Vec<&Rpc> = protos(before).flat_map(|(_, _, proto)| &proto.rpcs).collect();
    let (old, new) = (link_remembering(before, &[]), link_remembering(after, &former));
    let mut changes: Breaks =
        only_in(&old, &new, "removed").map(|change| (change, BTreeSet::new())).collect();
    lost_links(&old, &new, &mut changes);
    lost_forwards(&old, &new, &mut changes);
    lost_handlers(&old, &new, &mut changes);
    lost_shared(&new, &mut changes);
    changed_protos(before, after, &new, &mentions, &mut changes);

    let mut comparison =
        Comparison { added: only_in(&new, &old, "added").collect(), ..Comparison::default() };
    for (change, consumers) in changes {
        if consumers.is_empty() {
            comparison.removed.push(change);
        } else {
            comparison.breaking.push(Break { change, consumers: consumers.into_iter().collect() });
        }
    }
    let unparsed: BTreeMap<_, _> = old
        .unparsed
        .iter()
        .chain(&new.unparsed)
        .map(|file| ((&file.repo, &file.path), file))
        .collect();
    comparison.unparsed = unparsed.into_values().cloned().collect();
    comparison
}

/// What makes two contracts the same to a consumer.
fn identity(kind: Kind, name: &str) -> (Kind, String) {
    (kind, if kind == Kind::Http { Route::named(name).shape() } else { name.to_owned() })
}

fn evidence(side: Side, repo: &str, contract: &Contract) -> Evidence {
    Evidence { side, repo: repo.to_owned(), path: contract.path.clone(), line: contract.line }
}

fn provided(map: &Map) -> HashSet<(&str, (Kind, String))> {
    let all = map
        .repos
        .iter()
        .flat_map(|repo| repo.provides.iter().map(move |contract| (repo, contract)));
    all.map(|(repo, contract)| (repo.name.as_str(), identity(contract.kind, &contract.name)))
        .collect()
}

/// What `map` provides and `other` does not, each once.
fn only_in<'a>(map: &'a Map, other: &'a Map, change: &'a str) -> impl Iterator<Item = Change> {
    let mut known = provided(other);
    let all = map
        .repos
        .iter()
        .flat_map(|repo| repo.provides.iter().map(move |contract| (repo, contract)));
    all.filter(move |(repo, contract)| {
        known.insert((&repo.name, identity(contract.kind, &contract.name)))
    })
    .map(move |(repo, contract)| Change {
        kind: contract.kind,
        contract: contract.name.clone(),
        change: change.to_owned(),
        at: evidence(Side::Provider, &repo.name, contract),
    })
}

/// Uses that reached a contract which has gone, and now reach nothing that takes its place.
fn lost_links(old: &Map, new: &Map, changes: &mut Breaks) {
    let was_provided = provided(old);
    let mut reached: HashMap<&Evidence, Vec<_>> = HashMap::new();
    for edge in new.edges.iter().filter(|edge| edge.contract != "*") {
        edge.evidence.iter().for_each(|at| reached.entry(at).or_default().push(edge));
    }
    for (change, consumers) in changes {
        let gone = identity(change.kind, &change.contract);
        let edges = old.edges.iter().filter(|edge| {
            edge.to == change.at.repo && identity(edge.kind, &edge.contract) == gone
        });
        for at in edges.flat_map(|edge| &edge.evidence).filter(|at| at.side == Side::Consumer) {
            let (Some(then), Some(now)) = (old.repo(&at.repo), new.repo(&at.repo)) else {
                continue;
            };
            let on_line = then.uses.iter().filter(|used| {
                used.kind == change.kind && evidence(Side::Consumer, &at.repo, used) == *at
            });
            let names: Vec<_> = on_line.map(|used| identity(used.kind, &used.name)).collect();
            for used in now.uses.iter().filter(|used| {
                used.kind == change.kind && names.contains(&identity(used.kind, &used.name))
            }) {
                let at = evidence(Side::Consumer, &at.repo, used);
                let is_served = reached.get(&at).into_iter().flatten().any(|edge| {
                    let own = identity(edge.kind, &edge.contract);
                    // `/users/me` falling through to the older `/users/{id}` is still a break.
                    let is_successor = || {
                        !was_provided.contains(&(edge.to.as_str(), own.clone()))
                            && Route::named(&edge.contract)
                                .fit(&Route::named(&change.contract))
                                .is_some()
                    };
                    own == gone || edge.kind == Kind::Http && is_successor()
                });
                if !is_served {
                    consumers.insert(at);
                }
            }
        }
    }
}

/// Calls that went through a gateway's route which has gone, and now reach nothing.
fn lost_forwards(old: &Map, new: &Map, changes: &mut Breaks) {
    let exact = |edge: &&Edge| edge.kind == Kind::Http && edge.contract != "*";
    let reached: HashSet<&Evidence> =
        new.edges.iter().filter(exact).flat_map(|edge| &edge.evidence).collect();
    for (change, consumers) in changes.iter_mut().filter(|(change, _)| change.kind == Kind::Http) {
        let gateway = Evidence { side: Side::Config, ..change.at.clone() };
        let route = Route::named(&change.contract);
        let edges = old.edges.iter().filter(exact).filter(|edge| edge.evidence.contains(&gateway));
        let callers: BTreeSet<&str> = edges.map(|edge| edge.from.as_str()).collect();
        for repo in callers.into_iter().filter_map(|name| new.repo(name)) {
            let calls = repo.uses.iter().filter(|used| {
                used.kind == Kind::Http && route.fit(&Route::named(&used.name)).is_some()
            });
            let places = calls.map(|used| evidence(Side::Consumer, &repo.name, used));
            consumers.extend(places.filter(|at| !reached.contains(at)));
        }
    }
}

/// Tasks that are still sent and have lost their handler, and receivers moved to a silent topic.
fn lost_handlers(old: &Map, new: &Map, changes: &mut Breaks) {
    for orphan in new.unmatched.iter().filter(|orphan| orphan.kind == Kind::Event) {
        let sent = old.edges.iter().filter(|edge| {
            edge.kind == Kind::Event && edge.to == orphan.repo && edge.contract == orphan.contract
        });
        for handler in
            sent.filter_map(|edge| edge.evidence.iter().find(|at| at.side == Side::Consumer))
        {
            let change = Change {
                kind: Kind::Event,
                contract: orphan.contract.clone(),
                change: "no longer handled".to_owned(),
                at: Evidence { side: Side::Provider, ..handler.clone() },
            };
            let sender = Evidence {
                side: Side::Consumer,
                repo: orphan.repo.clone(),
                path: orphan.path.clone(),
                line: orphan.line,
            };
            changes.entry(change).or_default().insert(sender);
        }
    }
}

/// Claims that nobody issues any more, and another service reads.
fn lost_shared(new: &Map, changes: &mut Breaks) {
    for (change, consumers) in changes.iter_mut().filter(|(change, _)| change.kind == Kind::Claim) {
        let is_it =
            |contract: &&Contract| contract.kind == change.kind && contract.name == change.contract;
        if new.repos.iter().any(|repo| repo.provides.iter().any(|contract| is_it(&contract))) {
            continue;
        }
        for repo in new.repos.iter().filter(|repo| repo.name != change.at.repo) {
            consumers.extend(
                repo.uses
                    .iter()
                    .filter(is_it)
                    .map(|used| evidence(Side::Consumer, &repo.name, used)),
            );
        }
    }
}
