//! A piece of work as an executor gets it: which node, and the hashes of all that it may read.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::instance::{Id, Repeat};
use super::{Key, Phase, State, Status};
use crate::Hash;
use crate::program::{Kind, NodeId};
use crate::template::Binding;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub key: Key,
    pub node: NodeId,
    pub inputs: Vec<(Binding, Input)>,
    /// When a block is left: its steps, items or rounds.
    pub parts: Vec<Part>,
    /// Its own key, if it is an item.
    pub item: Option<Arc<str>>,
    /// The `use` step that it belongs to, or "" for the run's own workflow.
    pub workflow: Arc<str>,
    /// The items around it that write, and so have a worktree of their own, outermost first.
    pub lanes: Vec<Arc<str>>,
    /// The reason, when a block is left that was itself halted.
    pub halt: Option<Hash>,
    /// When a loop is left: its last round missed `until`.
    pub missed: bool,
}

/// A finished step. One that never ran has no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    pub status: Status,
    pub value: Option<Hash>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// A step's id, an item's key or a round's number.
    pub name: Arc<str>,
    pub step: Arc<str>,
    pub node: NodeId,
    pub seen: Seen,
    /// It fails the block around it.
    pub failed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Input {
    Step(Part),
    List(Vec<Part>),
    Map(Vec<Part>),
    Stored(Hash),
    /// One entry of a stored list.
    Entry(Hash, usize),
    Number(usize),
}

impl State {
    pub(super) fn work(&self, id: Id, phase: Phase) -> Work {
        let instance = &self[id];
        let reads = self.node(id).reads.iter();
        let mut lanes: Vec<_> = self
            .lineage(id)
            .filter(|&id| self.is_item(id) && self.node(id).writes)
            .map(|id| self[id].step.clone())
            .collect();
        lanes.reverse();
        Work {
            key: instance.key(phase),
            node: instance.node,
            inputs: reads
                .filter_map(|&binding| Some((binding, self.input(id, binding)?)))
                .collect(),
            parts: self.parts(instance.children.iter().copied()),
            item: self.is_item(id).then(|| self.name(id)),
            workflow: self[self
                .lineage(id)
                .find(|&id| self.node(id).workflow().is_some())
                .unwrap_or(Id::ROOT)]
            .step
            .clone(),
            lanes,
            halt: instance.halt,
            missed: instance.children.last().is_some_and(|&last| self[last].missed),
        }
    }

    fn input(&self, id: Id, binding: Binding) -> Option<Input> {
        // The `each` or `loop` around us, and which of its items or rounds we are in.
        let within = |node: NodeId| {
            self.lineage(id).find_map(|id| {
                self[id]
                    .parent
                    .filter(|&parent| self[parent].node == node)
                    .map(|parent| (&self[parent], self[id].position))
            })
        };
        Some(match binding {
            Binding::Step(node) => Input::Step(self.part(self.find(id, node)?)?),
            Binding::Inputs(node) => {
                Input::Stored(self[self.lineage(id).find(|&id| self[id].node == node)?].opening?)
            }
            Binding::Item(node) => within(node)
                .and_then(|(each, position)| Some(Input::Entry(each.opening?, position)))?,
            Binding::Deps(node) => {
                let (each, position) = within(node)?;
                let Repeat::Items(items) = &each.repeat else { return None };
                Input::Map(
                    self.parts(
                        items.items[position].after.iter().map(|&other| each.children[other]),
                    ),
                )
            }
            Binding::Round(node) => Input::Number(within(node)?.1 + 1),
            Binding::Previous(node) => {
                let (rounds, position) = within(node)?;
                Input::Step(self.part(rounds.children[position.checked_sub(1)?])?)
            }
            Binding::Earlier(node) => {
                let (rounds, position) = within(node)?;
                Input::List(self.parts(rounds.children[..position].iter().copied()))
            }
            Binding::This => return None,
        })
    }

    fn parts(&self, ids: impl Iterator<Item = Id>) -> Vec<Part> {
        ids.filter_map(|id| self.part(id)).collect()
    }

    fn part(&self, id: Id) -> Option<Part> {
        let instance = &self[id];
        Some(Part {
            seen: instance.seen()?,
            name: self.name(id),
            step: instance.step.clone(),
            node: instance.node,
            failed: self.has_failed(id),
        })
    }

    fn name(&self, id: Id) -> Arc<str> {
        let position = self[id].position;
        match self[id].parent.map(|parent| (&self[parent].repeat, &self.node(parent).kind)) {
            Some((Repeat::Items(items), _)) => items.items[position].key.clone(),
            Some((_, Kind::Loop { .. })) => (position + 1).to_string().into(),
            _ => self.node(id).id.as_str().into(),
        }
    }
}
