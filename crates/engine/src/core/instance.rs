//! One occurrence of a node in a run: a step, an item of an `each`, or a round of a loop.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::{Item, Key, Phase, Seen, State, Status};
use crate::Hash;
use crate::program::{Kind, Node, NodeId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Id(usize);

impl Id {
    pub const ROOT: Self = Self(0);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Something that it waits for has not finished.
    Waiting,
    /// Its work is wanted, and has not been handed out.
    Wanting(Phase),
    Working(Phase),
    /// A block whose steps are under way.
    Open,
    Finished(Seen),
}

pub struct Instance {
    pub node: NodeId,
    pub parent: Option<Id>,
    /// Its index among its parent's children.
    pub position: usize,
    pub step: Arc<str>,
    pub stage: Stage,
    /// How many of its waits are not over.
    pub waits: usize,
    /// Who waits for it, and whether they run even if it fails.
    pub followers: Vec<(Id, bool)>,
    /// A failure lies behind it. An `always` step runs, but passes this on.
    pub after_failure: bool,
    pub blocked: bool,
    pub children: Vec<Id>,
    pub unfinished: usize,
    /// The value of its opening: a list, or inputs.
    pub opening: Option<Hash>,
    pub repeat: Repeat,
    /// The reason, if a halt of this very block was recorded.
    pub halt: Option<Hash>,
    /// It, or a block around it, was halted.
    pub halted: bool,
    /// It, or a step inside it, has a record.
    pub recorded: bool,
    /// Its timer has been started.
    pub timed: bool,
    /// For a round: it ended without meeting `until`.
    pub missed: bool,
    pub stalled: bool,
    /// For an item: it counts against its `each`'s limit.
    pub admitted: bool,
    /// For an item that is not admitted yet: the work that it wants.
    pub parked: Vec<Id>,
}

pub enum Repeat {
    Once,
    Items(Box<Items>),
    Rounds { bound: u32, allowed: u32 },
}

pub struct Items {
    pub items: Vec<Item>,
    /// How many more may be admitted now.
    pub room: u32,
    pub queue: VecDeque<Id>,
}

impl Instance {
    pub fn seen(&self) -> Option<Seen> {
        match self.stage {
            Stage::Finished(seen) => Some(seen),
            _ => None,
        }
    }

    pub fn key(&self, phase: Phase) -> Key {
        Key { step: self.step.clone(), phase }
    }
}

impl State {
    pub(super) fn add(
        &mut self,
        node: NodeId,
        parent: Option<Id>,
        step: Arc<str>,
        position: usize,
    ) -> Id {
        let id = Id(self.instances.len());
        self.by_step.insert(step.clone(), id);
        self.instances.push(Instance {
            node,
            parent,
            position,
            step,
            stage: Stage::Waiting,
            waits: 0,
            followers: Vec::new(),
            after_failure: false,
            blocked: false,
            children: Vec::new(),
            unfinished: 0,
            opening: None,
            repeat: Repeat::Once,
            halt: None,
            halted: parent.is_some_and(|parent| self[parent].halted),
            recorded: false,
            timed: false,
            missed: false,
            stalled: false,
            admitted: false,
            parked: Vec::new(),
        });
        if let Some(parent) = parent {
            self[parent].children.push(id);
            self[parent].unfinished += 1;
        }
        id
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = Id> + use<> {
        (0..self.instances.len()).map(Id)
    }

    pub(super) fn node(&self, id: Id) -> &Node {
        &self.program[self[id].node]
    }

    /// The instance and the blocks around it, innermost first.
    pub(super) fn lineage(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(id), |&id| self[id].parent)
    }

    /// The instance of `step` that `from` sees.
    pub(super) fn find(&self, from: Id, step: NodeId) -> Option<Id> {
        let step = &self.program[step];
        let block = self.lineage(from).find(|&id| Some(self[id].node) == step.parent)?;
        self[block].children.get(step.position).copied()
    }

    pub(super) fn is_item(&self, id: Id) -> bool {
        self[id].parent.is_some_and(|parent| matches!(self.node(parent).kind, Kind::Each(_)))
    }

    /// Whether it ended in a way that fails the block around it.
    pub(super) fn has_failed(&self, id: Id) -> bool {
        self[id].seen().is_some_and(|seen| match seen.status {
            Status::Done | Status::Skipped => false,
            Status::Failed => !self.node(id).may_fail,
            Status::Blocked | Status::Cancelled => true,
        })
    }
}

impl Index<Id> for State {
    type Output = Instance;

    fn index(&self, id: Id) -> &Instance {
        &self.instances[id.0]
    }
}

impl IndexMut<Id> for State {
    fn index_mut(&mut self, id: Id) -> &mut Instance {
        &mut self.instances[id.0]
    }
}
