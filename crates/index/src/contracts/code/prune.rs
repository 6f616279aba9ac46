//! Throws away the bindings and parts of values that the linker can have no use for.

use std::sync::Arc;

use crate::contracts::facts::{Binding, BindingKind, Site};
use crate::contracts::value::{Arg, Call, Value};

const MAX_DEPTH: u32 = 8;
const MAX_ITEMS: usize = 200;
const MAX_TEXT: usize = 400;

pub fn keep_useful(bindings: Vec<Binding>, mut sites: Vec<Site>) -> (Vec<Binding>, Vec<Site>) {
    let mut pruner = Pruner { moved: vec![None; bindings.len()], kept: Vec::new() };
    for (binding, at) in bindings.iter().zip(0..) {
        let is_visible = match binding.kind {
            BindingKind::Field => may_be_text(&binding.value) || !binding.made_by.is_empty(),
            BindingKind::Function | BindingKind::Class => true,
            BindingKind::Local | BindingKind::Parameter { .. } => false,
        };
        if is_visible {
            pruner.keep(at);
        }
    }
    for site in &mut sites {
        let values = [&mut site.name, &mut site.method, &mut site.base, &mut site.target];
        for value in values.into_iter().chain(&mut site.scopes) {
            *value = pruner.value(value, 0);
        }
        site.function = site.function.map(|at| pruner.keep(at));
        site.holder = site.holder.map(|at| pruner.keep(at));
    }
    // Each kept value may keep more bindings.
    let mut useful = Vec::new();
    while let Some(&at) = pruner.kept.get(useful.len()) {
        let binding = &bindings[at as usize];
        let kind = match binding.kind {
            BindingKind::Parameter { function, position } => {
                BindingKind::Parameter { function: pruner.keep(function), position }
            }
            kind => kind,
        };
        let is_dull =
            kind == BindingKind::Function && !may_be_returned(&binding.value, &bindings, 3);
        useful.push(Binding {
            name: binding.name.clone(),
            owner: binding.owner.clone(),
            made_by: binding.made_by.clone(),
            value: if is_dull { Value::Unknown } else { pruner.value(&binding.value, 0) },
            line: binding.line,
            kind,
        });
    }
    (useful, sites)
}

fn may_be_text(value: &Value) -> bool {
    match value {
        Value::Unknown | Value::Lambda(_) => false,
        Value::Text(text) => !text.contains(' '),
        _ => true,
    }
}

/// Whether a function's result can be text or a router, rather than a response or a page.
fn may_be_returned(value: &Value, bindings: &[Binding], depth: u32) -> bool {
    let within = |inner| depth > 0 && may_be_returned(inner, bindings, depth - 1);
    match value {
        Value::Any(choices) => choices.iter().any(within),
        Value::Var(at) => {
            within(&bindings[*at as usize].value)
                || bindings[*at as usize].kind != BindingKind::Local
        }
        Value::Call(call) => pattern!("(?i)(url|uri|path|client|router|config|env)$")
            .is_match(call.name().as_bytes()),
        _ => may_be_text(value),
    }
}

struct Pruner {
    /// The new position of each binding.
    moved: Vec<Option<u32>>,
    /// The old position of each kept binding.
    kept: Vec<u32>,
}

impl Pruner {
    fn keep(&mut self, at: u32) -> u32 {
        *self.moved[at as usize].get_or_insert_with(|| {
            self.kept.push(at);
            u32::try_from(self.kept.len() - 1).unwrap_or(u32::MAX)
        })
    }

    fn value(&mut self, value: &Value, depth: u32) -> Value {
        if depth == MAX_DEPTH {
            return Value::Unknown;
        }
        let mut inner = |value: &Value| self.value(value, depth + 1);
        match value {
            Value::Text(text) if text.len() > MAX_TEXT || text.contains('\n') => Value::Unknown,
            Value::Lambda(_) => Value::Unknown,
            Value::Join(parts) => Value::Join(parts.iter().take(MAX_ITEMS).map(inner).collect()),
            Value::Any(choices) => Value::any(choices.iter().take(MAX_ITEMS).map(inner)),
            Value::Member(of, name) => inner(of).member(name),
            Value::Setting(key, default) => Value::Setting(key.clone(), inner(default).into()),
            Value::Router(parent, path) => Value::Router(inner(parent).into(), inner(path).into()),
            Value::Var(at) => Value::Var(self.keep(*at)),
            Value::Record(fields) => {
                let mut fields = self.args(fields, depth);
                fields.retain(|field| may_be_text(&field.value));
                Value::Record(fields)
            }
            Value::Call(call) => {
                let callee = match &call.callee {
                    Value::Member(of, name) => inner(of.chain_start()).member(name),
                    callee => inner(callee),
                };
                Value::Call(Arc::new(Call {
                    callee,
                    args: self.args(&call.args, depth),
                    types: Vec::new(),
                }))
            }
            Value::Unknown
            | Value::Text(_)
            | Value::Name(_)
            | Value::This(_)
            | Value::Import(_) => value.clone(),
        }
    }

    fn args(&mut self, args: &[Arg], depth: u32) -> Vec<Arg> {
        let args = args.iter().take(MAX_ITEMS);
        args.map(|arg| Arg { key: arg.key.clone(), value: self.value(&arg.value, depth + 1) })
            .collect()
    }
}
