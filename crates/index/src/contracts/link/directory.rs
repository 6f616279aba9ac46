//! Which repository a host name, a port or the name of a setting points to.

use std::collections::HashMap;

use super::{Place, sites};
use crate::contracts::facts::{RepoFacts, Role, Workload};
use crate::contracts::names::{file_name, fold, folder, words};
use crate::contracts::route::split_url;

/// Words that say what kind of thing a service is, and not which.
const GENERIC: [&str; 10] =
    ["microservice", "service", "server", "backend", "svc", "srv", "api", "app", "grpc", "http"];

/// Words of a setting's name that say what kind of setting it is.
const ADDRESS_WORDS: &str = "url uri host hostname name addr address endpoint base internal external get \
    next public react vite vue nuxt ng env config default connection strings services clients remote \
    https domain root path prefix client upstream target authority rest";

pub struct Directory<'a> {
    repos: &'a [RepoFacts],
    has_code: Vec<bool>,
    /// Each by the folded name; the last without generic words and plurals.
    own: HashMap<String, Vec<usize>>,
    aliases: HashMap<String, Vec<usize>>,
    loose: HashMap<String, Vec<usize>>,
    ports: HashMap<u16, Vec<usize>>,
}

fn add<K: std::hash::Hash + Eq>(table: &mut HashMap<K, Vec<usize>>, key: K, repo: usize) {
    let repos = table.entry(key).or_default();
    if !repos.contains(&repo) {
        repos.push(repo);
    }
}

impl<'a> Directory<'a> {
    pub fn new(repos: &'a [RepoFacts]) -> Self {
        let has_code = |repo: &RepoFacts| {
            repo.files
                .iter()
                .any(|(_, facts)| facts.language.is_some_and(|own| own.title().is_some()))
        };
        let mut directory = Self {
            repos,
            has_code: repos.iter().map(has_code).collect(),
            own: HashMap::new(),
            aliases: HashMap::new(),
            loose: HashMap::new(),
            ports: HashMap::new(),
        };
        let names: Vec<Vec<String>> = repos.iter().map(|repo| words(&repo.name)).collect();
        let mut starts: HashMap<&[String], usize> = HashMap::new();
        for start in names.iter().flat_map(|name| (1..name.len()).map(|length| &name[..length])) {
            *starts.entry(start).or_default() += 1;
        }
        for (repo, name) in names.iter().enumerate() {
            add(&mut directory.own, fold(&repos[repo].name), repo);
            add(&mut directory.loose, loose(name), repo);
            // `acme-orders` is called `orders` where many names start with `acme`.
            let is_common = |length: &usize| starts[&name[..*length]] >= 3.max(repos.len() / 3);
            for length in (1..name.len()).take_while(is_common) {
                add(&mut directory.aliases, name[length..].concat(), repo);
                add(&mut directory.loose, loose(&name[length..]), repo);
            }
        }
        for found in sites(repos, |role| matches!(role, Role::Alias | Role::Port)) {
            let texts = default_texts(found.site, &repos[found.at.repo].files[found.at.file].1);
            let Some(repo) = directory.reader(found.at) else { continue };
            for text in texts {
                match (found.site.role, port_in(text)) {
                    (Role::Port, Some(port)) => add(&mut directory.ports, port, repo),
                    (Role::Alias, _) => directory.alias(text, repo),
                    _ => {}
                }
            }
        }
        // A Kubernetes Service finds its repository through a Deployment, which may come later.
        for _ in 0..2 {
            for (holder, facts) in repos.iter().enumerate() {
                for workload in facts.files.iter().flat_map(|(_, facts)| &facts.workloads) {
                    let Some(repo) = directory.repo_of(workload, holder) else { continue };
                    workload.hosts.iter().for_each(|host| directory.alias(host, repo));
                    workload.ports.iter().for_each(|&port| add(&mut directory.ports, port, repo));
                }
            }
        }
        directory
    }

    fn alias(&mut self, name: &str, repo: usize) {
        add(&mut self.aliases, fold(name), repo);
    }

    pub fn has_code(&self, repo: usize) -> bool {
        self.has_code[repo]
    }

    /// The repository that a workload in one of `holder`'s files runs.
    pub fn repo_of(&self, workload: &Workload, holder: usize) -> Option<usize> {
        let only = |repos: &[usize]| if let [repo] = repos { Some(*repo) } else { None };
        let origins = || workload.origins.iter();
        (origins().find_map(|name| only(self.exactly(name))))
            .or_else(|| origins().find_map(|name| only(self.loosely(&words(name)))))
            .or_else(|| origins().any(|name| name == ".").then_some(holder))
    }

    /// A configuration server keeps `orders.yml` for the service `orders`, and Helm
    /// `orders/values.yaml`.
    pub fn configured_by(&self, path: &str) -> Option<usize> {
        let stem = file_name(path).split('.').next()?;
        let name = if stem.starts_with("values") { file_name(folder(path)) } else { stem };
        if let [repo] = self.exactly(name) { Some(*repo) } else { None }
    }

