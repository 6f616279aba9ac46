//! A checked workflow: a tree of nodes, with every name resolved and every `use` inlined.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::time::Duration;

use serde_json::{Map, Value};

use serde::{Deserialize, Serialize};

use crate::compile::{AgentCalls, At, Found, Locator};
use crate::problem::{Problem, unknown};
use crate::shape::Shape;
use crate::template::{Binding, Template};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NodeId(pub(crate) usize);

#[derive(Debug)]
pub struct Program {
    pub name: String,
    pub description: Option<String>,
    pub agent_calls: AgentCalls,
    /// What is allowed, but is probably not what the author meant.
    pub warnings: Vec<Problem>,
    pub(crate) nodes: Vec<Node>,
    /// Files that templates include, by path.
    pub(crate) includes: BTreeMap<String, Found>,
    /// Each literal `repo`, and where it was written.
    pub(crate) repos: Vec<(NodeId, String, At)>,
}

#[derive(Debug, Default)]
pub struct Node {
    /// Empty for the root, and for the body of an `each` or a `loop`.
    pub id: String,
    pub description: Option<String>,
    pub parent: Option<NodeId>,
    /// Its index among the steps of its parent.
    pub position: usize,
    pub kind: Kind,
    pub waits: Vec<Wait>,
    /// Everything that its templates and expressions read.
    pub reads: BTreeSet<Binding>,
    pub condition: Option<Template>,
    pub expect: Option<Template>,
    /// The error when `expect` or `until` does not hold.
    pub unmet: Option<Template>,
    pub always: bool,
    pub may_fail: bool,
    pub timeout: Option<Duration>,
    /// An action's `timeout`, where that is a template.
    pub computed_timeout: Option<Template>,
    pub place: Place,
    /// Whether it, or a step inside it, can change files.
    pub writes: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wait {
    pub on: NodeId,
    /// The step runs even if `on` failed, because it or a block around it has `always`.
    pub always: bool,
}

/// Where a step works and what it may reach. Blocks hand theirs down.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Place {
    pub repo: Option<Template>,
    pub write: Option<Template>,
    pub network: Option<Template>,
}

#[derive(Debug)]
pub enum Kind {
    Action(Action),
    Block(Block),
    Each(Box<Each>),
    /// `body` is a block that ends in [`Closing::Round`].
    Loop {
        bound: Template,
        body: NodeId,
    },
}

impl Default for Kind {
    fn default() -> Self {
        Self::Block(Block { steps: Vec::new(), closing: Closing::Group })
    }
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Agent(Box<Agent>),
    Run(Run),
    Call { function: String, with: Template, gives: Shape },
    Approve { text: Template, files: Option<Template> },
    Stop(Template),
}

#[derive(Debug, PartialEq)]
pub struct Agent {
    pub prompt: Template,
    pub role: Option<Pick>,
    pub tools: Option<Template>,
    pub skill: Option<Pick>,
    pub model: Option<Template>,
    pub backend: Option<Template>,
    pub session: Option<Template>,
    pub output: Option<Shape>,
    /// A person is asked first, unless the run has `--auto`.
    pub pause: bool,
}

/// A role or a skill, whose name may be known only at run time.
#[derive(Debug, PartialEq)]
pub struct Pick {
    pub name: Template,
    /// The workflow file that names it.
    pub from: String,
    /// The files of the names that it is known to take.
    pub known: BTreeMap<String, Found>,
}

#[derive(Debug, PartialEq)]
pub struct Run {
    /// Gives the argument vector. A script is `sh -e -c SCRIPT`, with the script a literal.
    pub argv: Template,
    pub env: Vec<(String, Template)>,
    pub stdin: Option<Template>,
    pub host: bool,
    pub clean: bool,
}

#[derive(Debug)]
pub struct Block {
    pub steps: Vec<NodeId>,
    pub closing: Closing,
}

/// What a block does besides running its steps.
#[derive(Debug, PartialEq)]
pub enum Closing {
    Group,
    Round { until: Option<Template>, stalled: Option<Template>, undo: bool },
    Workflow(Box<Workflow>),
}

#[derive(Debug, PartialEq)]
pub struct Workflow {
    pub name: String,
    pub inputs: Inputs,
    /// Absent at the root, whose inputs come with the run.
    pub with: Option<Template>,
    pub result: Option<Template>,
    pub report: Option<Template>,
}

