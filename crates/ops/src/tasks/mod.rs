//! `do`, and its stages on a session file. Each checks its input and gives the run to start.

mod file;
mod keeper;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use kapell_engine::unknown;
use kapell_jobs::tasks::{Permission, Session, Status};
use kapell_runtime::inspect::Inspection;
use kapell_runtime::trees::is_applied;
use serde_json::{Value, json};

use file::SessionFile;
pub use kapell_jobs::tasks::Task;
pub use keeper::Keeper;
use keeper::Plan;

use crate::project::Project;
use crate::runs::{Errand, Start, Wanted, find};
use crate::{Env, Error};

/// The flags of these commands. Each stage reads those that concern it.
#[derive(Default)]
pub struct Choices {
    pub session: Option<PathBuf>,
    /// The planner's model, over the one in its agent file.
    pub model: Option<String>,
    /// A person approves the plan.
    pub review: bool,
    pub allow_network: bool,
    /// Bring the changes into the checkout, if every task is done.
    pub apply: bool,
}

/// All three stages. It keeps a session file only if one is named, so that runs never share one by accident.
pub fn run(env: &Env, choices: &Choices, request: String) -> Result<Start, Error> {
    let file = named(env, choices).map(|path| SessionFile::at(env, &path)).transpose()?;
    let keeper = Keeper { apply: choices.apply, dispatches: true, ..fresh(env, file, &request)? };
    let inputs = [
        vec![("request", request.into()), ("review", choices.review.into())],
        head(env, choices)?,
        crew(env, choices, &keeper)?,
    ];
    Ok(start("do", inputs.concat(), keeper))
}

pub fn decompose(env: &Env, choices: &Choices, request: String) -> Result<Start, Error> {
    let keeper = fresh(env, Some(session_file(env, choices)?), &request)?;
    let inputs = vec![("request", request.into()), ("review", choices.review.into())];
    Ok(start("tasks-decompose", [inputs, head(env, choices)?].concat(), keeper))
}

/// One more turn of the conversation with the planner.
pub fn amend(env: &Env, choices: &Choices, amendment: String) -> Result<Start, Error> {
    require_text("change", &amendment)?;
    let (session, keeper) = existing(env, choices, SessionFile::read)?;
    let inputs = [told(&session), vec![("amendment", amendment.into())], head(env, choices)?];
    Ok(Start {
        continues: earlier(env, &session, "plan")?.map(|run| run.folder.id),
        ..start("tasks-decompose", inputs.concat(), Keeper { plan: Some(Plan::Amended), ..keeper })
    })
}

/// Runs the tasks that are open: those that are pending, failed, held back or were cut short.
pub fn dispatch(env: &Env, choices: &Choices) -> Result<Start, Error> {
    let (session, keeper) = existing(env, choices, SessionFile::read_sound)?;
    // Completed tasks are not run again, so what they changed has to come along.
    let unapplied = earlier(env, &session, "dispatch")?.filter(|run| {
        let heads = run.history.heads();
        !heads.is_empty() && !is_applied(&run.folder.path, &heads)
    });
    let keeper = Keeper { apply: choices.apply, dispatches: true, ..keeper };
    let inputs = [told(&session), crew(env, choices, &keeper)?].concat();
    Ok(Start {
        warnings: lost(env, &session).into_iter().collect(),
        builds_on: unapplied.is_some(),
        continues: unapplied.map(|run| run.folder.id),
        ..start("tasks-dispatch", inputs, keeper)
    })
}

pub fn summarize(env: &Env, choices: &Choices) -> Result<Start, Error> {
    let (session, keeper) = existing(env, choices, SessionFile::read)?;
    if session.tasks.iter().all(|task| task.status == Status::Pending) {
        return Err(
            Error::usage("no task has been run yet").hint("run them with `kapell tasks dispatch`")
        );
    }
    Ok(start("tasks-summarize", [told(&session), head(env, choices)?].concat(), keeper))
}

/// The session, as its file has it now.
pub fn session(env: &Env, choices: &Choices) -> Result<Value, Error> {
    session_file(env, choices)?.value()
}

/// The tasks that a dispatch would take up.
pub fn open_tasks(env: &Env, choices: &Choices) -> Result<Vec<Task>, Error> {
    Ok(session_file(env, choices)?.read()?.tasks.into_iter().filter(Task::is_open).collect())
}

/// The session file's path, as short as it can be said from here.
pub fn session_name(env: &Env, choices: &Choices) -> Result<String, Error> {
    let file = session_file(env, choices)?;
    Ok(file.within(&env.dir).map_or_else(|| file.to_string(), str::to_owned))
}

