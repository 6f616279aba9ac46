//! Matches HTTP requests to routes: the target service first, then the path.

use std::collections::BTreeSet;

use super::builder::{ANYTHING, Builder};
use super::calls::{Request, Url, requests};
use super::directory::names_someone;
use super::routes::{Routes, Served};
use super::text::{HOLE_END, Text};
use super::{Found, Place, System};
use crate::contracts::facts::Role;
use crate::contracts::map::{Kind, Side};
use crate::contracts::names::is_address;
use crate::contracts::route::{Route, Segment};
use crate::contracts::value::Value;

/// How an address points to a repository, the surest last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Clue {
    /// It counts only if the repository serves the path.
    Hint,
    Port,
    Key,
    Host,
}

struct Target {
    clue: Clue,
    repo: usize,
    config: Option<Place>,
}

struct Proxy {
    prefix: Vec<Segment>,
    /// What takes the prefix's place.
    rewrite: Vec<Segment>,
    /// The repository that runs it.
    gateway: usize,
    to: usize,
    at: Place,
}

/// The routes that a request reaches, and the gateway line that forwards it.
type Reached<'r> = (Vec<&'r Served>, Option<(Side, Place)>);

struct Matcher<'s, 'a> {
    system: &'s System<'a>,
    routes: Routes,
    proxies: Vec<Proxy>,
    /// The repositories that run a proxy.
    gateways: BTreeSet<usize>,
}

pub fn link(system: &System, map: &mut Builder) {
    let mut matcher = Matcher {
        system,
        routes: Routes::new(system),
        proxies: Vec::new(),
        gateways: BTreeSet::new(),
    };
    for served in matcher.routes.all.iter().filter(|served| served.repo == served.at.repo) {
        map.list(Side::Provider, Kind::Http, &served.route.to_string(), served.at);
    }
    system.sites(|role| role == Role::Proxy).for_each(|found| matcher.add_proxy(found, map));
    requests(system).iter().for_each(|request| matcher.request(request, map));
    for role in [Role::Address, Role::Pass] {
        system.sites(|own| own == role).for_each(|found| matcher.address(found, map));
    }
}

