//! `--dry-run`: what a run would do.

use std::collections::BTreeSet;

use kapell_engine::evaluate::reachable;
use kapell_engine::program::{Action, Kind, Node, NodeId};
use kapell_engine::template::Template;
use kapell_engine::{AgentCalls, Program};
use serde::Serialize;
use serde_json::Value;

#[derive(Debug, Serialize)]
pub struct Outline {
    pub workflow: String,
    pub inputs: Value,
    pub agent_calls: AgentCalls,
    pub steps: Vec<OutlineStep>,
}

#[derive(Debug, Serialize)]
pub struct OutlineStep {
    pub step: String,
    pub depth: usize,
    pub kind: &'static str,
    pub description: Option<String>,
    /// Its prompt, command, function, list or bound, as written.
    pub does: String,
    pub waits_for: Vec<String>,
    /// Its other keys, as written.
    pub keys: serde_json::Map<String, Value>,
    /// The inputs rule it out.
    pub skipped: bool,
}

impl Outline {
    pub(crate) fn of(program: &Program, inputs: &Value) -> Self {
        let reached = reachable(program, inputs);
        let mut steps = Vec::new();
        let mut open: Vec<NodeId> =
            program[Program::ROOT].children().iter().rev().copied().collect();
        while let Some(id) = open.pop() {
            open.extend(program[id].children().iter().rev());
            // The body of a loop or an `each` is worth a line only if it has something of its own to say.
            let step = describe(program, id, &reached);
            if !program[id].id.is_empty() || step.kind != "steps" || !step.keys.is_empty() {
                steps.push(step);
            }
        }
        Self {
            workflow: program.name.clone(),
            inputs: inputs.clone(),
            agent_calls: program.agent_calls.clone(),
            steps,
        }
    }
}

impl OutlineStep {
    pub(crate) fn of(program: &Program, id: NodeId) -> Self {
        describe(program, id, &[id].into())
    }
}

fn describe(program: &Program, id: NodeId, reached: &BTreeSet<NodeId>) -> OutlineStep {
    let node = &program[id];
    let flag = |is_set: bool| is_set.then(|| "true".to_owned());
    let written = |template: Option<&Template>| template.map(Template::source);
    let mut keys = vec![("if", written(node.condition.as_ref()))];
    let does = match &node.kind {
        Kind::Action(Action::Agent(agent)) => {
            keys.extend([
                ("role", written(agent.role.as_ref().map(|role| &role.name))),
                ("skill", written(agent.skill.as_ref().map(|skill| &skill.name))),
                ("backend", written(agent.backend.as_ref())),
                ("model", written(agent.model.as_ref())),
                ("session", written(agent.session.as_ref())),
            ]);
            agent.prompt.source()
        }
        Kind::Action(Action::Run(run)) => {
            keys.push(("host", flag(run.host)));
            match &run.argv {
                Template::Literal(Value::Array(shell)) => {
                    shell.last().and_then(Value::as_str).unwrap_or_default().to_owned()
                }
                argv => argv.source(),
            }
        }
        Kind::Action(Action::Call { function, .. }) => function.clone(),
        Kind::Action(Action::Approve { text, .. } | Action::Stop(text)) => text.source(),
        Kind::Each(each) => each.list.source(),
        Kind::Loop { bound, body } => {
            keys.push(("until", written(program[*body].until())));
            bound.source()
        }
        Kind::Block(_) => node.workflow().map(|workflow| workflow.name.clone()).unwrap_or_default(),
    };
    let place = Some(&node.place).filter(|_| node.action().is_some()).cloned().unwrap_or_default();
    keys.extend([
        ("repo", written(place.repo.as_ref())),
        ("write", written(place.write.as_ref())),
        ("network", written(place.network.as_ref())),
        ("expect", written(node.expect.as_ref())),
        ("always", flag(node.always)),
        ("may_fail", flag(node.may_fail)),
    ]);
    let is_named = |node: &Node| !node.id.is_empty();
    OutlineStep {
        step: if is_named(node) { program.path(id) } else { format!("{}[]", program.path(id)) },
        depth: program.lineage(id).skip(1).filter(|outer| is_named(&program[*outer])).count(),
        kind: node.keyword(),
        description: node.description.clone(),
        does,
        waits_for: node.waits.iter().map(|wait| program[wait.on].id.clone()).collect(),
        keys: keys
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?.into())))
            .collect(),
        skipped: !reached.contains(&id),
    }
}
