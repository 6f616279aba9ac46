//! A workflow file as it is written. The doc comments become the schema that editors show.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Error, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// The newest `version` that this release reads.
pub const VERSION: u32 = 1;

/// A kapell workflow.
#[derive(Deserialize, JsonSchema)]
#[schemars(title = "kapell workflow", extend("additionalProperties" = false))]
pub struct WorkflowFile {
    /// The version of the workflow format. It is 1 when left out.
    pub version: Option<u32>,
    /// What runs of this workflow are called. The default is the file's name.
    pub name: Option<String>,
    /// What the workflow is for.
    pub description: Option<String>,
    /// The type of each input, or `{ type, default, description }`.
    #[serde(default)]
    pub inputs: Map<String, Value>,
    /// Ask before each agent, unless the run has `--auto`.
    #[serde(default)]
    pub pause: bool,
    #[serde(default)]
    pub steps: Vec<StepFile>,
    /// The run's data: a template, or a list or record of them.
    pub result: Option<Value>,
    /// The run's text, in Markdown: a template or `./file.md`.
    pub report: Option<Scalar>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: BTreeMap<String, IgnoredAny>,
}

/// One step. It has one of `agent`, `run`, `call`, `approve`, `stop`, `use` and `steps`.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Step", extend("additionalProperties" = false))]
#[serde(expecting = "a step, such as `run: [make, test]`")]
pub struct StepFile {
    /// The name by which other steps read it.
    pub id: Option<String>,
    /// What the step is for. Steps that have one make up the run's to-do list.
    pub description: Option<String>,

    /// A prompt: a template or `./file.md`.
    pub agent: Option<Scalar>,
    /// The agent file that gives the system prompt and the tools.
    pub role: Option<Scalar>,
    /// The most that the agent may use, whatever its role lists.
    pub tools: Option<Words>,
    /// A skill, sent with the prompt.
    pub skill: Option<Scalar>,
    /// The model, if not the back end's default.
    pub model: Option<Scalar>,
    /// The back end, if not the run's.
    pub backend: Option<Scalar>,
    /// Steps with the same session continue one conversation.
    pub session: Option<Scalar>,
    /// The type of the answer. Without it, an agent gives `text`.
    pub output: Option<Value>,

    /// A list is an argument vector of templates. A string is a shell script, and never a template.
    pub run: Option<Words>,
    /// Environment variables for `run`, each a template.
    pub env: Option<BTreeMap<String, Scalar>>,
    /// Standard input for `run`: a template or `./file.md`.
    pub stdin: Option<Scalar>,
    /// Run the command unconfined, for an outward effect. A person has to allow it.
    pub host: Option<bool>,
    /// Run the command without the ignored files that earlier steps left, so that its verdict holds for the diff alone.
    pub clean: Option<bool>,

    /// What a person is asked to approve: a template or `./file.md`.
    pub approve: Option<Scalar>,
    /// Files that the approval covers. They are frozen afterwards.
    pub files: Option<Words>,

    /// A built-in function.
    pub call: Option<String>,
    /// Another workflow, by name or as `./file.yaml`.
    #[serde(rename = "use")]
    pub uses: Option<String>,
    /// Arguments for `call`, or inputs for `use`.
    pub with: Option<Map<String, Value>>,

    /// Ends the run with this message.
    pub stop: Option<Scalar>,

    /// The steps of a group, a `loop` or an `each`.
    pub steps: Option<Vec<StepFile>>,

    /// An expression that gives a list, or a list. The step is repeated for every `item`.
    pub each: Option<Value>,
    /// Another name for `item`, so that an `each` inside this one can read both.
    #[serde(rename = "as")]
    pub alias: Option<String>,
    /// An expression that names an item.
    pub key: Option<Scalar>,
    /// An expression that lists the keys that an item waits for. Their results are `deps`.
    pub after: Option<Scalar>,
    /// How many items run at a time.
    pub jobs: Option<Scalar>,

    /// Runs `steps` at most this many times.
    #[serde(rename = "loop")]
    pub rounds: Option<Scalar>,
    /// An expression that ends the loop.
    pub until: Option<Scalar>,
    /// An expression that ends the loop as failed, when a round misses `until` and another would not help. A text is the reason.
    pub stalled: Option<Scalar>,
    /// Revert the changes of a round that misses `until`.
    pub undo: Option<bool>,

    /// An expression. When it is false, the step is skipped.
    #[serde(rename = "if")]
    pub condition: Option<Scalar>,
    /// The steps that it waits for, instead of the one above it.
    pub needs: Option<Words>,
    /// Run even when a step that it waits for has failed.
    pub always: Option<bool>,
    /// A failure does not fail the run.
    pub may_fail: Option<bool>,
    /// An expression over `this`. When it is false, the step fails.
    pub expect: Option<Scalar>,
    /// The error when `expect` or `until` does not hold: a template over `this`.
    pub unmet: Option<Scalar>,
    /// Seconds, or a duration such as `90s`, `10m` or `1h 30m`.
    pub timeout: Option<Scalar>,
    /// The repository to work in. The default is the whole workspace.
    pub repo: Option<Scalar>,
    /// Globs of the files whose changes are kept.
    pub write: Option<Words>,
    /// `true` opens the network. A list allows those hosts.
    pub network: Option<Words>,

    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: BTreeMap<String, IgnoredAny>,
}

/// Any scalar, as it was typed: `3.10` stays `3.10`.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Scalar(pub String);

impl JsonSchema for Scalar {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number", "boolean"] })
    }
}

/// One scalar or a list of them.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub enum Words {
    One(Scalar),
    Many(Vec<Scalar>),
}

impl Words {
    pub fn as_slice(&self) -> &[Scalar] {
        match self {
            Self::One(word) => std::slice::from_ref(word),
            Self::Many(words) => words,
        }
    }
}

// By hand, because an untagged enum would read the list's `3.10` as a number first.
impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;

        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Words;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a list; put quotes around a value that starts with `{{`")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Words, E> {
                Ok(Words::One(Scalar(text.to_owned())))
            }

            fn visit_bool<E: Error>(self, value: bool) -> Result<Words, E> {
                self.visit_str(&value.to_string())
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Words, A::Error> {
                std::iter::from_fn(|| list.next_element().transpose())
                    .collect::<Result<_, _>>()
                    .map(Words::Many)
            }
        }

        deserializer.deserialize_any(OneOrMany)
    }
}

/// The JSON Schema of a workflow file.
pub fn json_schema() -> Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<WorkflowFile>().to_value()
}

/// The keys of `T`, for suggestions.
pub fn keys<T: JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(T);
    schema
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(Map::keys)
        .cloned()
        .collect()
}