impl<'a> Matcher<'_, 'a> {
    fn add_proxy(&mut self, found: Found<'a>, map: &mut Builder) {
        let evaluator = self.system.evaluator(found).closed();
        let segments = |value| {
            let texts = evaluator.texts(value);
            let known = texts
                .iter()
                .find(|text| text.text.contains('/') || !text.text.contains(HOLE_END))?;
            let segments = Url::new(&known.text).route(None).segments.into_iter();
            Some(segments.take_while(|own| matches!(own, Segment::Literal(_))).collect::<Vec<_>>())
        };
        let prefix = segments(&found.site.name).unwrap_or_default();
        let rewrite = segments(&found.site.base).unwrap_or_else(|| prefix.clone());
        let everything = |start: &[Segment]| Route {
            method: None,
            segments: [start, &[Segment::Rest]].concat(),
        };
        let name = everything(&rewrite).to_string();
        let urls = evaluator.texts(&found.site.target);
        let Some(target) = sure(&self.targets(&urls)) else {
            if !found.site.weak {
                map.unmatched(Kind::Http, &name, found.at, nobody_at(&urls));
            }
            return;
        };
        let gateway = self.system.directory.reader(found.at).unwrap_or(found.at.repo);
        let path = |start: &[Segment]| Route { method: None, segments: start.to_vec() }.path();
        map.forward(path(&prefix), target.0, path(&rewrite));
        if !found.site.weak {
            self.gateways.insert(gateway);
            map.list(Side::Provider, Kind::Http, &everything(&prefix).to_string(), found.at);
            map.edge(
                Kind::Http,
                ANYTHING,
                found.at,
                target.0,
                target.1.map(|at| (Side::Config, at)),
            );
        }
        self.proxies.push(Proxy { prefix, rewrite, gateway, to: target.0, at: found.at });
    }

    /// The repositories that these addresses point to by the surest clue that any of them has.
    fn targets(&self, urls: &[Text]) -> Vec<Target> {
        let directory = &self.system.directory;
        let mut targets = Vec::new();
        for text in urls {
            let url = Url::new(&text.text);
            let mut add = |clue, repos: &[usize]| {
                targets.extend(repos.iter().map(|&repo| Target {
                    clue,
                    repo,
                    config: text.config,
                }));
            };
            // A setting may be a bare host name.
            let is_bare = url.host.is_empty() && text.keys.iter().any(|key| is_address(key));
            let host =
                if is_bare { text.text.split('/').next().unwrap_or_default() } else { url.host };
            let label = host.split('.').next().unwrap_or_default();
            if !matches!(
                url.scheme,
                "" | "http" | "https" | "ws" | "wss" | "lb" | "grpc" | "dns" | "https+http"
            ) && !url.scheme.contains(HOLE_END)
            {
                continue;
            }
            let is_public = is_public(host);
            if !label.contains(HOLE_END) {
                add(if is_public { Clue::Hint } else { Clue::Host }, directory.by_name(label));
            }
            for key in &text.keys {
                let is_sure = is_address(key) && names_someone(key) && !is_public;
                add(if is_sure { Clue::Key } else { Clue::Hint }, directory.by_key(key));
                add(Clue::Hint, directory.by_part_of_key(key));
            }
            if let Some(port) = url.port.filter(|_| is_local(host)) {
                add(Clue::Port, directory.by_port(port));
            }
        }
        let surest = targets.iter().map(|target| target.clue).max();
        targets.retain(|target| Some(target.clue) == surest);
        targets
    }

    fn request(&self, request: &Request, map: &mut Builder) {
        let url = Url::new(&request.urls[0].text);
        let route = url.route(request.method);
        let is_no_url =
            request.weak && request.urls.iter().all(|text| !text.text.contains(['/', HOLE_END]));
        if is_probe(&route) || is_no_url {
            return;
        }
        let from = request.at.repo;
        let name = route.to_string();
        let is_tail = url.has_unknown_base;
        let mut targets = self.targets(&request.urls);
        // A port such as 8080 is many services', the caller's own included.
        targets.retain(|target| target.repo != from || target.clue > Clue::Port);
        let serving: BTreeSet<usize> = targets
            .iter()
            .map(|target| target.repo)
            .filter(|&repo| !self.through(repo, &route, is_tail).0.is_empty())
            .collect();
        let by_host = targets.iter().all(|target| target.clue == Clue::Host);
        let chosen: Vec<usize> = match sure(&targets) {
            Some((repo, _)) => vec![repo],
            None if serving.len() == 1 || by_host && request.urls.len() > 1 => {
                serving.into_iter().collect()
            }
            None => Vec::new(),
        };
        if chosen.is_empty() {
            return self.by_path(request, &route, map);
        }
        for to in chosen.into_iter().filter(|&to| to != from) {
            let config =
                targets.iter().find(|target| target.repo == to).and_then(|target| target.config);
            let config = config.map(|at| (Side::Config, at));
            let has_path = url.has_path();
            let (served, proxy) =
                if has_path { self.through(to, &route, is_tail) } else { Default::default() };
            if proxy.is_some() || served.is_empty() {
                map.edge(Kind::Http, ANYTHING, request.at, to, config);
            }
            if has_path {
                map.list(Side::Consumer, Kind::Http, &name, request.at);
            }
            if served.is_empty() && has_path && self.routes.has_any(to) {
                map.unmatched(
                    Kind::Http,
                    &name,
                    request.at,
                    format!("{} has no such route", map.name_of(to)),
                );
            }
            connect(request.at, &served, config.into_iter().chain(proxy), map);
        }
    }

    /// Where a request to `repo` ends up.
    fn through(&self, repo: usize, route: &Route, is_tail: bool) -> Reached<'_> {
        let own = self.routes.fitting(repo, route, is_tail);
        if !own.is_empty() {
            return (own, None);
        }
        self.forwarded(route, |proxy| proxy.gateway == repo).unwrap_or_default()
    }

    fn forwarded(&self, route: &Route, wanted: impl Fn(&Proxy) -> bool) -> Option<Reached<'_>> {
        let covering = self
            .proxies
            .iter()
            .filter(|proxy| wanted(proxy) && route.segments.starts_with(&proxy.prefix));
        let proxy = covering.max_by_key(|proxy| proxy.prefix.len())?;
        let segments = [&proxy.rewrite, &route.segments[proxy.prefix.len()..]].concat();
        let served =
            self.routes.fitting(proxy.to, &Route { method: route.method, segments }, false);
        (!served.is_empty()).then_some((served, Some((Side::Config, proxy.at))))
    }

    /// Nothing names the target, so only a path that one service alone serves is linked.
    fn by_path(&self, request: &Request, route: &Route, map: &mut Builder) {
        let (at, name) = (request.at, route.to_string());
        let hosts = || request.urls.iter().map(|text| Url::new(&text.text).host);
        if hosts().all(|host| !host.is_empty() && !is_local(host)) {
            map.list(Side::Consumer, Kind::Http, &name, at);
            return map.unmatched(Kind::Http, &name, at, nobody_at(&request.urls));
        }
        if route.literals().next().is_none() {
            return;
        }
        let is_relative = request.urls.iter().all(|text| text.text.starts_with('/'));
        let in_browser = is_relative
            && self.system.symbols[at.repo].language(at.file).is_some_and(|own| own.is_script());
        let own = self.routes.fitting(at.repo, route, false);
        let is_own_port = |text: &Text| {
            let url = Url::new(&text.text);
            is_local(url.host) && url.port.is_none()
        };
        if (in_browser || request.urls.iter().all(is_own_port))
            && own.iter().any(|served| served.route.literals().next().is_some())
        {
            return;
        }
        let forwarded = self.forwarded(route, |proxy| proxy.gateway == at.repo);
        let mut found = self.routes.anywhere(route);
        // With no target to go by, `/users/export` is not taken for somebody's `/users/{id}`.
        let words = |route: &Route| {
            route.literals().filter(|word| !word.contains(|c: char| c.is_ascii_digit())).count()
        };
        found.retain(|served| served.repo != at.repo && words(&served.route) >= words(route));
        // `STRIPE_URL` names somebody who is not here: one common word is not enough to overrule it.
        let mut keys = request.urls.iter().flat_map(|text| &text.keys);
        let stranger = keys
            .find(|key| is_address(key) && names_someone(key))
            .filter(|_| route.literals().count() < 2 && !is_relative);
        let providers: BTreeSet<usize> = found.iter().map(|served| served.repo).collect();
        let forwarded = forwarded.or_else(|| {
            self.forwarded(route, |proxy| !proxy.prefix.is_empty()).filter(|_| found.is_empty())
        });
        match (forwarded, providers.len(), stranger) {
            (Some((served, proxy)), ..) => {
                if let Some((_, line)) = proxy
                    && let Some(gateway) = self.system.directory.reader(line)
                    && self.gateways.contains(&gateway)
                {
                    map.edge(Kind::Http, ANYTHING, at, gateway, [(Side::Provider, line)]);
                }
                connect(at, &served, proxy.into_iter(), map);
            }
            (None, 0, _) if request.weak && is_relative || !own.is_empty() => return,
            (None, 0, _) => map.unmatched(Kind::Http, &name, at, "no service here has this route"),
            (None, 1, None) => connect(at, &found, std::iter::empty(), map),
            (None, 1, Some(key)) => {
                let reason = format!(
                    "{} has this route, but nothing says that {key} is its address",
                    map.names_of(providers)
                );
                map.unmatched(Kind::Http, &name, at, reason);
            }
            (None, ..) => {
                let reason = format!(
                    "{} have this route, and nothing says which is called",
                    map.names_of(providers)
                );
                map.unmatched(Kind::Http, &name, at, reason);
            }
        }
        map.list(Side::Consumer, Kind::Http, &name, at);
    }

    /// An address that is handed to a client whose requests cannot be seen.
    fn address(&self, found: Found<'a>, map: &mut Builder) {
        let for_people = pattern!(
            r"(?i)origin|redirect|callback|cors|public|link|frontend|return|allow|otel|otlp|health|probe|listen|bind|audience|issuer"
        );
        let values: Vec<&Value> = match &found.site.name {
            Value::Call(call) if found.site.role == Role::Pass => {
                let connects = pattern!(
                    r"(?i)client|connect|dial|channel|request|fetch|call|http|proxy|^(get|post|put|delete|send|load)|api$|service$|gateway$"
                );
                if !connects.is_match(call.name().as_bytes())
                    || for_people.is_match(call.name().as_bytes())
                {
                    return;
                }
                call.args
                    .iter()
                    .filter(|arg| !for_people.is_match(arg.key.as_bytes()))
                    .map(|arg| &arg.value)
                    .collect()
            }
            name => vec![name],
        };
        let directory = &self.system.directory;
        let from = directory.reader(found.at).filter(|&from| directory.has_code(from));
        let Some(from) = from else { return };
        let evaluator = self.system.evaluator(found).closed();
        for value in values {
            let mut urls = evaluator.texts(value);
            urls.retain(|text| {
                let url = Url::new(&text.text);
                let is_address =
                    !url.host.is_empty() || text.keys.iter().any(|key| is_address(key));
                let is_for_people = found.site.role == Role::Pass
                    && text.keys.iter().any(|key| for_people.is_match(key.as_bytes()));
                is_address && !is_for_people && !is_probe(&url.route(None))
            });
            let Some((to, config)) = sure(&self.targets(&urls)) else { continue };
            if !map.is_settled(from, to) && directory.has_code(to) {
                let only_rpc = !self.routes.has_any(to) && map.provides(to, Kind::Grpc);
                let kind = if only_rpc { Kind::Grpc } else { Kind::Http };
                map.edge(kind, ANYTHING, found.at, to, config.map(|at| (Side::Config, at)));
            }
        }
    }
}

