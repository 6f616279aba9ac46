//! What a job hands to the runtime: workflow files, `call` functions, named types and agent tools.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::catalog::Finder;
use crate::trees::Layout;

/// What a function, a review or a tool may know about the step that it serves.
pub trait Context: Sync {
    /// The id of the run.
    fn run_id(&self) -> &str;
    /// When the run began. It stays the same after a resume.
    fn started(&self) -> jiff::Timestamp;
    /// The step's `repo`, if it has one.
    fn repo(&self) -> Option<&str>;
    /// The run's `--ref`, if it has one.
    fn git_ref(&self) -> Option<&str> {
        None
    }
    /// The folder that holds `repo` as this run's steps see it, or the whole workspace for `None`.
    /// The first use takes the snapshot. Read it; never write it.
    fn tree(&self, repo: Option<&str>) -> Result<PathBuf, CallError>;
    /// The same folder as it was before any step changed it.
    fn original_tree(&self, repo: Option<&str>) -> Result<PathBuf, CallError> {
        self.tree(repo)
    }
    /// All that the run has changed so far, with paths from the workspace's root.
    fn diff(&self) -> Result<String, CallError> {
        Ok(String::new())
    }
    /// Where the user's own repositories are.
    fn layout(&self) -> Layout {
        Layout { root: PathBuf::new(), repos: Vec::new() }
    }
    /// Finds and checks workflows as the run itself does.
    fn finder(&self) -> Option<Finder<'_>> {
        None
    }
    /// Tells the person who is watching, and the log.
    fn notice(&self, _text: String) {}
}

/// Why a function failed, and what to do next. It becomes the step's `error`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CallError(String);

impl CallError {
    pub fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }
}

/// What is wrong with an answer that has the right shape.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Review {
    /// These go back to the agent, twice at most, and then fail the step.
    pub errors: Vec<String>,
    /// These go back to the agent once. After that the answer stands as it is.
    pub doubts: Vec<String>,
}

/// One use of a tool. An agent step lists them in `tool_calls`, which is the audit trail.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    pub tool: String,
    pub input: Value,
    /// Why the call was refused, if it was.
    pub error: Option<String>,
}

type Handler<T> = Box<dyn Fn(&dyn Context, Value) -> Result<T, CallError> + Send + Sync>;

/// JSON Schemas are made on demand: most runs use none of the library.
type Schema = fn() -> Value;

pub struct Function {
    pub arguments: Schema,
    pub result: Schema,
    pub call: Handler<Value>,
}

pub struct NamedType {
    pub schema: Schema,
    pub review: Handler<Review>,
}

pub struct Tool {
    pub description: &'static str,
    pub input: Schema,
    pub call: Handler<String>,
}

/// Everything that workflows can name besides their own files.
#[derive(Default)]
pub struct Library {
    pub(crate) files: BTreeMap<String, &'static str>,
    pub(crate) functions: BTreeMap<&'static str, Function>,
    pub(crate) types: BTreeMap<&'static str, NamedType>,
    pub(crate) tools: BTreeMap<&'static str, Tool>,
}

impl Library {
    /// Adds a built-in file by its path under `workflows/`, such as `triage.yaml`.
    pub fn add_file(&mut self, path: impl Into<String>, text: &'static str) {
        self.files.insert(path.into(), text);
    }

    /// Adds a function for `call` steps. The fields of `A` are the step's `with`.
    pub fn add_function<A, R>(
        &mut self,
        name: &'static str,
        function: impl Fn(&dyn Context, A) -> Result<R, CallError> + Send + Sync + 'static,
    ) where
        A: DeserializeOwned + JsonSchema,
        R: Serialize + JsonSchema,
    {
        let call: Handler<Value> = Box::new(move |context, arguments| {
            serde_json::to_value(function(context, decode(arguments)?)?).map_err(CallError::new)
        });
        self.functions
            .insert(name, Function { arguments: accepted::<A>, result: produced::<R>, call });
    }

    /// Adds a type for `output` and `inputs`. Its doc comments reach the model as descriptions.
    pub fn add_type<T: DeserializeOwned + JsonSchema>(
        &mut self,
        name: &'static str,
        review: impl Fn(&dyn Context, &T) -> Result<Review, CallError> + Send + Sync + 'static,
    ) {
        let review: Handler<Review> = Box::new(move |context, value| match decode(value) {
            Ok(answer) => review(context, &answer),
            Err(error) => Ok(Review { errors: vec![error.0], doubts: Vec::new() }),
        });
        self.types.insert(name, NamedType { schema: accepted::<T>, review });
    }

    /// Adds a tool that roles can list. It runs inside kapell, outside the agent's sandbox.
    /// An error goes back to the agent as a refusal.
    pub fn add_tool<A: DeserializeOwned + JsonSchema>(
        &mut self,
        name: &'static str,
        description: &'static str,
        tool: impl Fn(&dyn Context, A) -> Result<String, CallError> + Send + Sync + 'static,
    ) {
        let call: Handler<String> = Box::new(move |context, input| tool(context, decode(input)?));
        self.tools.insert(name, Tool { description, input: accepted::<A>, call });
    }
}

fn decode<T: DeserializeOwned>(value: Value) -> Result<T, CallError> {
    serde_path_to_error::deserialize(value).map_err(CallError::new)
}

fn accepted<T: JsonSchema>() -> Value {
    schema::<T>(SchemaSettings::draft07().for_deserialize())
}

fn produced<T: JsonSchema>() -> Value {
    schema::<T>(SchemaSettings::draft07().for_serialize())
}

fn schema<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let settings = settings.with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator().into_root_schema_for::<T>().to_value()
}
