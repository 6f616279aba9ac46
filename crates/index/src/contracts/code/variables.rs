//! Names: reading them, declaring them and assigning to them.

use tree_sitter::Node;

use super::apply::Subject;
use super::syntax::{Syntax, children, field, line};
use super::{Annotation, Walker};
use crate::contracts::facts::{Binding, BindingKind};
use crate::contracts::language::Language;
use crate::contracts::names::type_name;
use crate::contracts::rules::format::Shape;
use crate::contracts::value::{Arg, Value};

/// A name without `$`, `@` or type arguments.
pub fn bare(source: &str) -> &str {
    source.trim_start_matches(['$', '@', '#', '?', '.', ':']).split('<').next().unwrap_or_default()
}

impl<'a> Walker<'a> {
    pub(super) fn identifier(&self, source: &str) -> Value {
        let name = bare(source);
        let this = || Value::This(self.class.name.to_owned());
        if matches!(name, "self" | "this" | "Self" | "cls") {
            return this();
        }
        if source.starts_with('@') {
            return this().member(name);
        }
        match self.local(name) {
            Some((at, _)) if matches!(self.binding(at).value, Value::This(_)) => {
                self.binding(at).value.clone()
            }
            Some((at, _)) => Value::Var(at),
            None if self.language.has_implicit_this() && !self.class.name.is_empty() => {
                this().member(name)
            }
            None => Value::Name(name.to_owned()),
        }
    }

