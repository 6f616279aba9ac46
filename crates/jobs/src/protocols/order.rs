//! Holds the order in which a draft's steps would really run against the protocol's.
//! Their places in the file do not settle it, since `needs` can free a step from the one above.

use std::collections::BTreeSet;

use kapell_engine::Program;
use kapell_engine::program::{Kind, NodeId};
use serde_json::Value;

use super::Protocol;

struct Marked<'a> {
    node: NodeId,
    step: &'a Value,
    /// Its `x-step`.
    numbers: Vec<usize>,
}

impl Marked<'_> {
    fn has(&self, key: &str) -> bool {
        self.step.get(key).is_some()
    }

    fn name(&self) -> String {
        match (self.step["id"].as_str(), self.numbers.first()) {
            (Some(id), _) => format!("`{id}`"),
            (None, Some(number)) => format!("the one with `x-step: {number}`"),
            (None, None) => "a step without an `id`".to_owned(),
        }
    }
}

/// `program` is what `file` compiled to.
pub fn faults(protocol: &Protocol, file: &Value, program: &Program) -> Vec<String> {
    let mut all = Vec::new();
    mark(program, Program::ROOT, file, &mut all);
    let stops = |number: &usize| {
        number.checked_sub(1).and_then(|at| protocol.steps.get(at)).is_some_and(|it| it.stops)
    };
    let mut faults = Vec::new();
    for (at, work) in all.iter().enumerate().filter(|(_, it)| it.has("agent") || it.has("run")) {
        let (awaited, own) = (awaited(program, work.node), work.numbers.first());
        let around = || program.lineage(work.node);
        let is_conditional = around().any(|it| program[it].condition.is_some());
        for (other_at, other) in all.iter().enumerate() {
            let waits = awaited.contains(&other.node);
            if let (Some(own), Some(later)) = (own, other.numbers.first())
                && waits
                && later > own
                && work.has("agent")
                && other.has("agent")
                && other_at > at
            {
                faults
                    .push(format!("step {own} waits for step {later}; keep the protocol's order"));
            }
            let is_gate = other.has("stop") || other.has("until");
            let Some(stop) = other.numbers.iter().filter(|it| is_gate && stops(it)).max() else {
                continue;
            };
            let is_below = at > other_at;
            // Above the gate, a later step may carry the STOP out with an `if` of its own.
            let follows = own.map_or(is_below, |own| own > stop && (is_below || !is_conditional));
            if follows && !waits && around().all(|it| it != other.node) {
                faults.push(format!(
                    "{} could run before the STOP of step {stop}; put it after {}, and let its `needs` wait for that",
                    work.name(),
                    other.name()
                ));
            }
        }
    }
    faults
}

/// Pairs the steps inside `block` with their nodes, in file order.
fn mark<'a>(program: &Program, mut node: NodeId, block: &'a Value, all: &mut Vec<Marked<'a>>) {
    while matches!(program[node].kind, Kind::Each(_) | Kind::Loop { .. }) {
        node = program[node].children()[0];
    }
    let steps = block["steps"].as_array().into_iter().flatten();
    for (step, &node) in steps.zip(program[node].children()) {
        let given = &step["x-step"];
        let numbers = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice).iter();
        let numbers = numbers.filter_map(|it| usize::try_from(it.as_u64()?).ok()).collect();
        all.push(Marked { node, step, numbers });
        mark(program, node, step, all);
    }
}

/// All that is over before `node` starts.
fn awaited(program: &Program, node: NodeId) -> BTreeSet<NodeId> {
    let waits = |node| program.lineage(node).flat_map(|it| &program[it].waits).map(|it| it.on);
    let (mut over, mut open) = (BTreeSet::new(), waits(node).collect::<Vec<_>>());
    while let Some(next) = open.pop() {
        if over.insert(next) {
            open.extend(waits(next).chain(program[next].children().iter().copied()));
        }
    }
    over
}
