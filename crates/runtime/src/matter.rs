//! The YAML at the head of an agent, skill or command file.
//!
//! The clients take descriptions that are not valid YAML. So each key is read on its own, and one
//! that cannot be read spoils no other.

use std::fmt::Display;
use std::ops::Range;

use kapell_engine::{Found, Problem};
use serde::de::DeserializeOwned;

pub struct Matter<'a> {
    file: &'a Found,
    /// Each key at the margin, with all of its lines.
    keys: Vec<(&'a str, Range<usize>)>,
    pub body: &'a str,
}

impl<'a> Matter<'a> {
    pub fn of(file: &'a Found) -> Self {
        let (yaml, body) =
            kapell_base::text::front_matter(&file.text).unwrap_or((0..0, &file.text));
        let head = &file.text[yaml.clone()];
        let (mut keys, mut at) = (Vec::<(&str, Range<usize>)>::new(), yaml.start);
        let is_content =
            |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with(['#', '-']);
        let indent = |line: &str| line.len() - line.trim_start().len();
        let margin = head.lines().find(is_content).map_or(0, indent);
        for line in head.split_inclusive('\n') {
            let opens = is_content(&line) && indent(line) <= margin;
            match (line.split_once(':').filter(|_| opens), keys.last_mut()) {
                (Some((key, _)), _) => {
                    keys.push((key.trim().trim_matches(['"', '\'']), at..at + line.len()))
                }
                (None, Some((_, lines))) => lines.end += line.len(),
                (None, None) => {}
            }
            at += line.len();
        }
        Self { file, keys, body }
    }

    /// Front matter that never ends would be taken for text, and its limits lost.
    pub fn fault(&self) -> Option<Problem> {
        let is_open = self.body.len() == self.file.text.len()
            && self.body.trim_start().lines().next().is_some_and(|line| line.trim_end() == "---");
        is_open.then(|| self.problem("", "the front matter has no closing `---`"))
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Problem> {
        let Some(lines) = self.lines(key) else { return Ok(None) };
        let text = &self.file.text;
        let alone = "\n".repeat(text[..lines.start].matches('\n').count()) + &text[lines];
        let field: std::collections::BTreeMap<String, Option<T>> =
            kapell_engine::yaml::parse(&self.file.path, &alone)?;
        Ok(field.into_values().next().flatten())
    }

    /// A text that is not blank. Where it is not valid YAML, it is taken as it stands.
    pub fn text(&self, key: &str) -> Option<String> {
        let raw = || Some(self.file.text[self.lines(key)?].split_once(':')?.1.to_owned());
        let text = self.get(key).unwrap_or_else(|_| raw())?;
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// A problem at this key, or at the file's start if it has none.
    pub fn problem(&self, key: &str, message: impl Display) -> Problem {
        let at = self.lines(key).map_or(0, |lines| lines.start);
        Problem::new(&self.file.path, &self.file.text, at..at, message.to_string())
    }

    fn lines(&self, key: &str) -> Option<Range<usize>> {
        self.keys.iter().rfind(|(name, _)| *name == key).map(|(_, lines)| lines.clone())
    }
}
