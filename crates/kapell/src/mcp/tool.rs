//! One tool: a function, with a schema made from the type of its arguments.

use std::sync::Arc;

use kapell_ops::{Env, Error};
use rmcp::handler::server::common::schema_for_input;
use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::runs::LastFollower;

pub struct Call<'a> {
    pub env: &'a Env,
    pub follower: &'a LastFollower,
    /// The client no longer waits for the answer.
    pub is_cancelled: &'a dyn Fn() -> bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// It replaces or ends something.
    Changes,
    /// It sets agents to work, which costs money.
    Runs,
}

type Function = dyn Fn(&Call, Value) -> Result<Value, Error> + Send + Sync;

pub struct Tool {
    pub name: &'static str,
    pub effect: Effect,
    description: &'static str,
    schema: fn() -> Result<Arc<JsonObject>, String>,
    function: Box<Function>,
}

impl Tool {
    pub fn new<Arguments: DeserializeOwned + JsonSchema + 'static>(
        name: &'static str,
        effect: Effect,
        description: &'static str,
        function: fn(&Call, Arguments) -> Result<Value, Error>,
    ) -> Self {
        let function = Box::new(move |call: &Call, arguments| {
            let wrong = |error| Error::usage(format!("bad arguments for {name}: {error}"));
            function(call, serde_json::from_value(arguments).map_err(wrong)?)
        });
        Self { name, effect, description, schema: schema_for_input::<Arguments>, function }
    }

    pub fn call(&self, call: &Call, arguments: JsonObject) -> Result<Value, Error> {
        (self.function)(call, arguments.into())
    }

    pub fn listing(&self) -> rmcp::model::Tool {
        let hints = ToolAnnotations::new()
            .read_only(self.effect == Effect::Reads)
            .destructive(self.effect == Effect::Changes)
            .open_world(self.effect == Effect::Runs);
        let schema = (self.schema)().expect("arguments are a record");
        rmcp::model::Tool::new(self.name, self.description, schema).with_annotations(hints)
    }
}

/// The named fields of a record.
pub fn only(record: &Value, fields: &[&str]) -> Value {
    fields.iter().map(|&field| (field.to_owned(), record[field].clone())).collect()
}
