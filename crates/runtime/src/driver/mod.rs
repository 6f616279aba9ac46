//! The driver: it carries out the core's commands, and feeds back what happens.
//!
//! A record is durable before anything that waits for it starts. Records that arrive together share one sync.

mod reach;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use kapell_engine::core::{Command, Event, Key, Outcome, Phase, Record, Work};
use kapell_engine::limits::MOST_ITEMS_IN_A_RUN;

pub use reach::{Core, Remote};

use crate::Error;
use crate::execute::{Ended, Executor, Leash};
use crate::folder::Message;
use crate::journal::{Entry, Logged, Recorded};
use crate::workers::Workers;

/// How soon the inbox, a signal and an agent's progress are noticed.
const TICK: Duration = Duration::from_millis(50);
/// The reason of a halt that a person asked for begins with this.
pub const CANCELLED: &str = "cancelled by ";

/// Why the driver has nothing more to do.
pub enum Rest {
    Ended(kapell_engine::core::End),
    Waiting,
    Interrupted,
    DiskFull,
}

type Returned = (Work, Ended);

enum Alarm {
    Action(Weak<Leash>),
    Block(Key, Duration),
}

pub struct Driver<'a> {
    executor: Arc<Executor>,
    core: Core,
    jobs: usize,
    commands: VecDeque<Command>,
    /// Actions that wait for one of the `jobs` places.
    ready: VecDeque<Work>,
    running: BTreeMap<Key, Arc<Leash>>,
    /// Work that waits for an answer or a resume.
    held: BTreeMap<Key, Work>,
    /// Work that the core has given up, and that has not come back yet.
    aborted: BTreeSet<Key>,
    alarms: BTreeMap<(Instant, usize), Alarm>,
    /// Of the `each` steps that it has opened.
    items: usize,
    alarms_set: usize,
    /// Inbox files whose message is logged, and not yet durable.
    read_messages: Vec<PathBuf>,
    looked: Option<Instant>,
    interrupted: Arc<AtomicBool>,
    observer: &'a mut dyn FnMut(&Logged),
    workers: Workers,
    results: (Sender<Returned>, Receiver<Returned>),
}

impl<'a> Driver<'a> {
    pub fn new(
        executor: Arc<Executor>,
        core: Core,
        jobs: u32,
        interrupted: Arc<AtomicBool>,
        observer: &'a mut dyn FnMut(&Logged),
    ) -> Self {
        Self {
            executor,
            core,
            jobs: jobs as usize,
            commands: VecDeque::new(),
            ready: VecDeque::new(),
            running: BTreeMap::new(),
            held: BTreeMap::new(),
            aborted: BTreeSet::new(),
            alarms: BTreeMap::new(),
            items: 0,
            alarms_set: 0,
            read_messages: Vec::new(),
            looked: None,
            interrupted,
            observer,
            workers: Workers::default(),
            results: channel(),
        }
    }

    pub fn drive(mut self, commands: Vec<Command>) -> Result<Rest, Error> {
        self.commands.extend(commands);
        if let Some(limit) = self
            .executor
            .options
            .timeout_seconds
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        {
            self.set_alarm(limit, Alarm::Block(Key { step: "".into(), phase: Phase::Halt }, limit));
        }
        let rest = self.until_rest();
        // However it ends, no step is left running, and any that finishes meanwhile is on record.
        self.running.values().for_each(|leash| leash.cancel.cancel());
        for _ in 0..self.running.len() {
            let _ = self.results.1.recv();
        }
        let committed = self.commit();
        rest.and_then(|rest| committed.map(|()| rest))
    }

