//! String literals and format templates.

use tree_sitter::Node;

use super::Walker;
use super::syntax::{Syntax, children};
use crate::contracts::value::{Arg, Value};

/// `a` of `"a"`, `@"a"`, `:a` or `a:`.
pub fn unquoted(source: &str) -> &str {
    source.trim_start_matches(['@', ':']).trim_end_matches(':').trim_matches(['"', '\'', '`'])
}

impl<'a> Walker<'a> {
    pub(super) fn string(&mut self, node: Node<'a>) -> Value {
        let mut parts = Vec::new();
        for child in children(node) {
            match self.syntax(child) {
                Syntax::Skip => {}
                Syntax::Content => parts.push(Value::text(self.source(child).replace("\\$", "$"))),
                _ => parts.push(self.visit(child)),
            }
        }
        Value::join(parts)
    }

    /// Fills `%s`, `{}`, `{0}` and `{name}` with `args`.
    pub(super) fn format(&self, template: &Value, args: &[Arg]) -> Value {
        let resolved = self.value_of(template);
        let Some(template) = resolved.as_text() else {
            return template.clone();
        };
        let positional: Vec<&Value> =
            args.iter().filter(|arg| arg.key.is_empty()).map(|arg| &arg.value).collect();
        let mut next = positional.iter();
        let (mut parts, mut done) = (Vec::new(), 0);
        for slot in pattern!(r"%[sdvq]|\{(\w*)(:[^{}]*)?\}").captures_iter(template.as_bytes()) {
            let range = slot.get_match().range();
            let key = slot.get(1).map_or("", |key| &template[key.range()]);
            let value = match key.parse::<usize>() {
                _ if key.is_empty() => next.next().map(|&value| value.clone()),
                Ok(position) => positional.get(position).map(|&value| value.clone()),
                Err(_) => Some(match args.iter().find(|arg| arg.key == key) {
                    Some(arg) => arg.value.clone(),
                    None => self.identifier(key),
                }),
            };
            parts.extend([Value::text(&template[done..range.start]), value.unwrap_or_default()]);
            done = range.end;
        }
        parts.push(Value::text(&template[done..]));
        Value::join(parts.into_iter().filter(|part| part.as_text() != Some("")))
    }
}
