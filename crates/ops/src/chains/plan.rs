//! `chain`: all that is settled before a phase runs. A dry run prints just this.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use kapell_engine::{Found, Hash};
use kapell_jobs::chains::events::{POLICY_TOPIC, Teller};
use kapell_jobs::chains::{Chain, Decision, Kind, Phase, Risk, Skill, workflow};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Log, Shelves};
use crate::project::Project;
use crate::runs::{Budget, Errand, Options, Start};
use crate::{Env, Error, files};

/// Cached tokens count, and an agent with tools reads its conversation again at every call.
const USUAL_CAP: u64 = 10_000_000;

#[derive(Default)]
pub struct Request {
    pub decision: Decision,
    pub chain_id: Option<String>,
    /// Ask nothing: neither about high risk, nor at the gates.
    pub auto_approve: bool,
    pub max_tokens: Option<u64>,
    /// For each phase.
    pub timeout: Option<Duration>,
    pub allowlist: Option<PathBuf>,
    pub apply: bool,
}

#[derive(Serialize)]
pub struct Plan {
    pub chain_id: String,
    pub chain_name: String,
    pub phases: Vec<PlannedPhase>,
    /// The skill and the file that Phase 0 read, and its length.
    pub phase0: Value,
    /// What is marked as high risk.
    pub risks: Vec<String>,
    pub auto_approve: bool,
    pub budget: Option<Budget>,
    /// The skills that the allowlist lacks.
    pub blocked: Vec<String>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    allowlist: PathBuf,
    #[serde(skip)]
    start: Start,
    #[serde(skip)]
    log: Log,
}

#[derive(Serialize)]
pub struct PlannedPhase {
    #[serde(flatten)]
    pub phase: Phase,
    pub skill_file: Option<String>,
    /// Why its skill cannot be read.
    pub missing: Option<String>,
}

/// Reads a routing decision.
pub fn decision(json: &str) -> Result<Decision, Error> {
    Decision::parse(&Found { path: "--routing-decision".into(), text: json.into() })
        .map_err(Error::usage)
}

pub fn plan(env: &Env, flags: &Options, request: Request) -> Result<Plan, Error> {
    let mut decision = request.decision;
    if decision.selects_nothing() {
        return Err(Error::usage("the routing decision selects no skill")
            .hint("find one with `kapell skills match TEXT`"));
    }
    let project = Project::open(env)?;
    let shelves = Shelves::open(env, project.finder());
    let name = decision.selected_skill.clone();
    let installed = shelves.get(&name)?;
    let definition = shelves.read(installed, &installed.chain)?;
    let (mut chain, slips) = match &definition {
        Some(file) => Chain::parse(file, &name).map_err(Error::usage)?,
        None => (Chain::of_skill(&name), Vec::new()),
    };
    let own = shelves.skill(&name).unwrap_or_default();
    decision.risk = decision.risk.max(own.risk);

    let model = flags.model.clone().or(env.var("SKILL_DISPATCH_MODEL").map(str::to_owned));
    let may_prefer = model.is_none() && project.options.model.is_none();
    let cast = |phase: &mut Phase| cast(&shelves, phase, may_prefer.then_some(&own));
    let phases: Vec<PlannedPhase> = chain.phases.iter_mut().map(cast).collect();

    let has_context = decision.decision == Kind::Sequence || decision.risk == Risk::High;
    let context = if has_context { read_context(&shelves, &decision)? } else { None };
    let permitted = shelves.allowlist(request.allowlist.as_deref())?;
    // The user's own chain may go by its `chain_name`. A workspace's could claim any.
    let goes_by =
        Some(&chain.name).filter(|it| installed.trusted && permitted.names.0.contains(*it));
    let needed = [
        Some(goes_by.unwrap_or(&name)),
        decision.phase0_skill.as_ref().filter(|_| context.is_some()),
    ];
    let needed = needed.into_iter().flatten().chain(chain.phases.iter().flat_map(|it| &it.skill));
    let mut blocked: Vec<String> =
        needed.filter(|it| !permitted.names.0.contains(*it)).cloned().collect();
    blocked.sort();
    blocked.dedup();

    let risky = chain.phases.iter().filter(|phase| phase.risk == Risk::High);
    let risks = risky.map(|phase| format!("phase {}: {}", phase.number, phase.name));
    let risks: Vec<String> =
        (decision.risk == Risk::High).then(|| name.clone()).into_iter().chain(risks).collect();
    let by_variable = env.var("SKILL_ORCHESTRATOR_AUTO_APPROVE").map(str::to_lowercase);
    let auto_approve =
        request.auto_approve || matches!(by_variable.as_deref(), Some("1" | "true" | "yes"));
    let chain_id = chain_id(env, request.chain_id)?;
    let budget =
        (request.max_tokens.map(Budget::Tokens).or(flags.budget).or(project.options.budget))
            .or(Some(Budget::Tokens(USUAL_CAP)));
    let (skill, target) = decision.context();
    let phase0 = json!(context.as_ref().map(|text| {
        json!({ "phase0_skill": skill, "target": target, "artifact_chars": text.chars().count() })
    }));

    let inputs = [
        ("query", json!(decision.query)),
        ("chain_id", json!(chain_id)),
        ("chain_name", json!(chain.name)),
        ("phases", json!(chain.phases)),
        ("phase0", phase0.clone()),
        ("context", json!(context.as_deref().unwrap_or_default())),
        ("risks", json!(risks)),
        ("auto_approve", json!(auto_approve)),
        ("timeout", json!(request.timeout.map(|limit| limit.as_secs_f64()))),
    ];
    let start =
        Start { options: Options { model, budget, ..Options::default() }, ..Start::of("", inputs) };
    let skipped = phases.iter().filter(|it| it.phase.skipped).map(|it| {
        format!(
            "phase {} is optional, and is skipped: {}",
            it.phase.number,
            it.missing.as_deref().unwrap_or_default()
        )
    });
    let warnings = slips.iter().map(ToString::to_string).chain(skipped).collect();
    let teller = Teller {
        chain_id: chain_id.clone(),
        is_chain: definition.is_some(),
        has_context: context.is_some(),
        policies: shelves.policies(POLICY_TOPIC).len(),
        chain: chain.clone(),
        decision,
    };
    let log = Log { file: shelves.event_log(), teller, apply: request.apply };
    let (chain_name, allowlist) = (chain.name, permitted.file);
    Ok(Plan {
        chain_id,
        chain_name,
        phases,
        phase0,
        risks,
        auto_approve,
        budget,
        blocked,
        warnings,
        allowlist,
        start,
        log,
    })
}

