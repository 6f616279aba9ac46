//! The journal and its history, kept in step, for the driver and its executors to share.

use std::sync::{Arc, Mutex, MutexGuard};

use kapell_base::lock;
use kapell_engine::Hash;
use kapell_engine::evaluate::{Stored, Values};

use crate::journal::{Entry, History, Journal, JournalError, Logged};

pub struct Book(Mutex<Pages>);

pub struct Pages {
    pub journal: Journal,
    pub history: History,
    /// Entries that the observer has not been shown.
    pub news: Vec<Logged>,
    points_to_crash: Option<u64>,
}

impl Book {
    pub fn new(journal: Journal, history: History, crash_at: Option<u64>) -> Self {
        Self(Mutex::new(Pages { journal, history, news: Vec::new(), points_to_crash: crash_at }))
    }

    pub fn open(&self) -> MutexGuard<'_, Pages> {
        lock(&self.0)
    }

    pub fn log(&self, entry: Entry) {
        self.open().log(entry);
    }
}

impl Pages {
    pub fn log(&mut self, entry: Entry) {
        let logged = Logged { at: jiff::Timestamp::now(), entry };
        self.journal.append(&logged);
        self.history.add(&logged);
        self.news.push(logged);
    }

    pub fn commit(&mut self) -> Result<(), JournalError> {
        if self.journal.has_pending() {
            self.pass_crash_point();
            self.journal.commit()?;
            self.pass_crash_point();
        }
        Ok(())
    }

    fn pass_crash_point(&mut self) {
        if self.points_to_crash == Some(0) {
            let _ = rustix::process::kill_process(
                rustix::process::getpid(),
                rustix::process::Signal::KILL,
            );
        }
        self.points_to_crash = self.points_to_crash.map(|points| points.saturating_sub(1));
    }
}

impl Values for Book {
    type Error = JournalError;

    fn get(&self, hash: Hash) -> Result<Arc<Stored>, JournalError> {
        self.open().journal.get(hash)
    }
}
