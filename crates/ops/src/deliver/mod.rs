//! `deliver`. It checks its input and gives the run to start.

mod envelope;
mod impact;
mod item;

use kapell_jobs::deliver::Triaged;
use kapell_jobs::suites::{self, Wishes};
use kapell_jobs::triage::Work;
use kapell_runtime::inspect::Inspection;
use kapell_workspace::Workspace;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::project::Project;
use crate::runs::{self, Shown, Start, Wanted};
use crate::{Env, Error};
pub use envelope::{Envelope, check_envelope, is_envelope};
pub(crate) use impact::register;

#[derive(Debug, Default)]
pub struct Deliver {
    /// A backlog key, a file or a sentence.
    pub item: String,
    pub ticket: Option<String>,
    /// A run of `triage` or `deliberate` whose plan is built instead.
    pub from: Option<String>,
    pub tests: Tests,
    pub audit_rounds: Option<u32>,
}

#[derive(Debug, Default)]
pub struct Tests {
    /// Each `CMD` or `REPO=CMD`.
    pub commands: Vec<String>,
    /// The repositories to work on. None means all.
    pub repos: Vec<String>,
}

impl Tests {
    /// Finds the commands here, where a missing one is a usage error and no run has been made.
    pub(crate) fn inputs(self, env: &Env, optional: bool) -> Result<Value, Error> {
        let layout = Project::open(env)?.layout;
        let name = |repo: &String| Ok(Workspace::discover(&env.dir)?.repo(repo)?.name.clone());
        let repos: Vec<String> = self.repos.iter().map(name).collect::<Result<_, Error>>()?;
        let folder =
            env.dir.strip_prefix(&layout.root).unwrap_or("".as_ref()).display().to_string();
        let wishes = Wishes { test: self.commands, repos, folder, optional: Some(optional) };
        suites::find(&layout, &wishes)?;
        Ok(json!({"test": wishes.test, "repos": wishes.repos, "folder": wishes.folder}))
    }
}

pub fn deliver(env: &Env, request: Deliver) -> Result<Start, Error> {
    let Deliver { item, ticket, from, mut tests, audit_rounds } = request;
    let layout = Project::open(env)?.layout;
    let rounds = json!({ "audit_rounds": audit_rounds });
    let Some(from) = from else {
        let tests = tests.inputs(env, false)?;
        kapell_jobs::deliver::folders(&layout.root)?;
        let item = item::inputs(env, &layout.root, &item, ticket.as_deref())?;
        return Ok(start("deliver", [tests, item, rounds]));
    };
    let Shown { conclusion, inputs, .. } = earlier_run(env, &from)?;
    let (run, workflow, status) = (&conclusion.run, &conclusion.workflow, conclusion.status);
    let work = Work::deserialize(&conclusion.result).map_err(|_| {
        Error::usage(format!("run {run} is a {status} run of `{workflow}`, and has no plan"))
            .hint("name a finished run of `triage` or `deliberate`; `kapell runs` lists them")
    })?;
    let triage = Triaged::of(run, &work, &layout)?;
    tests.repos.extend(triage.order.iter().cloned());
    let tests = tests.inputs(env, false)?;
    let ticket = match ticket {
        Some(ticket) => json!(crate::gh::ticket(env, &ticket, None)?),
        None => inputs["issue"].clone(),
    };
    let item = &conclusion.result["route"]["text"];
    Ok(start("deliver", [tests, json!({"item": item, "ticket": ticket, "triage": triage}), rounds]))
}

/// A run to build on. Its paths mean something only in its own workspace.
pub(crate) fn earlier_run(env: &Env, run: &str) -> Result<Shown, Error> {
    let found = Inspection::open(&runs::find(env, Some(run), Wanted::Latest)?)?;
    let root = &found.manifest()?.layout.root;
    if *root != Project::open(env)?.layout.root {
        return Err(Error::usage(format!("run {} belongs to {}", found.folder.id, root.display()))
            .hint("give the command there"));
    }
    runs::show(env, Some(&found.folder.id))
}

/// Later records win, and a null leaves an input at its default.
pub(crate) fn start(workflow: &str, records: impl IntoIterator<Item = Value>) -> Start {
    let fields = records.into_iter().filter_map(|record| record.as_object().cloned()).flatten();
    let inputs = fields.filter(|(_, value)| !value.is_null()).collect();
    Start { workflow: workflow.to_owned(), inputs, ..Start::default() }
}

impl From<kapell_jobs::Refusal> for Error {
    fn from(refusal: kapell_jobs::Refusal) -> Self {
        Self::usage(&refusal).hint(refusal.hint)
    }
}
