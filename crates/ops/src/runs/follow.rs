//! Following a run from a front end that stays up. Each look reads, and gives, only what is new.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use kapell_engine::{Hash, Program};
use kapell_runtime::inspect::{self, Inspection, StepView};
use kapell_runtime::journal::{Entry, Logged};
use kapell_runtime::library::Library;
use kapell_runtime::replica;
use serde::{Deserialize, Serialize};

use super::{AgentEvent, LogLine, Shown, Wanted, find};
use crate::cluster::Shared;
use crate::workflows::OutlineStep;
use crate::{Env, Error};

const PAGE: usize = 500;

pub struct Follower {
    run: Inspection,
    /// Where it is, if workers drive it.
    cluster: Option<Shared>,
    library: Library,
    program: Arc<Program>,
    entries: Vec<Logged>,
    /// Each with the revision that last changed it.
    steps: Vec<(u64, StepView)>,
    /// The hashes of the open questions, which change when a person edits their files.
    asked: Vec<Hash>,
    now: Cursor,
}

/// How much of a run a caller has seen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    /// Revisions count only within one epoch. A new follower begins one, and so does a step's removal.
    pub epoch: i64,
    pub revision: u64,
}

#[derive(Debug, Serialize)]
pub struct News {
    pub cursor: Cursor,
    /// This replaces all that the caller has. Otherwise `run` has only the changed steps, and no inputs.
    pub whole: bool,
    pub title: Option<String>,
    /// Absent when nothing has changed.
    pub run: Option<Shown>,
}

#[derive(Serialize)]
pub struct LogPage {
    /// The step as its workflow has it, on the first page.
    pub written: Option<OutlineStep>,
    pub lines: Vec<LogLine>,
    /// The `from` of the next call.
    pub next: usize,
    /// There are more already.
    pub more: bool,
}

impl Follower {
    pub fn open(env: &Env, run: &str) -> Result<Self, Error> {
        let folder = find(env, Some(run), Wanted::Latest)?;
        let mut entries = Vec::new();
        let run = Inspection::open_with(&folder, |logged| entries.push(logged))?;
        let library = crate::triage::library(env);
        let mut follower = Self {
            program: run.program(&library)?,
            cluster: crate::cluster::of(env, &folder)?,
            run,
            library,
            entries,
            steps: Vec::new(),
            asked: Vec::new(),
            now: Cursor { epoch: Timestamp::now().as_microsecond(), revision: 0 },
        };
        follower.restep().map(|()| follower)
    }

    pub fn news(&mut self, seen: Cursor) -> Result<News, Error> {
        self.catch_up()?;
        let whole = seen.epoch != self.now.epoch;
        let is_new = |revision: u64| whole || revision > seen.revision;
        let changed = self.steps.iter().filter(|(revision, _)| is_new(*revision));
        let mut run = is_new(self.now.revision)
            .then(|| Shown::of(&self.run, changed.map(|(_, step)| step.clone()).collect()))
            .transpose()?;
        if let Some(run) = run.as_mut().filter(|_| !whole) {
            run.inputs.take();
        }
        let title = whole.then(|| self.run.summary()).flatten().map(|summary| summary.title);
        Ok(News { cursor: self.now, whole, title, run })
    }

    /// The entries from a position on: all, or those of one step without the steps inside it.
    pub fn log(&mut self, step: Option<&str>, from: usize) -> Result<LogPage, Error> {
        self.catch_up()?;
        let entries = self.entries.iter().enumerate().skip(from);
        let mut own = entries.filter(|(_, logged)| step.is_none() || logged.entry.step() == step);
        let lines = own.by_ref().take(PAGE);
        let lines = lines.map(|(_, logged)| LogLine::of(&self.run.reader, logged.clone()));
        let lines = lines.collect::<Result<_, _>>()?;
        let next = own.next().map(|(position, _)| position);
        let known = self.steps.iter().find(|(_, view)| from == 0 && Some(&*view.step) == step);
        let written = known.map(|(_, view)| OutlineStep::of(&self.program, view.node));
        Ok(LogPage {
            written,
            lines,
            next: next.unwrap_or(self.entries.len()),
            more: next.is_some(),
        })
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        if !self.run.folder.path.exists() {
            return Err(Error::usage(format!("run {} has been removed", self.run.folder.id)));
        }
        if let Some(cluster) = &self.cluster {
            replica::catch_up(&**cluster, &self.run.folder)?;
        }
        let (known, status) = (self.entries.len(), self.run.status);
        self.run.catch_up(|logged| self.entries.push(logged))?;
        let new = || self.entries[known..].iter().map(|logged| &logged.entry);
        let is_talk = |entry: &Entry| match entry {
            Entry::Agent { detail, .. } => !matches!(detail, AgentEvent::Usage(_)),
            entry => matches!(
                entry,
                Entry::Prompted { .. } | Entry::Printed { .. } | Entry::Notice { .. }
            ),
        };
        let asked = self.run.history.questions.values();
        let asked = asked.filter_map(|question| {
            Some(question.clone().in_folder(&self.run.folder.path).refreshed().ok()?.sha256)
        });
        let asked: Vec<_> = asked.collect();
        let has_moved = status != self.run.status || asked != self.asked || !new().all(is_talk);
        if new().any(|entry| matches!(entry, Entry::Reloaded { .. })) {
            self.program = self.run.program(&self.library)?;
            self.now.epoch += 1;
        }
        self.asked = asked;
        if has_moved { self.restep() } else { Ok(()) }
    }

    fn restep(&mut self) -> Result<(), Error> {
        let steps = inspect::steps(&self.program, &self.run.history, self.run.status)?;
        self.now.revision += 1;
        let earlier = self.steps.drain(..).map(|known| (known.1.step.clone(), known));
        let mut earlier: HashMap<_, _> = earlier.collect();
        let steps = steps.into_iter().map(|step| {
            let same = earlier.remove(&step.step).filter(|(_, known)| *known == step);
            same.unwrap_or((self.now.revision, step))
        });
        self.steps = steps.collect();
        self.now.epoch += i64::from(!earlier.is_empty());
        Ok(())
    }
}
