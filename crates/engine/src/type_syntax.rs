//! The short syntax of types in `inputs` and `output`.

use std::sync::Arc;

use serde_json::Value;

use crate::compile::{At, Checker};
use crate::limits::MOST_FIELDS;
use crate::problem::unknown;
use crate::shape::{Named, Shape};

const BASIC: [(&str, Shape); 5] = [
    ("string", Shape::String),
    ("int", Shape::INT),
    ("number", Shape::Number),
    ("bool", Shape::Bool),
    ("any", Shape::Any),
];

impl Checker<'_> {
    pub(crate) fn parse_type(&mut self, written: &Value, at: &At) -> Shape {
        let parsed = match written {
            _ if !self.count_in(written.as_str().map_or(0, str::len), at) => Ok(Shape::Any),
            Value::Object(fields) if fields.len() > MOST_FIELDS => {
                Err(format!("a record has at most {MOST_FIELDS} fields; use a list of records"))
            }
            Value::String(text) => self.parse_type_name(text.trim()),
            Value::Array(items) if items.len() == 1 => {
                Ok(self.parse_type(&items[0], &at.child(0)).list())
            }
            Value::Array(_) => {
                Err("a list type has one item, as in `[string]`; a choice is `a|b`".to_owned())
            }
            Value::Object(fields) => Ok(Shape::record(fields.iter().map(|(name, field)| {
                let shape = self.parse_type(field, &at.child(name));
                match name.strip_suffix('?') {
                    Some(name) => (name, shape.optional()),
                    None => (&**name, shape),
                }
            }))),
            _ => Err(format!(
                "`{written}` is not a type; a default is written `{{ type: T, default: V }}`"
            )),
        };
        self.accept(parsed, at).unwrap_or(Shape::Any)
    }

    fn parse_type_name(&self, text: &str) -> Result<Shape, String> {
        if text.ends_with('?') {
            return self.parse_type_name(text.trim_end_matches(['?', ' '])).map(Shape::optional);
        }
        if let Some(item) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'))
            && !item.trim_start().starts_with('[')
        {
            return self.parse_type_name(item.trim()).map(Shape::list);
        }
        if text.contains('|') {
            let choices: Vec<&str> = text.split('|').map(str::trim).collect();
            if choices.contains(&"") {
                return Err(format!("`{text}` has an empty choice"));
            }
            if choices.len() > MOST_FIELDS {
                return Err(format!("a choice has at most {MOST_FIELDS} words; use `string`"));
            }
            return Ok(Shape::choice(choices));
        }
        if let Some((min, max)) = text.split_once("..") {
            return match (min.trim().parse(), max.trim().parse()) {
                (Ok(min), Ok(max)) if min <= max => Ok(Shape::Int(Some(min), Some(max))),
                _ => Err(format!(
                    "`{text}` is not a range; write whole numbers, the lower first, as in `1..10`"
                )),
            };
        }
        if let Some((_, shape)) = BASIC.into_iter().find(|(name, _)| *name == text) {
            return Ok(shape);
        }
        match self.catalog.named_type(text) {
            Ok(schema) => Ok(Shape::Named(Arc::new(Named {
                name: text.to_owned(),
                shape: Shape::from_schema(&schema),
                schema,
            }))),
            Err(known) => Err(unknown(
                "type",
                text,
                BASIC.into_iter().map(|(name, _)| name.to_owned()).chain(known),
            )),
        }
    }
}
