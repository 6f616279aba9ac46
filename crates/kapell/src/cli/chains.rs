//! `chain`, and `skills list|match|draft`.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use console::style;
use kapell_ops::chains::{
    self, Decision, Kind, Listed, Packet, Plan, PlannedPhase, Request, Risk, Wanted,
};
use kapell_ops::runs::{Start, parse_duration};
use kapell_ops::{Env, Error};

use super::input;
use super::layout::prose;
use super::output::{Exit, Output, plain, table};
use super::runs::{RunArgs, first_line, launch};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a chain of skills, or one skill, on a request
    Chain(Box<ChainArgs>),
    /// List, choose and draft skills and chains
    #[command(subcommand)]
    Skills(Skills),
}

#[derive(clap::Args)]
pub struct ChainArgs {
    /// An installed skill
    #[arg(required_unless_present = "routing_decision")]
    name: Option<String>,
    /// The request, or - for standard input
    text: Vec<String>,
    /// Take the skill and the request from what `skills match --json` printed; - reads standard input
    #[arg(long, value_name = "JSON", conflicts_with = "name")]
    routing_decision: Option<String>,
    /// The request, over the decision's own
    #[arg(long, value_name = "TEXT", conflicts_with = "text")]
    query: Option<String>,
    /// Give the agents your personal context file (identity.md) first
    #[arg(long)]
    phase0: bool,
    /// Do not stop for your approval, between phases or before a high-risk chain
    #[arg(long)]
    auto_approve: bool,
    /// Links this run's events to those of others
    #[arg(long, value_name = "ID")]
    chain_id: Option<String>,
    /// Pause once this many tokens are spent, cached ones too [default: 10000000]
    #[arg(long, value_name = "N", conflicts_with = "budget", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens_per_chain: Option<u64>,
    /// Fail a phase after this long, such as 600 or 10m
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    api_timeout: Option<Duration>,
    /// Use this executable_skills.json instead of your own
    #[arg(long, value_name = "FILE")]
    allowlist: Option<PathBuf>,
    /// Bring the changes into your files if the chain succeeds
    #[arg(long)]
    apply: bool,
    /// Take step results from FILE, and call no model
    #[arg(long, value_name = "FILE")]
    stubs: Option<String>,
    #[command(flatten)]
    args: RunArgs,
}

#[derive(clap::Subcommand)]
pub enum Skills {
    /// List the installed skills and chains
    List,
    /// Shortlist the skills that suit a request, with no model
    Match {
        /// The request, or - for standard input
        #[arg(required = true)]
        text: Vec<String>,
        /// An intent tag, such as generate_unit_tests
        #[arg(long)]
        intent: Option<String>,
        /// Leave out skills above this risk: low, medium or high
        #[arg(long, value_name = "RISK", default_value = "high")]
        max_risk: Risk,
        /// How many to list
        #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
        top_n: u16,
    },
    /// Have a model draft a chain from a skill's text, for you to review
    Draft {
        /// An installed skill
        name: String,
        /// Replace an earlier draft
        #[arg(long)]
        force: bool,
        /// Take step results from FILE, and call no model
        #[arg(long, value_name = "FILE")]
        stubs: Option<String>,
        #[command(flatten)]
        args: Box<RunArgs>,
    },
}

impl Command {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        match self {
            Self::Chain(chain) => chain.run(env, output),
            Self::Skills(Skills::List) => {
                output.show(&chains::list(env)?, |it| listing(it)).map(|()| Exit::Done)
            }
            Self::Skills(Skills::Match { text, intent, max_risk, top_n }) => {
                let wanted =
                    Wanted { query: input::text(&text)?, intent, max_risk, most: top_n.into() };
                output.show(&chains::recommend(env, &wanted)?, packet).map(|()| Exit::Done)
            }
            Self::Skills(Skills::Draft { name, force, stubs, args }) => {
                let start = chains::draft(env, &name, force || args.dry_run)?;
                launch(env, output, &args, Start { stubs, ..start })
            }
        }
    }
}

impl ChainArgs {
    fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        let mut decision = match self.routing_decision {
            Some(json) => chains::decision(&input::text(&[json])?)?,
            None => Decision {
                selected_skill: self.name.unwrap_or_default(),
                query: input::text(&self.text)?,
                ..Decision::default()
            },
        };
        decision.query = self.query.unwrap_or(decision.query);
        if self.phase0 && decision.decision == Kind::Handoff {
            decision.decision = Kind::Sequence;
        }
        let request = Request {
            decision,
            chain_id: self.chain_id,
            auto_approve: self.auto_approve,
            max_tokens: self.max_tokens_per_chain,
            timeout: self.api_timeout,
            allowlist: self.allowlist,
            apply: self.apply,
        };
        let plan = chains::plan(env, &self.args.options(), request)?;
        plan.warnings.iter().for_each(|warning| output.note(&format!("warning: {warning}")));
        if !self.args.dry_run {
            return launch(
                env,
                output,
                &self.args,
                Start { stubs: self.stubs, ..plan.start(env)? },
            );
        }
        output.show(&plan, preview)?;
        if plan.gap().is_some() {
            output.note("warning: a real run needs the skills that are not installed");
        }
        plan.refusal().map_or(Ok(Exit::Done), Err)
    }
}