    /// The service that acts on a line: the one that holds it, unless it keeps the file for
    /// another, as a configuration server does. What it keeps for all of them has none.
    pub fn reader(&self, at: Place) -> Option<usize> {
        let files = &self.repos[at.repo].files;
        let is_settings =
            |path: &str| [".yml", ".yaml", ".properties"].iter().any(|end| path.ends_with(end));
        let kept_for = |path: &str| self.configured_by(path).filter(|&repo| repo != at.repo);
        let (path, facts) = &files[at.file];
        if !is_settings(path) {
            return Some(at.repo);
        }
        if let Some(repo) = kept_for(path) {
            // A gateway may keep a file for each service that it forwards to.
            let mut targets = facts.sites.iter().filter_map(|site| site.target.as_text());
            let is_target = targets.any(|url| {
                self.by_name(split_url(url).0.split([':', '.']).next().unwrap_or_default())
                    == [repo]
            });
            return Some(if is_target { at.repo } else { repo });
        }
        let mut beside = files.iter().filter(|(other, _)| {
            folder(other) == folder(path) && is_settings(other) && kept_for(other).is_some()
        });
        let is_for_all = file_name(path).starts_with("application") && beside.nth(1).is_some();
        (!is_for_all).then_some(at.repo)
    }

    pub fn exactly(&self, name: &str) -> &[usize] {
        let name = fold(name);
        self.own.get(&name).or_else(|| self.aliases.get(&name)).map_or(&[], Vec::as_slice)
    }

    fn loosely(&self, words: &[String]) -> &[usize] {
        let name = loose(words);
        self.loose.get(&name).filter(|_| !name.is_empty()).map_or(&[], Vec::as_slice)
    }

    /// `orders`, `orders-svc` or `order-service`.
    pub fn by_name(&self, name: &str) -> &[usize] {
        match self.exactly(name) {
            [] => self.loosely(&words(name)),
            repos => repos,
        }
    }

    /// `ORDERS_API_URL` or `services.orders.base-url`.
    pub fn by_key(&self, key: &str) -> &[usize] {
        let words = subject_of(key);
        match self.exactly(&words.concat()) {
            [] => self.loosely(&words),
            repos => repos,
        }
    }

    /// The same for a part of the key, such as `orders` of `SHOP_ORDERS_V2_URL`: only a hint.
    pub fn by_part_of_key(&self, key: &str) -> &[usize] {
        let words = subject_of(key);
        let parts = (1..words.len().min(5)).rev().flat_map(|length| words.windows(length));
        parts.map(|part| self.loosely(part)).find(|repos| !repos.is_empty()).unwrap_or_default()
    }

    pub fn by_port(&self, port: u16) -> &[usize] {
        self.ports.get(&port).map_or(&[], Vec::as_slice)
    }

    pub fn len(&self) -> usize {
        self.repos.len()
    }
}

/// The words of a key that say whose address it is.
fn subject_of(key: &str) -> Vec<String> {
    let mut words = words(key);
    words.retain(|word| !ADDRESS_WORDS.split_ascii_whitespace().any(|known| known == word));
    words
}

/// Whether the key says whose address it is, as `BASE_URL` and `API_HOST` do not.
pub fn names_someone(key: &str) -> bool {
    !loose(&subject_of(key)).is_empty()
}

fn loose(words: &[String]) -> String {
    let telling = words.iter().filter(|word| !GENERIC.contains(&word.as_str()));
    let stems = telling.map(|word| {
        let stem = GENERIC[..5].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
        stem.trim_end_matches('s')
    });
    stems.collect()
}

/// `3000` of `3000`, `:3000`, `0.0.0.0:3000` or `${PORT:3000}`.
fn port_in(text: &str) -> Option<u16> {
    text.trim_end_matches('}').rsplit([':', '-']).next()?.parse().ok()
}

/// The literals in a site's name. Settings cannot be resolved before the directory exists.
fn default_texts<'a>(
    site: &'a crate::contracts::facts::Site,
    facts: &'a crate::contracts::Facts,
) -> Vec<&'a str> {
    use crate::contracts::value::Value;
    let (mut texts, mut waiting) = (Vec::new(), vec![&site.name]);
    for _ in 0..32 {
        match waiting.pop() {
            Some(Value::Text(text)) => texts.push(text.as_str()),
            Some(Value::Join(parts) | Value::Any(parts)) => waiting.extend(parts),
            Some(Value::Setting(_, default)) => waiting.push(default),
            Some(Value::Var(at)) => waiting.push(&facts.bindings[*at as usize].value),
            Some(Value::Name(name)) => {
                waiting.extend(
                    facts.bindings.iter().filter(|own| own.name == *name).map(|own| &own.value),
                );
            }
            _ => {}
        }
    }
    texts
}
