//! Which steps a run can reach, judged from its inputs alone.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Given;
use crate::core::Status;
use crate::program::{Kind, NodeId, Program};
use crate::template::{Binding, Evaluator, Scope, Template, data};

/// Leaves out only the steps that surely will not run.
pub fn reachable(program: &Program, inputs: &Value) -> BTreeSet<NodeId> {
    let known = Scope::from([(Binding::Inputs(Program::ROOT), data(inputs))]);
    let mut walk =
        Walk { program, evaluator: Evaluator::new(program), known, reached: BTreeSet::new() };
    walk.visit(Program::ROOT);
    walk.reached
}

struct Walk<'a> {
    program: &'a Program,
    evaluator: Evaluator,
    /// Inputs, and the values of steps that will be skipped.
    known: Scope,
    reached: BTreeSet<NodeId>,
}

impl Walk<'_> {
    fn visit(&mut self, id: NodeId) {
        let node = &self.program[id];
        let is_false =
            |template: &Template| self.value(template).is_some_and(|value| !data(&value).is_true());
        if node.condition.as_ref().is_some_and(is_false) {
            self.known.insert(
                Binding::Step(id),
                data(&Given::nothing(node, Status::Skipped).into_value()),
            );
            return;
        }
        let is_empty = matches!(&node.kind, Kind::Each(each) if is_false(&each.list));
        let inputs = node.workflow().and_then(|workflow| {
            let given = serde_json::from_value(self.value(workflow.with.as_ref()?)?).ok()?;
            workflow.inputs.complete(given).ok()
        });
        self.known.extend(inputs.map(|inputs| (Binding::Inputs(id), data(&inputs))));
        self.reached.insert(id);
        if !is_empty {
            node.children().iter().for_each(|child| self.visit(*child));
        }
    }

    fn value(&self, template: &Template) -> Option<Value> {
        let is_known = template.bindings().iter().all(|binding| self.known.contains_key(binding));
        is_known.then(|| self.evaluator.value(template, &self.known).ok()).flatten()
    }
}
