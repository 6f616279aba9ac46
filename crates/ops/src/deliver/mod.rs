//! `deliver`. It checks its input and gives the run to start.

mod envelope;
mod impact;
mod item;

use kapell_jobs::deliver::{Triaged, Wanted, work_on};
use kapell_jobs::suites::{self, Wishes};
use kapell_jobs::ticket::Ticket;
use kapell_jobs::triage::Work;
use kapell_runtime::inspect::Inspection;
use kapell_runtime::trees::Layout;
use kapell_workspace::Workspace;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::project::Project;
use crate::runs::{self, Shown, Start};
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
    pub(crate) fn inputs(
        &self,
        env: &Env,
        layout: &Layout,
        optional: bool,
    ) -> Result<Value, Error> {
        let folder =
            env.dir.strip_prefix(&layout.root).unwrap_or("".as_ref()).display().to_string();
        let (test, repos) = (self.commands.clone(), self.repo_names(env)?);
        let wishes = Wishes { test, repos, folder, optional: Some(optional) };
        let found = suites::find(layout, &wishes)?;
        Ok(json!({"found": found, "repos": wishes.repos, "folder": wishes.folder}))
    }

    /// A repository may be given by its path too.
    fn repo_names(&self, env: &Env) -> Result<Vec<String>, Error> {
        let name = |repo: &String| Ok(Workspace::discover(&env.dir)?.repo(repo)?.name.clone());
        self.repos.iter().map(name).collect()
    }
}

pub fn deliver(env: &Env, request: Deliver) -> Result<Start, Error> {
    let Deliver { item, ticket, from, mut tests, audit_rounds } = request;
    let layout = Project::open(env)?.layout;
    let triaged = from.map(|run| triaged(env, &layout, &run)).transpose()?;
    tests.repos.extend(triaged.iter().flat_map(|(triage, _)| triage.order.clone()));
    let found = tests.inputs(env, &layout, false)?;
    let (triage, mut wanted) = match triaged {
        Some((triage, wanted)) => (Some(triage), wanted),
        None => (None, item::wanted(env, &layout.root, &item, ticket.as_deref())?),
    };
    if let Some(ticket) = ticket.filter(|_| triage.is_some()) {
        wanted.ticket = Some(crate::gh::ticket(env, &ticket, None)?);
    }
    let work = work_on(&layout, &wanted, &tests.repo_names(env)?, jiff::Timestamp::now())?;
    let Wanted { text, key, ticket } = wanted;
    let own = json!({"item": text, "key": key, "ticket": ticket, "work": work, "triage": triage,
        "audit_rounds": audit_rounds});
    Ok(start("deliver", [found, own]))
}

/// An earlier run's plan, and the ticket that it was made for.
fn triaged(env: &Env, layout: &Layout, run: &str) -> Result<(Triaged, Wanted), Error> {
    let Shown { conclusion, inputs, .. } = earlier_run(env, run)?;
    let (run, workflow, status) = (&conclusion.run, &conclusion.workflow, conclusion.status);
    let work = Work::deserialize(&conclusion.result).map_err(|_| {
        Error::usage(format!("run {run} of `{workflow}` is {status}, and has no plan"))
            .hint("name a finished run of `triage` or `deliberate`; `kapell runs` lists them")
    })?;
    let text = conclusion.result["route"]["text"].as_str().unwrap_or_default().to_owned();
    let wanted = Wanted { text, key: None, ticket: Ticket::deserialize(&inputs["issue"]).ok() };
    Ok((Triaged::of(run, &work, layout)?, wanted))
}

/// A run to build on. Its paths mean something only in its own workspace.
pub(crate) fn earlier_run(env: &Env, run: &str) -> Result<Shown, Error> {
    let found = Inspection::open(&runs::find(env, Some(run), runs::Wanted::Latest)?)?;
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
