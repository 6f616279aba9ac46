//! The HTTP routes that each repository serves, and finding the one that fits a call.

use std::collections::{BTreeMap, HashMap};

use super::prefixes::Prefixes;
use super::text::{HOLE_END, Text};
use super::{Found, Place, System};
use crate::contracts::facts::Role;
use crate::contracts::route::{Route, Segment, method_in};
use crate::contracts::value::Value;

pub struct Served {
    pub route: Route,
    /// The repository that serves it, which need not hold the OpenAPI file that says so.
    pub repo: usize,
    pub at: Place,
}

pub fn served(system: &System) -> Vec<Served> {
    let prefixes = Prefixes::new(system);
    let mut roots: HashMap<usize, String> = HashMap::new();
    for found in system.sites(|role| role == Role::Prefix) {
        if let Some(root) = system.names(found).into_iter().next()
            && let Some(repo) = system.directory.reader(found.at)
        {
            roots.entry(repo).or_insert(root);
        }
    }
    let mut served = Vec::new();
    for found in system.sites(|role| role == Role::Route) {
        let Found { at, site } = found;
        let root = roots.get(&at.repo).map_or("", String::as_str);
        // A route whose own path is not known would pass for its prefix.
        let names = system.evaluator(found).closed().texts(&site.name);
        if names.iter().all(|name| name.text.ends_with(HOLE_END) && !name.text.contains('/')) {
            continue;
        }
        for path in &prefixes.paths(found) {
            // Go writes the method into the pattern: `GET /users/{id}`.
            let written = pattern!(r"\b([A-Z]{3,7}) +/").captures(path.as_bytes());
            let (mut methods, path) = match written.and_then(|found| found.get(1)) {
                Some(word) => (
                    vec![method_in(&path[word.range()])],
                    path[..word.start()].to_owned() + path[word.end()..].trim_start(),
                ),
                None => (methods(system, found, &site.method), path.clone()),
            };
            methods.dedup();
            let segments = Route::new("", &format!("{root}/{path}")).segments;
            served.extend(methods.into_iter().map(|method| Served {
                route: Route { method, segments: segments.clone() },
                repo: at.repo,
                at,
            }));
        }
    }
    served
}

/// The methods that a value names, or a single `None` for any method.
pub fn methods<'a>(
    system: &System<'a>,
    found: Found<'a>,
    value: &'a Value,
) -> Vec<Option<&'static str>> {
    let evaluator = system.evaluator(found);
    methods_in(
        &value.choices().iter().flat_map(|choice| evaluator.texts(choice)).collect::<Vec<_>>(),
    )
}

pub fn methods_in(texts: &[Text]) -> Vec<Option<&'static str>> {
    // `HttpMethod.GET` is not defined in the repository, but its name says enough.
    let named = texts.iter().filter_map(|text| method_in(text.shown().trim_matches(['{', '}'])));
    let methods: Vec<_> = named.map(Some).collect();
    if methods.is_empty() { vec![None] } else { methods }
}

pub struct Routes {
    pub all: Vec<Served>,
    /// Positions in `all`.
    of_repo: Vec<Vec<usize>>,
    /// By the last literal segment, then by shape: many repositories may serve the same route.
    by_literal: HashMap<String, BTreeMap<String, Vec<usize>>>,
}

impl Routes {
    pub fn new(system: &System) -> Self {
        let of_repo = vec![Vec::new(); system.directory.len()];
        let mut routes = Self { all: Vec::new(), of_repo, by_literal: HashMap::new() };
        served(system).into_iter().for_each(|served| routes.add(served));
        let documented: Vec<Found> = system.sites(|role| role == Role::DocumentedRoute).collect();
        for file in documented.chunk_by(|a, b| (a.at.repo, a.at.file) == (b.at.repo, b.at.file)) {
            routes.add_documented(system, file);
        }
        routes
    }

