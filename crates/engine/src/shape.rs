//! The types of inputs, answers and everything that a template can read.

use std::fmt;
use std::sync::Arc;

use kapell_base::text::shorten;
use serde_json::{Map, Value, json};

use crate::limits::DEEPEST_VALUE;

#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    Any,
    String,
    /// Between these bounds, both included.
    Int(Option<i64>, Option<i64>),
    Number,
    Bool,
    Choice(Arc<[String]>),
    List(Arc<Shape>),
    /// A record whose keys are data.
    Map(Arc<Shape>),
    Record(Arc<Fields>),
    Optional(Arc<Shape>),
    Named(Arc<Named>),
}

pub type Fields = Vec<(String, Shape)>;

/// A Rust type, known by its JSON Schema.
#[derive(Debug, PartialEq)]
pub struct Named {
    pub name: String,
    pub schema: Value,
    pub shape: Shape,
}

/// How a value compares with a shape.
#[derive(Default)]
pub struct Fit<'a> {
    /// One line for each thing that is wrong.
    pub faults: Vec<String>,
    /// The parts that have a named type, whose own review is still to come.
    pub named: Vec<(&'a str, &'a Value)>,
}

impl Shape {
    pub const INT: Self = Self::Int(None, None);

    pub fn list(self) -> Self {
        Self::List(Arc::new(self))
    }

    pub fn optional(self) -> Self {
        match self {
            Self::Optional(_) => self,
            _ => Self::Optional(Arc::new(self)),
        }
    }

    pub fn record<K: Into<String>>(fields: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Record(Arc::new(
            fields.into_iter().map(|(name, shape)| (name.into(), shape)).collect(),
        ))
    }

    pub fn choice<S: Into<String>>(choices: impl IntoIterator<Item = S>) -> Self {
        Self::Choice(choices.into_iter().map(Into::into).collect())
    }

    /// The shape under any name and `?`.
    pub fn bare(&self) -> &Self {
        match self {
            Self::Optional(shape) => shape.bare(),
            Self::Named(named) => named.shape.bare(),
            _ => self,
        }
    }

    pub fn fields(&self) -> Option<&Fields> {
        match self.bare() {
            Self::Record(fields) => Some(fields),
            _ => None,
        }
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        self.fields()?.iter().find(|(field, _)| field == name).map(|(_, shape)| shape)
    }

