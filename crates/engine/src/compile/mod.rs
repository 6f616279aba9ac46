//! Turns workflow files into a [`Program`], and finds everything that is wrong with them.
//!
//! There are two passes, because `previous` reads steps further down a loop: `declare` gives every
//! step a node and the shape of its value, and `define` then checks templates against those shapes.

mod action;
mod agent_calls;
mod declare;
mod define;
mod order;
mod values;
mod visible;
mod workflow;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use agent_calls::AgentCalls;
pub use define::parse_duration;
pub use order::cycles;
pub(crate) use visible::Visible;

use crate::problem::{Problem, Problems};
use crate::program::{Block, Closing, Kind, Node, NodeId, Program};
use crate::yaml::Places;

/// Checking stops here: nobody reads on, and each suggestion costs a search.
const MOST_PROBLEMS: usize = 100;
/// Counted after every `use` is inlined.
const MOST_NODES: usize = 200_000;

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
        places: BTreeMap::new(),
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
        checker.check_order();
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
        }),
        _ => {
            checker.problems.sort();
            checker.problems.dedup();
            Err(Problems(checker.problems))
        }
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
    places: BTreeMap<Arc<str>, Option<Places>>,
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

    fn has_given_up(&self) -> bool {
        self.problems.len() >= MOST_PROBLEMS || self.nodes.len() > MOST_NODES
    }

    pub fn report(&mut self, at: &At, message: String) {
        if self.problems.len() < MOST_PROBLEMS {
            let problem = self.problem(at, message);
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

    fn problem(&mut self, at: &At, message: String) -> Problem {
        let text = &*at.found.text;
        let start = match &*at.path {
            "" => 0,
            path => {
                let places =
                    self.places.entry(at.found.path.clone()).or_insert_with(|| Places::of(text));
                places
                    .as_ref()
                    .map_or(0, |places| places.find(text, path.split('\0').skip(1), at.on_key))
            }
        };
        let word = at
            .word
            .as_ref()
            .and_then(|(word, earlier)| text[start..].match_indices(&**word).nth(*earlier));
        let span =
            word.map_or(start..start, |(offset, word)| start + offset..start + offset + word.len());
        Problem::new(&at.found.path, text, span, message)
    }
}

/// A place in a file, named by the way to it.
#[derive(Clone)]
pub(crate) struct At {
    found: Found,
    /// Keys and indexes, each after a NUL.
    path: String,
    on_key: bool,
    /// A word inside the value, and how often it occurs before the place that is meant.
    word: Option<(String, usize)>,
}

impl At {
    /// The whole of a file.
    pub fn text(found: &Found) -> Self {
        Self { found: found.clone(), path: String::new(), on_key: false, word: None }
    }

    pub fn file(&self) -> &str {
        &self.found.path
    }

    pub fn child(&self, segment: impl Display) -> Self {
        Self { path: format!("{}\0{segment}", self.path), ..Self::text(&self.found) }
    }

    fn key(&self, key: &str) -> Self {
        Self { on_key: true, ..self.child(key) }
    }

    /// The `word` at `offset` of this value's `text`. YAML folds and escapes text, so offsets do not carry over.
    pub fn within(&self, text: &str, offset: usize, word: &str) -> Self {
        let earlier = text.get(..offset).map_or(0, |head| head.matches(word).count());
        Self { word: (!word.is_empty()).then(|| (word.to_owned(), earlier)), ..self.clone() }
    }
}
