//! Who works on a ticket, and what the index tells each of them.

use std::collections::BTreeMap;

use kapell_index::contracts::{Kind, Usage};
use kapell_index::{Candidate, Commit, Lead, Routing};
use kapell_runtime::library::CallError;
use kapell_workspace::Profile;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::atlas::{Atlas, Spot, sites};
use super::desk::Turn;
use super::order::{Link, Order};
use super::report::Message;
use crate::Known;

/// A candidate less likely than this is not worth an agent, unless the first is not far ahead.
const WORTH_ASKING: f64 = 0.1;
const RUNNERS_UP: usize = 3;
/// Later leads are weaker, and their commits and contracts would crowd out those that matter.
const BEST_LEADS: usize = 3;
const COMMITS: usize = 3;
const CONTRACTS_INVOLVED: usize = 4;
const CONTRACTS_IN_BRIEF: usize = 20;

/// What the index alone makes of a ticket.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    pub text: String,
    /// Percent chance that the first owner is the right one.
    pub confidence: u8,
    pub keywords: Vec<String>,
    pub warnings: Vec<String>,
    /// The likely owners, best first.
    pub owners: Vec<Owner>,
    /// The best few that would be among them if there were room.
    pub cut: Vec<Owner>,
    /// The best few that are too unlikely to be among them.
    pub runners_up: Vec<Owner>,
    /// The contracts at the owners' leads, with both of their sides.
    pub contracts: Vec<Usage>,
    /// Of the owners and the parties to those contracts.
    pub order: Order,
    /// What goes before a repository's paths to make them relative to the workspace.
    pub folders: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    pub repo: String,
    pub score: f64,
    /// Percent chance that the change belongs here.
    pub likelihood: u8,
    pub reasons: Vec<String>,
    pub files: Vec<Lead>,
    /// The latest to touch those files.
    pub commits: Vec<Commit>,
    /// The team and contact that its context file gives.
    pub contact: Option<String>,
    pub depends_on: Vec<String>,
    pub used_by: Vec<String>,
}

/// What a specialist starts from.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Member {
    #[serde(flatten)]
    pub owner: Owner,
    /// Languages and frameworks.
    pub stack: Vec<String>,
    /// Those that it shares with other repositories, the most relevant first.
    pub contracts: Vec<Usage>,
    pub more_contracts: usize,
    /// Its context file, notes and summary. Empty before `init`.
    pub knowledge: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Team {
    pub members: Vec<Member>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Choose {
    pub text: String,
    /// The largest team.
    pub most: usize,
    /// The routing confidence from which one specialist works alone.
    pub alone_at: u8,
}

pub fn atlas(known: &Known) -> Result<Atlas<'_>, CallError> {
    let profiles = known.workspace.all().map(|repo| {
        Ok((repo.name.clone(), known.workspace.knowledge(repo).map_err(CallError::new)?.profile))
    });
    Ok(Atlas::new(known.index.map(), profiles.collect::<Result<_, _>>()?))
}

/// The likely owners. There may be none: a match is never guessed.
pub fn route(known: &Known, Choose { text, most, alone_at }: Choose) -> Result<Route, CallError> {
    let routing = routing(known, &text)?;
    let least =
        routing.candidates.first().map_or(0.0, |first| WORTH_ASKING.min(first.probability / 2.0));
    let worthy =
        routing.candidates.iter().take_while(|candidate| candidate.probability >= least).count();
    let size = if routing.confidence >= alone_at { 1 } else { worthy.max(2) };
    let mut candidates = routing.candidates.iter().map(Owner::from);
    let mut owners: Vec<Owner> = candidates.by_ref().take(most.clamp(1, size)).collect();
    let mut runners_up: Vec<Owner> = candidates.take(RUNNERS_UP).collect();
    let cut = runners_up.drain(..(size - owners.len()).min(runners_up.len())).collect();
    if let ([], [only]) = (&*owners, &*known.workspace.repos) {
        owners.push(Owner::unranked(&only.name, "it is the only repository"));
    }
    Ok(Route { cut, runners_up, ..describe(known, text, routing, owners)? })
}

