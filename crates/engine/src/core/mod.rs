//! The pure core: from what has been recorded to what must be done next.
//!
//! It does no I/O, reads no clock and evaluates nothing. It holds statuses, keys and hashes only.
//! Its state depends on the set of records alone, never on their order, so the same code that
//! follows a live run restores an interrupted one.

mod afar;
mod amend;
mod instance;
mod record;
mod schedule;
mod work;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use afar::{Afar, Orders};
pub use amend::Amendment;
pub use record::{Item, Key, Outcome, Phase, Record, Records, Status, is_within};
pub use work::{Input, Part, Seen, Work};

use crate::program::Program;
use instance::{Id, Instance, Stage};
use schedule::Task;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// Work was done, or a block was halted, and the record is stored.
    Recorded(Key, Record),
    /// Work ended without a record, after [`Command::Abort`].
    Aborted(Key),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Command {
    Do(Work),
    /// Stop this work. Its end must still be reported.
    Abort(Key),
    /// Record [`Outcome::Halted`] under this key if the block is still open after the time.
    Time(Key, Duration),
}

/// How a run ended, with the value that holds its result and report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct End {
    pub ending: Ending,
    pub value: Option<crate::Hash>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Done,
    Failed,
    /// By the `stop` step with this value.
    Stopped(Option<crate::Hash>),
    /// From outside: cancelled, or out of time.
    Halted,
}

#[derive(Debug, thiserror::Error)]
#[error("the record of `{}` does not fit the workflow", .0.step)]
pub struct Misfit(pub Key);

pub struct State {
    program: Arc<Program>,
    /// How many items of an `each` run at a time, unless it says otherwise.
    jobs: u32,
    instances: Vec<Instance>,
    by_step: BTreeMap<Arc<str>, Id>,
    tasks: VecDeque<Task>,
    /// Work that is wanted, and has not been handed out yet.
    wanted: Vec<Id>,
    /// Blocks to halt, once everything that is known has been followed through.
    halts: Vec<Id>,
    /// While restoring, the records that no step has claimed yet.
    unclaimed: Records,
    stale: Vec<Key>,
    commands: Vec<Command>,
    /// The `stop` step that ended the run, if one did.
    stop: Option<Id>,
}

pub struct Restored {
    pub state: State,
    pub commands: Vec<Command>,
    /// Records that no longer count, because something that they waited for will be done again.
    pub stale: Vec<Key>,
}

impl State {
    /// Starts a run, or picks one up from its records.
    pub fn restore(program: Arc<Program>, jobs: u32, records: Records) -> Result<Restored, Misfit> {
        let mut state = Self {
            program,
            jobs: jobs.max(1),
            instances: Vec::new(),
            by_step: BTreeMap::new(),
            tasks: VecDeque::new(),
            wanted: Vec::new(),
            halts: Vec::new(),
            unclaimed: records,
            stale: Vec::new(),
            commands: Vec::new(),
            stop: None,
        };
        let root = state.add(Program::ROOT, None, "".into(), 0);
        state.tasks.push_back(Task::Start(root));
        let commands = state.settle()?;
        let stale = std::mem::take(&mut state.stale);
        Ok(Restored { state, commands, stale })
    }

    pub fn apply(&mut self, event: Event) -> Result<Vec<Command>, Misfit> {
        let (Event::Recorded(key, _) | Event::Aborted(key)) = &event;
        let id = *self.by_step.get(&key.step).ok_or_else(|| Misfit(key.clone()))?;
        let expected = match key.phase {
            Phase::Halt => self.can_halt(&key.step),
            phase => self[id].stage == Stage::Working(phase),
        };
        match event {
            _ if !expected => return Err(Misfit(key.clone())),
            Event::Recorded(key, record) => self.take_record(id, key, record)?,
            Event::Aborted(_) => self.tasks.push_back(Task::Finish(id, Status::Cancelled, None)),
        }
        self.settle()
    }

    /// Whether a halt of this step would still change anything. The run itself is the step "".
    pub fn can_halt(&self, step: &str) -> bool {
        self.by_step.get(step).is_some_and(|&id| self[id].stage == Stage::Open && !self[id].halted)
    }

    pub fn end(&self) -> Option<End> {
        let root = &self[Id::ROOT];
        let Stage::Finished(Seen { status, value }) = root.stage else { return None };
        let ending = match status {
            _ if root.halt.is_some() => Ending::Halted,
            _ if let Some(stop) = self.stop => {
                Ending::Stopped(self[stop].seen().and_then(|seen| seen.value))
            }
            Status::Done => Ending::Done,
            _ => Ending::Failed,
        };
        Some(End { ending, value })
    }

    /// Every step that exists so far, each block before its steps, and its status once it has one.
    pub fn steps(&self) -> Vec<(Arc<str>, crate::program::NodeId, Option<Seen>)> {
        let mut steps = Vec::with_capacity(self.instances.len());
        let mut open = vec![Id::ROOT];
        while let Some(id) = open.pop() {
            steps.push((self[id].step.clone(), self[id].node, self[id].seen()));
            open.extend(self[id].children.iter().rev());
        }
        steps
    }
}
