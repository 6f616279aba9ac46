//! A context file: YAML frontmatter, then prose.

use std::path::Path;

use kapell_base::text::front_matter;
use kapell_index::contracts::plain_yaml;
use serde_json::Value;

use crate::profile::unknown_field;
use crate::{Error, Profile};

pub(crate) struct Context {
    pub profile: Profile,
    pub prose: String,
    /// The whole file.
    pub text: String,
}

impl Context {
    pub fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        let broken =
            |line, problem: String| Error::Broken { path: path.into(), line: Some(line), problem };
        let (yaml, prose) = front_matter(text).ok_or_else(|| {
            broken(1, "the file must begin with its fields between two `---` lines".into())
        })?;
        let lines_above = text[..yaml.start].lines().count() as u64;
        let profile = serde_saphyr::from_str::<Option<Profile>>(&plain_yaml(&text[yaml])).map_err(
            |error| {
                let error = error.without_snippet();
                let line = lines_above + error.location().map_or(1, |location| location.line());
                let message = error.to_string();
                let problem = message.split(" at line ").next().unwrap_or_default();
                if ["budget breached", "recursion limit"].iter().any(|it| problem.contains(it)) {
                    let excess =
                        "the fields are too many, or nested too deeply; move text below them";
                    return broken(line, excess.into());
                }
                broken(
                    line,
                    format!("{problem} (put quotes round an item that has {{, [, # or `: `)"),
                )
            },
        )?;
        Ok(Self {
            profile: profile.unwrap_or_default(),
            prose: prose.trim().into(),
            text: text.into(),
        })
    }

    /// A field that means nothing to kapell, and so is probably misspelt.
    pub fn unknown_field(&self) -> Option<String> {
        let yaml = plain_yaml(&self.text[front_matter(&self.text)?.0]);
        let mut given: Value = serde_saphyr::from_str(&yaml).ok()?;
        let elsewhere = ["name", "path", "fingerprint", "lastIndexed", "userEdited"];
        given.as_object_mut()?.retain(|key, _| !elsewhere.contains(&key.as_str()));
        unknown_field(&given, &Value::Object(self.profile.fields()))
    }
}
