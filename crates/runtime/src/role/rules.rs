//! What an agent file allows. Every spelling becomes one ordered list, in which the last match wins.

use kapell_agents::Tool;
use kapell_engine::Problem;
use serde::Deserialize;
use serde_json::{Map, Value};
use wildmatch::WildMatch;

use crate::matter::Matter;

/// Each is held against every other.
const MOST_RULES: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Allow,
    Ask,
    Deny,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Rule {
    /// A tool's name, or another of opencode's keys such as `skill`. It may have wildcards.
    pub action: String,
    #[serde(default = "anything")]
    pub resource: String,
    pub effect: Effect,
    /// It only closes a list of tools. That withholds the others, but does not forbid what they do.
    #[serde(skip)]
    closes_list: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Rules(pub Vec<Rule>);

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "tool names: a list, a string with commas, or a map to true and false"
)]
enum Names {
    Text(String),
    List(Vec<String>),
    Switches(Map<String, Value>),
}

fn anything() -> String {
    "*".to_owned()
}

fn rule(action: &str, resource: &str, effect: Effect) -> Rule {
    Rule { action: action.to_owned(), resource: resource.to_owned(), effect, closes_list: false }
}

impl Names {
    /// Each tool with its pattern, and whether it is switched on. `Bash(git log:*)` has `git log *`.
    fn entries(self) -> Vec<(String, String, bool)> {
        let names: Vec<(String, bool)> = match self {
            Self::Text(text) => {
                let mut depth = 0;
                let parts = text.split(|it| {
                    depth += i32::from(it == '(') - i32::from(it == ')');
                    depth == 0 && matches!(it, ',' | ' ')
                });
                parts.filter(|name| !name.is_empty()).map(|name| (name.to_owned(), true)).collect()
            }
            Self::List(names) => names.into_iter().map(|name| (name, true)).collect(),
            Self::Switches(all) => all.into_iter().map(|(name, on)| (name, on == true)).collect(),
        };
        let entry = |(name, on): (String, bool)| {
            let (tool, pattern) = name
                .trim()
                .strip_suffix(')')
                .and_then(|it| it.split_once('('))
                .unwrap_or((name.trim(), "*"));
            (tool.to_owned(), pattern.trim_start_matches("./").replace(":*", " *"), on)
        };
        names.into_iter().map(entry).collect()
    }
}

impl Rules {
    pub fn read(matter: &Matter) -> Result<Self, Problem> {
        let mut rules = Vec::new();
        match matter.get("tools")? {
            // opencode's form switches tools on and off. Of two names for one tool, off wins.
            Some(switches @ Names::Switches(_)) => {
                let mut entries = switches.entries();
                entries.sort_by_key(|(name, _, on)| (name != "*", !on));
                let effect = |on| if on { Effect::Allow } else { Effect::Deny };
                rules.extend(entries.iter().map(|(name, _, on)| rule(name, "*", effect(*on))));
            }
            Some(names) => {
                let entries = names.entries();
                rules.push(Rule { closes_list: true, ..rule("*", "*", Effect::Deny) });
                let limited = entries.iter().filter(|(_, pattern, _)| pattern != "*");
                rules.extend(limited.map(|(name, ..)| rule(name, "*", Effect::Deny)));
                rules.extend(entries.iter().map(|(name, it, _)| rule(name, it, Effect::Allow)));
            }
            None => {}
        }
        let effect = |value: &Value| {
            Effect::deserialize(value).map_err(|_| {
                matter.problem(
                    "permission",
                    format!("a permission is allow, ask or deny, not {value}"),
                )
            })
        };
        match matter.get("permission")? {
            Some(Value::Object(actions)) => {
                for (action, given) in &actions {
                    let alone = Map::from_iter([(anything(), given.clone())]);
                    for (resource, given) in given.as_object().unwrap_or(&alone) {
                        rules.push(rule(action, resource, effect(given)?));
                    }
                }
            }
            Some(all) => rules.push(rule("*", "*", effect(&all)?)),
            None => {}
        }
        if let Some(listed) = matter.get::<Vec<Rule>>("permissions")? {
            rules.extend([rule("*", "*", Effect::Ask)].into_iter().chain(listed));
        }
        let denied = matter.get("disallowedTools")?.map(Names::entries).unwrap_or_default();
        let denied = denied.iter().filter(|(.., on)| *on);
        rules.extend(denied.map(|(name, pattern, _)| rule(name, pattern, Effect::Deny)));
        if matter.text("permissionMode").is_some_and(|mode| mode == "plan") {
            rules.push(rule("edit", "*", Effect::Deny));
        }
        if rules.len() > MOST_RULES {
            let excess =
                format!("its tools and permissions make over {MOST_RULES} rules; use wildcards");
            return Err(matter.problem("", excess));
        }
        Ok(Self(rules))
    }

    /// The rules on `action` that a later one does not wholly overrule.
    pub fn on(&self, action: &str) -> Vec<&Rule> {
        let mut rules: Vec<&Rule> = self.0.iter().filter(|rule| rule.is_on(action)).collect();
        rules.split_off(rules.iter().rposition(|rule| rule.resource == "*").unwrap_or(0))
    }

    /// Whether every use of `action` is denied.
    pub fn withholds(&self, action: &str) -> bool {
        let rules = self.on(action);
        rules.first().is_some_and(|first| first.resource == "*")
            && rules.iter().all(|rule| rule.effect == Effect::Deny)
    }

    /// The same, where the file says so and does not merely leave the tool out of a list.
    pub fn forbids(&self, action: &str) -> bool {
        self.withholds(action) && !self.on(action)[0].closes_list
    }

    pub fn permits(&self, action: &str, resource: &str) -> bool {
        let last =
            self.on(action).into_iter().rfind(|rule| !rule.closes_list && rule.covers(resource));
        last.is_none_or(|rule| rule.effect != Effect::Deny)
    }
}

impl Rule {
    fn is_on(&self, action: &str) -> bool {
        let own = if self.action == "subagent" { "task" } else { &self.action };
        match (Tool::parse(own), Tool::parse(action)) {
            (Some(own), Some(tool)) => own == tool,
            _ => WildMatch::new_case_insensitive(own).matches(action),
        }
    }

    /// A trailing ` *` also matches the bare command, and a leading `**/` the top folder.
    fn covers(&self, resource: &str) -> bool {
        let bare = [self.resource.strip_suffix(" *"), self.resource.strip_prefix("**/")];
        bare.into_iter()
            .flatten()
            .chain([&*self.resource])
            .any(|it| WildMatch::new(it).matches(resource))
    }
}
