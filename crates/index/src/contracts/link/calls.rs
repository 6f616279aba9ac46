//! The HTTP requests that code makes, followed out through wrapper functions to their callers.

use std::collections::{HashMap, HashSet};

use super::evaluate::Evaluator;
use super::routes::methods_in;
use super::text::{HOLE, HOLE_END, OPEN_HOLE, Text, shown};
use super::{Found, Place, System};
use crate::contracts::facts::Role;
use crate::contracts::names::{is_address, type_name};
use crate::contracts::route::{Route, split_url};
use crate::contracts::value::Value;

pub struct Request {
    pub at: Place,
    pub method: Option<&'static str>,
    /// The same path at each address that the code or its settings may give.
    pub urls: Vec<Text>,
    pub weak: bool,
}

/// A URL taken apart.
pub struct Url<'t> {
    pub scheme: &'t str,
    /// Empty when it is not known.
    pub host: &'t str,
    pub port: Option<u16>,
    pub path: &'t str,
    /// Whether something unknown comes before the path, and may hold more of it.
    pub has_unknown_base: bool,
}

impl<'t> Url<'t> {
    pub fn new(text: &'t str) -> Self {
        let (mut host, mut path) = split_url(text);
        let scheme =
            if host.is_empty() { "" } else { text.split("://").next().unwrap_or_default() };
        // `http://{base}` where the setting has a scheme of its own.
        if host.ends_with(':') && path.starts_with("//") {
            return Self::new(&text[scheme.len() + 3..]);
        }
        let first = text.split('/').next().unwrap_or_default();
        if host.is_empty()
            && (first.starts_with([HOLE, OPEN_HOLE])
                || pattern!(r"^[\w.-]+:[\d\x01]").is_match(first.as_bytes()))
        {
            (host, path) = text.split_at(first.len());
        }
        let has_unknown_base = host.ends_with(HOLE_END) && !host.contains(':') || host.is_empty();
        // What is glued to an unknown base belongs to the path: `{base}users/1`.
        if host.starts_with([HOLE, OPEN_HOLE]) && scheme.is_empty() && !host.contains(':') {
            let end = text.find(HOLE_END).map_or(0, |end| end + 1);
            return Self {
                scheme,
                host: "",
                port: None,
                path: &text[end..],
                has_unknown_base: true,
            };
        }
        // So does what is glued to a known host: `http://stock{path}`.
        if let Some(glued) = pattern!(r"[a-zA-Z0-9]([\x01\x02]\w*\x03)$")
            .captures(host.as_bytes())
            .and_then(|found| found.get(1))
            && path.is_empty()
        {
            (host, path) = host.split_at(glued.start());
        }
        let (name, port) = host.rsplit_once(':').unwrap_or((host, ""));
        let digits = port.split([HOLE, OPEN_HOLE]).next().unwrap_or_default();
        let name = name.split([HOLE, OPEN_HOLE]).next().unwrap_or_default();
        Self { scheme, host: name, port: digits.parse().ok(), path, has_unknown_base }
    }

    pub fn has_path(&self) -> bool {
        let route = self.route(None);
        route.literals().next().is_some()
            || route.segments.is_empty()
                && !(self.path.is_empty() && self.has_unknown_base && self.scheme.is_empty())
            || self.path.starts_with('/') && !self.has_unknown_base
    }

    pub fn route(&self, method: Option<&'static str>) -> Route {
        Route { method, ..Route::new("", &shown(self.path)) }
    }
}

pub fn requests(system: &System) -> Vec<Request> {
    let mut finder =
        Finder { system, addresses: HashMap::new(), requests: Vec::new(), wrapped: HashSet::new() };
    for found in system.sites(|role| role == Role::Address) {
        let client = found.site.target.as_text().unwrap_or(&found.site.class);
        finder
            .addresses
            .entry((found.at.repo, Owner::File(found.at.file)))
            .or_default()
            .push(found);
        if !client.is_empty() {
            finder.addresses.entry((found.at.repo, Owner::Class(client))).or_default().push(found);
        }
    }
    for found in system.sites(|role| role == Role::Call) {
        finder.follow(found, &system.evaluator(found), found.at);
    }
    // A call of a wrapper looks like a request too, but only the wrapper knows the whole URL.
    let Finder { mut requests, wrapped, .. } = finder;
    requests
        .retain(|(site, request)| *site != request.at || !request.weak || !wrapped.contains(site));
    requests.into_iter().map(|(_, request)| request).collect()
}

#[derive(PartialEq, Eq, Hash)]
enum Owner<'a> {
    Class(&'a str),
    File(usize),
}