impl Plan {
    /// Why the allowlist does not let it run.
    pub fn refusal(&self) -> Option<Error> {
        let names = (!self.blocked.is_empty()).then(|| self.blocked.join(", "))?;
        let file = self.allowlist.display();
        let hint = match self.allowlist.exists() {
            true => {
                format!("read them, then add those that you trust to `allowed_skills` in {file}")
            }
            false => format!(
                "read them, and if you trust them, create {file} with:\n  {}",
                serde_json::json!({ "allowed_skills": self.blocked })
            ),
        };
        Some(
            Error::usage(format!("nothing was run, because the allowlist lacks: {names}"))
                .hint(hint),
        )
    }

    /// Why a mandatory phase could not run.
    pub fn gap(&self) -> Option<Error> {
        let gaps = self.phases.iter().filter(|it| !it.phase.skipped).filter_map(|it| {
            Some(format!("phase {} cannot run: {}", it.phase.number, it.missing.as_ref()?))
        });
        let gaps = Some(gaps.collect::<Vec<_>>().join("\n")).filter(|gaps| !gaps.is_empty())?;
        Some(Error::usage(gaps).hint("install each skill as ~/.agents/skills/NAME/SKILL.md"))
    }

    pub fn start(self, env: &Env) -> Result<Start, Error> {
        if self.log.teller.decision.query.trim().is_empty() {
            return Err(Error::usage("the request is blank")
                .hint("say what you want after the skill's name, or in the decision's `query`"));
        }
        if let Some(refusal) = self.refusal() {
            // A log that cannot be written must not hide the refusal.
            let _ = self.log.append(&self.log.teller.refusals(Timestamp::now(), &self.blocked));
            return Err(refusal);
        }
        self.gap().map_or(Ok(()), Err)?;
        if self.auto_approve {
            crate::runs::refuse_steps(env)?;
        }
        let text = workflow(&self.log.teller.chain);
        let file = env.home.join(format!("chains/{:.16}.yaml", Hash::of(&text)));
        files::replace(&file, &text)?;
        let errand = Some(Errand::Chain(Box::new(self.log)));
        Ok(Start { workflow: file.display().to_string(), errand, ..self.start })
    }
}

/// Finds the phase's skill. `lead` is the chain's own, and is given where skills may choose their model.
fn cast(shelves: &Shelves, phase: &mut Phase, lead: Option<&Skill>) -> PlannedPhase {
    let (file, missing) = match phase.skill.as_deref().map(|name| shelves.skill_file(name)) {
        Some(Err(error)) => (None, Some(error)),
        found => (found.and_then(Result::ok), None),
    };
    let preferred = file.as_ref().and_then(|file| Skill::read("", file).preferred_model);
    phase.model = lead.and_then(|lead| preferred.or(lead.preferred_model.clone()));
    phase.skipped = missing.is_some() && !phase.mandatory;
    PlannedPhase { phase: phase.clone(), skill_file: file.map(|it| it.path.to_string()), missing }
}

/// Phase 0. Only the user's own skills are looked in, and a missing file is no error.
fn read_context(shelves: &Shelves, decision: &Decision) -> Result<Option<String>, Error> {
    let (skill, target) = decision.context();
    let paths = [format!("my-portfolio/{target}"), target.to_owned()];
    let path = paths.iter().find_map(|path| shelves.users_file(skill, path));
    let file = path.map(|path| shelves.finder.read(&path.to_string_lossy(), true)).transpose();
    Ok(file.map_err(Error::usage)?.map(|file| file.text.trim().to_owned()))
}

fn chain_id(env: &Env, given: Option<String>) -> Result<String, Error> {
    let fresh =
        || format!("{:.8}", Hash::of(format!("{} {}", Timestamp::now(), std::process::id())));
    let id = given.or(env.var("SKILL_DISPATCH_CHAIN_ID").map(str::to_owned)).unwrap_or_else(fresh);
    if id.is_empty()
        || id.len() > 128
        || id.contains(|it: char| it.is_whitespace() || it.is_control())
    {
        return Err(Error::usage("a chain id is one word of at most 128 bytes"));
    }
    Ok(id)
}
