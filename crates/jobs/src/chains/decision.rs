//! A routing decision, and the allowlist that bounds it.

use std::collections::BTreeSet;
use std::path::Path;

use kapell_engine::{Found, Problems};
use kapell_runtime::catalog::is_name;
use kapell_runtime::json::Document;
use serde::{Deserialize, Serialize};

use super::Risk;
use crate::tasks::is_inside;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, expecting = "a routing decision, such as {\"selected_skill\": \"NAME\"}")]
pub struct Decision {
    pub selected_skill: String,
    pub decision: Kind,
    pub query: String,
    pub risk: Risk,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase0_skill: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase0_target: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Kind {
    #[default]
    #[serde(alias = "handoff")]
    Handoff,
    /// Phase 0 comes first.
    #[serde(alias = "sequence")]
    Sequence,
    #[serde(alias = "no_match")]
    NoMatch,
}

impl Decision {
    /// Takes a decision, or what `skills match --json` prints.
    pub fn parse(file: &Found) -> Result<Self, Problems> {
        let document = Document::parse(file)?;
        let at = document.value.get("routing_decision").map_or("", |_| "/routing_decision");
        document.read::<serde_json::Map<_, _>>(at)?;
        let mut decision: Self = document.read(at)?;
        decision.selected_skill = decision.selected_skill.trim().to_owned();
        let names = [
            ("selected_skill", Some(&decision.selected_skill).filter(|name| !name.is_empty())),
            ("phase0_skill", decision.phase0_skill.as_ref()),
        ];
        let paths = names.into_iter().filter_map(|(key, name)| {
            let name = name.filter(|name| !is_name(name))?;
            Some((key, format!("`{name}` cannot name a skill: a name is never a path")))
        });
        let target = decision.phase0_target.as_ref().filter(|it| !is_context(it)).map(|target| {
            ("phase0_target", format!("`{target}` must be a .md or .txt file inside the skill"))
        });
        document.verdict(paths.chain(target).map(|(key, fault)| (format!("{at}/{key}"), fault)))?;
        Ok(decision)
    }

    pub fn selects_nothing(&self) -> bool {
        self.decision == Kind::NoMatch || ["", "none"].contains(&&*self.selected_skill)
    }

    /// The skill and the file that Phase 0 reads.
    pub fn context(&self) -> (&str, &str) {
        (
            self.phase0_skill.as_deref().unwrap_or("personal-context-portfolio"),
            self.phase0_target.as_deref().unwrap_or("identity.md"),
        )
    }
}

fn is_context(target: &str) -> bool {
    is_inside(target) && Path::new(target).extension().is_some_and(|it| it == "md" || it == "txt")
}

/// `executable_skills.json`.
#[derive(Debug, Default)]
pub struct Allowlist(pub BTreeSet<String>);

impl Allowlist {
    pub fn parse(file: &Found) -> Result<Self, Problems> {
        let names: Vec<String> = Document::parse(file)?.read("/allowed_skills")?;
        Ok(Self(names.iter().map(|name| name.trim().to_owned()).collect()))
    }
}