/// Every repository, or only the one named, with the likeliest first.
pub fn everyone(known: &Known, text: String, only: Option<&str>) -> Result<Route, CallError> {
    let routing = routing(known, &text)?;
    let mut owners: Vec<Owner> = routing.candidates.iter().map(Owner::from).collect();
    let names: Vec<&str> = match only {
        Some(name) => vec![&known.workspace.repo(name).map_err(CallError::new)?.name],
        None => known.workspace.repos.iter().map(|repo| &*repo.name).collect(),
    };
    owners.retain(|owner| names.contains(&&*owner.repo));
    for name in names {
        if owners.iter().all(|owner| owner.repo != name) {
            owners.push(Owner::unranked(name, "the text does not point here"));
        }
    }
    describe(known, text, routing, owners)
}

pub fn brief(known: &Known, route: &Route) -> Result<Team, CallError> {
    members(known, route, route.owners.clone())
}

/// Those whom the first reports call for, while there is room. Routing often finds the service
/// that a ticket names and misses the one next to it.
pub fn recruit(
    known: &Known,
    route: &Route,
    reports: &[Turn<Message>],
    most: usize,
) -> Result<Team, CallError> {
    let links = atlas(known)?.links();
    let mut recruits: Vec<Owner> = Vec::new();
    for Turn { key, said, .. } in reports {
        let Some(report) = &said.report else { continue };
        let asked = said.questions.iter().flatten().filter(|_| !report.is_dismissal());
        let changed = report.changes.iter().filter_map(|change| change.repo.as_ref());
        for repo in report.suspects.iter().chain(changed).chain(asked.map(|asked| &asked.to)) {
            let is_new = route.owners.iter().chain(&recruits).all(|owner| owner.repo != *repo);
            let has_room = route.owners.len() + recruits.len() < most;
            if is_new && has_room && known.workspace.all().any(|known| known.name == *repo) {
                let mut recruit = Owner::unranked(repo, &format!("{key} called it in"));
                recruit.look_closer(known, &route.text, &links)?;
                recruits.push(recruit);
            }
        }
    }
    members(known, route, recruits)
}

fn routing(known: &Known, text: &str) -> Result<Routing, CallError> {
    let mut routing = known.index.route(text, &known.workspace.hints().map_err(CallError::new)?);
    routing.warnings.extend(known.workspace.routing_warnings(text));
    Ok(routing)
}

fn describe(
    known: &Known,
    text: String,
    Routing { confidence, keywords, warnings, .. }: Routing,
    mut owners: Vec<Owner>,
) -> Result<Route, CallError> {
    let atlas = atlas(known)?;
    let links = atlas.links();
    // Each runs git, and waits on it.
    owners.par_iter_mut().try_for_each(|owner| owner.look_closer(known, &text, &links))?;
    let spots: Vec<Spot> = owners.iter().flat_map(Owner::spots).collect();
    let contracts = involved(atlas.ranked(&spots, &keywords), owners.first());
    let mut parties: Vec<&str> = owners.iter().map(|owner| &*owner.repo).collect();
    for at in contracts.iter().filter(|usage| usage.kind != Kind::Env).flat_map(sites) {
        if !parties.contains(&&*at.repo) {
            parties.push(&at.repo);
        }
    }
    let order = Order::new(&parties, &[], &links);
    let folders = known.workspace.all().map(|repo| {
        let folder = if repo.path == "." { String::new() } else { format!("{}/", repo.path) };
        (repo.name.clone(), folder)
    });
    let folders = folders.collect();
    Ok(Route {
        text,
        confidence,
        keywords,
        warnings,
        owners,
        contracts,
        order,
        folders,
        ..Route::default()
    })
}