#[derive(Debug)]
pub struct Each {
    pub list: Template,
    pub key: Option<Template>,
    pub after: Option<Template>,
    pub jobs: Option<Template>,
    pub body: NodeId,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Inputs(pub Vec<Input>);

#[derive(Debug, Clone, PartialEq)]
pub struct Input {
    pub name: String,
    pub shape: Shape,
    pub default: Option<Value>,
    pub description: Option<String>,
}

impl Input {
    pub fn is_required(&self) -> bool {
        self.default.is_none() && !matches!(self.shape, Shape::Optional(_))
    }
}

impl Inputs {
    pub fn get(&self, name: &str) -> Result<&Input, String> {
        let found = self.0.iter().find(|input| input.name == name);
        found.ok_or_else(|| unknown("input", name, self.0.iter().map(|input| &input.name)))
    }

    /// Checks `given`, and fills in the defaults.
    pub fn complete(&self, mut given: Map<String, Value>) -> Result<Value, String> {
        let mut faults: Vec<String> =
            given.keys().filter_map(|name| self.get(name).err()).collect();
        let mut complete = Map::new();
        for input in &self.0 {
            let value = given.remove(&input.name).filter(|value| !value.is_null());
            match value.or_else(|| input.default.clone()) {
                None if input.is_required() => {
                    faults.push(format!("input `{}` ({}) is missing", input.name, input.shape))
                }
                value => {
                    let value = value.unwrap_or_default();
                    faults
                        .extend(input.shape.fit(&format!("inputs.{}", input.name), &value).faults);
                    complete.insert(input.name.clone(), value);
                }
            }
        }
        if faults.is_empty() { Ok(Value::Object(complete)) } else { Err(faults.join("; ")) }
    }
}

impl Node {
    pub fn children(&self) -> &[NodeId] {
        match &self.kind {
            Kind::Action(_) => &[],
            Kind::Block(block) => &block.steps,
            Kind::Each(each) => std::slice::from_ref(&each.body),
            Kind::Loop { body, .. } => std::slice::from_ref(body),
        }
    }

    pub fn action(&self) -> Option<&Action> {
        match &self.kind {
            Kind::Action(action) => Some(action),
            _ => None,
        }
    }

    pub fn workflow(&self) -> Option<&Workflow> {
        match &self.kind {
            Kind::Block(Block { closing: Closing::Workflow(workflow), .. }) => Some(workflow),
            _ => None,
        }
    }

    /// The `until` of the loop whose round this is.
    pub fn until(&self) -> Option<&Template> {
        match &self.kind {
            Kind::Block(Block { closing: Closing::Round { until, .. }, .. }) => until.as_ref(),
            _ => None,
        }
    }

    /// The key that gives the step its kind.
    pub fn keyword(&self) -> &'static str {
        match &self.kind {
            Kind::Action(Action::Agent(_)) => "agent",
            Kind::Action(Action::Run(_)) => "run",
            Kind::Action(Action::Call { .. }) => "call",
            Kind::Action(Action::Approve { .. }) => "approve",
            Kind::Action(Action::Stop(_)) => "stop",
            Kind::Block(Block { closing: Closing::Workflow(_), .. }) => "use",
            Kind::Block(_) => "steps",
            Kind::Each(_) => "each",
            Kind::Loop { .. } => "loop",
        }
    }
}

impl Program {
    pub const ROOT: NodeId = NodeId(0);

    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index), node))
    }

    pub fn inputs(&self) -> &Inputs {
        &self[Self::ROOT].workflow().expect("the root is a workflow").inputs
    }

    /// The steps whose literal `repo` is not among `known`. The workspace is no part of a program, so compiling cannot tell.
    pub fn unknown_repos(&self, known: &[&str]) -> impl Iterator<Item = (NodeId, Problem)> {
        let mut locator = Locator::default();
        let misspelt = self.repos.iter().filter(|(_, name, _)| !known.contains(&&**name));
        misspelt.map(move |(node, name, at)| {
            (*node, locator.problem(at, unknown("repository", name, known)))
        })
    }

    /// The node and the blocks around it, innermost first.
    pub fn lineage(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| self[node].parent)
    }

    /// The node's place without keys or rounds, such as `build.attempt.edit`.
    pub fn path(&self, node: NodeId) -> String {
        let mut ids: Vec<&str> =
            self.lineage(node).map(|node| &*self[node].id).filter(|id| !id.is_empty()).collect();
        ids.reverse();
        ids.join(".")
    }
}

impl Index<NodeId> for Program {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.0]
    }
}
