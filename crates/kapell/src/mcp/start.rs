//! `start_run`: from a job's name and arguments to the operation that starts it.

use std::mem::take;

use kapell_ops::chains::{self, Decision, Request};
use kapell_ops::deliver::{self, Deliver, Tests};
use kapell_ops::fix::{self, Fix};
use kapell_ops::runs::{self, MOST_JOBS, Options, RunStatus, Start};
use kapell_ops::{Error, knowledge, source, tasks, triage, workflows};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::tool::Call;

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Job {
    Triage,
    Deliberate,
    Ask,
    Graph,
    Fix,
    Deliver,
    Do,
    Dispatch,
    Summarize,
    Chain,
    Run,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Starting {
    /// triage: a ticket to a change plan. deliberate: an incident to its root cause. ask: a question
    /// about the code. graph: summarise the repositories. fix: find a bug's cause, fix it and prove
    /// the fix. deliver: spec, plan, build and verify an item. do: split a request into tasks, and do
    /// them. dispatch, summarize: do the tasks in state/session.json, and write their answer. chain:
    /// the skill chain in name. run: the workflow or Markdown protocol in name.
    job: Job,
    /// The ticket, incident or request, in the person's own words.
    text: Option<String>,
    /// For chain and run: a name, or a workflow's file.
    name: Option<String>,
    /// For run: the workflow's other inputs.
    inputs: Option<Map<String, Value>>,
    /// For ask, graph, fix and deliver: only this repository.
    repo: Option<String>,
    /// For deliver: the run of triage whose plan to build. For ask: the run to follow up.
    from: Option<String>,
    /// For fix and deliver: a GitHub issue's number or address, to take the text from.
    ticket: Option<String>,
    /// For fix and deliver: the test command, if it is not to be detected.
    test: Option<String>,
    /// For fix: a command that must fail before the fix, and pass after it.
    repro: Option<String>,
    /// For triage: report from the index alone, with no agents.
    #[serde(default)]
    no_model: bool,
    /// For do: have the person approve the plan first.
    #[serde(default)]
    review: bool,
    /// For graph: also the summaries that are current.
    #[serde(default)]
    rebuild: bool,
    /// Only those that the person asks for.
    #[serde(default)]
    options: Choices,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Choices {
    backend: Option<String>,
    model: Option<String>,
    /// How many steps run at a time.
    jobs: Option<u32>,
    /// Such as "$5", or "2M" for tokens.
    budget: Option<String>,
    /// Such as "20m".
    timeout: Option<String>,
    /// A git ref to work on, instead of the files on disk.
    #[serde(rename = "ref")]
    git_ref: Option<String>,
}

impl Choices {
    pub fn options(self) -> Result<Options, Error> {
        let Self { backend, model, jobs, budget, timeout, git_ref } = self;
        if jobs.is_some_and(|jobs| !(1..=MOST_JOBS).contains(&jobs)) {
            return Err(Error::usage(format!("jobs must be from 1 to {MOST_JOBS}")));
        }
        let budget = budget.map(|budget| budget.parse()).transpose().map_err(Error::usage)?;
        let timeout = timeout.map(|limit| runs::parse_duration(&limit)).transpose();
        let timeout_seconds = timeout.map_err(Error::usage)?.map(|limit| limit.as_secs_f64());
        Ok(Options { backend, model, jobs, budget, timeout_seconds, git_ref, ..Options::default() })
    }
}

impl Starting {
    /// An argument that the job did not take. Passing over it would run something else than was asked.
    fn left_over(&self) -> Option<&'static str> {
        let given = [
            ("text", self.text.as_ref().is_some_and(|text| !text.is_empty())),
            ("name", self.name.is_some()),
            ("inputs", self.inputs.as_ref().is_some_and(|inputs| !inputs.is_empty())),
            ("repo", self.repo.is_some()),
            ("from", self.from.is_some()),
            ("ticket", self.ticket.is_some()),
            ("test", self.test.is_some()),
            ("repro", self.repro.is_some()),
            ("no_model", self.no_model),
            ("review", self.review),
            ("rebuild", self.rebuild),
        ];
        given.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
    }

    fn text(&mut self) -> String {
        self.text.take().unwrap_or_default()
    }

    fn name(&mut self) -> Result<String, Error> {
        self.name.take().ok_or_else(|| {
            Error::usage("this job needs a name")
                .hint("give `name`: the skill of a chain, or the file or name of a workflow")
        })
    }

    fn tests(&mut self) -> Tests {
        Tests {
            commands: Vec::from_iter(self.test.take()),
            repos: Vec::from_iter(self.repo.take()),
        }
    }
}

pub fn start(&Call { env, .. }: &Call, mut asked: Starting) -> Result<Value, Error> {
    let options = take(&mut asked.options).options()?;
    let planning = tasks::Choices { model: options.model.clone(), ..tasks::Choices::default() };
    let start = match asked.job {
        Job::Triage => {
            let agents = !take(&mut asked.no_model) && runs::has_backend(env, &options)?;
            triage::triage(env, asked.text(), agents)?
        }
        Job::Deliberate => triage::deliberate(env, &options, asked.text(), false)?,
        Job::Ask => {
            let (text, repo, run) = (asked.text(), asked.repo.take(), asked.from.take());
            triage::ask(env, &options, triage::Question { text, repo, run })?
        }
        Job::Graph => {
            let (repo, rebuild) = (asked.repo.take(), take(&mut asked.rebuild));
            match knowledge::graph(env, &options, repo.as_deref(), rebuild)?.start {
                Some(start) => start,
                None => return Ok(json!({ "run": null, "status": RunStatus::Done })),
            }
        }
        Job::Fix => {
            let (issue, tests) = (asked.text(), asked.tests());
            let (ticket, repro) = (asked.ticket.take(), asked.repro.take());
            fix::fix(env, Fix { issue, ticket, tests, repro, ..Fix::default() })?
        }
        Job::Deliver => {
            let (item, tests) = (asked.text(), asked.tests());
            source::require_readable(env, &item)?;
            let (ticket, from) = (asked.ticket.take(), asked.from.take());
            deliver::deliver(env, Deliver { item, ticket, from, tests, ..Deliver::default() })?
        }
        Job::Do => {
            let choices = tasks::Choices { review: take(&mut asked.review), ..planning };
            tasks::run(env, &choices, asked.text())?
        }
        Job::Dispatch => tasks::dispatch(env, &planning)?,
        Job::Summarize => tasks::summarize(env, &planning)?,
        Job::Chain => {
            let (selected_skill, query) = (asked.name()?, asked.text());
            let decision = Decision { selected_skill, query, ..Decision::default() };
            let mut plan = chains::plan(env, &options, Request { decision, ..Request::default() })?;
            Start { warnings: take(&mut plan.warnings), ..plan.start(env)? }
        }
        Job::Run => {
            let workflow = asked.name()?;
            workflows::require_own(env, &workflow)?;
            let text = asked.text.take().filter(|text| !text.is_empty());
            Start {
                workflow,
                text,
                inputs: asked.inputs.take().unwrap_or_default(),
                ..Start::default()
            }
        }
    };
    if let Some(argument) = asked.left_over() {
        return Err(Error::usage(
            format!("the job {:?} takes no {argument}", asked.job).to_lowercase(),
        ));
    }
    let mut prepared = runs::prepare(env, Start { options: options.over(start.options), ..start })?;
    let mut warnings = take(&mut prepared.warnings);
    warnings.extend(kapell_ops::knowledge::neighbours_left_out(env));
    let run = runs::detach(env, prepared.begin()?)?;
    Ok(json!({ "run": run, "status": RunStatus::Running, "warnings": warnings }))
}