fn preview(plan: &Plan) -> String {
    let budget =
        plan.budget.map(|budget| format!(", with a budget of {budget}")).unwrap_or_default();
    let mut text = format!("{} would run these phases{budget}.\n", plain(&plan.chain_name));
    if let Some(target) = plan.phase0["target"].as_str() {
        let _ = write!(text, "\n 0  reads {}", plain(target));
    }
    for PlannedPhase { phase, skill_file, missing } in &plan.phases {
        let note = |holds: bool, note: &str| holds.then(|| note.to_owned());
        let notes = [
            Some(
                phase
                    .skill
                    .clone()
                    .map_or_else(|| "a plain agent".to_owned(), |it| format!("skill {it}")),
            ),
            skill_file.clone(),
            note(missing.is_some(), "NOT INSTALLED"),
            note(
                phase.skill.as_ref().is_some_and(|it| plan.blocked.contains(it)),
                "NOT IN THE ALLOWLIST",
            ),
            phase.model.as_ref().map(|model| format!("model {model}")),
            note(phase.risk == Risk::High, "high risk"),
            note(!phase.mandatory, "optional"),
            note(phase.may_pass, "may not apply"),
            note(phase.must_change, "must change a file"),
            note(phase.forwards, "forwards its answer"),
            note(phase.gate.is_some() && !plan.auto_approve, "then asks you"),
        ];
        let notes = plain(&notes.into_iter().flatten().collect::<Vec<_>>().join(" · "));
        let (id, name) = (style(plain(&phase.id)).bold(), plain(&phase.name));
        let _ = write!(text, "\n{:>2}  {id}  {name}\n      {}", phase.number, style(notes).dim());
    }
    if !plan.risks.is_empty() && !plan.auto_approve {
        text += "\n\nIt is marked as high risk, so it asks before it begins.";
    }
    prose(&text)
}

fn listing(skills: &[Listed]) -> String {
    if skills.is_empty() {
        return "No skills are installed. Put each in ~/.agents/skills/NAME/SKILL.md.".to_owned();
    }
    let row = |Listed { skill, phases, allowed, issues }: &Listed| {
        let kind = phases.map_or_else(|| "skill".to_owned(), |phases| format!("chain of {phases}"));
        let issues: String =
            issues.iter().map(|issue| format!("[{}] ", issue.replace('_', " "))).collect();
        let about = format!("{issues}{}", first_line(&skill.description, 70));
        vec![
            first_line(&skill.name, 64),
            kind,
            skill.risk.to_string(),
            if *allowed { "yes" } else { "no" }.to_owned(),
            about,
        ]
    };
    table(
        &["SKILL", "KIND", "RISK", "ALLOWED", "DESCRIPTION"],
        &skills.iter().map(row).collect::<Vec<_>>(),
    )
}

fn packet(packet: &Packet) -> String {
    let rows = packet.shortlist.iter().map(|it| {
        let why: Vec<_> = it
            .breakdown
            .iter()
            .map(|(name, points)| format!("{} {points}", name.replace('_', " ")))
            .collect();
        vec![first_line(&it.skill, 64), it.score.to_string(), it.risk.to_string(), why.join(", ")]
    });
    let mut text = match rows.collect::<Vec<_>>() {
        rows if rows.is_empty() => String::new(),
        rows => table(&["SKILL", "SCORE", "RISK", "WHY"], &rows) + "\n",
    };
    packet.policy.iter().for_each(|policy| _ = writeln!(text, "Policy: {}", plain(policy)));
    let decision = &packet.routing_decision;
    if decision.selects_nothing() {
        text += "No skill suits it.\n";
    } else if !packet.allowed {
        let name = plain(&decision.selected_skill);
        let next = format!("`kapell chain {name} TEXT --dry-run` says what to add.");
        let _ = writeln!(text, "{}", prose(&format!("{name} is not in your allowlist. {next}")));
    } else {
        let _ = writeln!(text, "`kapell chain {} TEXT` runs it.", plain(&decision.selected_skill));
    }
    text + &plain(&format!("Routing decision: {}", serde_json::json!(decision)))
}
