//! Classes, functions, parameters and their annotations.

use std::collections::HashMap;
use std::mem::{replace, take};

use tree_sitter::Node;

use super::apply::Subject;
use super::syntax::{Syntax, children, field, line};
use super::variables::bare;
use super::{Annotation, Class, Walker};
use crate::contracts::facts::{Binding, BindingKind};
use crate::contracts::language::Language;
use crate::contracts::names::type_name;
use crate::contracts::rules::format::Shape;
use crate::contracts::value::{Arg, Call, Value};

const CONSTRUCTORS: [&str; 4] = ["__init__", "constructor", "initialize", "__construct"];

impl<'a> Walker<'a> {
    pub(super) fn annotation(&mut self, node: Node<'a>) -> Value {
        let inner = node.named_child(0).unwrap_or(node);
        let (mut call, receiver) = match self.syntax(inner) {
            Syntax::Call => self.call_parts(inner),
            _ => self.call_parts(node),
        };
        // `@Path(value = "/a")` is the long way to write `@Path("/a")`.
        if let Some(at) = call.args.iter().position(|arg| arg.key == "value") {
            let value = call.args.remove(at).value;
            call.args.insert(0, Arg::positional(value));
        }
        self.pending.push(Annotation { call, receiver, line: line(node) });
        Value::Unknown
    }

