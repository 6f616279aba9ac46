//! `check`, for a workflow and for each kind of file that jobs read.

use std::path::Path;

use kapell_engine::{AgentCalls, Found, Problem, Problems, Resource};
use kapell_jobs::chains::{Allowlist, Chain, Decision, Skill};
use kapell_jobs::tasks::Session;
use kapell_runtime::json::Document;
use kapell_runtime::role::Role;
use serde::Serialize;

use crate::chains::Shelves;
use crate::project::{Project, repo_names};
use crate::protocols::{Source, locate};
use crate::{Env, Error};

#[derive(Debug, Default, Serialize)]
pub struct Checked {
    pub ok: bool,
    /// `workflow`, `protocol`, `chain`, `session`, `allowlist`, `routing decision`, `skill` or `agent`.
    pub kind: &'static str,
    /// Its name.
    pub workflow: Option<String>,
    /// Its steps, phases, tasks or names.
    pub steps: usize,
    /// The most that a run can make, not counting the turns that mend an answer.
    pub agent_calls: Option<AgentCalls>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

type Verdict = Result<Checked, Problems>;

pub fn check(env: &Env, target: &str) -> Result<Checked, Error> {
    let project = Project::open(env)?;
    let finder = project.finder();
    let path = env.dir.join(target);
    let read = || finder.read(target, true).map_err(Error::usage);
    let lies_in = |folders: &[&str]| {
        let nearest = path.iter().rev().filter_map(|part| part.to_str()).find(|part| {
            ["agents", "agent", "roles", "skills", "skill", "commands", "command"].contains(part)
        });
        nearest.is_some_and(|folder| folders.contains(&folder))
    };
    let (kind, verdict) = match path.extension().and_then(|it| it.to_str()) {
        Some("json" | "jsonc") if let Some(found) = json(env, &project, &path, &read()?) => found,
        Some("md") if path.ends_with("SKILL.md") || lies_in(&["skills", "skill"]) => {
            ("skill", skill(&read()?))
        }
        Some("md") if lies_in(&["agents", "agent", "roles"]) => {
            ("agent", Role::read(&read()?).map(|_| sound(target, 0)).map_err(Problems::from))
        }
        _ if let Some((name, file)) = locate(&finder, target)? => {
            ("protocol", protocol(env, &project, &name, &file)?)
        }
        None if let Some(file) = chain_named(env, &project, target)? => {
            ("chain", chain(env, &project, target, &file))
        }
        _ => ("workflow", workflow(&project, target)?),
    };
    Ok(Checked {
        kind,
        ..verdict.unwrap_or_else(|it| Checked { problems: it.0, ..Checked::default() })
    })
}

fn sound(name: &str, steps: usize) -> Checked {
    Checked { ok: true, workflow: Some(name.to_owned()), steps, ..Checked::default() }
}

fn workflow(project: &Project, target: &str) -> Result<Verdict, Error> {
    let program = match project.finder().load(target) {
        Ok(loaded) => loaded.program,
        Err(kapell_runtime::Error::Workflow(problems)) => return Ok(Err(problems)),
        Err(error) => return Err(error.into()),
    };
    let known = repo_names(&project.layout);
    let misspelt: Problems = program.unknown_repos(&known).map(|(_, problem)| problem).collect();
    if !misspelt.0.is_empty() {
        return Ok(Err(misspelt));
    }
    Ok(Ok(Checked {
        agent_calls: Some(program.agent_calls.clone()),
        warnings: program.warnings.clone(),
        ..sound(&program.name, program.nodes().filter(|(_, node)| !node.id.is_empty()).count())
    }))
}

/// Known by its keys, or else by its name. A workflow may be JSON too, and gives `None`.
fn json(
    env: &Env,
    project: &Project,
    path: &Path,
    file: &Found,
) -> Option<(&'static str, Verdict)> {
    let value = match Document::parse(file) {
        Ok(document) => document.value,
        Err(problem) => return Some(("file", Err(problem.into()))),
    };
    let stem = path.file_stem()?.to_str()?;
    let is = |name: &str, keys: &[&str]| {
        stem.starts_with(name) || keys.iter().any(|key| value.get(key).is_some())
    };
    Some(if value.get("steps").is_some() {
        return None;
    } else if is("chain_definition", &["phases", "chain_name"]) {
        let folder = path.parent().filter(|it| it.ends_with("config")).and_then(Path::parent);
        let name = folder.and_then(Path::file_name).and_then(|it| it.to_str()).unwrap_or(stem);
        ("chain", chain(env, project, name, file))
    } else if is("executable_skills", &["allowed_skills"]) {
        ("allowlist", Allowlist::parse(file).map(|names| sound(&file.path, names.0.len())))
    } else if is("routing", &["selected_skill", "routing_decision"]) {
        ("routing decision", Decision::parse(file).map(|_| sound(&file.path, 0)))
    } else if Session::is_one(&value) || stem == "session" {
        ("session", Session::parse(file).map(|session| sound(&file.path, session.tasks.len())))
    } else {
        return None;
    })
}

fn chain_named(env: &Env, project: &Project, name: &str) -> Result<Option<Found>, Error> {
    let finder = project.finder();
    if env.dir.join(name).is_file()
        || finder.names(Resource::Workflow, "").iter().any(|it| it == name)
    {
        return Ok(None);
    }
    let shelves = Shelves::open(env, finder);
    shelves.all.get(name).map_or(Ok(None), |installed| shelves.read(installed, &installed.chain))
}

/// What is installed and allowed differs from machine to machine, so that gives only warnings.
fn chain(env: &Env, project: &Project, name: &str, file: &Found) -> Verdict {
    let (chain, mut warnings) = Chain::parse(file, name)?;
    let (document, shelves) = (Document::parse(file)?, Shelves::open(env, project.finder()));
    let allowed = shelves.allowlist(None).map(|it| it.names).unwrap_or_default().0;
    for (index, phase) in chain.phases.iter().enumerate() {
        let Some(skill) = &phase.skill else { continue };
        let barred =
            (!allowed.contains(skill)).then(|| format!("`{skill}` is not in your allowlist"));
        let trouble = shelves.skill_file(skill).err().or(barred);
        warnings.extend(trouble.map(|it| document.problem(&format!("/phases/{index}/skill"), it)));
    }
    Ok(Checked { warnings, ..sound(&chain.name, chain.phases.len()) })
}

fn skill(file: &Found) -> Verdict {
    match Skill::check(file) {
        (problems, warnings) if problems.is_empty() => {
            Ok(Checked { warnings, ..sound(&file.path, 0) })
        }
        (problems, _) => Err(Problems(problems)),
    }
}

/// It calls no model. Once a workflow has been approved for it, that is checked too.
fn protocol(env: &Env, project: &Project, name: &str, file: &Found) -> Result<Verdict, Error> {
    let Source { protocol, warnings, cache } =
        match Source::read(env, &project.finder(), name, file) {
            Ok(source) => source,
            Err(problems) => return Ok(Err(problems)),
        };
    let compiled =
        cache.is_file().then(|| workflow(project, &cache.to_string_lossy())).transpose()?;
    Ok(compiled.transpose().map(|compiled| Checked {
        warnings,
        agent_calls: compiled.and_then(|it| it.agent_calls),
        ..sound(name, protocol.steps.len())
    }))
}