    fn until_rest(&mut self) -> Result<Rest, Error> {
        loop {
            self.obey()?;
            self.ring_alarms()?;
            // The inbox is read before anything starts, so that a cancelled run does no more work.
            if self.looked.is_none_or(|looked| looked.elapsed() >= TICK)
                || self.running.is_empty() && self.ready.is_empty()
            {
                self.read_inbox()?;
            }
            self.consult()?;
            if !self.commands.is_empty() {
                continue;
            }
            if let Some(end) = self.core.end() {
                return Ok(Rest::Ended(end));
            }
            self.commit()?;
            if self.interrupted.load(Ordering::SeqCst) {
                return Ok(Rest::Interrupted);
            }
            if self.executor.book.open().journal.is_disk_full {
                return Ok(Rest::DiskFull);
            }
            while self.running.len() < self.jobs
                && let Some(work) = self.ready.pop_front()
            {
                self.launch(work)?;
            }
            if self.running.is_empty() {
                return Ok(Rest::Waiting);
            }
            let next_alarm = self
                .alarms
                .first_key_value()
                .map_or(TICK, |((due, _), _)| due.saturating_duration_since(Instant::now()));
            let mut result = self.results.1.recv_timeout(next_alarm.min(TICK)).ok();
            while let Some((work, ended)) = result {
                self.running.remove(&work.key);
                self.take(work, ended)?;
                result = self.results.1.try_recv().ok();
            }
        }
    }

    fn obey(&mut self) -> Result<(), Error> {
        while let Some(command) = self.commands.pop_front() {
            match command {
                Command::Do(work) => {
                    let node = &self.executor.program[work.node];
                    // Past the limit its abort is on the way, so no more lists are opened.
                    let is_too_late =
                        self.items > MOST_ITEMS_IN_A_RUN && work.key.phase == Phase::Enter;
                    if node.action().is_some() || is_too_late {
                        self.ready.push_back(work);
                    } else if node.writes && work.key.phase == Phase::Leave {
                        // It may merge, which takes too long to do here, but it is no job.
                        self.launch(work)?;
                    } else {
                        let ended = self.executor.execute(&work, &Leash::default());
                        self.take(work, ended)?;
                    }
                }
                Command::Abort(key) => self.abort(key)?,
                Command::Time(key, limit) => self.set_alarm(limit, Alarm::Block(key, limit)),
            }
        }
        if !self.aborted.is_empty() {
            let (dropped, ready) = std::mem::take(&mut self.ready)
                .into_iter()
                .partition(|work| self.aborted.contains(&work.key));
            self.ready = ready;
            Vec::from(dropped).into_iter().try_for_each(|work| self.take(work, Ended::Aborted))?;
        }
        Ok(())
    }

    fn abort(&mut self, key: Key) -> Result<(), Error> {
        if let Some(leash) = self.running.get(&key) {
            leash.cancel.cancel();
        }
        let held = self.held.remove(&key);
        self.aborted.insert(key);
        held.map_or(Ok(()), |work| self.take(work, Ended::Aborted))
    }

