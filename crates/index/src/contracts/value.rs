//! Expressions of every language, cut down to what can build a path, an address or a topic.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Value {
    #[default]
    Unknown,
    Text(String),
    /// Concatenation.
    Join(Vec<Value>),
    /// Alternatives, or the items of a list.
    Any(Vec<Value>),
    /// A binding of this file, by its position.
    Var(u32),
    /// A name that the linker looks up.
    Name(String),
    /// `this` or `self`, with its class.
    This(String),
    /// A module, as the import spells it.
    Import(String),
    Member(Arc<Value>, String),
    Call(Arc<Call>),
    Record(Vec<Arg>),
    /// An anonymous function: its result, then the fields that it assigns.
    Lambda(Vec<Arg>),
    /// An environment variable or configuration key, and its default.
    Setting(String, Arc<Value>),
    /// A group of routes: its parent, and its own prefix.
    Router(Arc<Value>, Arc<Value>),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub callee: Value,
    pub args: Vec<Arg>,
    /// Type arguments, without their namespaces.
    pub types: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Arg {
    /// Empty for a positional argument.
    pub key: String,
    pub value: Value,
}

impl Arg {
    pub fn positional(value: Value) -> Self {
        Self { key: String::new(), value }
    }
}

impl Call {
    pub fn name(&self) -> &str {
        self.callee.last_name()
    }

    pub fn receiver(&self) -> Option<&Value> {
        match &self.callee {
            Value::Member(receiver, _) => Some(receiver),
            _ => None,
        }
    }

    pub fn positional(&self) -> impl DoubleEndedIterator<Item = &Value> {
        self.args.iter().filter(|arg| arg.key.is_empty()).map(|arg| &arg.value)
    }
}

impl Value {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn member(self, name: &str) -> Self {
        Self::Member(Arc::new(self), name.to_owned())
    }

    pub fn join(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut flat: Vec<Self> = Vec::new();
        for part in parts {
            let pieces = if let Self::Join(pieces) = part { pieces } else { vec![part] };
            for piece in pieces {
                match (flat.last_mut(), piece) {
                    (Some(Self::Text(before)), Self::Text(text)) => before.push_str(&text),
                    (_, piece) => flat.push(piece),
                }
            }
        }
        match flat.len() {
            0 => Self::text(""),
            1 => flat.swap_remove(0),
            _ => Self::Join(flat),
        }
    }

    pub fn any(choices: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = Vec::new();
        for choice in choices {
            match choice {
                Self::Unknown => {}
                Self::Any(inner) => flat.extend(inner),
                choice => flat.push(choice),
            }
        }
        match flat.len() {
            0 => Self::Unknown,
            1 => flat.swap_remove(0),
            _ => Self::Any(flat),
        }
    }

    /// Each alternative, or the value itself.
    pub fn choices(&self) -> &[Self] {
        match self {
            Self::Any(choices) => choices,
            Self::Unknown => &[],
            value => std::slice::from_ref(value),
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The literal text that it starts with.
    pub fn leading_text(&self) -> Option<&str> {
        match self {
            Self::Join(parts) | Self::Any(parts) => parts.first()?.leading_text(),
            value => value.as_text(),
        }
    }

    /// `c` of `a.b.c`.
    pub fn last_name(&self) -> &str {
        match self {
            Self::Name(name) | Self::Member(_, name) | Self::This(name) => name,
            _ => "",
        }
    }

    /// The start of `a.b().c().d()`: the calls after the first only hand their receiver on.
    pub fn chain_start(&self) -> &Self {
        let mut value = self;
        while let Self::Call(call) = value
            && let Some(receiver @ (Self::Call(_) | Self::Router(..))) = call.receiver()
        {
            value = receiver;
        }
        value
    }

    /// The calls of a chain, last first.
    pub fn chain(&self) -> impl Iterator<Item = &Call> {
        fn call(value: &Value) -> Option<&Call> {
            if let Value::Call(call) = value { Some(call) } else { None }
        }
        std::iter::successors(call(self), |last| call(last.receiver()?))
    }
}
