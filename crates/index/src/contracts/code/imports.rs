//! Imports and exports, as bindings to modules.

use tree_sitter::Node;

use super::Walker;
use super::strings::unquoted;
use super::syntax::{Syntax, children, field, line};
use crate::contracts::facts::Binding;
use crate::contracts::language::Language;
use crate::contracts::value::Value;

impl<'a> Walker<'a> {
    pub(super) fn import(&mut self, node: Node<'a>) -> Value {
        let named = field(node, &["source", "module_name", "path"]);
        let module = named.map(|node| unquoted(self.source(node)));
        match (self.language, module) {
            (Language::Go, Some(module)) => {
                let last = module.rsplit('/').next().unwrap_or(module);
                let name = field(node, &["name"]).map_or(last, |name| self.source(name));
                self.bind_import(name, Value::Import(module.to_owned()), node);
            }
            (Language::Python, _) => {
                for item in children(node).into_iter().filter(|item| Some(*item) != named) {
                    let (name, alias) = self.aliased(item);
                    let value = match module {
                        Some(module) => Value::Import(module.to_owned()).member(name),
                        None => Value::Import(name.to_owned()),
                    };
                    self.bind_import(alias, value, item);
                }
            }
            (_, Some(module)) => self.import_clause(node, &Value::Import(module.to_owned())),
            (_, None) => {}
        }
        Value::Unknown
    }

    fn import_clause(&mut self, node: Node<'a>, module: &Value) {
        for part in children(node) {
            match part.kind() {
                "identifier" if node.kind() == "import_clause" => {
                    self.bind_import(self.source(part), module.clone().member("default"), part);
                }
                "identifier" => self.bind_import(self.source(part), module.clone(), part),
                "import_specifier" | "export_specifier" => {
                    let (name, alias) = self.aliased(part);
                    self.bind_import(alias, module.clone().member(name), part);
                }
                _ => self.import_clause(part, module),
            }
        }
    }

    pub(super) fn export(&mut self, node: Node<'a>) -> Value {
        if field(node, &["source"]).is_some() {
            return self.import(node);
        }
        let is_default = self.source(node).starts_with("export default");
        for child in children(node) {
            let value = match self.syntax(child) {
                Syntax::Lambda if is_default => {
                    self.function(child, Some("default"));
                    continue;
                }
                _ => self.visit(child),
            };
            if is_default && value != Value::Unknown {
                self.bind_import("default", value, child);
            }
        }
        Value::Unknown
    }

    /// The name in the module, and the name here.
    fn aliased(&self, item: Node<'a>) -> (&'a str, &'a str) {
        let name = self.source(field(item, &["name"]).unwrap_or(item));
        (name, field(item, &["alias"]).map_or(name, |alias| self.source(alias)))
    }

    fn bind_import(&mut self, name: &'a str, value: Value, at: Node) {
        self.declare(name, Binding { line: line(at), value, ..Binding::default() });
    }
}
