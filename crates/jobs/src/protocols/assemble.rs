//! Makes a workflow of the model's draft, and finds where it strays from the protocol.
//!
//! The model never copies a directive. It marks each step with the protocol's step that it stands for,
//! and the directives are put at the end of those prompts here, where no condition can hide them.

use std::collections::BTreeSet;

use kapell_engine::program::{Action, Kind};
use kapell_engine::template::{Binding, Template, text_of};
use kapell_engine::{Found, Program, Resource};
use kapell_runtime::catalog::{Finder, Loaded};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Protocol, order};
use crate::writing::yaml;

const MOST_ROUNDS: u64 = 100;
/// A protocol's text may come from a cloned repository, and these reach beyond the run.
const FORBIDDEN: [&str; 4] = ["host", "use", "call", "backend"];

#[derive(Deserialize, JsonSchema)]
pub struct Assemble {
    protocol: Protocol,
    draft: String,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Assembled {
    problems: Vec<String>,
    /// The YAML.
    workflow: String,
    /// What a person should know before they approve it.
    powers: Vec<String>,
}

pub fn assemble(finder: &Finder, Assemble { protocol, draft }: Assemble) -> Assembled {
    let refused = |problems| Assembled { problems, ..Assembled::default() };
    let mut draft: Map<String, Value> = match kapell_engine::yaml::parse("draft.yaml", &draft) {
        Ok(draft) => draft,
        Err(problem) => return refused(vec![problem.to_string()]),
    };
    let Some(Value::Array(mut steps)) = draft.shift_remove("steps") else {
        return refused(vec!["the draft has no list of `steps`".to_owned()]);
    };
    let mut walk = Walk::new(&protocol);
    walk.block(&mut steps, false);
    let mut problems = walk.finish();

    let mut file = json!({ "name": protocol.name, "description": protocol.description });
    file["inputs"] = json!({ "arguments": { "type": "string", "default": "" } });
    file["steps"] = protocol.prelude.iter().cloned().chain(steps).collect();
    draft.retain(|key, _| file.get(key).is_none());
    draft.into_iter().for_each(|(key, value)| file[key] = value);
    let workflow = yaml(&file);
    match finder
        .compile(Found { path: super::DRAFT.into(), text: workflow.as_str().into() }, Vec::new())
    {
        Ok(loaded) => {
            problems.extend(unused(&protocol, &loaded));
            problems.extend(order::faults(&protocol, &file, &loaded.program));
            Assembled { problems, workflow, powers: powers(&loaded.program) }
        }
        Err(kapell_runtime::Error::Workflow(found)) => {
            refused(problems.into_iter().chain(found.0.iter().map(ToString::to_string)).collect())
        }
        Err(error) => refused(vec![error.to_string()]),
    }
}

struct Walk<'a> {
    protocol: &'a Protocol,
    problems: Vec<String>,
    /// The protocol's step that each agent does, with its role, in file order.
    agents: Vec<(usize, String)>,
    /// The protocol's steps that the agents of each loop do.
    loops: Vec<BTreeSet<usize>>,
    /// Those that a `stop`, an `until` or an `if` stands for.
    branches: BTreeSet<usize>,
    /// Directives, by position.
    placed: BTreeSet<usize>,
}

impl<'a> Walk<'a> {
    fn new(protocol: &'a Protocol) -> Self {
        let (problems, agents, loops, branches, placed) = Default::default();
        Self { protocol, problems, agents, loops, branches, placed }
    }

