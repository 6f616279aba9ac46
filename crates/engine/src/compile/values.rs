//! Which strings are templates, which are expressions, and which name a file.

use serde_json::Value;

use super::{At, Checker, Resource, Visible};
use crate::format::{Scalar, Words};
use crate::problem::unknown;
use crate::shape::Shape;
use crate::template::infer::Inference;
use crate::template::{Template, check_source};

impl Checker<'_> {
    /// An expression. Braces around it are a common habit, and do no harm.
    pub(super) fn expression(
        &mut self,
        text: &str,
        at: &At,
        visible: &Visible<'_>,
    ) -> (Template, Shape) {
        let source = sole_expression(text.trim()).unwrap_or(text);
        let (code, shape) = Inference::new(self, visible, source, at).expression(source != text);
        (Template::Expression(code), shape)
    }

    pub(super) fn template(
        &mut self,
        text: &str,
        at: &At,
        visible: &Visible<'_>,
    ) -> (Template, Shape) {
        if !text.contains("{{") && !text.contains("{%") {
            self.count_in(text.len(), at);
            (Template::Literal(text.into()), Shape::choice([text]))
        } else if sole_expression(text).is_some() {
            self.expression(text, at, visible)
        } else {
            (Template::Text(Inference::new(self, visible, text, at).text()), Shape::String)
        }
    }

    /// The template under `key`, if the step has that key.
    pub(super) fn optional(
        &mut self,
        text: &Option<Scalar>,
        at: &At,
        key: &str,
        visible: &Visible<'_>,
    ) -> Option<Template> {
        text.as_ref().map(|text| self.template(&text.0, &at.child(key), visible).0)
    }

    /// Text for an agent or a person, which may be kept in a Markdown file.
    pub(super) fn prose(&mut self, text: &str, at: &At, visible: &Visible<'_>) -> Template {
        let names_file = (text.starts_with("./") || text.starts_with("../"))
            && text.ends_with(".md")
            && !text.contains(['\n', '{']);
        if !names_file {
            return self.template(text, at, visible).0;
        }
        let found = self.catalog.find(Resource::Text, text, at.file());
        match self.accept(found, at) {
            Some(found) => {
                Template::Text(Inference::new(self, visible, &found.text, &At::text(&found)).text())
            }
            None => Template::Literal(Value::Null),
        }
    }

    /// Any value, with each string in it a template.
    pub(super) fn value(
        &mut self,
        value: &Value,
        at: &At,
        visible: &Visible<'_>,
    ) -> (Template, Shape) {
        match value {
            Value::String(text) => self.template(text, at, visible),
            _ if !self.count_in(0, at) => (Template::Literal(Value::Null), Shape::Any),
            Value::Array(items) => {
                let items = items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| self.value(item, &at.child(index), visible));
                let (items, shapes): (Vec<_>, Vec<_>) = items.unzip();
                (Template::List(items), Shape::list_of(shapes.into_iter()))
            }
            Value::Object(fields) => {
                let fields = fields.iter().map(|(name, field)| {
                    let (template, shape) = self.value(field, &at.child(name), visible);
                    ((name.clone(), template), (name, shape))
                });
                let (fields, shapes): (Vec<_>, Vec<_>) = fields.unzip();
                (Template::Record(fields), Shape::record(shapes))
            }
            _ => (Template::Literal(value.clone()), Shape::of(value)),
        }
    }

    pub(super) fn words(&mut self, words: &Words, at: &At, visible: &Visible<'_>) -> Template {
        match words {
            Words::One(word) => self.template(&word.0, at, visible).0,
            Words::Many(words) => Template::List(
                words
                    .iter()
                    .enumerate()
                    .map(|(index, word)| self.template(&word.0, &at.child(index), visible).0)
                    .collect(),
            ),
        }
    }

    /// A whole number of at least 1, or a template that gives one.
    pub(super) fn count(
        &mut self,
        text: &str,
        at: &At,
        visible: &Visible<'_>,
    ) -> (Template, Shape) {
        let (template, shape) = match text.parse::<i64>() {
            Ok(count) => self.value(&count.into(), at, visible),
            Err(_) => self.template(text, at, visible),
        };
        self.require(&Shape::Int(Some(1), None), &shape, at);
        (template, shape)
    }

    /// A step's `with`, held against the record that takes it.
    pub(super) fn arguments(
        &mut self,
        with: Option<&serde_json::Map<String, Value>>,
        wanted: &Shape,
        at: &At,
        visible: &Visible<'_>,
    ) -> Template {
        let at = at.child("with");
        let (template, given) =
            self.value(&Value::Object(with.cloned().unwrap_or_default()), &at, visible);
        let fields = wanted.fields().map_or(&[][..], |fields| fields);
        for (name, shape) in given.fields().into_iter().flatten() {
            match wanted.field(name) {
                Some(wanted) => self.require(wanted, shape, &at.child(name)),
                None => self.report(
                    &at.key(name),
                    unknown("argument", name, fields.iter().map(|(name, _)| name)),
                ),
            }
        }
        for (name, shape) in fields
            .iter()
            .filter(|(name, shape)| !shape.is_optional() && given.field(name).is_none())
        {
            self.report(&at, format!("`with` lacks `{name}` ({shape})"));
        }
        template
    }

    pub(super) fn require(&mut self, wanted: &Shape, given: &Shape, at: &At) {
        if !wanted.accepts(given) {
            self.report(at, format!("this must be {wanted}, but it is {given}"));
        }
    }
}

/// The inside of a text that is one `{{ … }}` and nothing else.
fn sole_expression(text: &str) -> Option<&str> {
    let inside = text.strip_prefix("{{")?.strip_suffix("}}")?;
    let is_sole = !inside.starts_with(['-', '+'])
        && check_source(inside, true).is_ok()
        && minijinja::machinery::parse_expr(inside).is_ok();
    is_sole.then_some(inside)
}
