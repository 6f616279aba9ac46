//! Executors: they do one piece of work, and record it.

mod agent;
mod answer;
mod approve;
mod command;
mod context;
mod denial;
mod lanes;
mod permissions;
mod sessions;
mod site;
pub mod trial;
mod turns;
mod worktree;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use kapell_engine::Program;
use kapell_engine::core::{Outcome, Phase, Record, Status, Work};
use kapell_engine::evaluate::{Given, Step};
use kapell_engine::program::{Action, Closing, Kind, Node};
use kapell_engine::template::{Evaluator, Template, TemplateError};
use kapell_sandbox::{Cancel, Launcher};
use serde_json::Value;

use crate::book::Book;
use crate::driver::Remote;
use crate::folder::RunFolder;
use crate::journal::{Effects, Entry, JournalError, Manifest, Pause, Recorded};
use crate::machine::Machine;
use crate::options::Options;
use crate::question::Question;
use crate::trees::{self, Heads, Trees};
use context::StepContext;
pub use lanes::Lanes;
pub use sessions::{Sessions, conversation_folder, portable_parts};

pub struct Executor {
    pub machine: Arc<Machine>,
    pub folder: RunFolder,
    pub started: Timestamp,
    pub manifest: Manifest,
    pub program: Arc<Program>,
    pub evaluator: Evaluator,
    pub options: Options,
    pub book: Arc<Book>,
    pub trees: Trees,
    pub launcher: Launcher,
    pub lanes: Mutex<Lanes>,
    pub sessions: Sessions,
    /// The back end of steps that name none.
    pub backend: String,
    /// Present on a worker.
    pub remote: Option<Arc<dyn Remote>>,
}

/// How the driver stops one piece of work.
#[derive(Default)]
pub struct Leash {
    pub cancel: Cancel,
    pub timed_out: AtomicBool,
    /// The whole run's flag, which a signal sets.
    pub interrupted: Arc<AtomicBool>,
}

pub enum Ended {
    Recorded(Record),
    /// It waits for an answer, and is then executed again.
    Asked,
    /// It waits for a resume.
    Paused,
    Aborted,
    Broken(JournalError),
}

/// Why an executor gives up early.
enum Break {
    Fail(String),
    Ask(Question),
    Pause(Box<Pause>),
    Abort,
    Journal(JournalError),
}

/// One piece of work under way.
struct Job<'a> {
    executor: &'a Arc<Executor>,
    step: Step<'a>,
    leash: &'a Leash,
}

/// An action's result, before `expect` has had its say.
struct Done<'a> {
    given: Given,
    /// Where its changes lead, if it keeps any.
    after: Option<Heads>,
    effects: Effects,
    /// Held until the turn is on record.
    _session: Option<sessions::Turn<'a>>,
}

impl From<Given> for Done<'_> {
    fn from(given: Given) -> Self {
        Self { given, after: None, effects: Effects::default(), _session: None }
    }
}

impl Executor {
    pub fn execute(self: &Arc<Self>, work: &Work, leash: &Leash) -> Ended {
        let job = match Step::new(&self.program, &self.evaluator, work, &*self.book) {
            Ok(step) => Job { executor: self, step, leash },
            Err(error) => return Ended::Broken(error),
        };
        let done = match work.key.phase {
            Phase::Leave => job.leave(),
            _ => job.enter(),
        };
        let done = match done {
            Err(Break::Fail(error)) => job.finish(Given::failure(job.step.node, error).into()),
            Err(Break::Abort) if leash.timed_out.load(Ordering::SeqCst) => {
                job.finish(Given::failure(job.step.node, "").into())
            }
            done => done,
        };
        match done {
            Ok(record) => Ended::Recorded(record),
            Err(Break::Ask(question)) => {
                self.book.log(Entry::Asked(question));
                Ended::Asked
            }
            Err(Break::Pause(pause)) if !job.is_aborted() => {
                self.book.log(Entry::Paused(Pause { step: work.key.step.clone(), ..*pause }));
                Ended::Paused
            }
            Err(Break::Journal(error)) => Ended::Broken(error),
            Err(Break::Abort | Break::Fail(_) | Break::Pause(_)) => Ended::Aborted,
        }
    }