    fn block(&mut self, steps: &mut [Value], writes: bool) {
        for step in steps.iter_mut().filter_map(Value::as_object_mut) {
            let id = step
                .get("id")
                .cloned()
                .map_or_else(|| "a step".to_owned(), |it| format!("`{}`", text_of(it)));
            for key in FORBIDDEN.iter().filter(|key| step.contains_key(**key)) {
                self.problems.push(format!("{id} has `{key}`, which a protocol may not use"));
            }
            let numbers = self.numbers(step, "x-step", self.protocol.steps.len(), &id);
            let numbers = numbers.unwrap_or_default();
            if ["stop", "until", "if"].iter().any(|key| step.contains_key(*key)) {
                self.branches.extend(&numbers);
            }
            let writes = step.get("write").map_or(writes, |globs| *globs != json!([]));
            if step.contains_key("agent") {
                self.agent(step, &id, &numbers, writes);
            }
            let before = self.agents.len();
            if let Some(Value::Array(inner)) = step.get_mut("steps") {
                self.block(inner, writes);
            }
            if let Some(bound) = step.get("loop") {
                if !bound.as_u64().is_some_and(|bound| (1..=MOST_ROUNDS).contains(&bound)) {
                    self.problems.push(format!(
                        "the `loop` of {id} must be a number from 1 to {MOST_ROUNDS}"
                    ));
                }
                self.loops.push(self.agents[before..].iter().map(|(number, _)| *number).collect());
            }
        }
    }

    /// The value of `key`: one number or a list of them, from 1 to `most`.
    fn numbers(
        &mut self,
        step: &Map<String, Value>,
        key: &str,
        most: usize,
        id: &str,
    ) -> Option<Vec<usize>> {
        let given = step.get(key)?;
        let all = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
        let numbers = all.iter().filter_map(|it| usize::try_from(it.as_u64()?).ok());
        let numbers: Vec<usize> = numbers.filter(|number| (1..=most).contains(number)).collect();
        if numbers.len() < all.len() {
            self.problems
                .push(format!("`{key}` of {id} is {given}, but the protocol has {most} of those"));
        }
        Some(numbers)
    }

    fn agent(&mut self, step: &mut Map<String, Value>, id: &str, numbers: &[usize], writes: bool) {
        let Protocol { steps, directives, agents, .. } = self.protocol;
        let &[number] = numbers else {
            return self
                .problems
                .push(format!("{id} needs `x-step`: the one step of the protocol that it does"));
        };
        let own = &steps[number - 1];
        let role = step.get("role").cloned().map(text_of).unwrap_or_default();
        if !own.roles.is_empty() && !own.roles.contains(&role) {
            let roles = own.roles.join(" or ");
            self.problems.push(format!("{id} does step {number}, so its `role` must be {roles}"));
        }
        if writes && agents.iter().any(|agent| agent.role == role && !agent.may_edit) {
            self.problems.push(format!(
                "{id} has `write`, but the agent file of `{role}` lets it edit nothing"
            ));
        }
        self.agents.push((number, role));

        let of_step = (1..=directives.len()).filter(|at| directives[at - 1].step == Some(number));
        let chosen = self.numbers(step, "x-directives", directives.len(), id);
        let chosen = chosen.unwrap_or_else(|| of_step.collect());
        let mut prompt = text_of(step["agent"].clone()).trim_end().to_owned();
        if prompt.contains("{#") {
            self.problems.push(format!("the prompt of {id} has a template comment; take it out"));
        }
        for &at in &chosen {
            match directives[at - 1].step.filter(|step| *step != number) {
                Some(other) => self.problems.push(format!(
                    "directive {at} belongs to step {other}, but {id} does step {number}"
                )),
                None => _ = self.placed.insert(at),
            }
            prompt += &format!("\n\nYour directive:\n\n{}", directives[at - 1].text);
        }
        if chosen.is_empty() {
            prompt += "\n\nThis is how the protocol words it. A program calls the other agents and takes the branches, so do only your own part:\n\n";
            prompt += &own.text;
        }
        step["agent"] = format!("{}\n", prompt.trim_start()).into();
    }

