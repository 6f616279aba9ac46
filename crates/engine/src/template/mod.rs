//! Templates and expressions, and their evaluation. Values are data: nothing is expanded twice.

mod filters;
pub(crate) mod infer;
mod size;

use std::collections::BTreeMap;
use std::sync::Arc;

use kapell_base::text::shorten;
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::Value;

use serde::{Deserialize, Serialize};

use crate::limits::FUEL;
use crate::program::{NodeId, Program};

pub use filters::{code_span, fence, markdown_with_code};
pub(crate) use size::check_source;

/// A value in the form that templates read. Cloning one is cheap.
pub type Data = minijinja::Value;

pub fn data(value: &Value) -> Data {
    Data::from(minijinja::value::Serde(value))
}

/// What a name in a template stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Binding {
    Step(NodeId),
    /// Of this workflow node.
    Inputs(NodeId),
    /// Of this `each`.
    Item(NodeId),
    Deps(NodeId),
    /// Of this `loop`.
    Round(NodeId),
    Previous(NodeId),
    Earlier(NodeId),
    This,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Template {
    Literal(Value),
    /// Keeps the type of what it gives.
    Expression(Arc<Code>),
    Text(Arc<Code>),
    List(Vec<Template>),
    Record(Vec<(String, Template)>),
}

#[derive(Debug)]
pub struct Code {
    pub source: String,
    /// An expression that was written as a template.
    pub(crate) braced: bool,
    pub(crate) file: String,
    pub(crate) reads: BTreeMap<String, Binding>,
    /// The text of each file that it includes, so that editing one counts as editing the step.
    pub(crate) included: Vec<Arc<str>>,
}

// Bindings hold node numbers, which shift when any step is added.
impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source && self.included == other.included
    }
}

impl Template {
    pub fn bindings(&self) -> Vec<Binding> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Expression(code) | Self::Text(code) => code.reads.values().copied().collect(),
            Self::List(items) => items.iter().flat_map(Self::bindings).collect(),
            Self::Record(fields) => fields.iter().flat_map(|(_, field)| field.bindings()).collect(),
        }
    }

    /// The template as it was written, for messages.
    pub fn source(&self) -> String {
        match self {
            Self::Literal(value) => text_of(value.clone()),
            Self::Expression(code) if code.braced => format!("{{{{ {} }}}}", code.source.trim()),
            Self::Expression(code) | Self::Text(code) => code.source.trim().to_owned(),
            Self::List(items) => {
                format!("[{}]", items.iter().map(Self::source).collect::<Vec<_>>().join(", "))
            }
            Self::Record(fields) => {
                let fields: Vec<_> = fields
                    .iter()
                    .map(|(name, field)| format!("{name}: {}", field.source()))
                    .collect();
                format!("{{ {} }}", fields.join(", "))
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot evaluate `{excerpt}`: {reason}")]
pub struct TemplateError {
    excerpt: String,
    reason: String,
}

/// The values that one step can read.
pub type Scope = BTreeMap<Binding, Data>;

pub struct Evaluator(Environment<'static>);

impl Evaluator {
    pub fn new(program: &Program) -> Self {
        let mut environment = environment();
        let includes = program.includes.clone();
        environment
            .set_loader(move |name| Ok(includes.get(name).map(|found| found.text.to_string())));
        environment.set_path_join_callback(|name, parent| include_key(parent, name).into());
        Self(environment)
    }

    pub fn value(&self, template: &Template, scope: &Scope) -> Result<Value, TemplateError> {
        match template {
            Template::Literal(value) => Ok(value.clone()),
            Template::Expression(code) => self.evaluate(code, scope, |context| {
                filters::to_json(&self.0.compile_expression(&code.source)?.eval(context)?)
            }),
            Template::Text(code) => self.evaluate(code, scope, |context| {
                self.0.render_named_str(&code.file, &code.source, context).map(Value::String)
            }),
            Template::List(items) => items.iter().map(|item| self.value(item, scope)).collect(),
            Template::Record(fields) => fields
                .iter()
                .map(|(name, field)| Ok((name.clone(), self.value(field, scope)?)))
                .collect(),
        }
    }

    pub fn text(&self, template: &Template, scope: &Scope) -> Result<String, TemplateError> {
        self.value(template, scope).map(text_of)
    }

    /// The words of a list. An item that is itself a list gives all of its own.
    pub fn words(&self, template: &Template, scope: &Scope) -> Result<Vec<String>, TemplateError> {
        let spread = |value| match value {
            Value::Array(items) => items,
            value => vec![value],
        };
        Ok(match self.value(template, scope)? {
            Value::Null => Vec::new(),
            value => spread(value).into_iter().flat_map(spread).map(text_of).collect(),
        })
    }

    pub fn holds(&self, template: &Template, scope: &Scope) -> Result<bool, TemplateError> {
        self.value(template, scope).map(|value| data(&value).is_true())
    }

    fn evaluate(
        &self,
        code: &Code,
        scope: &Scope,
        evaluate: impl FnOnce(Data) -> Result<Value, minijinja::Error>,
    ) -> Result<Value, TemplateError> {
        let known = code
            .reads
            .iter()
            .filter_map(|(name, binding)| Some((&**name, scope.get(binding)?.clone())));
        evaluate(Data::from_pairs(known)).map_err(|error| {
            let mut lines = error.template_source().unwrap_or(&code.source).lines();
            let excerpt =
                lines.nth(error.line().unwrap_or(1).saturating_sub(1)).unwrap_or_default();
            TemplateError { excerpt: shorten(excerpt.trim(), 200), reason: reason(&error) }
        })
    }
}

/// How a value reads in text: nothing for null, and JSON for a list or a record.
pub fn text_of(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        value => value.to_string(),
    }
}

/// Names an included file by the way to it, so that no path has to be resolved at run time.
pub(crate) fn include_key(parent: &str, name: &str) -> String {
    format!("{parent} > {name}")
}

pub(crate) fn reason(error: &minijinja::Error) -> String {
    match error.kind() {
        _ if error.detail() == Some("range has too many elements") => {
            "`range` gives at most 100000 numbers; move the work into a `run` step".to_owned()
        }
        _ if error.detail().is_some_and(|detail| detail.contains("recursion limit")) => {
            "it is nested too deeply; split it into simpler parts".to_owned()
        }
        minijinja::ErrorKind::OutOfFuel => {
            "it does too much work or makes too much text; move the work into a `run` step"
                .to_owned()
        }
        kind => error.detail().map_or_else(|| kind.to_string(), str::to_owned),
    }
}

pub(crate) fn syntax() -> SyntaxConfig {
    let mut syntax = SyntaxConfig::builder();
    syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);
    syntax.build().expect("the default delimiters are valid")
}

pub(crate) fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_syntax(syntax());
    environment.set_fuel(Some(FUEL));
    // The checker has caught misspelt names. What is undefined now belongs to a step that did not run.
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_formatter(|out, _, value| Ok(out.write_str(&filters::text(value)?)?));
    filters::add_to(&mut environment);
    environment
}