    /// How long an action may take. A template that gives no duration is left for the step to report.
    pub fn time_limit(&self, work: &Work) -> Option<std::time::Duration> {
        let node = &self.program[work.node];
        if node.computed_timeout.is_none() {
            return node.timeout.filter(|_| node.action().is_some());
        }
        Step::new(&self.program, &self.evaluator, work, &*self.book).ok()?.time_limit().ok()?
    }

    pub fn pause(&self, work: &Work, reason: String, until: Option<Timestamp>) -> Ended {
        let step = work.key.step.clone();
        self.book.log(Entry::Paused(Pause { step, reason, until, ..Pause::default() }));
        Ended::Paused
    }
}

pub fn timed_out(limit: std::time::Duration) -> String {
    format!("timed out after {:#}", jiff::SignedDuration::try_from(limit).unwrap_or_default())
}

/// Whether this is a round of a loop with `undo`.
fn undoes(node: &Node) -> bool {
    matches!(&node.kind, Kind::Block(block) if matches!(block.closing, Closing::Round { undo: true, .. }))
}

impl<'a> Job<'a> {
    fn enter(&self) -> Result<Record, Break> {
        if let Some(given) = self.step.held_back() {
            return self.finish(given.into());
        }
        let Some(action) = self.step.node.action() else {
            if matches!(self.step.node.kind, Kind::Loop { body, .. } if undoes(&self.step.program[body]))
            {
                self.executor.trees.begin(&self.name())?;
            }
            let (outcome, value) =
                self.step.open().map_err(|error| Break::Fail(error.to_string()))?;
            let value = if self.step.work.node == Program::ROOT {
                Some(self.executor.manifest.inputs.clone())
            } else {
                value
            };
            return Ok(self.record(outcome, value, None, Effects::default()));
        };
        self.step.time_limit().map_err(Break::Fail)?;
        let done = match action {
            Action::Agent(agent) => self.agent(agent)?,
            Action::Run(run) => self.command(run)?,
            Action::Approve { text, files } => self.approve(text, files.as_ref())?,
            Action::Call { function, with, .. } => self.call(function, with)?.into(),
            Action::Stop(message) => {
                let given = Given::failure(self.step.node, self.text(message)?);
                let error = given.error.clone();
                return Ok(self.record(
                    Outcome::Stopped,
                    Some(given.into_value()),
                    error,
                    Effects::default(),
                ));
            }
        };
        self.finish(done)
    }

    fn call(&self, name: &str, with: &Template) -> Result<Given, Break> {
        let arguments = self.step.evaluator.value(with, &self.step.scope)?;
        if let Some(stubbed) = self.stub() {
            return Ok(stubbed);
        }
        let function = self
            .executor
            .machine
            .library
            .functions
            .get(name)
            .ok_or_else(|| Break::Fail(format!("there is no function `{name}`")))?;
        let context = self.context(self.repo()?);
        self.announce();
        (function.call)(&context, arguments)
            .map(Given::done)
            .map_err(|error| Break::Fail(error.to_string()))
    }

    /// Judges an action, and records it.
    fn finish(&self, done: Done<'_>) -> Result<Record, Break> {
        let Done { mut given, after, effects, _session } = done;
        if self.leash.timed_out.load(Ordering::SeqCst) {
            let limit = self.step.time_limit().ok().flatten().unwrap_or_default();
            (given.status, given.error) = (Status::Failed, Some(timed_out(limit)));
        } else if given.status == Status::Failed
            && self.is_aborted()
            && self.step.work.key.phase == Phase::Enter
        {
            // It may have failed only because it was being stopped.
            return Err(Break::Abort);
        }
        let span = after.map(|after| (self.heads(), after));
        if let Some((before, after)) = &span {
            given.diff = self.executor.trees.diff(before, after)?;
        }
        let given = self.step.expected(given);
        // What a failed step changed stays on a ref, and is not built on.
        let span = span.filter(|_| given.status == Status::Done);
        self.settle(given.outcome(), given, span, effects)
    }

    fn leave(&self) -> Result<Record, Break> {
        let span = self.start_of_parts().map(|before| (before, self.heads()));
        let diff = span
            .as_ref()
            .map(|(before, after)| self.executor.trees.diff(before, after))
            .transpose()?;
        let (outcome, given) = self.step.close(&*self.executor.book, diff.unwrap_or_default())?;
        let span = if undoes(self.step.node) { self.end_round(&outcome, span)? } else { span };
        self.settle(outcome, given, span, Effects::default())
    }

