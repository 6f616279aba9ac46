//! Which records to give up, so that a run does some of its work again.
//!
//! Only the first causes are named here. What waited on them turns up as stale in the next restore.

use std::collections::BTreeMap;

use super::instance::{Id, Repeat};
use super::{Key, Outcome, Phase, Record, State, Status};
use crate::program::{Kind, Node, NodeId, Program};
use crate::template::Template;

#[derive(Debug, Clone, PartialEq)]
pub enum Amendment {
    Forget(Key),
    Replace(Key, Record),
}

impl State {
    /// Tries again what failed the run. A failure that `may_fail` absorbed is a finished step, and stays.
    pub fn retry(&self) -> Vec<Amendment> {
        let mut amendments = Vec::new();
        for id in self.ids() {
            let instance = &self[id];
            let again = match instance.seen().map(|seen| seen.status) {
                Some(Status::Failed) => !self.is_absorbed(id) || self.node(id).keyword() == "stop",
                Some(Status::Cancelled) => !self
                    .lineage(id)
                    .any(|block| self[block].halt.is_some() && self.is_absorbed(block)),
                _ => false,
            };
            if !again {
                continue;
            }
            let never_opened =
                instance.children.is_empty() && matches!(instance.repeat, Repeat::Once);
            let phases: &[Phase] =
                if never_opened { &[Phase::Enter] } else { &[Phase::Halt, Phase::Leave] };
            amendments.extend(phases.iter().map(|&phase| Amendment::Forget(instance.key(phase))));
            if let Repeat::Rounds { bound, .. } = instance.repeat
                && !self.has_rounds_left(id)
                && instance
                    .children
                    .last()
                    .is_some_and(|&round| self[round].missed && self.node(round).until().is_some())
            {
                let used = u32::try_from(instance.children.len()).unwrap_or(u32::MAX);
                let outcome = Outcome::Rounds { bound, allowed: used.saturating_add(bound) };
                amendments.push(Amendment::Replace(
                    instance.key(Phase::Enter),
                    Record { outcome, value: instance.opening },
                ));
            }
        }
        amendments
    }

    /// Does again every occurrence of the step at `path`, such as `build.test`. `None` if there is no such step.
    pub fn redo(&self, path: &str) -> Option<Vec<Amendment>> {
        let (node, _) = self
            .program
            .nodes()
            .find(|(node, step)| !step.id.is_empty() && self.program.path(*node) == path)?;
        let inside = self.ids().filter(|&id| self.lineage(id).any(|id| self[id].node == node));
        Some(inside.flat_map(|id| self.forget(id, true)).collect())
    }

    /// Does again the steps that `edited` defines differently.
    pub fn reload(&self, edited: &Program) -> Vec<Amendment> {
        let mut changes = BTreeMap::new();
        compare(&self.program, Program::ROOT, edited, Some(Program::ROOT), false, &mut changes);
        self.ids()
            .filter_map(|id| Some(self.forget(id, *changes.get(&self[id].node)?)))
            .flatten()
            .collect()
    }

    fn is_absorbed(&self, id: Id) -> bool {
        self.lineage(id).any(|id| self.node(id).may_fail)
    }

    fn forget(&self, id: Id, whole: bool) -> Vec<Amendment> {
        let phases: &[Phase] =
            if whole { &[Phase::Enter, Phase::Halt, Phase::Leave] } else { &[Phase::Leave] };
        phases.iter().map(|&phase| Amendment::Forget(self[id].key(phase))).collect()
    }
}

/// Marks each node of `old` whose work must be redone: all of it (true), or only its closing (false).
fn compare(
    old: &Program,
    node: NodeId,
    new: &Program,
    twin: Option<NodeId>,
    redone: bool,
    changes: &mut BTreeMap<NodeId, bool>,
) {
    let twin = twin.map(|twin| &new[twin]).filter(|twin| !redone && same_entry(&old[node], twin));
    let twins: BTreeMap<&str, NodeId> = twin
        .iter()
        .flat_map(|twin| twin.children())
        .map(|&child| (&*new[child].id, child))
        .collect();
    for &child in old[node].children() {
        compare(old, child, new, twins.get(&*old[child].id).copied(), twin.is_none(), changes);
    }
    let tolerances = |program: &Program, node: &Node| -> Vec<(String, bool)> {
        node.children()
            .iter()
            .map(|&child| (program[child].id.clone(), program[child].may_fail))
            .collect()
    };
    match twin {
        None => _ = changes.insert(node, true),
        Some(twin)
            if !same_exit(&old[node], twin)
                || tolerances(old, &old[node]) != tolerances(new, twin) =>
        {
            _ = changes.insert(node, false)
        }
        Some(_) => {}
    }
}

/// `needs`, `always`, `may_fail`, `timeout` and a literal `jobs` only say when work happens, so they do not count.
fn same_entry(old: &Node, new: &Node) -> bool {
    let computed =
        |jobs: &Option<Template>| jobs.clone().filter(|jobs| !matches!(jobs, Template::Literal(_)));
    old.condition == new.condition
        && match (&old.kind, &new.kind) {
            (Kind::Action(a), Kind::Action(b)) => {
                a == b && old.expect == new.expect && old.place == new.place
            }
            (Kind::Each(a), Kind::Each(b)) => {
                (&a.list, &a.key, &a.after) == (&b.list, &b.key, &b.after)
                    && computed(&a.jobs) == computed(&b.jobs)
            }
            (Kind::Loop { bound: a, .. }, Kind::Loop { bound: b, .. }) => a == b,
            // The run's own inputs are data that the driver compares.
            (Kind::Block(_), Kind::Block(_)) if old.parent.is_none() => true,
            (Kind::Block(_), Kind::Block(_)) => {
                old.workflow().map(|old| (&old.inputs, &old.with))
                    == new.workflow().map(|new| (&new.inputs, &new.with))
            }
            _ => false,
        }
}

fn same_exit(old: &Node, new: &Node) -> bool {
    old.expect == new.expect
        && match (&old.kind, &new.kind) {
            (Kind::Block(a), Kind::Block(b)) => a.closing == b.closing,
            _ => true,
        }
}