    fn local(&self, name: &str) -> Option<(u32, usize)> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name)).copied()
    }

    pub(super) fn binding(&self, at: u32) -> &Binding {
        &self.bindings[at as usize]
    }

    /// What this file has bound the name to so far.
    pub(super) fn binding_of(&self, value: &Value) -> Option<&Binding> {
        let at = match value {
            Value::Var(at) => at,
            Value::Name(name) => self.fields.get(name.as_str())?,
            Value::Member(of, name) if matches!(**of, Value::This(_)) => {
                self.fields.get(name.as_str())?
            }
            _ => return None,
        };
        Some(self.binding(*at))
    }

    pub(super) fn value_of<'v>(&'v self, value: &'v Value) -> &'v Value {
        self.binding_of(value).map_or(value, |binding| &binding.value)
    }

    pub(super) fn push_binding(&mut self, binding: Binding) -> u32 {
        self.bindings.push(binding);
        u32::try_from(self.bindings.len() - 1).unwrap_or(u32::MAX)
    }

    pub(super) fn add_field(&mut self, name: &'a str, owner: &str, binding: Binding) -> u32 {
        let kind =
            if binding.kind == BindingKind::Local { BindingKind::Field } else { binding.kind };
        let (own, owner) = (name.to_owned(), owner.to_owned());
        let at = self.push_binding(Binding { name: own, owner, kind, ..binding });
        self.fields.insert(name, at);
        at
    }

    pub(super) fn add_local(&mut self, name: &'a str, binding: Binding) -> u32 {
        let at = self.push_binding(Binding { name: name.to_owned(), ..binding });
        if let Some(scope) = self.scopes.last_mut() {
            scope.insert(name, (at, self.block));
        }
        at
    }

    pub(super) fn declare(&mut self, name: &'a str, binding: Binding) -> u32 {
        if self.scopes.len() == self.class.depth {
            self.add_field(name, self.class.name, binding)
        } else {
            self.add_local(name, binding)
        }
    }

    pub(super) fn declarations(&mut self, node: Node<'a>) -> Value {
        let mut annotations = self.annotations_of(node);
        let declared_type = field(node, &["type"]).map_or("", |node| self.source(node));
        for child in children(node) {
            match self.syntax(child) {
                Syntax::Declarator => drop(self.declarator(child, declared_type, &annotations)),
                Syntax::Declarations => {
                    self.pending.append(&mut annotations);
                    self.declarations(child);
                }
                _ => {}
            }
        }
        Value::Unknown
    }

    pub(super) fn declarator(
        &mut self,
        node: Node<'a>,
        declared_type: &'a str,
        shared: &[Annotation<'a>],
    ) -> Value {
        let mut annotations = self.annotations_of(node);
        annotations.extend_from_slice(shared);
        let mut parts = children(node);
        parts.retain(|part| {
            !matches!(self.syntax(*part), Syntax::Modifiers | Syntax::Annotation | Syntax::Skip)
        });
        let Some(mut target) = field(node, &["name", "pattern", "left"]).or(parts.first().copied())
        else {
            return Value::Unknown;
        };
        let mut typed = field(node, &["type"]);
        if target.kind() == "variable_declaration" {
            typed = target.named_child(1);
            target = target.named_child(0).unwrap_or(target);
        }
        let last = parts.last().copied().filter(|last| {
            last.start_byte() >= target.end_byte()
                && Some(*last) != typed
                && self.language != Language::Go
        });
        let mut source = field(node, &["value", "right", "default_value"]).or(last);
        // An enum constant stands for its first argument.
        if let Some(arguments) = source.filter(|node| self.syntax(*node) == Syntax::Arguments) {
            source = arguments.named_child(0);
        }
        let declared_type = typed.map_or(declared_type, |node| self.source(node));
        for (target, source) in pairs(target, source) {
            let first_site = self.sites.len();
            let name = bare(self.source(target));
            if let Some(lambda) = source.filter(|node| self.syntax(*node) == Syntax::Lambda) {
                self.function(lambda, Some(name));
                continue;
            }
            let value = self.visit_some(source);
            if target.kind() == "object_pattern" {
                self.destructure(target, &value, source.map_or("", |node| self.source(node)));
            } else if self.syntax(target) == Syntax::Identifier {
                let value = self.annotate(&annotations, name, "").unwrap_or(value);
                let made_by = self.made_by(declared_type, source);
                let at = self.declare(
                    name,
                    Binding { line: line(target), made_by, value, ..Binding::default() },
                );
                self.hold(first_site, at);
                self.assigned(name, "", &Value::Var(at), line(target));
            }
        }
        Value::Unknown
    }

    /// The variable of a loop stands for every item of its list.
    pub(super) fn each(&mut self, node: Node<'a>) -> Value {
        let variable = field(node, &["left", "name", "pattern"]).map(|left| match left.kind() {
            "expression_list" => children(left).pop().unwrap_or(left),
            _ => left,
        });
        let variable = variable.filter(|variable| self.syntax(*variable) == Syntax::Identifier);
        let list = field(node, &["right", "value"]);
        for child in children(node) {
            let value = self.visit(child);
            if let Some(variable) = variable.filter(|_| Some(child) == list) {
                let binding = Binding { line: line(variable), value, ..Binding::default() };
                self.declare(bare(self.source(variable)), binding);
            }
        }
        Value::Unknown
    }

    fn destructure(&mut self, pattern: Node<'a>, of: &Value, receiver: &'a str) {
        for part in children(pattern) {
            let key = field(part, &["key", "left"]).unwrap_or(part);
            let name = self.source(field(part, &["value"]).unwrap_or(key));
            let value = self.read_member(of.clone(), receiver, self.source(key), line(part));
            let value = match (value, self.visit_some(field(part, &["right"]))) {
                (Value::Setting(key, _), default) => Value::Setting(key, default.into()),
                (value, default) => Value::any([value, default]),
            };
            self.declare(name, Binding { line: line(part), value, ..Binding::default() });
        }
    }

    pub(super) fn assignment(&mut self, node: Node<'a>) -> Value {
        let parts = children(node);
        let (target, source) = match (field(node, &["alias"]), field(node, &["left"])) {
            (Some(alias), _) => (alias.named_child(0), parts.first().copied()),
            (None, Some(left)) => (Some(left), field(node, &["right"])),
            (None, None) => (parts.first().copied(), parts.get(1).copied()),
        };
        let Some(target) = target else {
            return Value::Unknown;
        };
        let between =
            source.and_then(|source| self.text.get(target.end_byte()..source.start_byte()));
        let appends = between.is_some_and(|operator| matches!(operator.trim(), "+=" | ".="));
        let declared_type = field(node, &["type"]).map_or("", |node| self.source(node));
        let mut result = Value::Unknown;
        for (target, source) in pairs(target, source) {
            let first_site = self.sites.len();
            let (receiver, name) = self.assigned_name(target);
            let name = if (receiver, name) == ("module", "exports") { "default" } else { name };
            if let Some(lambda) = source.filter(|node| self.syntax(*node) == Syntax::Lambda) {
                self.function(lambda, Some(name));
                continue;
            }
            let mut value = self.visit_some(source);
            if name.is_empty() {
                continue;
            }
            if appends {
                value = Value::join([self.identifier(name), value]);
            }
            let made_by = self.made_by(declared_type, source);
            let binding = Binding { line: line(target), made_by, value, ..Binding::default() };
            let at = self.assign(target, receiver, name, binding);
            self.hold(first_site, at);
            result = Value::Var(at);
            self.assigned(name, receiver, &result, line(target));
        }
        result
    }

    /// The source of the receiver, and the name, of `a.b`, `a["b"]` or `b`.
    fn assigned_name(&self, target: Node<'a>) -> (&'a str, &'a str) {
        let parts = children(target);
        match (self.syntax(target), &parts[..]) {
            (Syntax::Identifier, _) | (Syntax::Member, [_]) => ("", bare(self.source(target))),
            (Syntax::Member, [of, .., name]) => (self.source(*of), bare(self.source(*name))),
            (Syntax::Index, [of, .., key]) if self.syntax(*key) != Syntax::Identifier => {
                let key = self.source(*key).trim_matches(['[', ']']);
                (self.source(*of), super::strings::unquoted(key))
            }
            _ => ("", ""),
        }
    }

    fn assign(
        &mut self,
        target: Node,
        receiver: &'a str,
        name: &'a str,
        mut binding: Binding,
    ) -> u32 {
        let is_member = self.source(target).starts_with('@');
        if !receiver.is_empty() || is_member {
            self.results.push(Arg { key: name.to_owned(), value: binding.value.clone() });
            let owner = match self.identifier(receiver) {
                _ if is_member => self.class.name.to_owned(),
                _ if matches!(receiver, "module" | "exports" | "module.exports") => String::new(),
                Value::This(class) => class,
                of => {
                    let made_by = self.binding_of(&of).map_or("", |of| type_name(&of.made_by));
                    if made_by.is_empty() { type_name(receiver) } else { made_by }.to_owned()
                }
            };
            if binding.made_by.is_empty()
                && let Some(known) = self
                    .binding_of(&binding.value)
                    .or(self.fields.get(name).map(|at| self.binding(*at)))
            {
                binding.made_by = known.made_by.clone();
            }
            return self.add_field(name, &owner, binding);
        }
        match self.local(name) {
            Some((earlier, block)) => {
                // Only one branch may have run.
                if block != self.block {
                    binding.value = Value::any([binding.value, Value::Var(earlier)]);
                }
                if binding.made_by.is_empty() {
                    binding.made_by = self.binding(earlier).made_by.clone();
                }
                self.add_local(name, binding)
            }
            None if self.language.assignment_declares() => self.declare(name, binding),
            None => {
                if let Some(&declared) = self.fields.get(name) {
                    binding.made_by =
                        format!("{} {}", binding.made_by, self.binding(declared).made_by);
                    binding.made_by.truncate(binding.made_by.floor_char_boundary(160));
                }
                let owner = if self.language.has_implicit_this() { self.class.name } else { "" };
                self.add_field(name, owner, binding)
            }
        }
    }

    /// Shows `name = value` to the `field` rules, unless it sets a local variable.
    fn assigned(&mut self, name: &str, receiver: &str, value: &Value, line: u32) {
        let is_local = receiver.is_empty()
            && matches!(value, Value::Var(at) if self.binding(*at).name == name && self.binding(*at).kind == BindingKind::Local);
        if !is_local {
            self.set_field(name, receiver, value, line);
        }
    }

    pub(super) fn set_field(&mut self, name: &str, receiver: &str, value: &Value, line: u32) {
        if self.has_rule(Shape::Field, name) {
            let call = Subject::access(Value::Unknown, name, Some(value.clone()));
            self.apply(&Subject::new(Shape::Field, &call, receiver, line));
        }
    }

    fn hold(&mut self, first_site: usize, at: u32) {
        for site in &mut self.sites[first_site..] {
            site.holder.get_or_insert(at);
        }
    }

    fn made_by(&self, declared_type: &str, source: Option<Node>) -> String {
        let source = source.map_or("", |node| self.source(node));
        let head = &source[..source.floor_char_boundary(80)];
        let call = head
            .find(['(', '{'])
            .map(|end| &head[..end])
            .or(head.ends_with(".new").then_some(head));
        let declared = declared_type.trim_start_matches([':', ' ']);
        match call {
            Some(call) if matches!(declared, "" | "var") => call.trim().to_owned(),
            _ => declared[..declared.floor_char_boundary(80)].to_owned(),
        }
    }
}

/// Lines up the two sides of `a, b := x, y`.
fn pairs<'t>(target: Node<'t>, source: Option<Node<'t>>) -> Vec<(Node<'t>, Option<Node<'t>>)> {
    let list =
        |node: Node<'t>| if node.kind() == "expression_list" { children(node) } else { vec![node] };
    if target.kind() != "expression_list" {
        return vec![(
            target,
            source.map(|source| if let [only] = list(source)[..] { only } else { source }),
        )];
    }
    let sources = source.map(list).unwrap_or_default();
    list(target)
        .into_iter()
        .enumerate()
        .map(|(at, target)| (target, sources.get(at).copied()))
        .collect()
}