    fn record(
        &self,
        outcome: Outcome,
        value: Option<Value>,
        error: Option<String>,
        effects: Effects,
    ) -> Record {
        let mut book = self.executor.book.open();
        let record = Record { outcome, value: value.map(|value| book.journal.put(&value)) };
        let effects = (effects != Effects::default()).then(|| Box::new(effects));
        book.log(Entry::Recorded(Box::new(Recorded {
            key: self.step.work.key.clone(),
            record: record.clone(),
            error,
            effects,
        })));
        record
    }

    /// Says that the action begins in earnest. Repeating it is harmless, so this need not be durable first.
    fn announce(&self) {
        let kind = self.step.node.keyword().to_owned();
        self.executor.book.log(Entry::Started {
            step: self.name(),
            kind,
            item: self.step.work.item.clone(),
        });
    }

    fn notice(&self, text: String) {
        self.executor.book.log(Entry::Notice { step: self.name(), text });
    }

    fn name(&self) -> Arc<str> {
        self.step.work.key.step.clone()
    }

    fn is_aborted(&self) -> bool {
        self.leash.cancel.is_cancelled() || self.leash.interrupted.load(Ordering::SeqCst)
    }

    fn stub(&self) -> Option<Given> {
        self.executor.options.stubs.as_ref()?.get(self.step.node, &self.step.work.key.step)
    }

    /// The stub of a step that must not really run while a workflow is tested.
    fn required_stub(&self) -> Result<Option<Given>, Break> {
        let missing = || {
            Break::Fail(format!(
                "it has no stub; add `{}:` to the stubs",
                self.step.program.path(self.step.work.node)
            ))
        };
        self.executor.options.stubs.as_ref().map(|_| self.stub().ok_or_else(missing)).transpose()
    }

    fn text(&self, template: &Template) -> Result<String, Break> {
        Ok(self.step.evaluator.text(template, &self.step.scope)?)
    }

    /// A setting that is absent when it is not there or comes out empty.
    fn setting(&self, template: Option<&Template>) -> Result<Option<String>, Break> {
        Ok(template
            .map(|template| self.text(template))
            .transpose()?
            .filter(|text| !text.trim().is_empty()))
    }

    fn words(&self, template: Option<&Template>) -> Result<Vec<String>, Break> {
        Ok(template
            .map(|template| self.step.evaluator.words(template, &self.step.scope))
            .transpose()?
            .unwrap_or_default())
    }

    fn repo(&self) -> Result<Option<String>, Break> {
        self.setting(self.step.node.place.repo.as_ref())
    }

    fn context(&self, repo: Option<String>) -> StepContext {
        StepContext::new(self.executor.clone(), self.name(), repo, self.heads())
    }
}

impl From<TemplateError> for Break {
    fn from(error: TemplateError) -> Self {
        Self::Fail(error.to_string())
    }
}

impl From<JournalError> for Break {
    fn from(error: JournalError) -> Self {
        Self::Journal(error)
    }
}

impl Break {
    /// Trouble with the machine is no verdict on the step: `may_fail` must not absorb it, and it uses up no round.
    fn machine(error: impl ToString) -> Self {
        Self::Pause(Box::new(Pause { reason: error.to_string(), ..Pause::default() }))
    }
}

impl From<trees::Error> for Break {
    fn from(error: trees::Error) -> Self {
        match error {
            trees::Error::Outside { .. } | trees::Error::Conflict { .. } => {
                Self::Fail(error.to_string())
            }
            _ if error.is_bad_input() => Self::Fail(error.to_string()),
            _ => Self::machine(error),
        }
    }
}

impl From<kapell_sandbox::Error> for Break {
    fn from(error: kapell_sandbox::Error) -> Self {
        use kapell_sandbox::Error::{Cancelled, Keeper, NoSandbox};
        match error {
            Cancelled => Self::Abort,
            Keeper(..) | NoSandbox { .. } => Self::machine(error),
            _ => Self::Fail(error.to_string()),
        }
    }
}

impl From<crate::Error> for Break {
    fn from(error: crate::Error) -> Self {
        Self::machine(error)
    }
}
