//! Source code. One walk turns any of the grammars into [`Value`]s, and shows each call,
//! annotation, field and read to the rules on the way.

mod apply;
mod calls;
mod declarations;
mod imports;
mod prune;
mod select;
mod strings;
mod syntax;
mod text;
mod variables;

use std::collections::HashMap;

use tree_sitter::Node;

use super::facts::{Binding, Facts, Role, Site};
use super::language::Language;
use super::rules::Rules;
use super::rules::format::{Pattern, Rule, Shape};
use super::value::{Arg, Call, Value};
use syntax::{Grammar, Syntax, children, field, line};

/// Deeper than any chain of calls that a person writes.
const MAX_DEPTH: u32 = 1000;

pub fn read(rules: &Rules, language: Language, path: &str, text: &str, facts: &mut Facts) {
    let shipped = syntax::without_tests(language, text);
    let text = &*shipped;
    let awake = rules.awake(language, path, text);
    let found_in_text = text::read(&awake, path, text);
    if let Some(grammar) = Grammar::of(language, path)
        && is_worth_parsing(&awake, path, text)
    {
        let script = syntax::script_of(path, text);
        let text = script.as_deref().unwrap_or(text);
        match grammar.parse(text) {
            Some(tree) => {
                let mut walker = Walker::new(grammar, language, path, text, &awake);
                walker.visit(tree.root_node());
                facts.problem = walker.problem;
                (facts.bindings, facts.sites) = prune::keep_useful(walker.bindings, walker.sites);
                facts.problem = facts.problem.take().or_else(|| syntax::first_error(&tree));
            }
            None => facts.problem = Some("it is too tangled to parse".to_owned()),
        }
    }
    facts.sites.extend(found_in_text);
}

fn is_worth_parsing(awake: &[&Rule], path: &str, text: &str) -> bool {
    let finds_contracts = |rule: &&Rule| {
        rule.text.is_none() && !matches!(rule.gives, Role::Value | Role::Format | Role::Method)
    };
    // A constant, a path or an address that another file may use.
    let defines = pattern!(
        r#"(?m)^[ \t]*([a-z]+[ \t]+)*(String[ \t]+)?[A-Z]\w+[ \t]*(:[ \t&'\w]+)?[=:(][ \t]*["'`][\w/.:-]+["'`]|["'`](https?://|/[a-z{])|@Value\(|\b(topic|queue|subject)([A-Z]\w*)?(: [\w.]+)? +=|^export .* from |(Url|URL|Host|Topic|Queue|_url|_host|_topic|_queue)\b[^\n=]{0,12}[=:][ \t]*["'`]"#
    );
    let is_history = pattern!(r"(^|/)([Mm]igrations|migrate|alembic)/").is_match(path.as_bytes());
    let holds_names = pattern!(
        r"(?i)(topics?|events|queues?|subjects|channels|const(ant)?s|config|settings|endpoints|paths)\.\w+$"
    );
    !is_history
        && (awake.iter().any(finds_contracts)
            || holds_names.is_match(path.as_bytes())
            || defines.is_match(text.as_bytes()))
}

struct Walker<'a> {
    grammar: &'a Grammar,
    language: Language,
    path: &'a str,
    text: &'a str,
    /// By shape.
    rules: [Vec<(&'a Rule, &'a Pattern)>; 5],
    bindings: Vec<Binding>,
    sites: Vec<Site>,
    /// The variables of each open function, innermost last, with the block that set them.
    scopes: Vec<HashMap<&'a str, (u32, usize)>>,
    /// The latest global or member of each name.
    fields: HashMap<&'a str, u32>,
    class: Class<'a>,
    function: Option<u32>,
    block: usize,
    /// Annotations that wait for their declaration.
    pending: Vec<Annotation<'a>>,
    /// What the open function returns, and the fields that it assigns.
    results: Vec<Arg>,
    /// The calls and literals whose arguments are being read.
    inside: Vec<&'a str>,
    /// The list whose `forEach` is about to be given its function.
    items: Option<Value>,
    depth: u32,
    problem: Option<String>,
}

#[derive(Default)]
struct Class<'a> {
    name: &'a str,
    annotations: Vec<Annotation<'a>>,
    /// How many scopes were open at its start: at that depth, a declaration is a member.
    depth: usize,
}

#[derive(Clone)]
struct Annotation<'a> {
    call: Call,
    receiver: &'a str,
    line: u32,
}