    fn finish(mut self) -> Vec<String> {
        let Protocol { steps, directives, .. } = self.protocol;
        let mut fault = |message| self.problems.push(message);
        for (directive, at) in
            directives.iter().zip(1..).filter(|(_, at)| !self.placed.contains(at))
        {
            let place =
                directive.step.map(|step| format!(" with `x-step: {step}`")).unwrap_or_default();
            fault(format!(
                "directive {at} reaches no agent; it needs an agent step{place} and `x-directives: [{at}]`"
            ));
        }
        let done: Vec<usize> = self.agents.iter().map(|(number, _)| *number).collect();
        let firsts: Vec<_> =
            done.iter().enumerate().filter(|(at, it)| !done[..*at].contains(it)).collect();
        if let Some([(_, first), (_, second)]) =
            firsts.windows(2).find(|pair| pair[0].1 > pair[1].1)
        {
            fault(format!("step {first} comes before step {second}; keep the protocol's order"));
        }
        for (step, number) in steps.iter().zip(1..) {
            for role in
                step.calls.iter().filter(|it| !self.agents.contains(&(number, (*it).clone())))
            {
                fault(format!(
                    "step {number} calls `{role}`, but no agent has that `role` and `x-step: {number}`"
                ));
            }
            if step.stops && !self.branches.contains(&number) {
                fault(format!(
                    "step {number} has a STOP; put {number} in the `x-step` of the `stop`, `until` or `if` that carries it out"
                ));
            }
            let repeats = |from: usize, inside: &BTreeSet<usize>| {
                inside.first().is_some_and(|first| *first >= from)
                    && done.iter().all(|it| !(from..=number).contains(it) || inside.contains(it))
            };
            if let Some(from) =
                step.repeats_from.filter(|from| !self.loops.iter().any(|it| repeats(*from, it)))
            {
                fault(format!(
                    "step {number} repeats from step {from}, so one `loop` must hold the agents of steps {from} to {number}, and none before"
                ));
            }
        }
        if done.is_empty() {
            fault("the draft has no agent step".to_owned());
        }
        self.problems
    }
}

/// What the protocol hands to its agents, and the workflow would lose.
fn unused(protocol: &Protocol, Loaded { program, bundle }: &Loaded) -> Vec<String> {
    let prompts: Vec<&Template> =
        (program.nodes().filter_map(|(_, node)| match node.action()? {
            Action::Agent(agent) => Some(&agent.prompt),
            _ => None,
        }))
        .collect();
    let read: BTreeSet<Binding> = prompts.iter().flat_map(|prompt| prompt.bindings()).collect();
    let prelude = &program[Program::ROOT].children()[..protocol.prelude.len()];
    let is_read = |binding: Binding| program.nodes().any(|(_, node)| node.reads.contains(&binding));
    let mut problems: Vec<String> = (prelude.iter().filter(|step| !is_read(Binding::Step(**step))))
        .map(|step| {
            format!(
                "nothing reads `{}`; use its expression where the protocol does",
                program[*step].id
            )
        })
        .collect();
    if protocol.words == 0 && !read.contains(&Binding::Inputs(Program::ROOT)) {
        problems.push(
            "no prompt has `{{ inputs.arguments }}`, which is what the user typed".to_owned(),
        );
    }
    let files = bundle.lookups.iter().filter(|it| it.resource == Resource::Text);
    problems.extend(files.map(|it| format!("write the text out in place of {}", it.name)));
    problems
}

fn powers(program: &Program) -> Vec<String> {
    let mut powers = vec![format!("It makes at most {} agent calls.", program.agent_calls)];
    for (id, node) in program.nodes() {
        let step = program.path(id);
        match &node.kind {
            Kind::Loop { bound, .. } => {
                powers.push(format!("{step} repeats at most {} times.", bound.source()))
            }
            Kind::Action(Action::Run(run)) => {
                powers.push(format!("{step} runs, in the sandbox: {}", run.argv.source()))
            }
            _ => {}
        }
        let place =
            [("may change", &node.place.write), ("may reach the network:", &node.place.network)];
        for (power, granted) in place.iter().filter(|_| node.action().is_some()) {
            powers.extend(granted.iter().map(|it| format!("{step} {power} {}", it.source())));
        }
    }
    powers
}