/// Those that bear on the ticket. Any change to a small service is near its few contracts, so they count too.
fn involved(ranked: Vec<(u32, Usage)>, first: Option<&Owner>) -> Vec<Usage> {
    let is_own = |usage: &Usage| {
        let is_first = |repo: &str| first.is_some_and(|owner| owner.repo == repo);
        !usage.kind.is_shared() && sites(usage).any(|at| is_first(&at.repo))
    };
    let is_small = ranked.iter().filter(|(_, usage)| is_own(usage)).count() <= CONTRACTS_INVOLVED;
    let involved =
        ranked.into_iter().filter(|(bearing, usage)| *bearing > 0 || is_small && is_own(usage));
    involved.map(|(_, usage)| usage).take(CONTRACTS_INVOLVED).collect()
}

fn members(known: &Known, route: &Route, owners: Vec<Owner>) -> Result<Team, CallError> {
    let atlas = atlas(known)?;
    let spots: Vec<Spot> = route.owners.iter().flat_map(Owner::spots).collect();
    let ranked = atlas.ranked(&spots, &route.keywords);
    let member = |owner: Owner| {
        let name = owner.repo.clone();
        let own = ranked.iter().filter(|(bearing, usage)| {
            (*bearing > 0 || usage.kind != Kind::Env) && sites(usage).any(|at| at.repo == name)
        });
        let contracts: Vec<Usage> =
            own.clone().take(CONTRACTS_IN_BRIEF).map(|(_, usage)| usage.clone()).collect();
        let stack = known.index.map().repo(&name).into_iter();
        Ok(Member {
            owner,
            stack: stack.flat_map(|repo| [&*repo.languages, &repo.frameworks].concat()).collect(),
            more_contracts: own.count() - contracts.len(),
            contracts,
            knowledge: knowledge(known, &name, &route.keywords)?,
        })
    };
    Ok(Team { members: owners.into_iter().map(member).collect::<Result<_, _>>()? })
}

fn written(known: &Known, repo: &str) -> Result<kapell_workspace::Knowledge, CallError> {
    let workspace = &known.workspace;
    workspace.repo(repo).and_then(|repo| workspace.knowledge(repo)).map_err(CallError::new)
}

fn knowledge(known: &Known, repo: &str, keywords: &[String]) -> Result<String, CallError> {
    let written = written(known, repo)?;
    let profile = Some(written.profile).filter(|profile| *profile != Profile::default());
    let parts = [
        written.summary.map(|summary| summary.block(repo, keywords)),
        profile.map(|profile| serde_json::json!(profile).to_string()),
        written.prose,
        written.notes,
    ];
    Ok(parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
}

impl From<&Candidate> for Owner {
    fn from(candidate: &Candidate) -> Self {
        Self {
            repo: candidate.repo.clone(),
            score: candidate.score,
            likelihood: (candidate.probability * 100.0).round() as u8,
            reasons: candidate.reasons.clone(),
            files: candidate.files.clone(),
            ..Self::default()
        }
    }
}

impl Owner {
    fn unranked(repo: &str, reason: &str) -> Self {
        Self { repo: repo.to_owned(), reasons: vec![reason.to_owned()], ..Self::default() }
    }

    fn look_closer(&mut self, known: &Known, text: &str, links: &[Link]) -> Result<(), CallError> {
        let providers = links.iter().filter(|link| link.consumer == self.repo);
        self.depends_on = providers.map(|link| link.provider.clone()).collect();
        let consumers = links.iter().filter(|link| link.provider == self.repo);
        self.used_by = consumers.map(|link| link.consumer.clone()).collect();
        if self.files.is_empty() {
            self.files = known.index.leads(text, &self.repo);
        }
        let paths: Vec<&str> = self.files.iter().take(BEST_LEADS).map(|lead| &*lead.path).collect();
        self.commits = known.index.recent_commits(&self.repo, &paths, COMMITS);
        self.contact = written(known, &self.repo)?.profile.owner.map(|owner| {
            let parts = [owner.team, owner.contact, owner.oncall];
            parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
        });
        Ok(())
    }

    fn spots(&self) -> impl Iterator<Item = Spot<'_>> {
        self.files.iter().take(BEST_LEADS).map(|lead| Spot {
            repo: &self.repo,
            path: &lead.path,
            line: lead.line,
        })
    }
}
