//! The core as the driver reaches it: in this process, or in a Temporal workflow.

use std::sync::Arc;

use kapell_engine::core::{Command, End, Event, Orders, State};

use crate::Error;

/// The rest of a run that a worker drives.
pub trait Remote: Send + Sync {
    /// Copies what the journal has committed to the store. It fails if another worker has the run.
    fn keep(&self) -> Result<(), Error>;

    /// Gives the core these events, which are kept already, and waits for its answer. With none,
    /// it waits for the first orders.
    fn consult(&self, events: Vec<Event>) -> Result<Orders, Error>;
}

pub enum Core {
    Here(Box<State>),
    There { remote: Arc<dyn Remote>, unsent: Vec<Event>, latest: Orders },
}

impl Core {
    pub fn there(remote: Arc<dyn Remote>) -> Result<(Self, Vec<Command>), Error> {
        let mut latest = remote.consult(Vec::new())?;
        let commands = std::mem::take(&mut latest.commands);
        Ok((Self::There { remote, unsent: Vec::new(), latest }, commands))
    }

    /// A core that is elsewhere answers later, at [`Core::consult`].
    pub fn apply(&mut self, event: Event) -> Result<Vec<Command>, Error> {
        match self {
            Self::Here(state) => Ok(state.apply(event)?),
            Self::There { unsent, .. } => {
                unsent.push(event);
                Ok(Vec::new())
            }
        }
    }

    /// While it is, [`Core::end`] and [`Core::can_halt`] are out of date.
    pub fn is_behind(&self) -> bool {
        matches!(self, Self::There { unsent, .. } if !unsent.is_empty())
    }

    /// The records of the events so far must be committed.
    pub fn consult(&mut self) -> Result<Vec<Command>, Error> {
        let Self::There { remote, unsent, latest } = self else { return Ok(Vec::new()) };
        remote.keep()?;
        *latest = remote.consult(std::mem::take(unsent))?;
        Ok(std::mem::take(&mut latest.commands))
    }

    pub fn end(&self) -> Option<End> {
        match self {
            Self::Here(state) => state.end(),
            Self::There { latest, .. } => latest.end,
        }
    }

    pub fn can_halt(&self, step: &str) -> bool {
        match self {
            Self::Here(state) => state.can_halt(step),
            Self::There { latest, .. } => latest.haltable.iter().any(|open| **open == *step),
        }
    }
}
