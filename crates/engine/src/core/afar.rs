//! The core for a driver that is a round trip away: events arrive in batches, and each answer holds
//! all that the driver would otherwise ask.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Command, End, Event, Misfit, Records, State};
use crate::Program;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Orders {
    pub commands: Vec<Command>,
    /// The run, and those blocks with a time limit, that a halt would still change.
    pub haltable: Vec<Arc<str>>,
    pub end: Option<End>,
}

pub struct Afar {
    state: State,
    haltable: Vec<Arc<str>>,
}

impl Afar {
    pub fn restore(
        program: Arc<Program>,
        jobs: u32,
        records: Records,
    ) -> Result<(Self, Orders), Misfit> {
        let restored = State::restore(program, jobs, records)?;
        let mut core = Self { state: restored.state, haltable: vec!["".into()] };
        let orders = core.orders(restored.commands);
        Ok((core, orders))
    }

    pub fn apply(&mut self, events: &[Event]) -> Result<Orders, Misfit> {
        let mut commands = Vec::new();
        for event in events {
            commands.extend(self.state.apply(event.clone())?);
        }
        Ok(self.orders(commands))
    }

    fn orders(&mut self, commands: Vec<Command>) -> Orders {
        self.haltable.retain(|step| step.is_empty() || self.state.can_halt(step));
        self.haltable.extend(commands.iter().filter_map(|command| match command {
            Command::Time(key, _) => Some(key.step.clone()),
            Command::Do(_) | Command::Abort(_) => None,
        }));
        let haltable = self.haltable.iter().filter(|step| self.state.can_halt(step));
        Orders { commands, haltable: haltable.cloned().collect(), end: self.state.end() }
    }
}