fn connect(
    consumer: Place,
    served: &[&Served],
    config: impl Iterator<Item = (Side, Place)> + Clone,
    map: &mut Builder,
) {
    for served in served {
        let evidence = config.clone().chain([(Side::Provider, served.at)]);
        map.edge(Kind::Http, &served.route.to_string(), consumer, served.repo, evidence);
    }
}

/// The one repository that all the clues agree on, unless they are only hints.
fn sure(targets: &[Target]) -> Option<(usize, Option<Place>)> {
    let first = targets.first().filter(|first| first.clue > Clue::Hint)?;
    targets.iter().all(|target| target.repo == first.repo).then_some((first.repo, first.config))
}

fn nobody_at(urls: &[Text]) -> String {
    match urls.iter().map(|text| Url::new(&text.text).host).find(|host| !host.is_empty()) {
        Some(host) if is_public(host) => format!("{host} is outside the workspace"),
        Some(host) => format!("no repository is known as {host}"),
        None => "its address is not known".to_owned(),
    }
}

fn is_local(host: &str) -> bool {
    matches!(host, "localhost" | "127.0.0.1" | "0.0.0.0" | "host.docker.internal" | "[::1]")
}

/// A name on the internet, as against `orders.shop` or `orders.shop.svc.cluster.local`.
fn is_public(host: &str) -> bool {
    pattern!(r"\.(com|org|net|io|dev|app|gov|edu|cloud|info|tools|example|[a-z]{2})$")
        .is_match(host.as_bytes())
}

/// Every service has these, and calling one is not depending on it.
fn is_probe(route: &Route) -> bool {
    let probe = pattern!(
        r"(?i)^_?(health(z|check)?|hc|ready(z|ness)?|readiness|live(z|ness)?|ping|metrics|actuator)$"
    );
    route.segments.len() <= 3
        && route.literals().next_back().is_some_and(|word| probe.is_match(word.as_bytes()))
}
