//! Results that stand in for steps, so that a workflow can be tested without a model.

use std::collections::{BTreeMap, BTreeSet};

use kapell_engine::evaluate::Given;
use kapell_engine::program::{Action, Node};
use kapell_engine::shape::Shape;
use kapell_engine::{Found, Program, unknown};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Error;

/// By step: `build.test` for every occurrence, or `build[api].test` for one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stubs(BTreeMap<String, Value>);

impl Stubs {
    /// Reads stubs, and holds each against the step that it stands in for.
    pub fn parse(file: &Found, program: &Program) -> Result<Self, Error> {
        let stubs: Option<Self> = kapell_engine::yaml::parse(&file.path, &file.text)
            .map_err(|problem| Error::Input(problem.to_string()))?;
        let stubs = stubs.unwrap_or(Self(BTreeMap::new()));
        let actions: BTreeMap<String, &Node> = program
            .nodes()
            .filter(|(_, node)| node.action().is_some())
            .map(|(id, node)| (program.path(id), node))
            .collect();
        let mut faults = BTreeSet::new();
        for (step, stub) in &stubs.0 {
            let path = without_keys(step);
            match actions.get(&path) {
                Some(node) => faults.extend(given(node, step, stub).err()),
                None => _ = faults.insert(unknown("step", &path, actions.keys())),
            }
        }
        match faults.is_empty() {
            true => Ok(stubs),
            false => Err(Error::Input(
                faults
                    .iter()
                    .map(|fault| format!("{}: {fault}", file.path))
                    .collect::<Vec<_>>()
                    .join("\n"),
            )),
        }
    }

    /// What the step at `step` gives instead of running. The most specific stub wins.
    pub fn get(&self, node: &Node, step: &str) -> Option<Given> {
        let (_, stub) = self
            .0
            .iter()
            .filter(|(pattern, _)| covers(pattern, step))
            .max_by_key(|(pattern, _)| pattern.len())?;
        Some(given(node, step, stub).unwrap_or_else(|fault| Given::failure(node, fault)))
    }
}

/// Whether `step` is `pattern` with some keys added.
fn covers(pattern: &str, step: &str) -> bool {
    let mut rest = pattern;
    pieces(step).all(|piece| match rest.strip_prefix(piece) {
        Some(after) => {
            rest = after;
            true
        }
        None => piece.starts_with('['),
    }) && rest.is_empty()
}

/// `a[k].b` as `a.b`.
pub fn without_keys(step: &str) -> String {
    pieces(step).filter(|piece| !piece.starts_with('[')).collect()
}

/// Splits `a[k].b` into `a`, `[k]` and `.b`.
fn pieces(step: &str) -> impl Iterator<Item = &str> {
    let mut rest = step;
    std::iter::from_fn(move || {
        let mut escaped = false;
        let closes = |it| {
            !std::mem::replace(&mut escaped, false) && {
                escaped = it == '\\';
                it == ']'
            }
        };
        let end = if rest.starts_with('[') {
            rest.find(closes).map(|end| end + 1)
        } else {
            rest.find('[')
        };
        let (piece, after) = rest.split_at(end.unwrap_or(rest.len()));
        rest = after;
        (!piece.is_empty()).then_some(piece)
    })
}

fn given(node: &Node, step: &str, stub: &Value) -> Result<Given, String> {
    let text = || Shape::String.optional();
    let (shape, plain, defaults) = match node.action() {
        Some(Action::Agent(agent)) => (
            agent.output.clone().unwrap_or(Shape::record([("text", Shape::String)])),
            "text",
            json!({ "tool_calls": [] }),
        ),
        Some(Action::Run(_)) => {
            let shape = Shape::record([
                ("code", Shape::INT.optional()),
                ("stdout", text()),
                ("stderr", text()),
            ]);
            (shape, "stdout", json!({ "code": 0, "stdout": "", "stderr": "", "undone": [] }))
        }
        Some(Action::Call { gives, .. }) => (gives.clone(), "value", json!({})),
        Some(Action::Approve { .. }) => (
            Shape::record([("comment", text())]),
            "comment",
            json!({ "comment": "", "by": "a stub" }),
        ),
        _ => return Err(format!("`{step}` has no result to stub")),
    };
    let (shape, plain) = if shape.fields().is_some() {
        (shape, plain)
    } else {
        (Shape::record([("value", shape)]), "value")
    };
    let mut fields = match stub {
        Value::Object(fields) => fields.clone(),
        Value::Null => Map::new(),
        value => Map::from_iter([(plain.to_owned(), value.clone())]),
    };
    let [error, diff] =
        ["error", "diff"].map(|name| fields.remove(name).map(kapell_engine::template::text_of));
    if let Some(name) = fields.keys().find(|name| shape.field(name).is_none()) {
        return Err(format!(
            "{step}: {}",
            unknown("field", name, shape.fields().into_iter().flatten().map(|(name, _)| name))
        ));
    }
    let faults = shape.fit(step, &Value::Object(fields.clone())).faults;
    if error.is_none() && !faults.is_empty() {
        return Err(faults.join("; "));
    }
    let mut given = Given::done(defaults);
    given.fields.extend(fields);
    given.diff = diff.unwrap_or_default();
    let code = given
        .fields
        .get("code")
        .filter(|code| **code != 0 && matches!(node.action(), Some(Action::Run(_))));
    let error = error.or(code.map(|code| format!("exit status {code}")));
    Ok(error.into_iter().fold(given, Given::failed))
}
