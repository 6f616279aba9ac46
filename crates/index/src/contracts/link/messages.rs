//! Topics, queues, tasks, typed messages and WebSocket events, matched by name.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::builder::Builder;
use super::evaluate::Evaluator;
use super::text::OPEN_HOLE;
use super::{Found, Place, System};
use crate::contracts::facts::Role;
use crate::contracts::map::{Kind, Side};

struct End {
    name: String,
    at: Place,
    role: Role,
    weak: bool,
}

pub fn link(system: &System, map: &mut Builder) {
    events(system, map);
    sockets(system, map);
}

fn ends(system: &System, roles: &[Role]) -> Vec<End> {
    fn follow<'a>(found: Found<'a>, evaluator: &Evaluator<'_, 'a>, ends: &mut Vec<End>) {
        for text in evaluator.texts(&found.site.name) {
            if text.text.contains(OPEN_HOLE) {
                evaluator.through_callers().iter().for_each(|outer| follow(found, outer, ends));
            } else if text.is_whole() && !text.text.contains(' ') {
                ends.push(End {
                    name: plain(&text.text).to_owned(),
                    at: evaluator.place(),
                    role: found.site.role,
                    weak: found.site.weak,
                });
            }
        }
    }
    let mut ends = Vec::new();
    for found in system.sites(|role| roles.contains(&role)) {
        follow(found, &system.evaluator(found), &mut ends);
    }
    ends
}

/// `orders` of an SQS URL, an ARN or a Pub/Sub path.
fn plain(name: &str) -> &str {
    let is_address = ["http", "arn:", "projects/"].iter().any(|start| name.starts_with(start));
    if is_address { name.rsplit(['/', ':']).next().unwrap_or(name) } else { name }
}

fn events(system: &System, map: &mut Builder) {
    let receivers = ends(system, &[Role::Receive, Role::Handle, Role::Answer]);
    let received: HashSet<(usize, &str)> =
        receivers.iter().map(|end| (end.at.repo, end.name.as_str())).collect();
    let mut senders = ends(system, &[Role::Send, Role::Enqueue, Role::Ask]);
    // A receiver may build the type that it receives without ever sending it.
    senders.retain(|end| !end.weak || !received.contains(&(end.at.repo, end.name.as_str())));
    let mut sent: BTreeMap<&str, Vec<&End>> = BTreeMap::new();
    senders.iter().for_each(|end| sent.entry(&end.name).or_default().push(end));

    let mut heard = HashSet::new();
    for receiver in &receivers {
        let start = receiver.name.split(['*', '#', '>', '+']).next().unwrap_or_default();
        let near = sent.range(start..).take_while(|(name, _)| {
            **name == start || start != receiver.name && name.starts_with(start)
        });
        let (asking, matching): (Vec<&End>, Vec<&End>) = near
            .filter(|(name, _)| !start.is_empty() && covers(&receiver.name, name))
            .flat_map(|(_, ends)| ends)
            .copied()
            .partition(|end| end.role == Role::Ask);
        for sender in &asking {
            heard.insert(sender.name.as_str());
            let answer = [(Side::Provider, receiver.at)];
            map.edge(Kind::Request, &receiver.name, sender.at, receiver.at.repo, answer);
        }
        if !asking.is_empty() || matching.is_empty() && receiver.role == Role::Answer {
            map.list(Side::Provider, Kind::Request, &receiver.name, receiver.at);
            if matching.is_empty() {
                continue;
            }
        }
        for sender in &matching {
            heard.insert(sender.name.as_str());
            if let Some(to) = system.directory.reader(sender.at) {
                map.edge(Kind::Event, &sender.name, receiver.at, to, [(Side::Provider, sender.at)]);
            }
        }
        if !receiver.weak || !matching.is_empty() {
            map.list(Side::Consumer, Kind::Event, &receiver.name, receiver.at);
        }
        // A task is as often started from inside its own service, by its function.
        if matching.is_empty() && !receiver.weak && receiver.role == Role::Receive {
            map.unmatched(Kind::Event, &receiver.name, receiver.at, "no service here sends it");
        }
    }
    for sender in &senders {
        let is_heard = heard.contains(sender.name.as_str());
        if sender.role == Role::Ask {
            map.list(Side::Consumer, Kind::Request, &sender.name, sender.at);
            if !is_heard {
                map.unmatched(Kind::Request, &sender.name, sender.at, "no service here answers it");
            }
        } else if !sender.weak || is_heard {
            map.list(Side::Provider, Kind::Event, &sender.name, sender.at);
        }
        if !is_heard && sender.role == Role::Enqueue {
            map.unmatched(Kind::Event, &sender.name, sender.at, "no service here handles it");
        }
    }
}

/// AMQP's, NATS's and MQTT's wildcards: `*` and `+` are one word, `#` and `>` all the rest.
fn covers(pattern: &str, name: &str) -> bool {
    let mut words = name.split(['.', '/', ':']);
    for wanted in pattern.split(['.', '/', ':']) {
        match (wanted, words.next()) {
            ("#", _) | (">", Some(_)) => return true,
            ("*" | "+", Some(_)) => {}
            (wanted, word) if Some(wanted) == word => {}
            _ => return false,
        }
    }
    words.next().is_none()
}

fn sockets(system: &System, map: &mut Builder) {
    let servers: BTreeSet<usize> =
        system.sites(|role| role == Role::SocketServer).map(|found| found.at.repo).collect();
    let mut all = ends(system, &[Role::SocketSend, Role::SocketReceive]);
    let lifecycle = pattern!("^((re|dis)?connect.*|error|open|close|message|data|end)$");
    let sure: HashSet<String> =
        all.iter().filter(|end| !end.weak).map(|end| end.name.clone()).collect();
    all.retain(|end| sure.contains(&end.name) && !lifecycle.is_match(end.name.as_bytes()));
    let (served, used): (Vec<End>, Vec<End>) =
        all.into_iter().partition(|end| servers.contains(&end.at.repo));
    let mut by_name: BTreeMap<&str, Vec<&End>> = BTreeMap::new();
    for end in &served {
        map.list(Side::Provider, Kind::Websocket, &end.name, end.at);
        by_name.entry(&end.name).or_default().push(end);
    }
    for end in &used {
        map.list(Side::Consumer, Kind::Websocket, &end.name, end.at);
        let others: Vec<Place> = by_name
            .get(&*end.name)
            .into_iter()
            .flatten()
            .filter(|other| other.role != end.role)
            .map(|other| other.at)
            .collect();
        match others.first() {
            None => map.unmatched(
                Kind::Websocket,
                &end.name,
                end.at,
                "no server here has the other end",
            ),
            Some(first) if others.iter().all(|other| other.repo == first.repo) => {
                map.edge(
                    Kind::Websocket,
                    &end.name,
                    end.at,
                    first.repo,
                    others.iter().map(|&at| (Side::Provider, at)),
                );
            }
            Some(_) => {
                let names = map.names_of(others.iter().map(|other| other.repo));
                map.unmatched(
                    Kind::Websocket,
                    &end.name,
                    end.at,
                    format!("{names} have the other end, and nothing says which is meant"),
                );
            }
        }
    }
}
