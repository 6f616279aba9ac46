//! Conversations: where each stands, and whose turn it is.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use kapell_base::lock;
use kapell_engine::Hash;
use kapell_sandbox::Cancel;

use crate::journal::{Effects, Session};

pub struct Sessions {
    state: Mutex<State>,
    freed: Condvar,
}

struct State {
    known: BTreeMap<String, Session>,
    busy: BTreeSet<String>,
}

/// The right to go on with one conversation.
pub struct Turn<'a> {
    sessions: &'a Sessions,
    pub session: Session,
}

/// The agent's private folder for the conversation of this name.
pub fn conversation_folder(run_folder: &Path, name: &str) -> PathBuf {
    run_folder.join("agents").join(format!("{:.16}", Hash::of(name)))
}

/// What was said in a conversation, for a back end that cannot go on with its own session.
pub fn record_file(conversation: &Path, name: &str) -> PathBuf {
    conversation.join(format!("said-{name}.md"))
}

/// The files and folders that another machine needs to go on with the conversation.
pub fn portable_parts(run_folder: &Path, session: &Session) -> Vec<PathBuf> {
    let folder = conversation_folder(run_folder, &session.name);
    let record = session.record.iter().map(|name| record_file(&folder, name));
    record.chain(kapell_agents::PORTABLE_PARTS.map(|part| folder.join(part))).collect()
}

impl Sessions {
    pub fn new(known: BTreeMap<String, Session>) -> Self {
        Self { state: Mutex::new(State { known, busy: BTreeSet::new() }), freed: Condvar::new() }
    }

    /// Waits until no other step is in the conversation. `None` if cancelled first.
    pub fn take(&self, name: String, cancel: &Cancel) -> Option<Turn<'_>> {
        let mut state = lock(&self.state);
        while state.busy.contains(&name) {
            if cancel.is_cancelled() {
                return None;
            }
            state = self
                .freed
                .wait_timeout(state, Duration::from_millis(100))
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        state.busy.insert(name.clone());
        let session =
            state.known.get(&name).cloned().unwrap_or(Session { name, ..Session::default() });
        Some(Turn { sessions: self, session })
    }

    pub fn note(&self, effects: &Effects) {
        lock(&self.state)
            .known
            .extend(effects.session.iter().map(|session| (session.name.clone(), session.clone())));
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&self.sessions.state).busy.remove(&self.session.name);
        self.sessions.freed.notify_all();
    }
}
