//! What a skill's front matter says about it.

use std::path::Path;

use kapell_engine::template::text_of;
use kapell_engine::{Found, Problem};
use kapell_runtime::matter::Matter;
use serde::Serialize;
use serde_json::{Map, Value};

use super::Risk;

/// Two of these in its text suggest that a skill works in phases.
const SIGNS_OF_PHASES: [&str; 10] = [
    "### ",
    "phase 0",
    "phase 1",
    "## workflow",
    "## phase",
    "lifecycle",
    "orchestrat",
    "coordinates",
    "end-to-end",
    "sdlc",
];

#[derive(Debug, Clone, Default, Serialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub location: String,
    pub risk: Risk,
    pub layer: String,
    pub lifecycle: String,
    pub capabilities: Vec<String>,
    pub accepted_intents: Vec<String>,
    pub input_artifacts: Vec<String>,
    pub output_artifacts: Vec<String>,
    pub stack_tags: Vec<String>,
    pub preferred_model: Option<String>,
    /// It runs only when a person names it.
    pub manual_only: bool,
    /// It is high risk, and reads like a sequence of phases.
    #[serde(skip)]
    pub wants_chain: bool,
}

impl Skill {
    /// Takes what it can. `check` is the place for complaints.
    pub fn read(name: &str, file: &Found) -> Self {
        let matter = Matter::of(file);
        let metadata: Map<String, Value> =
            matter.get("metadata").ok().flatten().unwrap_or_default();
        let field = |name: &str| {
            let key = format!("dispatcher-{}", name.replace('_', "-"));
            let top = || [&*key, name].into_iter().find_map(|key| matter.get(key).ok().flatten());
            metadata.get(&key).cloned().or_else(top).unwrap_or_default()
        };
        let word = |name| text_of(field(name)).trim().to_lowercase();
        let list = |name| {
            let items = match field(name) {
                Value::Array(items) => items.into_iter().map(text_of).collect(),
                text => text_of(text).split(',').map(str::to_owned).collect::<Vec<_>>(),
            };
            items.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()).collect()
        };
        let risk = match &*word("risk") {
            "" => Risk::Medium,
            // What cannot be read, such as `critical`, is not taken for harmless.
            risk => risk.parse().unwrap_or(Risk::High),
        };
        let body = matter.body.to_lowercase();
        let signs = SIGNS_OF_PHASES.iter().filter(|sign| body.contains(**sign)).count();
        Self {
            name: name.to_owned(),
            description: matter.text("description").unwrap_or_default(),
            location: file.path.to_string(),
            risk,
            layer: word("layer"),
            lifecycle: word("lifecycle"),
            capabilities: list("capabilities"),
            accepted_intents: list("accepted_intents"),
            input_artifacts: list("input_artifacts"),
            output_artifacts: list("output_artifacts"),
            stack_tags: list("stack_tags"),
            preferred_model: Some(text_of(field("preferred_model"))).filter(|it| !it.is_empty()),
            manual_only: [word("manual_only"), word("disable-model-invocation")]
                .contains(&"true".into()),
            wants_chain: risk == Risk::High && signs >= 2,
        }
    }

    /// What keeps the skill from working, and where it only strays from the Agent Skills rules.
    pub fn check(file: &Found) -> (Vec<Problem>, Vec<Problem>) {
        let matter = Matter::of(file);
        let mut problems = Vec::from_iter(matter.fault());
        problems.extend(matter.get::<Map<String, Value>>("metadata").err());
        if matter.body.trim().is_empty() {
            problems.push(matter.problem("", "the skill has no text below its front matter"));
        }
        let mut warnings = Vec::new();
        let mut warn = |key, message: &str| warnings.push(matter.problem(key, message));
        let path = Path::new(&*file.path);
        let folder = path.parent().and_then(Path::file_name).filter(|_| path.ends_with("SKILL.md"));
        let is_word = |word: &str| {
            !word.is_empty()
                && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
        };
        match matter.text("name") {
            None => warn("", "it has no `name`; kapell knows it by its folder or file"),
            Some(name) if name.len() > 64 || !name.split('-').all(is_word) => {
                warn("name", "a name is up to 64 lower-case letters, digits and single hyphens");
            }
            Some(name) if folder.is_some_and(|folder| *folder != *name) => {
                warn("name", "this differs from the folder's name, which is the one that counts");
            }
            Some(_) => {}
        }
        match matter.text("description").map(|text| text.chars().count()) {
            None => warn("", "it has no `description`, so `skills match` cannot find it by one"),
            Some(1025..) => warn("description", "a description has at most 1024 characters"),
            Some(_) => {}
        }
        (problems, warnings)
    }
}
