//! Calls, member reads and literals.

use std::sync::Arc;

use tree_sitter::Node;

use super::Walker;
use super::apply::Subject;
use super::strings::unquoted;
use super::syntax::{Syntax, children, field, line};
use super::variables::bare;
use crate::contracts::facts::Binding;
use crate::contracts::names::type_name;
use crate::contracts::rules::format::Shape;
use crate::contracts::value::{Arg, Call, Value};

impl<'a> Walker<'a> {
    pub(super) fn call(&mut self, node: Node<'a>) -> Value {
        let first_site = self.sites.len();
        let (call, receiver, first_inner_site) = self.call_with_sites(node);
        // In a chain that spans lines, a call is on the line of its own name.
        let opening = field(node, &["arguments"]).or_else(|| self.child(node, Syntax::Arguments));
        let subject = Subject::new(Shape::Call, &call, receiver, line(opening.unwrap_or(node)));
        let subject = Subject { first_site, first_inner_site, ..subject };
        self.apply(&subject).unwrap_or_else(|| Value::Call(Arc::new(call)))
    }

    pub(super) fn call_parts(&mut self, node: Node<'a>) -> (Call, &'a str) {
        let (call, receiver, _) = self.call_with_sites(node);
        (call, receiver)
    }

    /// The call, the source of its receiver, and the first site that its arguments gave.
    fn call_with_sites(&mut self, node: Node<'a>) -> (Call, &'a str, usize) {
        let mut parts = children(node);
        let object = field(node, &["object", "receiver", "scope"]);
        let mut named =
            field(node, &["function", "method", "name", "constructor", "macro", "type"]).or(parts
                .first()
                .copied()
                .filter(|first| self.syntax(*first) != Syntax::Arguments));
        // Kotlin reads `f(a) { b }` as a call of `f(a)`.
        if let Some(inner) = named.filter(|inner| self.syntax(*inner) == Syntax::Call)
            && parts.last().is_some_and(|last| self.source(*last).starts_with('{'))
        {
            parts.splice(..1, children(inner));
            named = parts.first().copied();
        }
        parts.retain(|part| Some(*part) != object && Some(*part) != named);

        let mut call = Call::default();
        let (receiver, name) = match (object, named) {
            (Some(object), Some(named)) => {
                let name = bare(self.source(named));
                call.callee = self.receiver(object).member(name);
                (self.source(object), name)
            }
            (_, Some(named)) => self.callee(named, &mut call),
            _ => ("", ""),
        };
        // `Client.new` and `Client::new` are named like constructors everywhere else.
        if name == "new" && !receiver.is_empty() {
            call.callee = Value::Name(type_name(receiver).to_owned());
        }
        let first_inner_site = self.sites.len();
        self.inside.push(if name == "new" { receiver } else { name });
        let is_loop = matches!(name, "forEach" | "ForEach" | "each" | "for_each");
        self.items = call.receiver().filter(|_| is_loop).cloned();
        for part in parts {
            self.argument(part, &mut call);
        }
        self.items = None;
        self.inside.pop();
        (call, receiver, first_inner_site)
    }

    fn receiver(&mut self, node: Node<'a>) -> Value {
        match self.syntax(node) {
            Syntax::Type => Value::Name(type_name(self.source(node)).to_owned()),
            _ => self.visit(node),
        }
    }

    /// Sets the callee, and gives the source of its receiver and its name.
    fn callee(&mut self, mut node: Node<'a>, call: &mut Call) -> (&'a str, &'a str) {
        if node.kind() == "generic_function" {
            self.type_arguments(node, call);
            node = node.named_child(0).unwrap_or(node);
        }
        match (self.syntax(node), &children(node)[..]) {
            (Syntax::Member, &[of, .., last]) => {
                let name = bare(self.source(last).trim_start());
                self.type_arguments(last, call);
                call.callee = self.receiver(of).member(name);
                (self.source(of), name)
            }
            (Syntax::Identifier, _) => {
                self.type_arguments(node, call);
                let name = bare(self.source(node));
                call.callee = match self.identifier(name) {
                    // A rule must still see the name of something imported inside a function.
                    Value::Var(_) => Value::Name(name.to_owned()),
                    callee => callee,
                };
                ("", name)
            }
            (Syntax::Type | Syntax::Member, _) => {
                self.type_arguments(node, call);
                let (source, name) = (self.source(node), type_name(self.source(node)));
                call.callee = Value::Name(name.to_owned());
                (source.split(name).next().unwrap_or_default().trim_end_matches('.'), name)
            }
            _ => {
                call.callee = self.visit(node);
                ("", "")
            }
        }
    }

    fn type_arguments(&self, node: Node<'a>, call: &mut Call) {
        if self.syntax(node) == Syntax::TypeArguments {
            let types = children(node).into_iter().map(|each| type_name(self.source(each)));
            call.types.extend(types.map(str::to_owned));
        } else if self.source(node).ends_with('>')
            && let Some(last) = children(node).pop()
        {
            self.type_arguments(last, call);
        }
    }

    fn argument(&mut self, node: Node<'a>, call: &mut Call) {
        match self.syntax(node) {
            Syntax::Skip => {}
            Syntax::TypeArguments => self.type_arguments(node, call),
            Syntax::Arguments => {
                children(node).into_iter().for_each(|each| self.argument(each, call))
            }
            _ if node.kind() == "token_tree" => call.args = self.tokens(node, 0),
            _ => call.args.push(self.item(node)),
        }
    }

