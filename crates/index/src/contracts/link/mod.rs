//! Joins the facts of every repository into a map.
//!
//! Names are resolved inside each repository (`symbols`, `evaluate`, `prefixes`), addresses across
//! them (`directory`), and then each kind of contract is matched by its own module.

mod builder;
mod calls;
mod directory;
mod evaluate;
mod findings;
mod graphql;
mod http;
mod messages;
mod prefixes;
mod routes;
mod rpc;
mod settings;
mod shared;
mod symbols;
mod text;

use super::facts::{RepoFacts, Role, Rpc, Site};
use super::map::Map;
use builder::Builder;
use directory::Directory;
use evaluate::Evaluator;
pub(super) use findings::findings;
use settings::Settings;
use symbols::Symbols;

/// A line of a file of a repository, by their positions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Place {
    repo: usize,
    file: usize,
    line: u32,
}

/// A site, and where it is.
#[derive(Clone, Copy)]
struct Found<'a> {
    at: Place,
    site: &'a Site,
}

struct System<'a> {
    repos: &'a [RepoFacts],
    symbols: Vec<Symbols<'a>>,
    directory: Directory<'a>,
    settings: Settings<'a>,
}

pub fn link(repos: &[RepoFacts]) -> Map {
    link_remembering(repos, &[])
}

/// Also recognises calls of `former` RPCs, which no `.proto` file declares any more.
pub(super) fn link_remembering(repos: &[RepoFacts], former: &[&Rpc]) -> Map {
    let system = System::new(repos);
    let mut map = Builder::new(repos, &system.directory);
    rpc::link(&system, former, &mut map);
    graphql::link(&system, &mut map);
    messages::link(&system, &mut map);
    shared::link(&system, &mut map);
    // Last, because a bare address is an edge only where nothing more exact is.
    http::link(&system, &mut map);
    map.finish()
}

impl<'a> System<'a> {
    fn new(repos: &'a [RepoFacts]) -> Self {
        let directory = Directory::new(repos);
        let settings = Settings::new(repos, &directory);
        Self { repos, symbols: repos.iter().map(Symbols::new).collect(), directory, settings }
    }

    fn sites(&self, wanted: impl Fn(Role) -> bool + Copy) -> impl Iterator<Item = Found<'a>> {
        sites(self.repos, wanted)
    }

    fn evaluator(&self, found: Found<'a>) -> Evaluator<'_, 'a> {
        Evaluator::new(self, found.at, found.site.function)
    }

    /// Each name that the site can have and that is known in full.
    fn names(&self, found: Found<'a>) -> Vec<String> {
        let texts = self.evaluator(found).texts(&found.site.name);
        texts.into_iter().filter(|text| text.is_whole()).map(|text| text.text).collect()
    }
}

fn sites(
    repos: &[RepoFacts],
    wanted: impl Fn(Role) -> bool + Copy,
) -> impl Iterator<Item = Found<'_>> {
    repos.iter().enumerate().flat_map(move |(repo, facts)| {
        facts.files.iter().enumerate().flat_map(move |(file, (_, facts))| {
            let sites = facts.sites.iter().filter(move |site| wanted(site.role));
            sites.map(move |site| Found { at: Place { repo, file, line: site.line }, site })
        })
    })
}
