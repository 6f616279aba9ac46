//! One turn of an agent: its retries, its budget, and the plain record that lets another back end
//! take the conversation over.

use std::fs;
use std::io::Write;
use std::sync::{Arc, Weak};
use std::time::Duration;

use kapell_agents::{
    Answer, Backend, Billing, Cause, Event, Failure, Next, Stage, Tool, Turn, Watcher,
};
use kapell_engine::Hash;

use super::sessions::record_file;
use super::{Break, Job};
use crate::book::Book;
use crate::error::at;
use crate::journal::{Entry, Pause, Wait, Way};
use crate::options::Budget;

/// About 100,000 tokens. A longer message is given as a file, which the agent can read in parts.
const MOST_PROMPT_BYTES: usize = 400_000;
/// Each has already tried its failing request several times.
const MOST_TRIES: u32 = 4;

/// A conversation in progress.
pub struct Talk {
    pub backend: Box<dyn Backend>,
    pub turn: Turn,
    /// Each finished turn's message and answer.
    pub record: String,
}

struct StepWatcher {
    /// A request of a cancelled turn may outlive the run.
    book: Weak<Book>,
    step: Arc<str>,
    budget: Option<Budget>,
}

impl Watcher for StepWatcher {
    fn report(&self, detail: Event) {
        if let Some(book) = self.book.upgrade() {
            book.log(Entry::Agent { step: self.step.clone(), detail });
        }
    }

    fn may_spend(&self, unpriced: Option<&str>) -> Result<(), String> {
        let (Some(budget), Some(book)) = (self.budget, self.book.upgrade()) else { return Ok(()) };
        let usage = book.open().history.usage;
        budget.refusal(&usage, unpriced).map_or(Ok(()), Err)
    }
}

impl Talk {
    /// Takes up the record that [`Self::save_record`] named.
    pub fn new(backend: Box<dyn Backend>, turn: Turn, record: Option<&str>) -> Self {
        let record = record
            .and_then(|name| fs::read_to_string(record_file(&turn.conversation.folder, name)).ok());
        Self { backend, turn, record: record.unwrap_or_default() }
    }

    pub(super) fn save_record(&self) -> Result<String, Break> {
        let name = format!("{:.16}", Hash::of(&self.record));
        let path = record_file(&self.turn.conversation.folder, &name);
        let written = fs::create_dir_all(&self.turn.conversation.folder).and_then(|()| {
            let mut file = fs::File::create(&path)?;
            file.write_all(self.record.as_bytes()).and_then(|()| file.sync_data())
        });
        Ok(written.map(|()| name).map_err(at(&path))?)
    }
}

