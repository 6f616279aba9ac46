//! Keeps a session file in step with a run. Each change is made to the file as it is just then, so
//! that what a person edits meanwhile stays.

use std::fs::File;

use kapell_engine::core::{Outcome, Phase};
use kapell_jobs::tasks::{Attempt, Session, Stage, Status, Task};
use kapell_runtime::journal::Entry;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::file::SessionFile;
use crate::runs::Moment;
use crate::{Env, Error};

#[derive(Default, Serialize, Deserialize)]
pub struct Keeper {
    pub(super) file: Option<SessionFile>,
    /// The session's `run_id`.
    pub(super) id: String,
    pub(super) plan: Option<Plan>,
    pub(super) dispatches: bool,
    pub(crate) apply: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Plan {
    /// For this request.
    New(String),
    Amended,
}

impl Keeper {
    pub(crate) fn lock(&self, env: &Env) -> Result<Option<File>, Error> {
        self.file.as_ref().map(|file| file.lock(env)).transpose()
    }

    pub(crate) fn follow(&self, moment: &Moment) -> Result<(), Error> {
        let Some(file) = &self.file else { return Ok(()) };
        let entry = &moment.logged.entry;
        // `do` has each stage as a step. Alone, a stage is the whole run.
        let is_whole = self.plan.is_some() && self.dispatches;
        let (stage, step) = match entry.step().unwrap_or_default() {
            step if is_whole => step.split_once('.').unwrap_or((step, "")),
            step if self.plan.is_some() => ("decompose", step),
            step if self.dispatches => ("dispatch", step),
            step => ("summarize", step),
        };
        let given = if is_whole { &moment.gave } else { &moment.gave["result"] };
        let left = match entry {
            Entry::Recorded(it) if it.key.phase == Phase::Leave && step.is_empty() => {
                Some(&it.record.outcome)
            }
            _ => None,
        };
        let update = |change: &dyn Fn(&mut Session)| self.update(file, moment.run, change);
        match (stage, entry, left) {
            ("decompose", _, Some(Outcome::Done)) => self.adopt(file, moment, tasks_of(given)),
            ("dispatch", Entry::Began(_), _) => {
                let mut session = file.read()?;
                session.note_run("dispatch", moment.run);
                file.write(&session)
            }
            ("dispatch", Entry::Started { .. }, _) if step.starts_with("work[") => {
                update(&|session| {
                    session.set("status", Stage::Decomposed);
                    session.set("final_summary", "");
                    task(session, step).into_iter().for_each(|it| it.status = Status::InProgress);
                })
            }
            ("dispatch", Entry::Recorded(_), _) if step.starts_with("work[") => {
                update(&|session| {
                    let attempt = Attempt::deserialize(&moment.gave).ok();
                    attempt
                        .zip(task(session, step))
                        .into_iter()
                        .for_each(|(attempt, task)| attempt.settle(task));
                })
            }
            ("dispatch", Entry::Recorded(_), _) if step == "outcome" => update(&|session| {
                for Task { id, status, result, error, .. } in tasks_of(&moment.gave) {
                    if let Some(task) =
                        session.tasks.iter_mut().find(|it| it.id == id && it.is_open())
                    {
                        (task.status, task.result, task.error) = (status, result, error);
                    }
                }
            }),
            ("summarize", Entry::Started { .. }, _) => {
                update(&|it| it.set("status", Stage::Summarizing))
            }
            ("summarize", _, Some(outcome)) => update(&|session| {
                session.set(
                    "status",
                    if *outcome == Outcome::Done { Stage::Finalized } else { Stage::Failed },
                );
                if given["answer"].is_string() {
                    session.set("final_summary", moment.gave["report"].as_str().map(str::trim));
                }
            }),
            (_, Entry::Ended { .. }, _) if self.dispatches => self.stop_tasks(file),
            _ => Ok(()),
        }
    }

    fn adopt(&self, file: &SessionFile, moment: &Moment, tasks: Vec<Task>) -> Result<(), Error> {
        let mut session = file.read_or_new()?;
        match &self.plan {
            Some(Plan::New(request)) if session.id() != self.id => {
                if !session.tasks.is_empty() {
                    file.set_aside()?;
                }
                session.restart(&self.id, request, moment.logged.at);
            }
            _ => self.require_ours(file, &session, moment.run)?,
        }
        session.tasks = tasks;
        session.set("status", Stage::Decomposed);
        session.set("final_summary", "");
        let driving = moment.history.driving.as_ref();
        let model = driving
            .and_then(|it| it.options.model.as_ref().or(it.backends.first()?.model.as_ref()));
        model.into_iter().for_each(|model| session.set("model", model));
        session.note_run(if self.dispatches { "dispatch" } else { "plan" }, moment.run);
        file.write(&session)
    }

    /// Nothing is in progress once the driver has left.
    fn stop_tasks(&self, file: &SessionFile) -> Result<(), Error> {
        let mut session = file.read_or_new()?;
        let is_running = |task: &Task| task.status == Status::InProgress;
        if session.id() != self.id || !session.tasks.iter().any(is_running) {
            return Ok(());
        }
        session
            .tasks
            .iter_mut()
            .filter(|it| is_running(it))
            .for_each(|it| it.status = Status::Pending);
        file.write(&session)
    }

    fn update(
        &self,
        file: &SessionFile,
        run: &str,
        change: &dyn Fn(&mut Session),
    ) -> Result<(), Error> {
        let mut session = file.read()?;
        self.require_ours(file, &session, run)?;
        change(&mut session);
        file.write(&session)
    }

    fn require_ours(&self, file: &SessionFile, session: &Session, run: &str) -> Result<(), Error> {
        let is_overtaken =
            self.dispatches && session.run("dispatch").is_some_and(|last| last != run);
        if session.id() != self.id || is_overtaken {
            return Err(Error::failed(format!(
                "{file} has a later plan or dispatch, so this run leaves it as it is"
            )));
        }
        Ok(())
    }
}

fn tasks_of(value: &Value) -> Vec<Task> {
    Vec::deserialize(&value["tasks"]).unwrap_or_default()
}

fn task<'a>(session: &'a mut Session, step: &str) -> Option<&'a mut Task> {
    let name = |task: &Task| format!("work[{}]", task.id.replace('\\', "\\\\").replace(']', "\\]"));
    session.tasks.iter_mut().find(|task| name(task) == step)
}