type Inputs = Vec<(&'static str, Value)>;

fn start(workflow: &str, inputs: Inputs, keeper: Keeper) -> Start {
    Start { errand: Some(Errand::Tasks(keeper)), ..Start::of(workflow, inputs) }
}

fn named(env: &Env, choices: &Choices) -> Option<PathBuf> {
    choices.session.clone().or_else(|| env.var("SESSION_FILE").map(PathBuf::from))
}

fn session_file(env: &Env, choices: &Choices) -> Result<SessionFile, Error> {
    SessionFile::at(env, named(env, choices).as_deref().unwrap_or(Path::new("state/session.json")))
}

fn fresh(env: &Env, file: Option<SessionFile>, request: &str) -> Result<Keeper, Error> {
    require_text("request", request)?;
    let now = Timestamp::now();
    let id = Session::new_id(now, &format!("{now} {}", std::process::id()));
    if let Some(file) = &file {
        file.lock(env)?;
        // Found out now, a file that cannot be updated costs no model call.
        file.read_or_new()?;
    }
    Ok(Keeper { file, id, plan: Some(Plan::New(request.to_owned())), ..Keeper::default() })
}

fn existing(
    env: &Env,
    choices: &Choices,
    read: fn(&SessionFile) -> Result<Session, Error>,
) -> Result<(Session, Keeper), Error> {
    let file = session_file(env, choices)?;
    let _lock = file.lock(env)?;
    let session = read(&file)?;
    if session.tasks.is_empty() {
        return Err(Error::usage(format!("{file} has no tasks"))
            .hint("plan some with `kapell tasks decompose TEXT`"));
    }
    let keeper = Keeper { id: session.id().to_owned(), file: Some(file), ..Keeper::default() };
    Ok((session, keeper))
}

/// The run that last did `job` for the session, if it is still there and is of this workspace.
fn earlier(env: &Env, session: &Session, job: &str) -> Result<Option<Inspection>, Error> {
    let folder = session
        .run(job)
        .and_then(|id| find(env, Some(id), Wanted::Latest).ok().filter(|it| it.id == id));
    let Some(run) = folder.as_ref().map(Inspection::open).transpose()? else { return Ok(None) };
    let is_here = run.manifest()?.layout.root == Project::open(env)?.layout.root;
    Ok(is_here.then_some(run))
}

/// A warning if the last dispatch has been removed, since what completed tasks changed was in it.
fn lost(env: &Env, session: &Session) -> Option<String> {
    let run = session.run("dispatch").filter(|id| find(env, Some(id), Wanted::Latest).is_err())?;
    let completed = session.tasks.iter().filter(|task| task.status == Status::Completed);
    let writers = completed.filter(|task| task.files.as_ref().is_none_or(|it| !it.is_empty()));
    let ids: Vec<_> = writers.map(|task| format!("`{}`", task.id)).collect();
    (!ids.is_empty()).then(|| {
        format!(
            "run {run} is gone, and with it any unapplied changes of the completed tasks {}; to do one again, set its status to `pending`",
            ids.join(", ")
        )
    })
}

fn require_text(noun: &str, text: &str) -> Result<(), Error> {
    if text.trim().is_empty() {
        return Err(Error::usage(format!("the {noun} is blank"))
            .hint("give it as an argument, or as `-` and on standard input"));
    }
    Ok(())
}

fn told(session: &Session) -> Inputs {
    vec![("request", session.request().into()), ("tasks", json!(session.tasks))]
}

fn head(env: &Env, choices: &Choices) -> Result<Inputs, Error> {
    let model = choices.model.as_deref().map(|model| ("model", model.into()));
    let timeout = seconds(env, "HEAD_AGENT_TIMEOUT_S", 1.0)?.map(|it| ("head_timeout", it.into()));
    Ok(model.into_iter().chain(timeout).collect())
}

fn crew(env: &Env, choices: &Choices, keeper: &Keeper) -> Result<Inputs, Error> {
    const MODES: [(&str, Permission); 6] = [
        ("bypassPermissions", Permission::Run),
        ("auto", Permission::Run),
        ("acceptEdits", Permission::Edit),
        ("default", Permission::Read),
        ("plan", Permission::Read),
        ("dontAsk", Permission::Read),
    ];
    let mode = env.var("DISPATCH_PERMISSION").unwrap_or(MODES[0].0).trim();
    let (_, permission) = MODES.iter().find(|(name, _)| *name == mode).ok_or_else(|| {
        Error::usage(format!(
            "in DISPATCH_PERMISSION: {}",
            unknown("mode", mode, MODES.map(|(name, _)| name))
        ))
    })?;
    let timeout =
        seconds(env, "DISPATCH_TIMEOUT_MS", 1000.0)?.map(|it| ("task_timeout", it.into()));
    let inputs =
        [("permission", json!(permission)), ("allow_network", choices.allow_network.into())];
    let session = match &keeper.file {
        Some(file) => file.within(&Project::open(env)?.layout.root),
        None => None,
    };
    Ok(inputs.into_iter().chain(timeout).chain(session.map(|it| ("session", it.into()))).collect())
}

/// A bare number is in the variable's own unit. Both variables also take a time such as `10m`.
fn seconds(env: &Env, name: &str, per_second: f64) -> Result<Option<f64>, Error> {
    let read = |text: &str| {
        let scaled = text.trim().parse::<f64>().map(|number| (number / per_second).to_string());
        let time = kapell_engine::parse_duration(scaled.as_deref().unwrap_or(text));
        time.map(|time| time.as_secs_f64()).map_err(|_| {
            Error::usage(format!(
                "{name} is `{text}`; give a number above zero, or a time such as 10m"
            ))
        })
    };
    env.var(name).map(read).transpose()
}