    fn launch(&mut self, work: Work) -> Result<(), Error> {
        let leash = Arc::new(Leash { interrupted: self.interrupted.clone(), ..Leash::default() });
        if let Some(limit) = self.executor.time_limit(&work) {
            self.set_alarm(limit, Alarm::Action(Arc::downgrade(&leash)));
        }
        let (executor, results, key, held) =
            (self.executor.clone(), self.results.0.clone(), work.key.clone(), leash.clone());
        let task = move || {
            let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                executor.execute(&work, &leash)
            }));
            let ended = ended.unwrap_or_else(|_| {
                executor.pause(
                    &work,
                    "kapell itself failed in this step; please report that, with the message above"
                        .to_owned(),
                    None,
                )
            });
            drop(executor);
            let _ = results.send((work, ended));
        };
        self.workers
            .run(self.running.len(), Box::new(task))
            .map_err(crate::error::at(&self.executor.folder.path))?;
        self.running.insert(key, held);
        Ok(())
    }

    fn take(&mut self, work: Work, ended: Ended) -> Result<(), Error> {
        let was_aborted = self.aborted.remove(&work.key);
        if let Ended::Recorded(Record { outcome: Outcome::Items { items, .. }, .. }) = &ended {
            self.items += items.len();
        }
        let event = match ended {
            Ended::Broken(error) => return Err(error.into()),
            Ended::Recorded(record) => Event::Recorded(work.key, record),
            _ if was_aborted => Event::Aborted(work.key),
            Ended::Asked | Ended::Paused | Ended::Aborted => {
                let key = work.key.clone();
                let is_answered = matches!(ended, Ended::Asked)
                    && self.executor.book.open().history.answers.contains_key(&key.step);
                match is_answered {
                    true => self.ready.push_back(work),
                    false => _ = self.held.insert(key, work),
                }
                return Ok(());
            }
        };
        self.apply(event)?;
        if self.items > MOST_ITEMS_IN_A_RUN {
            let excess = format!(
                "its `each` steps have more than {MOST_ITEMS_IN_A_RUN} items in all; split the work into several runs"
            );
            self.halt(Key { step: "".into(), phase: Phase::Halt }, excess)?;
        }
        Ok(())
    }

    fn apply(&mut self, event: Event) -> Result<(), Error> {
        self.commands.extend(self.core.apply(event)?);
        Ok(())
    }

    /// Events that arrive together share one round trip to a core that is elsewhere.
    fn consult(&mut self) -> Result<(), Error> {
        if self.core.is_behind() {
            self.commit()?;
            self.commands.extend(self.core.consult()?);
        }
        Ok(())
    }

    fn set_alarm(&mut self, after: Duration, alarm: Alarm) {
        self.alarms_set += 1;
        self.alarms.insert((Instant::now() + after, self.alarms_set), alarm);
    }

    fn ring_alarms(&mut self) -> Result<(), Error> {
        while let Some(due) =
            self.alarms.first_entry().filter(|alarm| alarm.key().0 <= Instant::now())
        {
            match due.remove() {
                Alarm::Action(leash) => {
                    if let Some(leash) = leash.upgrade() {
                        leash.timed_out.store(true, Ordering::SeqCst);
                        leash.cancel.cancel();
                    }
                }
                Alarm::Block(key, limit) => self.halt(key, crate::execute::timed_out(limit))?,
            }
        }
        Ok(())
    }

    fn halt(&mut self, key: Key, reason: String) -> Result<(), Error> {
        self.consult()?;
        if !self.core.can_halt(&key.step) {
            return Ok(());
        }
        let mut book = self.executor.book.open();
        let record =
            Record { outcome: Outcome::Halted, value: Some(book.journal.put(&reason.into())) };
        book.log(Entry::Recorded(Box::new(Recorded {
            key: key.clone(),
            record: record.clone(),
            error: None,
            effects: None,
        })));
        drop(book);
        self.apply(Event::Recorded(key, record))
    }

    fn read_inbox(&mut self) -> Result<(), Error> {
        self.looked = Some(Instant::now());
        for (path, message) in self.executor.folder.inbox() {
            if self.read_messages.contains(&path) {
                continue;
            }
            match message {
                Message::Cancel { by } => self.halt(
                    Key { step: "".into(), phase: Phase::Halt },
                    format!("{CANCELLED}{by}"),
                )?,
                Message::Answer(answer) => {
                    let key = Key { step: answer.step.clone(), phase: Phase::Enter };
                    let mut book = self.executor.book.open();
                    // The first answer stands. One that comes after it finds no question.
                    if book.history.questions.contains_key(&key.step) {
                        book.log(Entry::Answered(answer));
                        self.ready.extend(self.held.remove(&key));
                    }
                }
            }
            self.read_messages.push(path);
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<(), Error> {
        let mut book = self.executor.book.open();
        book.commit()?;
        let news = std::mem::take(&mut book.news);
        drop(book);
        for path in self.read_messages.drain(..) {
            std::fs::remove_file(&path).map_err(crate::error::at(&path))?;
        }
        news.iter().for_each(&mut *self.observer);
        Ok(())
    }
}