struct Finder<'s, 'a> {
    system: &'s System<'a>,
    addresses: HashMap<(usize, Owner<'a>), Vec<Found<'a>>>,
    /// Each with the place of the site that makes it.
    requests: Vec<(Place, Request)>,
    wrapped: HashSet<Place>,
}

impl<'a> Finder<'_, 'a> {
    fn follow(&mut self, found: Found<'a>, evaluator: &Evaluator<'_, 'a>, cited: Place) {
        let site = found.site;
        let names = evaluator.texts(&site.name);
        let methods = evaluator.texts(&site.method);
        let lacks_path = names.iter().any(|name| lacks_path(&name.text));
        let lacks_more = names.iter().chain(&methods).any(|text| {
            text.text.starts_with(OPEN_HOLE) || split_url(&text.text).0.starts_with(OPEN_HOLE)
        });
        let outer = if lacks_path || lacks_more { evaluator.through_callers() } else { Vec::new() };
        for outer in &outer {
            let known = self.requests.len();
            self.follow(found, outer, if lacks_path { outer.place() } else { cited });
            let mut urls =
                self.requests[known..].iter().map(|(_, new)| Url::new(&new.urls[0].text));
            if urls.any(|url| url.has_path()) {
                self.wrapped.insert(outer.place());
            }
        }
        if !outer.is_empty() {
            return;
        }
        let mut by_path: Vec<(Route, Vec<Text>)> = Vec::new();
        for url in names.iter().flat_map(|name| self.with_base(found, evaluator, name)) {
            let route = Url::new(&url.text).route(None);
            match by_path.iter_mut().find(|(known, _)| *known == route) {
                Some((_, urls)) => urls.push(url),
                None => by_path.push((route, vec![url])),
            }
        }
        let option = evaluator.method_option();
        for method in if option.is_some() { vec![option] } else { methods_in(&methods) } {
            for (_, urls) in &by_path {
                self.requests.push((
                    found.at,
                    Request { at: cited, method, urls: urls.clone(), weak: site.weak },
                ));
            }
        }
    }

    /// Puts the address of the client in front of a relative URL.
    fn with_base(&self, found: Found<'a>, evaluator: &Evaluator<'_, 'a>, name: &Text) -> Vec<Text> {
        let url = Url::new(&name.text);
        let says_where = |text: &Text| {
            !Url::new(&text.text).host.is_empty()
                || text
                    .keys
                    .iter()
                    .any(|key| is_address(key) && super::directory::names_someone(key))
        };
        if !url.scheme.is_empty() || url.path.len() < name.text.len() && says_where(name) {
            return vec![name.clone()];
        }
        let mut bases = evaluator.texts(&found.site.base);
        bases.retain(|base| says_where(base) || base.text.contains('/'));
        if bases.is_empty() {
            let addresses = self.addresses_for(found, evaluator).iter();
            bases = addresses
                .flat_map(|&address| {
                    self.system.evaluator(address).closed().texts(&address.site.name)
                })
                .collect();
        }
        if bases.is_empty() {
            // `ordersClient.get("/x")` says whose client it is.
            let client = evaluator.texts(&found.site.base).into_iter().flat_map(|base| base.keys);
            let keys = name.keys.iter().cloned().chain(client).chain([found.site.class.clone()]);
            return vec![Text { keys: keys.collect(), ..name.clone() }];
        }
        let path =
            Text { text: format!("/{}", url.path.trim_start_matches('/')), ..Text::default() };
        let joined = bases.into_iter().map(|mut base| {
            base.text.truncate(base.text.trim_end_matches('/').len());
            if pattern!(r"^[\w.-]+$").is_match(base.text.as_bytes()) {
                base.text.insert_str(0, "http://");
            }
            base.then(&path)
        });
        joined.collect()
    }

    /// The addresses given to the class that calls or to one of its bases, or else in its file.
    fn addresses_for(
        &self,
        Found { at, site }: Found<'a>,
        evaluator: &Evaluator<'_, 'a>,
    ) -> &[Found<'a>] {
        let symbols = &self.system.symbols[at.repo];
        let client =
            symbols.definitions(at.file, &site.base).into_iter().filter_map(|each| each.id());
        let mut classes: Vec<&str> =
            client.map(|id| type_name(&symbols.binding(id).made_by)).collect();
        classes.extend(evaluator.caller().map(|caller| caller.site.class.as_str()));
        classes.push(&site.class);
        for next in 0..16 {
            let Some(&class) = classes.get(next) else { break };
            if let Some(addresses) = self.addresses.get(&(at.repo, Owner::Class(class))) {
                return addresses;
            }
            classes.extend(symbols.bases(class));
        }
        let in_file =
            self.addresses.get(&(at.repo, Owner::File(at.file))).map_or(&[][..], Vec::as_slice);
        if in_file.len() == 1 && site.base != Value::Unknown { in_file } else { &[] }
    }
}

/// Whether a parameter stands for the path, or for more of it than one segment.
fn lacks_path(text: &str) -> bool {
    let before_query = text.split('?').next().unwrap_or_default();
    let whole = pattern!(
        r"(?i)([^/]|^)\x02\w*\x03$|\x02\w*(path|url|uri|endpoint|route|resource|suffix)\x03(\x01\w*\x03)?$"
    );
    whole.is_match(before_query.as_bytes())
        && !pattern!(r"(?i)[.=]\x02|\x02\w*(query|params|qs)\w*\x03$")
            .is_match(before_query.as_bytes())
}
