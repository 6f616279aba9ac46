//! What a command wants done outside its run: a session file kept up to date, events logged, a result saved.
//!
//! The errand lies in the run's folder, so whichever process drives the run carries it on. Only a
//! command can set one; a workflow file, which may come from a cloned repository, cannot.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kapell_runtime::Run;
use kapell_runtime::folder::RunFolder;
use kapell_runtime::inspect::Conclusion;
use kapell_runtime::journal::{Entry, History, Logged, Reader, RunStatus};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Env, Error, chains, files, protocols, tasks};

const FILE: &str = "errand.json";
/// Holds the number of the journal's entries that have been dealt with.
const MARK: &str = "errand.mark";
/// Exists once the errand of a run that is done has been seen through.
const DONE: &str = "errand.done";

#[derive(Serialize, Deserialize)]
#[serde(tag = "errand")]
pub enum Errand {
    #[serde(rename = "tasks/1")]
    Tasks(tasks::Keeper),
    #[serde(rename = "chain/1")]
    Chain(Box<chains::Log>),
    #[serde(rename = "draft/1")]
    Draft(chains::Proposal),
    #[serde(rename = "protocol/1")]
    Protocol(Box<protocols::Compilation>),
}

/// One entry of the journal, with the run as it stood after it.
pub(crate) struct Moment<'a> {
    pub run: &'a str,
    pub logged: &'a Logged,
    /// The value that it records, if any.
    pub gave: Value,
    pub history: &'a History,
}

pub struct Driven {
    pub conclusion: Conclusion,
    /// The run that this one prepared. The caller drives it next.
    pub next: Option<Run>,
}

impl Errand {
    pub(crate) fn leave(&self, run: &RunFolder) -> Result<(), Error> {
        files::replace(&run.path.join(FILE), &serde_json::to_string(self).map_err(Error::failed)?)
    }

    pub(super) fn of(run: &RunFolder) -> Result<Option<Self>, Error> {
        let Ok(text) = fs::read(run.path.join(FILE)) else { return Ok(None) };
        serde_json::from_slice(&text).map_err(|error| {
            Error::failed(format!("cannot read {FILE} of run {}: {error}", run.id))
        })
    }
}

/// Goes on with a run until it ends, waits or is interrupted, and sees to its errand.
pub fn drive(
    env: &Env,
    run: Run,
    interrupted: Arc<AtomicBool>,
    observer: &mut dyn FnMut(&Logged),
) -> Result<Driven, Error> {
    let folder = run.folder.clone();
    see_to(env, &folder, observer, |observer| Ok(run.drive(interrupted, observer)?))
}

/// For a run that is done: finishes an errand that nobody was there for, as when someone on
/// another machine gave the last answer.
pub(super) fn make_up(env: &Env, run: &RunFolder, conclusion: Conclusion) -> Result<Driven, Error> {
    if run.path.join(DONE).exists() {
        return Ok(Driven { conclusion, next: None });
    }
    see_to(env, run, &mut |_| {}, |_| Ok(conclusion))
}