    /// An argument, or an entry of a list or record.
    fn item(&mut self, node: Node<'a>) -> Arg {
        let parts = children(node);
        let (key, value) = match (self.syntax(node), &parts[..]) {
            (Syntax::Pair, &[key, .., value]) => (key, value),
            (Syntax::Assignment, &[key, .., value]) if self.syntax(key) == Syntax::Identifier => {
                (key, value)
            }
            (Syntax::Pair, &[name]) if node.kind() == "shorthand_field_initializer" => (name, name),
            (Syntax::Pair, &[value]) => return Arg::positional(self.visit(value)),
            _ if node.kind() == "shorthand_property_identifier" => (node, node),
            _ => return Arg::positional(self.visit(node)),
        };
        let key = unquoted(self.source(key));
        let value = match self.syntax(value) {
            Syntax::Lambda if node.kind() == "pair" => self.function(value, Some(key)),
            _ => self.visit(value),
        };
        self.set_field(key, "", &value, line(node));
        Arg { key: key.to_owned(), value }
    }

    pub(super) fn collection(&mut self, node: Node<'a>) -> Value {
        let items: Vec<Arg> = children(node).into_iter().map(|each| self.item(each)).collect();
        if items.iter().any(|item| !item.key.is_empty()) {
            let call = Call {
                callee: Value::Name(self.inside.last().copied().unwrap_or_default().to_owned()),
                args: items,
                types: Vec::new(),
            };
            self.apply(&Subject::new(Shape::Record, &call, "", line(node)));
            Value::Record(call.args)
        } else {
            Value::any(items.into_iter().map(|item| item.value))
        }
    }

    /// `Client{base: x}` sets the type's member, and is shown to the rules as a call of the type.
    pub(super) fn typed_literal(&mut self, node: Node<'a>) -> Value {
        let source = field(node, &["type", "name"]).map_or("", |node| self.source(node));
        let name = type_name(source);
        self.inside.push(name);
        let body = self.visit_some(field(node, &["body"]));
        self.inside.pop();
        let Value::Record(args) = &body else {
            return body;
        };
        for Arg { key, value } in args.iter().filter(|arg| !arg.key.is_empty()) {
            self.push_binding(Binding {
                name: key.clone(),
                owner: name.to_owned(),
                kind: crate::contracts::facts::BindingKind::Field,
                line: line(node),
                value: value.clone(),
                ..Binding::default()
            });
        }
        let call =
            Call { callee: Value::Name(name.to_owned()), args: args.clone(), types: Vec::new() };
        self.apply(&Subject::new(Shape::Call, &call, source, line(node))).unwrap_or(body)
    }

    pub(super) fn member(&mut self, node: Node<'a>) -> Value {
        match children(node)[..] {
            [of, .., name] => {
                let value = self.receiver(of);
                self.read_member(
                    value,
                    self.source(of),
                    bare(self.source(name).trim_start()),
                    line(name),
                )
            }
            [only] => self.visit(only),
            [] => Value::Unknown,
        }
    }

    pub(super) fn index(&mut self, node: Node<'a>) -> Value {
        let [of, .., mut key] = children(node)[..] else {
            return Value::Unknown;
        };
        while matches!(key.kind(), "bracketed_argument_list" | "argument" | "indexing_suffix")
            && let Some(inner) = key.named_child(0)
        {
            key = inner;
        }
        let value = self.visit(of);
        let key = self.visit(key);
        match self.value_of(&key).as_text().map(str::to_owned) {
            Some(key) => self.read_member(value, self.source(of), &key, line(node)),
            None => Value::Unknown,
        }
    }

    pub(super) fn read_member(
        &mut self,
        of: Value,
        receiver: &str,
        name: &str,
        line: u32,
    ) -> Value {
        if !self.has_rule(Shape::Read, name) {
            return of.member(name);
        }
        let call = Subject::access(of, name, None);
        self.apply(&Subject::new(Shape::Read, &call, receiver, line)).unwrap_or(call.callee)
    }

    /// The arguments of a Rust macro or attribute, which the grammar leaves as tokens.
    fn tokens(&mut self, tree: Node<'a>, depth: u32) -> Vec<Arg> {
        let mut args = vec![Arg::positional(Value::Unknown)];
        let mut start = tree.start_byte() + 1;
        for token in tree.children(&mut tree.walk()) {
            let before = self.text.get(start..token.start_byte()).unwrap_or_default().trim();
            let Some(arg) = args.last_mut() else { break };
            let so_far = std::mem::take(&mut arg.value);
            arg.value = match (token.kind(), so_far) {
                (",", so_far) => {
                    arg.value = so_far;
                    args.push(Arg::positional(Value::Unknown));
                    start = token.end_byte();
                    continue;
                }
                ("=" | ":", _) => {
                    arg.key = unquoted(before).to_owned();
                    Value::Unknown
                }
                ("token_tree", _) if depth == 8 => Value::Unknown,
                ("token_tree", Value::Unknown) => Value::Record(self.tokens(token, depth + 1)),
                ("token_tree", callee) if before.len() < 200 => {
                    let call =
                        Call { callee, args: self.tokens(token, depth + 1), types: Vec::new() };
                    let receiver = before.strip_suffix(call.name()).unwrap_or_default();
                    let subject = Subject::new(
                        Shape::Call,
                        &call,
                        receiver.trim_end_matches([':', '.']),
                        line(token),
                    );
                    self.apply(&subject).unwrap_or_else(|| Value::Call(Arc::new(call)))
                }
                (_, Value::Unknown) if token.is_named() => self.visit(token),
                ("identifier", of) if before.len() < 200 => of.member(self.source(token)),
                (_, so_far) => so_far,
            };
        }
        args
    }
}
