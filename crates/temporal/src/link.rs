//! Where a hold's driver and the workflow's turns meet.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kapell_engine::core::{Event, Orders};
use tokio::sync::watch;

use crate::workflow::Report;

/// How soon a thread that waits here notices that the hold is to end.
const TICK: Duration = Duration::from_millis(100);

pub struct Link {
    pub hold: u64,
    /// Ends the hold. Steps under way are stopped, and nothing is recorded of them.
    pub interrupted: Arc<AtomicBool>,
    state: Mutex<State>,
    changed: Condvar,
    /// The answer to the latest turn.
    pub report: watch::Sender<Option<Report>>,
}

struct State {
    turns: u64,
    orders: Option<Orders>,
    has_mail: bool,
    heard: Instant,
}

impl Link {
    pub fn new(hold: u64) -> Self {
        let state = State { turns: 0, orders: None, has_mail: false, heard: Instant::now() };
        Self {
            hold,
            interrupted: Arc::default(),
            state: Mutex::new(state),
            changed: Condvar::new(),
            report: watch::Sender::new(None),
        }
    }

    /// A turn that is tried again gives no orders twice, and gets the same report.
    pub fn order(&self, number: u64, orders: Orders) {
        let mut state = self.state();
        if number > state.turns {
            (state.turns, state.orders) = (number, Some(orders));
            self.report
                .send_modify(|report| _ = report.take_if(|it| matches!(it, Report::Events(_))));
            self.changed.notify_all();
        }
    }

    /// `None` once the hold is to end.
    pub fn consult(&self, events: Vec<Event>) -> Option<Orders> {
        if !events.is_empty() {
            self.report.send_replace(Some(Report::Events(events)));
        }
        let mut state = self.state();
        while state.orders.is_none() && !self.is_interrupted() {
            state =
                self.changed.wait_timeout(state, TICK).unwrap_or_else(PoisonError::into_inner).0;
        }
        state.orders.take()
    }

    pub fn announce_mail(&self) {
        self.state().has_mail = true;
        self.changed.notify_all();
    }

    /// Waits for at most `time`, and says whether mail was announced.
    pub fn await_mail(&self, time: Duration) -> bool {
        let is_quiet = |state: &mut State| !state.has_mail && !self.is_interrupted();
        let waited = self.changed.wait_timeout_while(self.state(), time, is_quiet);
        std::mem::take(&mut waited.unwrap_or_else(PoisonError::into_inner).0.has_mail)
    }

    pub fn note_heard(&self) {
        self.state().heard = Instant::now();
    }

    /// How long it is since a turn was here.
    pub fn silence(&self) -> Duration {
        self.state().heard.elapsed()
    }

    pub fn interrupt(&self) {
        self.interrupted.store(true, Ordering::SeqCst);
        drop(self.state());
        self.changed.notify_all();
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