fn see_to(
    env: &Env,
    run: &RunFolder,
    observer: &mut dyn FnMut(&Logged),
    drive: impl FnOnce(&mut dyn FnMut(&Logged)) -> Result<Conclusion, Error>,
) -> Result<Driven, Error> {
    let Some(errand) = Errand::of(run)? else {
        return Ok(Driven { conclusion: drive(observer)?, next: None });
    };
    let _lock = match &errand {
        Errand::Tasks(keeper) => keeper.lock(env)?,
        _ => None,
    };
    let mut follower = Follower::new(run, &errand)?;
    let mut trouble = None;
    let mut conclusion = drive(&mut |logged| {
        if !matches!(
            logged.entry,
            Entry::Agent { .. }
                | Entry::Prompted { .. }
                | Entry::Printed { .. }
                | Entry::Notice { .. }
        ) && let Err(error) = follower.catch_up()
            && trouble.is_none()
        {
            observer(&notice(&error.message));
            trouble = Some(error);
        }
        observer(logged);
    })?;
    let trouble = trouble.or(follower.catch_up().err());
    let mut tell = |text: &str| observer(&notice(text));
    let mut next = None;
    let finished = match &errand {
        // A session that could not be saved is a failure. A log that could not be written is not.
        Errand::Tasks(_) if let Some(error) = trouble => Err(error),
        _ if conclusion.status != RunStatus::Done => Ok(()),
        Errand::Tasks(tasks::Keeper { apply: true, .. }) => apply(env, &mut conclusion, &mut tell),
        Errand::Chain(log) if log.apply => apply(env, &mut conclusion, &mut tell),
        Errand::Draft(proposal) => proposal.save(&conclusion, &mut tell),
        Errand::Protocol(compilation) => {
            compilation.finish(env, &conclusion, &mut tell).map(|run| next = run)
        }
        Errand::Tasks(_) | Errand::Chain(_) => Ok(()),
    };
    // The result is still printed, so that nothing which was paid for is lost.
    if let Err(error) = finished.as_ref().map_err(ToString::to_string)
        && conclusion.status == RunStatus::Done
    {
        (conclusion.status, conclusion.error) = (RunStatus::Stopped, Some(error));
    }
    if conclusion.status == RunStatus::Done {
        files::replace(&run.path.join(DONE), "")?;
    }
    Ok(Driven { conclusion, next })
}

fn apply(env: &Env, conclusion: &mut Conclusion, tell: &mut dyn FnMut(&str)) -> Result<(), Error> {
    if conclusion.changed {
        let files = crate::changes::apply(env, Some(&conclusion.run))?.files;
        let paths = [files.added, files.modified, files.removed].concat();
        tell(&format!("applied, and not committed: {}", paths.join(", ")));
        conclusion.changed = false;
    }
    Ok(())
}

fn notice(text: &str) -> Logged {
    Logged {
        at: jiff::Timestamp::now(),
        entry: Entry::Notice { step: "".into(), text: text.to_owned() },
    }
}

/// Reads the journal behind the driver. After a crash it takes up the entries that it had missed.
struct Follower<'a> {
    run: String,
    errand: &'a Errand,
    reader: Reader,
    history: History,
    seen: usize,
    dealt_with: usize,
    mark: PathBuf,
}

impl<'a> Follower<'a> {
    fn new(run: &RunFolder, errand: &'a Errand) -> Result<Self, Error> {
        let mark = run.path.join(MARK);
        Ok(Self {
            run: run.id.clone(),
            errand,
            reader: Reader::open(&run.path).map_err(Error::failed)?,
            history: History::default(),
            seen: 0,
            dealt_with: fs::read_to_string(&mark).ok().and_then(|it| it.parse().ok()).unwrap_or(0),
            mark,
        })
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        let mut entries = Vec::new();
        self.reader.read(|logged| entries.push(logged)).map_err(Error::failed)?;
        let mut outcome = Ok(());
        for logged in &entries {
            self.history.add(logged);
            self.seen += 1;
            if self.seen > self.dealt_with {
                outcome = outcome.and(self.deal_with(logged));
            }
        }
        if !entries.is_empty() {
            files::replace(&self.mark, &self.seen.to_string())?;
        }
        outcome
    }

    fn deal_with(&self, logged: &Logged) -> Result<(), Error> {
        let value = match &logged.entry {
            Entry::Recorded(recorded) => recorded.record.value,
            _ => None,
        };
        let gave =
            value.map(|value| self.reader.value(value)).transpose().map_err(Error::failed)?;
        let moment = Moment {
            run: &self.run,
            logged,
            gave: gave.unwrap_or_default(),
            history: &self.history,
        };
        match self.errand {
            Errand::Tasks(keeper) => keeper.follow(&moment),
            Errand::Chain(log) => log.follow(&moment),
            Errand::Draft(_) | Errand::Protocol(_) => Ok(()),
        }
    }
}