impl<'a> Walker<'a> {
    fn new(
        grammar: &'a Grammar,
        language: Language,
        path: &'a str,
        text: &'a str,
        awake: &[&'a Rule],
    ) -> Self {
        let mut rules: [Vec<_>; 5] = Default::default();
        for &rule in awake {
            for (shape, pattern) in rule.shapes().filter(|(shape, _)| *shape != Shape::Text) {
                rules[shape as usize].push((rule, pattern));
            }
        }
        rules.iter_mut().for_each(|rules| rules.sort_by_key(|(rule, _)| rule.weak));
        Self {
            grammar,
            language,
            path,
            text,
            rules,
            bindings: Vec::new(),
            sites: Vec::new(),
            scopes: Vec::new(),
            fields: HashMap::new(),
            class: Class::default(),
            function: None,
            block: 0,
            pending: Vec::new(),
            results: Vec::new(),
            inside: Vec::new(),
            items: None,
            depth: 0,
            problem: None,
        }
    }

    fn source(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn syntax(&self, node: Node) -> Syntax {
        self.grammar.syntax(node)
    }

    fn child(&self, node: Node<'a>, syntax: Syntax) -> Option<Node<'a>> {
        children(node).into_iter().find(|child| self.syntax(*child) == syntax)
    }

    fn visit(&mut self, node: Node<'a>) -> Value {
        if self.depth == MAX_DEPTH {
            self.problem = Some(format!("line {} is nested too deeply", line(node)));
            return Value::Unknown;
        }
        self.depth += 1;
        let value = stacker::maybe_grow(256 << 10, 2 << 20, || self.evaluate(node));
        self.depth -= 1;
        value
    }

    fn visit_some(&mut self, node: Option<Node<'a>>) -> Value {
        node.map_or(Value::Unknown, |node| self.visit(node))
    }

    fn visit_children(&mut self, node: Node<'a>) -> Vec<Value> {
        children(node).into_iter().map(|child| self.visit(child)).collect()
    }

    fn evaluate(&mut self, node: Node<'a>) -> Value {
        match self.syntax(node) {
            Syntax::Skip | Syntax::Type | Syntax::Content | Syntax::TypeArguments => Value::Unknown,
            Syntax::Identifier => self.identifier(self.source(node)),
            Syntax::This => Value::This(self.class.name.to_owned()),
            Syntax::Number => Value::text(self.source(node)),
            Syntax::Symbol => Value::text(strings::unquoted(self.source(node))),
            Syntax::String => self.string(node),
            Syntax::Concatenation => Value::join(self.visit_children(node)),
            Syntax::Binary => self.binary(node),
            Syntax::Conditional => self.conditional(node),
            Syntax::Member => self.member(node),
            Syntax::Index => self.index(node),
            Syntax::Call => self.call(node),
            Syntax::Literal => self.typed_literal(node),
            Syntax::Collection => self.collection(node),
            Syntax::Annotation => self.annotation(node),
            Syntax::Class => self.class(node),
            Syntax::Function => self.function(node, None),
            Syntax::Lambda => self.lambda(node),
            Syntax::Declarations => self.declarations(node),
            Syntax::Declarator => self.declarator(node, "", &[]),
            Syntax::Assignment => self.assignment(node),
            Syntax::Each => self.each(node),
            Syntax::Import => self.import(node),
            Syntax::Export => self.export(node),
            Syntax::Return => {
                let value = Value::any(self.visit_children(node));
                self.results.push(Arg::positional(value));
                Value::Unknown
            }
            Syntax::Block => {
                let outer = std::mem::replace(&mut self.block, node.id());
                let last = self.visit_children(node).pop();
                self.block = outer;
                last.unwrap_or_default()
            }
            Syntax::Wrapper => {
                let mut values = self.visit_children(node).into_iter();
                values.find(|value| *value != Value::Unknown).unwrap_or_default()
            }
            Syntax::Other
            | Syntax::Arguments
            | Syntax::Pair
            | Syntax::Modifiers
            | Syntax::Parameters
            | Syntax::Bases => {
                self.visit_children(node);
                Value::Unknown
            }
        }
    }

    fn binary(&mut self, node: Node<'a>) -> Value {
        let sides = children(node);
        let (Some(&left), Some(&right)) = (sides.first(), sides.last()) else {
            return Value::Unknown;
        };
        if left == right {
            return self.visit(left);
        }
        let operator = self.text.get(left.end_byte()..right.start_byte()).unwrap_or_default();
        let (left, right) = (self.visit(left), self.visit(right));
        match (operator.trim_matches([' ', '\t', '\r', '\n', '\\']), left) {
            ("+" | ".", left) => Value::join([left, right]),
            ("||" | "??" | "?:" | "or", Value::Setting(key, _)) => {
                Value::Setting(key, right.into())
            }
            ("||" | "??" | "?:" | "or", left) => Value::any([left, right]),
            ("to", Value::Text(key)) => Value::Record(vec![Arg { key, value: right }]),
            ("%", template @ Value::Text(_)) => {
                let args: Vec<Arg> = right.choices().iter().cloned().map(Arg::positional).collect();
                self.format(&template, &args)
            }
            _ => Value::Unknown,
        }
    }

    fn conditional(&mut self, node: Node<'a>) -> Value {
        // Python writes the condition second, and gives it no field.
        let condition = field(node, &["condition"]).or_else(|| node.named_child(1));
        let mut choices = Vec::new();
        for child in children(node) {
            let value = self.visit(child);
            if Some(child) != condition {
                choices.push(value);
            }
        }
        Value::any(choices)
    }
}
