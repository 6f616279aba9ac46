//! The agents and commands that `opencode.json` defines, given as the Markdown files that they stand for.

use kapell_engine::template::text_of;
use kapell_engine::{Found, Resource};
use serde_json::{Map, Value};

use super::Finder;
use crate::json::Document;
use crate::matter::Matter;

impl Finder<'_> {
    /// `kind` is `agent` or `command`.
    pub fn configured(&self, kind: &str, name: &str) -> Result<Option<Found>, String> {
        // A fault in a file that does not mention the name is none of this lookup's business.
        for file in self.configurations().filter(|file| file.text.contains(&format!("\"{name}\"")))
        {
            let Some(Value::Object(mut fields)) = section(&file, kind)?.shift_remove(name) else {
                continue;
            };
            let body = fields.shift_remove("template").map(text_of).unwrap_or_default();
            let head: String =
                fields.iter().map(|(key, it)| format!("{}: {it}\n", Value::from(&**key))).collect();
            let path = format!("{}#{kind}.{name}", file.path).into();
            return Ok(Some(Found { path, text: format!("---\n{head}---\n{body}").into() }));
        }
        Ok(None)
    }

    pub fn configured_names(&self, kind: &str) -> Vec<String> {
        let sections = self.configurations().filter_map(|file| section(&file, kind).ok());
        sections.flatten().map(|(name, _)| name).collect()
    }

    /// An agent's `prompt` becomes its body. `{file:./path}` stands for that file's text.
    pub(super) fn with_prompt(&self, role: Found) -> Result<Found, String> {
        let Some(prompt) = Matter::of(&role).text("prompt") else { return Ok(role) };
        let from = role.path.split("#agent.").next().unwrap_or_default();
        let text = match prompt.strip_prefix("{file:").and_then(|rest| rest.strip_suffix('}')) {
            Some(path) => self.find(Resource::Text, path.trim(), from)?.text,
            None => prompt.into(),
        };
        // The path is no longer that of a file with this text, so an edit is not looked for there.
        let path = format!("{}#prompt", role.path).into();
        Ok(Found { path, text: format!("{}\n{text}", role.text).into() })
    }

    fn configurations(&self) -> impl Iterator<Item = Found> {
        let shelves = self.folders_named(&[".", ".opencode"], &[".config/opencode"]);
        shelves.into_iter().flat_map(|shelf| {
            let read = |name| self.read(&format!("{}{name}", shelf.folder), shelf.trusted).ok();
            ["opencode.jsonc", "opencode.json"].map(read).into_iter().flatten()
        })
    }
}

fn section(file: &Found, kind: &str) -> Result<Map<String, Value>, String> {
    let config = Document::parse(file).map_err(|problem| problem.to_string())?.value;
    let sections = [&config[kind], &config[format!("{kind}s")]];
    Ok(sections
        .into_iter()
        .filter_map(Value::as_object)
        .flatten()
        .map(|(name, it)| (name.clone(), it.clone()))
        .collect())
}
