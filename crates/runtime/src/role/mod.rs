//! Agent files, as Claude Code and opencode write them: front matter, then the system prompt.

mod rules;

use std::path::{Path, PathBuf};

use kapell_agents::Tool;
use kapell_engine::{Found, Problem};

use crate::matter::Matter;
use rules::{Effect, Rules};

/// What a role without a list of tools has. `edit` still needs the step's `write`.
const USUAL_TOOLS: [&str; 4] = ["read", "grep", "bash", "edit"];

#[derive(Debug, Default)]
pub struct Role {
    pub system: String,
    /// `None` leaves the choice to the back end.
    pub tools: Option<Vec<Tool>>,
    /// Listed names that are no agent's own tool. kapell supplies those that it has.
    pub other_tools: Vec<String>,
    pub model: Option<String>,
    pub backend: Option<String>,
    /// It stands in only where neither the project nor the user has a role of its name.
    pub fallback: bool,
    rules: Rules,
    /// The names behind `tools`.
    granted: Vec<String>,
}

impl Role {
    pub fn parse(file: &Found) -> Result<Self, String> {
        Self::read(file).map_err(|it| format!("{}:{}: {}", it.file, it.line, it.message))
    }

    pub fn read(file: &Found) -> Result<Self, Problem> {
        let matter = Matter::of(file);
        matter.fault().map_or(Ok(()), Err)?;
        if matter.get("disable")? == Some(true) {
            return Err(matter.problem("disable", "this agent is disabled"));
        }
        let rules = Rules::read(&matter)?;
        let named = rules.0.iter().filter(|rule| rule.effect != Effect::Deny);
        let (named, mut other_tools): (Vec<String>, Vec<String>) =
            named.map(|rule| rule.action.clone()).partition(|name| Tool::parse(name).is_some());
        other_tools.retain(|name| name != "*" && !rules.withholds(name));
        let mut role = Self {
            system: matter.body.trim().to_owned(),
            model: matter.text("model").filter(|model| model != "inherit"),
            backend: matter.text("backend"),
            fallback: matter.get("fallback")?.unwrap_or_default(),
            granted: USUAL_TOOLS.map(str::to_owned).to_vec(),
            tools: None,
            other_tools,
            rules,
        };
        if !role.rules.0.is_empty() {
            role.grant([role.granted.clone(), named].concat());
        }
        Ok(role)
    }

    /// Gives it the tools that `allowed` names and its file does not withhold, and no others.
    pub fn limit_to(&mut self, allowed: &[String]) {
        self.grant(allowed.to_vec());
        self.other_tools.retain(|name| allowed.contains(name));
    }

    fn grant(&mut self, mut names: Vec<String>) {
        names.retain(|name| Tool::parse(name).is_some() && !self.rules.withholds(name));
        let mut tools: Vec<Tool> = names.iter().filter_map(|name| Tool::parse(name)).collect();
        tools.sort();
        tools.dedup();
        (self.tools, self.granted) = (Some(tools), names);
    }

    /// Whether it has a tool to edit with.
    pub fn may_edit(&self) -> bool {
        !self.rules.withholds("edit")
    }

    /// Its file denies edits, so its tree is read-only whatever the step's `write` says.
    pub fn is_read_only(&self) -> bool {
        self.rules.forbids("edit")
    }

    /// Whether its file denies some uses of `action`, but not all.
    pub fn limits(&self, action: &str) -> bool {
        let denies = self.rules.on(action).iter().any(|rule| rule.effect == Effect::Deny);
        denies && !self.rules.withholds(action)
    }

    /// For `edit` and a path, `skill` and a skill's name, or `task` and an agent's.
    pub fn permits(&self, action: &str, resource: &str) -> bool {
        self.rules.permits(action, resource)
    }

    /// What its file wants a person to be asked about, of the tools that it has.
    pub fn asks(&self, writes: bool) -> Vec<&str> {
        let mut names: Vec<&str> = self.granted.iter().map(String::as_str).collect();
        names.retain(|name| writes || Tool::parse(name) != Some(Tool::Edit));
        names.retain(|name| self.rules.on(name).iter().any(|rule| rule.effect == Effect::Ask));
        names.sort_by_key(|name| Tool::parse(name));
        names.dedup_by_key(|name| Tool::parse(name));
        names
    }

    /// Globs for commands, each with whether it is allowed. Empty if the file denies none.
    pub fn shell_rules(&self) -> Vec<(String, bool)> {
        let rules = self.rules.on("bash").into_iter().filter(|_| self.limits("bash"));
        rules.map(|rule| (rule.resource.clone(), rule.effect != Effect::Deny)).collect()
    }

    /// The files under `dir` that a pattern of its file keeps it from reading.
    pub fn unreadable(&self, dir: &Path) -> Vec<PathBuf> {
        if !self.limits("read") {
            return Vec::new();
        }
        let files = ignore::WalkBuilder::new(dir)
            .hidden(false)
            .filter_entry(|it| it.file_name() != ".git")
            .build();
        let files = files.flatten().filter(|it| it.file_type().is_some_and(|kind| kind.is_file()));
        let is_denied = |path: &PathBuf| {
            !self.permits("read", &path.strip_prefix(dir).unwrap_or(path).to_string_lossy())
        };
        files.map(ignore::DirEntry::into_path).filter(is_denied).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn role(matter: &str) -> Role {
        let text = format!("---\ndescription: Use it: when \"x\n{matter}\n---\nBody").into();
        Role::read(&Found { path: "role.md".into(), text }).unwrap()
    }

    #[test]
    fn every_spelling_gives_the_same_tools() {
        let spellings = [
            "tools: Read, Grep Glob",
            "tools: [Read, Glob]",
            "tools: { bash: false, edit: true, write: false }",
            "disallowedTools: Bash, Write",
            "permission: { edit: deny, bash: deny }",
            "permission:\n  '*': deny\n  read: allow\n  grep: allow",
            "permissions:\n- { action: '*', resource: '*', effect: allow }\n- { action: shell, resource: '*', effect: deny }\n- { action: edit, resource: '*', effect: deny }",
        ];
        for spelling in spellings {
            assert_eq!(role(spelling).tools, Some(vec![Tool::Read, Tool::Search]), "{spelling}");
        }
        assert!(!role(spellings[0]).is_read_only() && role(spellings[4]).is_read_only());
        assert_eq!(role("color: red").tools, None);
    }

    #[test]
    fn the_last_match_wins() {
        let role = role(
            "permission:\n  edit: { '*': deny, 'docs/*': ask, '*.lock': deny }\n  skill: { 'secret-*': deny }",
        );
        let permitted =
            ["docs/a/b.md", "docs/a.lock", "src/a.rs"].map(|it| role.permits("edit", it));
        assert_eq!(permitted, [true, false, false]);
        assert!(
            role.may_edit() && role.permits("skill", "open") && !role.permits("skill", "secret-x")
        );
        assert_eq!((role.asks(true), role.asks(false)), (vec!["edit"], vec![]));
    }
}
