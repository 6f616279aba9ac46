//! Stops steps from another thread.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

/// Cancelling kills the tree of every step that was started with this token or a clone of it.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    /// Keeps the chain to the top whole when a token in the middle is dropped.
    _parent: Option<Cancel>,
}

#[derive(Debug, Default)]
struct State {
    cancelled: bool,
    keepers: Vec<Arc<UnixStream>>,
    children: Vec<Weak<Shared>>,
}

impl Cancel {
    pub fn new() -> Self {
        Self::default()
    }

    /// A token that is cancelled with this one, and can also be cancelled alone.
    pub fn child(&self) -> Self {
        let child = Self(Arc::new(Shared { _parent: Some(self.clone()), ..Shared::default() }));
        let mut state = self.state();
        child.state().cancelled = state.cancelled;
        state.children.retain(|known| known.strong_count() > 0);
        state.children.push(Arc::downgrade(&child.0));
        child
    }

    pub fn cancel(&self) {
        let mut state = self.state();
        state.cancelled = true;
        for keeper in state.keepers.drain(..) {
            let _ = keeper.shutdown(Shutdown::Write);
        }
        for child in state.children.drain(..).filter_map(|child| child.upgrade()) {
            Self(child).cancel();
        }
        self.0.changed.notify_all();
    }

    pub fn is_cancelled(&self) -> bool {
        self.state().cancelled
    }

    /// Waits for `duration`, or until cancelled. Tells whether it was cancelled.
    pub fn sleep(&self, duration: Duration) -> bool {
        let waited = self.0.changed.wait_timeout_while(self.state(), duration, |s| !s.cancelled);
        waited.unwrap_or_else(PoisonError::into_inner).0.cancelled
    }

    /// False if it is already too late.
    pub(crate) fn watch(&self, keeper: &Arc<UnixStream>) -> bool {
        let mut state = self.state();
        if !state.cancelled {
            state.keepers.push(Arc::clone(keeper));
        }
        !state.cancelled
    }

    /// False if the keeper has been told to stop, and so is of no more use.
    pub(crate) fn release(&self, keeper: &Arc<UnixStream>) -> bool {
        let mut state = self.state();
        state.keepers.retain(|known| !Arc::ptr_eq(known, keeper));
        !state.cancelled
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
