//! Turns workflow files into a [`Program`], and finds everything that is wrong with them.
//!
//! There are two passes, because `previous` reads steps further down a loop: `declare` gives every
//! step a node and the shape of its value, and `define` then checks templates against those shapes.

mod action;
mod agent_calls;
mod at;
mod declare;
mod define;
mod order;
mod tally;
mod values;
mod visible;
mod workflow;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use agent_calls::AgentCalls;
pub(crate) use at::{At, Locator};
pub use define::parse_duration;
pub use order::cycles;
pub(crate) use visible::Visible;

use crate::format::WorkflowFile;
use crate::problem::{MOST_PROBLEMS, Problem, Problems};
use crate::program::{Block, Closing, Kind, Node, NodeId, Program};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resource {
    /// A prompt or a report, by its path.
    Text,
    /// By name or by path.
    Workflow,
    Role,
    Skill,
}

/// A file, with `\n` line ends and no byte-order mark.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Found {
    pub path: Arc<str>,
    pub text: Arc<str>,
}

/// The JSON Schemas of a function.
pub struct Signature {
    pub arguments: Value,
    pub result: Value,
}

/// What workflows can name.
pub trait Catalog {
    /// Looks `name` up for the file at `from`. The error says where it looked.
    fn find(&self, resource: Resource, name: &str, from: &str) -> Result<Found, String>;
    /// The error lists the functions that exist.
    fn function(&self, name: &str) -> Result<Signature, Vec<String>>;
    /// The error lists the types that exist.
    fn named_type(&self, name: &str) -> Result<Value, Vec<String>>;
    fn backends(&self) -> Vec<String>;
}

pub fn compile(file: &Found, catalog: &dyn Catalog) -> Result<Program, Problems> {
    let mut checker = Checker {
        catalog,
        environment: crate::template::environment(),
        nodes: Vec::new(),
        origins: Vec::new(),
        most_rounds: BTreeMap::new(),
        includes: BTreeMap::new(),
        using: Vec::new(),
        parsed: BTreeMap::new(),
        tally: Default::default(),
        repos: Vec::new(),
        locator: Locator::default(),
        problems: Vec::new(),
        warnings: Vec::new(),
    };
    let root = checker.add_node(String::new(), None, 0, &At::text(file));
    let compiled = checker.workflow(file, root);
    let about = compiled.map(|compiled| {
        let name = compiled.workflow.name.clone();
        let closing = Closing::Workflow(Box::new(compiled.workflow));
        checker.node(root).kind = Kind::Block(Block { steps: compiled.steps, closing });
        checker.hand_down(root);
        if !checker.has_given_up() {
            checker.check_order();
        }
        (name, compiled.description)
    });
    match about {
        Some((name, description)) if checker.problems.is_empty() => Ok(Program {
            name,
            description,
            agent_calls: checker.agent_calls(root),
            warnings: checker.warnings,
            nodes: checker.nodes,
            includes: checker.includes,
            repos: checker.repos,
        }),
        _ => Err(checker.problems.into_iter().collect()),
    }
}

pub(crate) struct Checker<'c> {
    pub catalog: &'c dyn Catalog,
    pub includes: BTreeMap<String, Found>,
    environment: minijinja::Environment<'static>,
    nodes: Vec<Node>,
    /// Where each node was written.
    origins: Vec<At>,
    /// The upper bound of each loop that has a known one.
    most_rounds: BTreeMap<NodeId, u64>,
    /// The workflow files being compiled, outermost first.
    using: Vec<Arc<str>>,
    /// A file is parsed once, however often it is used.
    parsed: BTreeMap<Arc<str>, Rc<WorkflowFile>>,
    pub tally: tally::Tally,
    repos: Vec<(NodeId, String, At)>,
    locator: Locator,
    problems: Vec<Problem>,
    warnings: Vec<Problem>,
}

impl Checker<'_> {
    fn add_node(&mut self, id: String, parent: Option<NodeId>, position: usize, at: &At) -> NodeId {
        self.nodes.push(Node { id, parent, position, ..Node::default() });
        self.origins.push(at.clone());
        NodeId(self.nodes.len() - 1)
    }

    fn node(&mut self, node: NodeId) -> &mut Node {
        &mut self.nodes[node.0]
    }

    fn lineage(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |node| self.nodes[node.0].parent)
    }

    pub fn has_given_up(&self) -> bool {
        self.problems.len() >= MOST_PROBLEMS || self.tally.is_over
    }

    pub fn report(&mut self, at: &At, message: String) {
        if !self.has_given_up() {
            let problem = self.locator.problem(at, message);
            self.problems.push(problem);
        }
    }

    pub fn accept<T>(&mut self, result: Result<T, String>, at: &At) -> Option<T> {
        result.map_err(|message| self.report(at, message)).ok()
    }

    /// Whether minijinja has a `filter` or a `test` of this name.
    pub fn knows(&self, what: &str, name: &str) -> bool {
        let question = format!("{name:?} is {what}");
        let answer =
            self.environment.compile_expression(&question).and_then(|question| question.eval(()));
        answer.is_ok_and(|answer| answer.is_true())
    }
}
