//! One workflow file: its inputs, its steps, its result and its report.

use std::rc::Rc;

use serde_json::Value;

use super::visible::{Siblings, Visible};
use super::{At, Checker, Found};
use crate::format::{self, WorkflowFile};
use crate::limits::{DEEPEST_FILES, MOST_FIELDS};
use crate::problem::unknown;
use crate::program::{Input, Inputs, NodeId, Workflow};
use crate::shape::Shape;
use crate::template::Binding;

pub struct Compiled {
    pub workflow: Workflow,
    pub description: Option<String>,
    pub steps: Vec<NodeId>,
    /// The shape of its `result`.
    pub gives: Option<Shape>,
}

impl Checker<'_> {
    /// Compiles the file as the inside of `node`.
    pub(super) fn workflow(&mut self, found: &Found, node: NodeId) -> Option<Compiled> {
        let is_cycle = self.using.contains(&found.path);
        if is_cycle || self.using.len() > DEEPEST_FILES {
            let chain = format!("{} -> {}", self.using.join(" -> "), found.path);
            let message = match is_cycle {
                true => format!("workflows use each other in a cycle: {chain}"),
                false => format!(
                    "`use` is nested more than {DEEPEST_FILES} deep; merge some of these: {chain}"
                ),
            };
            self.report(&self.origins[node.0].child("use"), message);
            return None;
        }
        let file = self.parse(found)?;
        let at = At::text(found);
        if let Some(version) = file.version.filter(|version| *version > format::VERSION) {
            self.report(
                &at.child("version"),
                format!("workflow format {version} needs a newer kapell"),
            );
            return None;
        }
        for key in file.unknown.keys().filter(|key| !key.starts_with("x-")) {
            self.report(&at.key(key), unknown("key", key, format::keys::<WorkflowFile>()));
        }
        if file.inputs.len() > MOST_FIELDS {
            let message = format!("there are more than {MOST_FIELDS} inputs; pass a list");
            self.report(&at.key("inputs"), message);
            return None;
        }
        let inputs = Inputs(
            file.inputs
                .iter()
                .map(|(name, input)| self.input(name, input, &at.child("inputs").child(name)))
                .collect(),
        );
        let shape = Shape::record(inputs.0.iter().map(|input| (&input.name, input.shape.clone())));
        let top = Visible::workflow(Binding::Inputs(node), shape, file.pause);

        self.using.push(found.path.clone());
        let declared = self.declare_steps(&file.steps, node, &at);
        self.using.pop();
        let siblings = Siblings::new(&declared);
        let steps = self.define_steps(&siblings, &top);

        let end = top.after(&siblings);
        let (result, gives) = file
            .result
            .as_ref()
            .map(|result| self.value(result, &at.child("result"), &end))
            .unzip();
        let report =
            file.report.as_ref().map(|report| self.prose(&report.0, &at.child("report"), &end));
        let reads =
            [&result, &report].into_iter().flatten().flat_map(|template| template.bindings());
        self.node(node).reads.extend(reads);
        let stem = found
            .path
            .rsplit('/')
            .next()
            .and_then(|name| name.split('.').next())
            .unwrap_or_default();
        let name = file.name.clone().unwrap_or_else(|| stem.to_owned());
        let workflow = Workflow { name, inputs, with: None, result, report };
        Some(Compiled { workflow, description: file.description.clone(), steps, gives })
    }

    fn parse(&mut self, found: &Found) -> Option<Rc<WorkflowFile>> {
        if !self.parsed.contains_key(&found.path) {
            let file = crate::yaml::parse(&found.path, &found.text);
            let file = file.map_err(|problem| self.problems.push(problem)).ok()?;
            self.parsed.insert(found.path.clone(), Rc::new(file));
        }
        self.parsed.get(&found.path).cloned()
    }

    fn input(&mut self, name: &str, written: &Value, at: &At) -> Input {
        const LONG_FORM: [&str; 3] = ["type", "default", "description"];
        let long = written.as_object().filter(|keys| {
            keys.contains_key("type") && keys.keys().all(|key| LONG_FORM.contains(&&**key))
        });
        let Some(long) = long else {
            return Input {
                name: name.to_owned(),
                shape: self.parse_type(written, at),
                default: None,
                description: None,
            };
        };
        let shape = self.parse_type(&long["type"], &at.child("type"));
        let default = long.get("default").cloned();
        for fault in default.iter().flat_map(|default| shape.fit("the default", default).faults) {
            self.report(&at.child("default"), fault);
        }
        let description = long.get("description").and_then(Value::as_str).map(str::to_owned);
        Input { name: name.to_owned(), shape, default, description }
    }
}
