//! The part of an executor's work that needs nothing but values: scopes, conditions, and opening and
//! closing blocks. Every driver uses this, so that a workflow means the same on each.

mod close;
mod open;
mod reach;

use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value, json};

use crate::Hash;
use crate::core::{Input, Outcome, Part, Status, Work};
use crate::program::{Kind, Node, Program};
use crate::template::{Binding, Data, Evaluator, Scope, data};

pub(crate) use open::too_many_rounds;
pub use reach::reachable;

/// A stored value. Its form for templates is made on first use.
pub struct Stored {
    pub json: Value,
    data: OnceLock<Data>,
}

impl Stored {
    pub fn new(json: Value) -> Self {
        Self { json, data: OnceLock::new() }
    }

    fn data(&self) -> Data {
        self.data.get_or_init(|| data(&self.json)).clone()
    }
}

/// Where values are kept by hash.
pub trait Values {
    type Error;

    fn get(&self, hash: Hash) -> Result<Arc<Stored>, Self::Error>;
}

/// What a step gives.
#[derive(Debug, Clone, PartialEq)]
pub struct Given {
    pub fields: Map<String, Value>,
    pub status: Status,
    pub error: Option<String>,
    pub diff: String,
}

impl Given {
    /// A record gives its fields. Anything else becomes `value`.
    pub fn done(value: Value) -> Self {
        let fields = match value {
            Value::Object(fields) => fields,
            value => Map::from_iter([("value".to_owned(), value)]),
        };
        Self { fields, status: Status::Done, error: None, diff: String::new() }
    }

    /// The value of a step that did nothing.
    pub fn nothing(node: &Node, status: Status) -> Self {
        let fields = match node.kind {
            Kind::Each(_) => json!({ "items": [] }),
            Kind::Loop { .. } => json!({ "rounds": [] }),
            _ => json!({}),
        };
        let error = match status {
            Status::Blocked => Some("a step that it waits for failed"),
            Status::Cancelled => Some("it was cut short"),
            _ => None,
        };
        Self { status, error: error.map(str::to_owned), ..Self::done(fields) }
    }

    pub fn failure(node: &Node, error: impl ToString) -> Self {
        Self::nothing(node, Status::Done).failed(error)
    }

    /// Fails it, unless it has failed already: the first cause is the one to tell.
    #[must_use]
    pub fn failed(self, error: impl ToString) -> Self {
        match self.status {
            Status::Done => Self { status: Status::Failed, error: Some(error.to_string()), ..self },
            _ => self,
        }
    }

    pub fn outcome(&self) -> Outcome {
        match self.status {
            Status::Done => Outcome::Done,
            Status::Skipped => Outcome::Skipped,
            Status::Cancelled => Outcome::Cancelled,
            Status::Failed | Status::Blocked => Outcome::Failed,
        }
    }

    pub fn into_value(self) -> Value {
        let mut fields = self.fields;
        let outcome = [
            ("ok", json!(self.status == Status::Done)),
            ("status", json!(self.status)),
            ("error", self.error.into()),
            ("diff", self.diff.into()),
        ];
        fields.extend(outcome.map(|(name, value)| (name.to_owned(), value)));
        Value::Object(fields)
    }
}

/// One piece of work, with everything that it reads at hand.
pub struct Step<'a> {
    pub program: &'a Program,
    pub evaluator: &'a Evaluator,
    pub work: &'a Work,
    pub node: &'a Node,
    pub scope: Scope,
}

impl<'a> Step<'a> {
    pub fn new<V: Values>(
        program: &'a Program,
        evaluator: &'a Evaluator,
        work: &'a Work,
        values: &V,
    ) -> Result<Self, V::Error> {
        let read = |part: &Part| stored(program, part, values).map(|stored| stored.data());
        let mut scope = Scope::new();
        for (binding, input) in &work.inputs {
            let value = match input {
                Input::Step(part) => read(part)?,
                Input::List(parts) => parts.iter().map(read).collect::<Result<_, _>>()?,
                Input::Map(parts) => {
                    let entries = parts
                        .iter()
                        .map(|part| Ok((&*part.name, data(&keyed(program, part, values)?))));
                    Data::from_pairs(entries.collect::<Result<Vec<_>, _>>()?)
                }
                Input::Stored(hash) => values.get(*hash)?.data(),
                Input::Entry(hash, index) => {
                    values.get(*hash)?.data().get_item_by_index(*index).unwrap_or_default()
                }
                Input::Number(number) => Data::from(*number),
            };
            scope.insert(*binding, value);
        }
        Ok(Self { program, evaluator, work, node: &program[work.node], scope })
    }

    /// What the step gives if its `if` keeps it from running.
    pub fn held_back(&self) -> Option<Given> {
        match self.evaluator.holds(self.node.condition.as_ref()?, &self.scope) {
            Ok(true) => None,
            Ok(false) => Some(Given::nothing(self.node, Status::Skipped)),
            Err(error) => Some(Given::failure(self.node, error)),
        }
    }

    /// How long it may take. A template that comes out empty sets no limit.
    pub fn time_limit(&self) -> Result<Option<std::time::Duration>, String> {
        let Some(template) = &self.node.computed_timeout else { return Ok(self.node.timeout) };
        let text = self.evaluator.text(template, &self.scope).map_err(|error| error.to_string())?;
        (!text.is_empty()).then(|| crate::parse_duration(&text)).transpose()
    }

    /// Fails `given` unless the step's `expect` holds of it.
    pub fn expected(&self, given: Given) -> Given {
        let Some(expect) = self.node.expect.as_ref().filter(|_| given.status == Status::Done)
        else {
            return given;
        };
        match self.evaluator.holds(expect, &self.scope_with(&given)) {
            Ok(true) => given,
            Ok(false) => {
                let error = self.unmet(&given);
                given.failed(error.unwrap_or_else(|| format!("expected `{}`", expect.source())))
            }
            Err(error) => given.failed(error),
        }
    }

    /// The workflow's own words for a condition that does not hold of `given`.
    fn unmet(&self, given: &Given) -> Option<String> {
        let text = self.evaluator.text(self.node.unmet.as_ref()?, &self.scope_with(given));
        let text = text.unwrap_or_else(|error| error.to_string());
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn scope_with(&self, this: &Given) -> Scope {
        let mut scope = self.scope.clone();
        scope.insert(Binding::This, data(&this.clone().into_value()));
        scope
    }
}

fn stored<V: Values>(program: &Program, part: &Part, values: &V) -> Result<Arc<Stored>, V::Error> {
    match part.seen.value {
        Some(hash) => values.get(hash),
        None => Ok(Arc::new(Stored::new(
            Given::nothing(&program[part.node], part.seen.status).into_value(),
        ))),
    }
}

/// An item's value, with its key unless it has a field of that name.
fn keyed<V: Values>(program: &Program, part: &Part, values: &V) -> Result<Value, V::Error> {
    let mut value = stored(program, part, values)?.json.clone();
    if let Some(fields) = value.as_object_mut() {
        fields.entry("key").or_insert_with(|| (*part.name).into());
    }
    Ok(value)
}