    /// The annotations before a declaration and inside it.
    pub(super) fn annotations_of(&mut self, node: Node<'a>) -> Vec<Annotation<'a>> {
        for child in children(node) {
            if matches!(self.syntax(child), Syntax::Modifiers | Syntax::Annotation) {
                self.visit(child);
            }
        }
        if self.language == Language::Php
            && let Some(comment) = node.prev_sibling().filter(|before| before.kind() == "comment")
        {
            self.pending.extend(in_comment(self.source(comment), line(comment)));
        }
        take(&mut self.pending)
    }

    /// Shows annotations to the rules. One such as `@Value("${a}")` gives its declaration a value.
    pub(super) fn annotate(
        &mut self,
        annotations: &[Annotation<'a>],
        declared: &str,
        parameter_type: &str,
    ) -> Option<Value> {
        let mut value = None;
        for Annotation { call, receiver, line } in annotations {
            let subject = Subject::new(Shape::Annotation, call, receiver, *line);
            let subject = Subject { siblings: annotations, declared, parameter_type, ..subject };
            value = self.apply(&subject).or(value);
        }
        value
    }

    pub(super) fn class(&mut self, node: Node<'a>) -> Value {
        let annotations = self.annotations_of(node);
        let named = field(node, &["name", "type"]).or_else(|| self.child(node, Syntax::Identifier));
        let name = named.map_or("", |node| type_name(self.source(node)));
        let mut parts = children(node);
        parts.retain(|part| Some(*part) != named);
        let is_base =
            |part: &&Node| matches!(self.syntax(**part), Syntax::Bases | Syntax::Arguments);
        let bases = parts.iter().filter(is_base).flat_map(|list| children(*list));
        let bases = bases.map(|base| Value::Name(type_name(self.source(base)).to_owned()));
        let class = Binding { kind: BindingKind::Class, line: line(node), ..Binding::default() };
        let at = self.add_field(name, "", Binding { value: Value::any(bases), ..class });

        let class = Class { name, annotations: Vec::new(), depth: self.scopes.len() };
        let outer = replace(&mut self.class, class);
        self.annotate(&annotations, name, "");
        self.class.annotations = annotations;
        for part in parts {
            match self.syntax(part) {
                Syntax::Modifiers | Syntax::Annotation | Syntax::Bases => {}
                Syntax::Parameters => drop(self.parameters(part, Some(at), true)),
                _ => drop(self.visit(part)),
            }
        }
        self.class = outer;
        Value::Var(at)
    }

    /// `name` is that of the variable that an anonymous function is assigned to.
    pub(super) fn function(&mut self, node: Node<'a>, name: Option<&'a str>) -> Value {
        let annotations = self.annotations_of(node);
        let named = field(node, &["name"]).or_else(|| self.child(node, Syntax::Identifier));
        let name = name.or(named.map(|node| bare(self.source(node)))).unwrap_or_default();
        let receiver = field(node, &["receiver"]).and_then(|list| list.named_child(0));
        let outer_class = self.class.name;
        if let Some(of) = receiver.and_then(|receiver| field(receiver, &["type"])) {
            self.class.name = type_name(self.source(of));
        }

        // Callers name a constructor by its class.
        let is_constructor = CONSTRUCTORS.contains(&name) || name == self.class.name;
        let at = match self.fields.get(self.class.name) {
            Some(&class) if is_constructor => class,
            _ => {
                let line = line(named.unwrap_or(node));
                let function = Binding { kind: BindingKind::Function, line, ..Binding::default() };
                self.add_field(name, self.class.name, function)
            }
        };
        let outer_function = self.function.replace(at);
        self.scopes.push(HashMap::new());
        if let Some(variable) = receiver.and_then(|receiver| field(receiver, &["name"])) {
            let value = Value::This(self.class.name.to_owned());
            self.add_local(self.source(variable), Binding { value, ..Binding::default() });
        }
        let list = self.parameter_list(node);
        let first_type = list.map_or("", |list| self.parameters(list, Some(at), false));
        self.annotate(&annotations, name, first_type);
        let results = self.body(node, list);
        if !is_constructor {
            let returned = results.into_iter().filter(|result| result.key.is_empty());
            self.bindings[at as usize].value = Value::any(returned.map(|result| result.value));
        }
        self.scopes.pop();
        self.function = outer_function;
        self.class.name = outer_class;
        Value::Var(at)
    }

    pub(super) fn lambda(&mut self, node: Node<'a>) -> Value {
        self.scopes.push(HashMap::new());
        let list = self.parameter_list(node);
        if let Some(list) = list {
            let (items, first) = (self.items.take(), self.bindings.len());
            self.parameters(list, None, false);
            if let (Some(items), Some(item)) = (items, self.bindings.get_mut(first)) {
                item.value = items;
            }
        }
        let results = self.body(node, list);
        self.scopes.pop();
        Value::Lambda(results)
    }

    fn parameter_list(&self, node: Node<'a>) -> Option<Node<'a>> {
        field(node, &["parameters", "parameter"]).or_else(|| self.child(node, Syntax::Parameters))
    }

    fn body(&mut self, node: Node<'a>, parameters: Option<Node>) -> Vec<Arg> {
        let outer = take(&mut self.results);
        let body = field(node, &["body"])
            .or_else(|| self.child(node, Syntax::Block))
            .or_else(|| self.child(node, Syntax::Wrapper))
            .filter(|body| Some(*body) != parameters);
        let last = self.visit_some(body);
        let is_expression = body.is_some_and(|body| {
            self.syntax(body) != Syntax::Block || self.source(body).starts_with('=')
        });
        if is_expression || self.language.returns_last() {
            self.results.push(Arg::positional(last));
        }
        replace(&mut self.results, outer)
    }

    /// Binds the parameters, and gives the type of the first. Those of a class are its members too.
    fn parameters(&mut self, list: Node<'a>, function: Option<u32>, of_class: bool) -> &'a str {
        let is_list = self.syntax(list) == Syntax::Parameters;
        let (mut position, mut first_type) = (0, None);
        for node in if is_list { children(list) } else { vec![list] } {
            if matches!(self.syntax(node), Syntax::Modifiers | Syntax::Annotation) {
                self.visit(node);
                continue;
            }
            let annotations = self.annotations_of(node);
            let typed = field(node, &["type"]).or_else(|| self.child(node, Syntax::Type));
            let made_by = typed.map_or("", |node| self.source(node).trim_start_matches([':', ' ']));
            let default = self.visit_some(field(node, &["value", "default_value"]));
            for name in self.parameter_names(node) {
                if matches!(name, "self" | "cls") {
                    continue;
                }
                first_type.get_or_insert(type_name(made_by));
                let source = self.source(node);
                let is_receiver = self.language == Language::CSharp && source.starts_with("this ");
                let kind = function.map_or(BindingKind::Local, |function| BindingKind::Parameter {
                    function,
                    position: (!is_receiver).then_some(position),
                });
                position = position.saturating_add(u16::from(!is_receiver));
                let value =
                    self.annotate(&annotations, name, "").unwrap_or_else(|| default.clone());
                let plain =
                    Binding { line: line(node), made_by: made_by.to_owned(), ..Binding::default() };
                let parameter = Binding { name: name.to_owned(), kind, value, ..plain.clone() };
                let at = if of_class {
                    self.push_binding(parameter)
                } else {
                    self.add_local(name, parameter)
                };
                let visibility = ["private ", "public ", "protected ", "readonly "];
                if of_class || visibility.iter().any(|word| source.contains(word)) {
                    self.add_field(
                        name,
                        self.class.name,
                        Binding { value: Value::Var(at), ..plain },
                    );
                }
            }
        }
        first_type.unwrap_or_default()
    }

    fn parameter_names(&self, node: Node<'a>) -> Vec<&'a str> {
        let mut names: Vec<Node> = node.children_by_field_name("name", &mut node.walk()).collect();
        if self.syntax(node) == Syntax::Identifier {
            names = vec![node];
        } else if names.is_empty() {
            names
                .extend(field(node, &["pattern"]).or_else(|| self.child(node, Syntax::Identifier)));
        }
        names.into_iter().map(|name| bare(self.source(name))).collect()
    }
}

/// PHP's older annotations are written in comments: `@Route("/a", methods={"GET"})`.
fn in_comment<'a>(comment: &str, first_line: u32) -> impl Iterator<Item = Annotation<'a>> {
    comment.lines().zip(first_line..).filter_map(|(text, line)| {
        let (name, arguments) = text.split_once('@')?.1.split_once('(')?;
        let argument = pattern!(r#"(?:(\w+)\s*=\s*)?("[^"]*"|\{[^}]*\})"#);
        let args = argument.captures_iter(arguments.as_bytes()).map(|found| {
            let group = |number| found.get(number).map_or("", |group| &arguments[group.range()]);
            let strings = group(2).split('"').skip(1).step_by(2);
            Arg { key: group(1).to_owned(), value: Value::any(strings.map(Value::text)) }
        });
        let call =
            Call { callee: Value::Name(name.to_owned()), args: args.collect(), types: Vec::new() };
        Some(Annotation { call, receiver: "", line })
    })
}