    fn add(&mut self, served: Served) {
        self.of_repo[served.repo].push(self.all.len());
        if let Some(last) = served.route.literals().next_back() {
            let shapes = self.by_literal.entry(last.to_lowercase()).or_default();
            shapes.entry(served.route.shape()).or_default().push(self.all.len());
        }
        self.all.push(served);
    }

    /// An OpenAPI file counts only where the code's own routes were not found: it may be stale.
    fn add_documented(&mut self, system: &System, file: &[Found]) {
        let first = file[0];
        let mut named = first.site.target.choices().iter().filter_map(Value::as_text);
        let owner =
            named.find_map(|name| match system.directory.by_key(name.split([':', '.']).next()?) {
                [repo] => Some(*repo),
                _ => None,
            });
        let repo = owner.unwrap_or(first.at.repo);
        let route = |found: &Found, base: &str| {
            let [method, path] =
                [&found.site.method, &found.site.name].map(|own| own.as_text().unwrap_or_default());
            Route::new(method, &format!("{base}/{path}"))
        };
        let base = first.site.base.as_text().unwrap_or_default();
        let is_in_code = |found: &&Found| {
            let (short, full) = (route(found, ""), route(found, base));
            !self.fitting(repo, &short, true).is_empty()
                || !self.fitting(repo, &full, false).is_empty()
                || owner.is_none() && !self.anywhere(&full).is_empty()
        };
        if file.iter().filter(is_in_code).count() * 2 < file.len() {
            file.iter().for_each(|found| {
                self.add(Served { route: route(found, base), repo, at: found.at })
            });
        }
    }

    pub fn has_any(&self, repo: usize) -> bool {
        !self.of_repo[repo].is_empty()
    }

    /// The routes of `repo` that fit best. With `is_tail`, an unknown base may hold more of the path.
    pub fn fitting(&self, repo: usize, call: &Route, is_tail: bool) -> Vec<&Served> {
        let own = || self.of_repo[repo].iter().map(|&at| &self.all[at]);
        let found = best(own().filter_map(|served| Some((served.route.fit(call)?, served))));
        let is_catch_all = |served: &&Served| served.route.segments.last() == Some(&Segment::Rest);
        if !found.iter().all(is_catch_all) || !is_tail || call.literals().next().is_none() {
            return found;
        }
        let tails = best(own().filter_map(|served| {
            let skipped = served.route.segments.len().checked_sub(call.segments.len())?;
            let (head, tail) = served.route.segments.split_at(skipped);
            let tail = Route { method: served.route.method, segments: tail.to_vec() };
            let is_sound = head.iter().all(|each| matches!(each, Segment::Literal(_)))
                && tail.literals().next().is_some();
            Some((tail.fit(call).filter(|_| is_sound)?, served))
        }));
        let is_one = tails.windows(2).all(|pair| pair[0].route.segments == pair[1].route.segments);
        if is_one && !tails.is_empty() { tails } else { found }
    }

    /// The routes of all repositories that fit best, and have a word of their own.
    pub fn anywhere(&self, call: &Route) -> Vec<&Served> {
        let shapes = call
            .literals()
            .filter_map(|word| self.by_literal.get(&word.to_lowercase()))
            .flat_map(BTreeMap::values);
        let fitting =
            shapes.filter_map(|same| Some((self.all[same[0]].route.fit(call)? / 2, same)));
        // Past a few, more namesakes cannot make the answer any less ambiguous.
        best(fitting)
            .into_iter()
            .flat_map(|same| same.iter().take(16))
            .map(|&at| &self.all[at])
            .collect()
    }
}

fn best<T>(scored: impl Iterator<Item = (u32, T)>) -> Vec<T> {
    let scored: Vec<(u32, T)> = scored.collect();
    let top = scored.iter().map(|(score, _)| *score).max();
    scored.into_iter().filter(|(score, _)| Some(*score) == top).map(|(_, item)| item).collect()
}