impl Job<'_> {
    /// The conversation then stands at the end of this turn.
    pub(super) fn take_turn(&self, talk: &mut Talk) -> Result<Answer, Break> {
        let Talk { backend, turn, record } = talk;
        let asked = format!("{}{}", turn.skill, turn.prompt);
        self.executor.book.log(Entry::Prompted { step: self.name(), text: asked.clone() });
        let prompt = std::mem::take(&mut turn.prompt);
        turn.prompt = self.spill("Your task", prompt, turn)?;
        turn.conversation.record = self.spill("The conversation", record.clone(), turn)?;
        let answer = self.persist(&**backend, turn)?;
        let said = answer.structured.as_ref().map_or(answer.text.clone(), ToString::to_string);
        *record += &format!("<user>\n{asked}\n</user>\n<you>\n{said}\n</you>\n");
        (turn.conversation.token, turn.skill) = (Some(answer.token.clone()), String::new());
        Ok(answer)
    }

    /// Tries the turn again while the trouble is the kind that passes.
    fn persist(&self, backend: &dyn Backend, turn: &Turn) -> Result<Answer, Break> {
        let (launcher, cancel) = (&self.executor.launcher, &self.leash.cancel);
        let stage = Stage { launcher, cancel, watcher: Arc::new(self.watcher()) };
        for tries in 1.. {
            stage.watcher.may_spend(None).map_err(|reason| self.over_budget(reason))?;
            let failure = match backend.turn(turn, &stage) {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            match (&failure.cause, failure.next(), failure.token.clone()) {
                (Cause::Cancelled, ..) => break,
                (Cause::NoStructuredAnswer | Cause::Empty, _, Some(token)) => {
                    return Ok(Answer { text: String::new(), structured: None, token });
                }
                (_, Next::Fail, _) => return Err(Break::Fail(failure.message)),
                (Cause::Budget, ..) => return Err(self.over_budget(failure.message)),
                (_, Next::Retry, _) if tries < MOST_TRIES => {}
                _ => return Err(self.held_up(backend.name(), failure)),
            }
            let seconds = 3_u64.pow(tries - 1);
            self.notice(format!("{}; trying again in {seconds} s", failure.message));
            if cancel.sleep(Duration::from_secs(seconds)) {
                break;
            }
        }
        Err(Break::Abort)
    }

    /// Once one agent waits for a login or a limit, the next would only meet the same.
    pub(super) fn hold_if_waiting(&self) -> Result<(), Break> {
        let pause = self.executor.book.open().history.pauses.first().cloned();
        match pause {
            Some(pause) => Err(Break::Pause(Box::new(pause))),
            None => self.watcher().may_spend(None).map_err(|reason| self.over_budget(reason)),
        }
    }

    fn over_budget(&self, reason: String) -> Break {
        let usage = self.executor.book.open().history.usage;
        let ways = self.executor.options.budget.map(|it| Way::Budget(it.raised(&usage)));
        let ways = ways.into_iter().collect();
        Break::Pause(Box::new(Pause { reason, waits_for: Wait::Budget, ways, ..Pause::default() }))
    }

    fn held_up(&self, backend: &str, failure: Failure) -> Break {
        let until = if let Next::Pause { until } = failure.next() { until } else { None };
        let (waits_for, reason) = match failure.cause {
            Cause::UsageLimit { .. } | Cause::RateLimit { .. } => {
                (Wait::Limit, format!("{failure} on {backend}"))
            }
            Cause::Login => (Wait::Login, failure.message),
            _ => (Wait::Repair, failure.message),
        };
        // `--backend` does not move a step that names its own.
        let can_move = backend == self.executor.backend;
        let others = can_move.then(|| self.executor.machine.alternatives_to(backend));
        let way = |(name, billing): (&str, Billing)| Way::Backend {
            name: name.to_owned(),
            billing: billing.to_string(),
        };
        let ways = others.into_iter().flatten().map(way).collect();
        Break::Pause(Box::new(Pause { reason, until, waits_for, ways, ..Pause::default() }))
    }

    fn watcher(&self) -> StepWatcher {
        let book = Arc::downgrade(&self.executor.book);
        StepWatcher { book, step: self.name(), budget: self.executor.options.budget }
    }

    /// Puts a text that is too long into a file, and gives directions to it. Nothing is ever cut.
    fn spill(&self, what: &str, text: String, turn: &mut Turn) -> Result<String, Break> {
        if text.len() <= MOST_PROMPT_BYTES {
            return Ok(text);
        }
        let folder = self.executor.folder.path.join(format!("messages/{:.16}", Hash::of(&text)));
        let file = folder.join("message.md");
        fs::create_dir_all(&folder).and_then(|()| fs::write(&file, &text)).map_err(at(&file))?;
        turn.policy.read.push(folder);
        if let Some(tools) = turn.tools.as_mut().filter(|tools| !tools.contains(&Tool::Read)) {
            tools.push(Tool::Read);
        }
        Ok(format!(
            "{what} is too long for one message ({} bytes), so it is in the file {}. Read it in parts, its start and its end first, and do what it asks.",
            text.len(),
            file.display()
        ))
    }
}