    /// Whether a value of this shape may be left out.
    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Optional(_) | Self::Any)
    }

    /// Whether a value of shape `given` could be one of this shape. Only a sure mismatch says no.
    pub fn accepts(&self, given: &Self) -> bool {
        match (self.bare(), given.bare()) {
            (Self::Choice(wanted), Self::Choice(given)) => {
                given.iter().any(|choice| wanted.contains(choice))
            }
            (Self::Int(min, max), Self::Int(low, high)) => {
                min.zip(*high).is_none_or(|(min, high)| high >= min)
                    && max.zip(*low).is_none_or(|(max, low)| low <= max)
            }
            (Self::List(wanted), Self::List(given)) | (Self::Map(wanted), Self::Map(given)) => {
                wanted.accepts(given)
            }
            (Self::Record(wanted), Self::Record(_)) => wanted.iter().all(|(name, wanted)| {
                given.field(name).map_or(wanted.is_optional(), |given| wanted.accepts(given))
            }),
            (Self::Any, _)
            | (_, Self::Any)
            | (Self::String | Self::Choice(_), Self::String | Self::Choice(_))
            | (Self::Number | Self::Int(..), Self::Number | Self::Int(..))
            | (Self::Bool, Self::Bool)
            | (Self::Map(_) | Self::Record(_), Self::Map(_) | Self::Record(_)) => true,
            _ => false,
        }
    }

    /// Compares `value`, which is called `name` in the faults.
    pub fn fit<'a>(&'a self, name: &str, value: &'a Value) -> Fit<'a> {
        let mut fit = Fit::default();
        self.compare(name, value, &mut fit);
        fit
    }

    fn compare<'a>(&'a self, path: &str, value: &'a Value, fit: &mut Fit<'a>) {
        match (self, value) {
            (Self::Any, _)
            | (Self::Optional(_), Value::Null)
            | (Self::String, Value::String(_))
            | (Self::Number, Value::Number(_))
            | (Self::Bool, Value::Bool(_)) => {}
            (Self::Int(min, max), _)
                if value.as_i64().is_some_and(|n| {
                    min.is_none_or(|min| n >= min) && max.is_none_or(|max| n <= max)
                }) => {}
            (Self::Choice(choices), Value::String(text)) if choices.contains(text) => {}
            (Self::Optional(shape), _) => shape.compare(path, value, fit),
            (Self::Named(named), _) => {
                named.shape.compare(path, value, fit);
                fit.named.push((&named.name, value));
            }
            (Self::List(shape), Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    shape.compare(&format!("{path}[{index}]"), item, fit);
                }
            }
            (Self::Map(shape), Value::Object(entries)) => {
                for (key, entry) in entries {
                    shape.compare(&format!("{path}.{key}"), entry, fit);
                }
            }
            (Self::Record(fields), Value::Object(entries)) => {
                for (name, shape) in fields.iter() {
                    match entries.get(name) {
                        Some(entry) => shape.compare(&format!("{path}.{name}"), entry, fit),
                        None if shape.is_optional() => {}
                        None => {
                            fit.faults.push(format!("{path}.{name} is missing; it must be {shape}"))
                        }
                    }
                }
            }
            _ => fit.faults.push(format!("{path} must be {self}, not {}", brief(value))),
        }
    }

    /// The JSON Schema that a model is given.
    pub fn to_schema(&self) -> Value {
        match self {
            Self::Any => json!({}),
            Self::String => json!({ "type": "string" }),
            Self::Int(min, max) => {
                let bounds = [("minimum", min), ("maximum", max)];
                let bounds =
                    bounds.into_iter().filter_map(|(key, bound)| Some((key, json!((*bound)?))));
                [("type", json!("integer"))].into_iter().chain(bounds).collect()
            }
            Self::Number => json!({ "type": "number" }),
            Self::Bool => json!({ "type": "boolean" }),
            Self::Choice(choices) => json!({ "type": "string", "enum": choices }),
            Self::List(shape) => json!({ "type": "array", "items": shape.to_schema() }),
            Self::Map(shape) => {
                json!({ "type": "object", "additionalProperties": shape.to_schema() })
            }
            Self::Record(fields) => {
                let properties: Map<_, _> =
                    fields.iter().map(|(name, shape)| (name.clone(), shape.to_schema())).collect();
                let required: Vec<_> = fields
                    .iter()
                    .filter(|(_, shape)| !shape.is_optional())
                    .map(|(name, _)| name)
                    .collect();
                json!({ "type": "object", "properties": properties, "required": required })
            }
            Self::Optional(shape) => json!({ "anyOf": [shape.to_schema(), { "type": "null" }] }),
            Self::Named(named) => named.schema.clone(),
        }
    }

    /// Reads a schema that `schemars` made. What it cannot express becomes `Any`.
    pub fn from_schema(schema: &Value) -> Self {
        let list = |key: &str| schema.get(key).and_then(Value::as_array);
        if let Some(variants) = list("anyOf").or(list("oneOf")).or(list("allOf")) {
            let given: Vec<_> =
                variants.iter().filter(|variant| variant["type"] != "null").collect();
            let shape =
                given.iter().map(|variant| Self::from_schema(variant)).reduce(|a, b| a.or(&b));
            let shape = shape.unwrap_or(Self::Any);
            return if given.len() < variants.len() { shape.optional() } else { shape };
        }
        let kinds: Vec<&str> = match &schema["type"] {
            Value::Array(kinds) => kinds.iter().filter_map(Value::as_str).collect(),
            kind => kind.as_str().into_iter().collect(),
        };
        let shape = match kinds.iter().copied().filter(|kind| *kind != "null").collect::<Vec<_>>()[..]
        {
            ["string"] => match (list("enum"), schema["const"].as_str()) {
                (Some(choices), _) => Self::choice(choices.iter().filter_map(Value::as_str)),
                (_, Some(only)) => Self::choice([only]),
                _ => Self::String,
            },
            ["integer"] => Self::Int(schema["minimum"].as_i64(), schema["maximum"].as_i64()),
            ["number"] => Self::Number,
            ["boolean"] => Self::Bool,
            ["array"] => Self::from_schema(&schema["items"]).list(),
            ["object"] => match schema["properties"].as_object() {
                Some(properties) => Self::record(properties.iter().map(|(name, property)| {
                    let required = list("required")
                        .is_some_and(|names| names.iter().any(|given| given == name));
                    let shape = Self::from_schema(property);
                    (name, if required { shape } else { shape.optional() })
                })),
                None => Self::Map(Arc::new(Self::from_schema(&schema["additionalProperties"]))),
            },
            _ => Self::Any,
        };
        if kinds.contains(&"null") { shape.optional() } else { shape }
    }

    /// The shape of a literal.
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Any,
            Value::Bool(_) => Self::Bool,
            Value::Number(number) => {
                number.as_i64().map_or(Self::Number, |n| Self::Int(Some(n), Some(n)))
            }
            Value::String(text) => Self::choice([text]),
            Value::Array(items) => Self::list_of(items.iter().map(Self::of)),
            Value::Object(entries) => {
                Self::record(entries.iter().map(|(name, entry)| (name, Self::of(entry))))
            }
        }
    }

    /// The shape of a list with these items.
    pub fn list_of(items: impl Iterator<Item = Self>) -> Self {
        let item = items.reduce(|a, b| a.or(&b)).filter(|item| item.list_depth() < DEEPEST_VALUE);
        item.unwrap_or(Self::Any).list()
    }

    fn list_depth(&self) -> usize {
        match self.bare() {
            Self::List(item) => item.list_depth() + 1,
            _ => 0,
        }
    }

    /// A shape that covers both.
    #[must_use]
    pub fn or(&self, other: &Self) -> Self {
        // Past these the shape is vaguer, so that a long literal list is checked in linear time.
        const MOST_CHOICES: usize = 64;
        const MOST_MERGED: usize = 128;
        match (self.bare(), other.bare()) {
            (a, b) if a == b => self.clone(),
            (Self::Choice(a), Self::Choice(b)) if a.len() < MOST_CHOICES => {
                Self::choice(a.iter().chain(b.iter().filter(|choice| !a.contains(choice))))
            }
            (Self::String | Self::Choice(_), Self::String | Self::Choice(_)) => Self::String,
            (Self::Int(a, b), Self::Int(c, d)) => {
                Self::Int(a.zip(*c).map(|(a, c)| a.min(c)), b.zip(*d).map(|(b, d)| b.max(d)))
            }
            (Self::Int(..) | Self::Number, Self::Int(..) | Self::Number) => Self::Number,
            (Self::List(a), Self::List(b)) => a.or(b).list(),
            (Self::Record(a), Self::Record(b)) if a.len() + b.len() <= MOST_MERGED => {
                let ours = a.iter().map(|(name, shape)| {
                    (
                        name,
                        other
                            .field(name)
                            .map_or_else(|| shape.clone().optional(), |theirs| shape.or(theirs)),
                    )
                });
                let theirs = b.iter().filter(|(name, _)| self.field(name).is_none());
                Self::record(
                    ours.chain(theirs.map(|(name, shape)| (name, shape.clone().optional()))),
                )
            }
            _ => Self::Any,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any"),
            Self::String => f.write_str("string"),
            Self::Int(Some(min), Some(max)) if min == max => write!(f, "{min}"),
            Self::Int(Some(min), Some(max)) => write!(f, "{min}..{max}"),
            Self::Int(Some(min), None) => write!(f, "int (at least {min})"),
            Self::Int(..) => f.write_str("int"),
            Self::Number => f.write_str("number"),
            Self::Bool => f.write_str("bool"),
            Self::Choice(choices) if choices.len() == 1 => {
                write!(f, "{}", brief(&json!(choices[0])))
            }
            Self::Choice(choices) => f.write_str(&choices.join("|")),
            Self::List(shape) => write!(f, "[{shape}]"),
            Self::Map(shape) => write!(f, "a map of {shape}"),
            Self::Record(fields) => {
                let names: Vec<&str> = fields.iter().map(|(name, _)| &**name).collect();
                write!(f, "{{ {} }}", names.join(", "))
            }
            Self::Optional(shape) => write!(f, "{shape}?"),
            Self::Named(named) => f.write_str(&named.name),
        }
    }
}

/// Enough of a value to know it by.
pub fn brief(value: &Value) -> String {
    shorten(&value.to_string(), 60)
}
