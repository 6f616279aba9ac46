//! `skills list`, `skills match` and `skills draft`.

use std::path::PathBuf;

use kapell_jobs::chains::events::POLICY_TOPIC;
use kapell_jobs::chains::{Chain, Decision, Match, Risk, Skill, Wanted, shortlist};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Shelves;
use super::installed::Installed;
use crate::project::Project;
use crate::runs::{Conclusion, Errand, Options, Start};
use crate::{Env, Error, files};

const DRAFT_FILE: &str = "chain_definition.draft.json";

#[derive(Serialize)]
pub struct Listed {
    #[serde(flatten)]
    pub skill: Skill,
    /// Present for a chain.
    pub phases: Option<usize>,
    pub allowed: bool,
    /// `missing_chain_definition`, `broken_chain_definition` or `unreadable`.
    pub issues: Vec<&'static str>,
}

#[derive(Serialize)]
pub struct Packet {
    pub query: String,
    pub intent_used_for_matching: String,
    /// The workspace's policies on routing, for whoever makes the last choice.
    pub policy: Vec<String>,
    pub shortlist: Vec<Match>,
    pub routing_decision: Decision,
    /// Whether the allowlist has the selected skill.
    pub allowed: bool,
}

pub fn list(env: &Env) -> Result<Vec<Listed>, Error> {
    let project = Project::open(env)?;
    listing(&Shelves::open(env, project.finder()))
}

fn listing(shelves: &Shelves) -> Result<Vec<Listed>, Error> {
    let allowed = shelves.allowlist(None)?.names.0;
    let listed = |(name, installed): (&String, &Installed)| {
        let file = shelves.read(installed, &installed.chain).ok().flatten();
        let chain = file.and_then(|file| Chain::parse(&file, name).ok()).map(|(chain, _)| chain);
        let known = shelves.skill(name);
        let issues = [
            (
                "missing_chain_definition",
                installed.chain.is_none() && known.as_ref().is_some_and(|it| it.wants_chain),
            ),
            ("broken_chain_definition", installed.chain.is_some() && chain.is_none()),
            ("unreadable", installed.skill.is_some() && known.is_none()),
        ];
        let skill = known.unwrap_or_else(|| Skill {
            name: name.clone(),
            description: match shelves.read(installed, &installed.skill) {
                Err(unreadable) => unreadable.message,
                Ok(_) => chain.as_ref().map(|it| it.description.clone()).unwrap_or_default(),
            },
            location: installed.skill.clone().or(installed.chain.clone()).unwrap_or_default(),
            risk: Risk::Medium,
            ..Skill::default()
        });
        Listed {
            skill,
            allowed: allowed.contains(name)
                || installed.trusted && chain.as_ref().is_some_and(|it| allowed.contains(&it.name)),
            phases: chain.map(|chain| chain.phases.len()),
            issues: issues
                .into_iter()
                .filter_map(|(issue, holds)| holds.then_some(issue))
                .collect(),
        }
    };
    Ok(shelves.all.iter().map(listed).collect())
}

pub fn recommend(env: &Env, wanted: &Wanted) -> Result<Packet, Error> {
    if wanted.query.trim().is_empty() {
        return Err(
            Error::usage("the request is blank").hint("say in a few words what you want done")
        );
    }
    let project = Project::open(env)?;
    let shelves = Shelves::open(env, project.finder());
    let listed = listing(&shelves)?;
    let (shortlist, decision) = shortlist(listed.iter().map(|it| &it.skill), wanted);
    Ok(Packet {
        query: wanted.query.clone(),
        intent_used_for_matching: wanted.intent.clone().unwrap_or_else(|| wanted.query.clone()),
        policy: shelves.policies(POLICY_TOPIC),
        shortlist,
        allowed: listed.iter().any(|it| it.allowed && it.skill.name == decision.selected_skill),
        routing_decision: decision,
    })
}

/// Where a draft goes. It is never installed: a person does that.
#[derive(Serialize, Deserialize)]
pub struct Proposal {
    folder: PathBuf,
}

/// An earlier draft may hold a person's edits, so only `force` replaces it.
pub fn draft(env: &Env, name: &str, force: bool) -> Result<Start, Error> {
    let project = Project::open(env)?;
    let shelves = Shelves::open(env, project.finder());
    let installed = shelves.get(name)?;
    let file = shelves.read(installed, &installed.skill)?;
    let file =
        file.ok_or_else(|| Error::usage(format!("`{name}` has no SKILL.md to draft from")))?;
    let folder = shelves.data().join("chain_proposals").join(name);
    if !force && folder.join(DRAFT_FILE).exists() {
        let message = format!("{} exists already", folder.join(DRAFT_FILE).display());
        return Err(Error::usage(message).hint("use --force to replace it"));
    }
    let others =
        shelves.all.keys().filter(|other| *other != name).filter_map(|it| shelves.skill(it));
    let others = others.filter(|skill| skill.lifecycle != "archived");
    let others: Vec<_> =
        others.map(|it| json!({ "name": it.name, "description": it.description })).collect();
    let inputs = [("name", json!(name)), ("skill", json!(file.text)), ("skills", json!(others))];
    Ok(Start {
        options: Options {
            model: env.var("SKILL_DISPATCH_MODEL").map(str::to_owned),
            ..Options::default()
        },
        errand: Some(Errand::Draft(Proposal { folder })),
        ..Start::of("skills-draft", inputs)
    })
}

impl Proposal {
    pub(crate) fn save(&self, run: &Conclusion, tell: &mut dyn FnMut(&str)) -> Result<(), Error> {
        let texts =
            [(DRAFT_FILE, run.result["definition"].as_str()), ("REVIEW.md", run.report.as_deref())];
        for (name, text) in texts {
            files::replace(&self.folder.join(name), text.unwrap_or_default())?;
            tell(&format!("wrote {}", self.folder.join(name).display()));
        }
        Ok(())
    }
}
