//! Agent files, as Claude Code and opencode write them: front matter, then the system prompt.

use std::collections::BTreeMap;

use kapell_agents::Tool;
use kapell_engine::Found;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde::Deserialize;
use serde_json::Value;

/// What a role without a list of tools has. `Edit` still needs the step's `write`.
const USUAL_TOOLS: [Tool; 4] = [Tool::Read, Tool::Search, Tool::Shell, Tool::Edit];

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
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Matter {
    tools: Option<Names>,
    disallowed_tools: Option<Names>,
    permission: BTreeMap<String, Value>,
    model: Option<String>,
    backend: Option<String>,
    fallback: bool,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "tool names: a list, a string with commas, or a map to true and false"
)]
enum Names {
    Text(String),
    List(Vec<String>),
    Switches(BTreeMap<String, bool>),
}

impl Names {
    fn listed(self) -> Vec<String> {
        match self {
            Self::Text(text) => text
                .split(',')
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
            Self::List(names) => names,
            Self::Switches(switches) => {
                switches.into_iter().filter(|(_, on)| *on).map(|(name, _)| name).collect()
            }
        }
    }
}

impl Role {
    pub fn parse(file: &Found) -> Result<Self, String> {
        let (matter, body) = split_front_matter(&file.text);
        let matter: Option<Matter> =
            kapell_engine::yaml::parse(&file.path, &without_description(matter)).map_err(
                |problem| format!("{}:{}: {}", problem.file, problem.line, problem.message),
            )?;
        let matter = matter.unwrap_or_default();
        let mut denied = matter.disallowed_tools.map(Names::listed).unwrap_or_default();
        denied.extend(
            matter.permission.into_iter().filter(|(_, rule)| rule == "deny").map(|(name, _)| name),
        );
        let (mut tools, mut names) = (None, Vec::new());
        match matter.tools {
            // opencode's form switches tools on and off, starting from the usual ones.
            Some(Names::Switches(switches)) => switches
                .into_iter()
                .for_each(|(name, on)| if on { names.push(name) } else { denied.push(name) }),
            Some(listed) => (tools, names) = (Some(Vec::new()), listed.listed()),
            None => {}
        }
        if !names.is_empty() || !denied.is_empty() {
            let tools = tools.get_or_insert_with(|| {
                if denied.iter().any(|name| name == "*") {
                    Vec::new()
                } else {
                    USUAL_TOOLS.to_vec()
                }
            });
            for tool in names.iter().filter_map(|name| Tool::parse(name)) {
                tools.extend((!tools.contains(&tool)).then_some(tool));
            }
            tools.retain(|tool| !denied.iter().any(|name| Tool::parse(name) == Some(*tool)));
        }
        names.retain(|name| Tool::parse(name).is_none());
        let model = matter.model.filter(|model| !model.is_empty() && model != "inherit");
        Ok(Self {
            system: body.trim().to_owned(),
            tools,
            other_tools: names,
            model,
            backend: matter.backend,
            fallback: matter.fallback,
        })
    }

    /// Takes away every tool that `allowed` does not name.
    pub fn limit_to(&mut self, allowed: &[String]) {
        let tools = self.tools.get_or_insert_with(|| USUAL_TOOLS.to_vec());
        tools.retain(|tool| allowed.iter().any(|name| Tool::parse(name) == Some(*tool)));
        self.other_tools.retain(|name| allowed.contains(name));
    }
}

/// The `name` in a file's front matter. Claude Code knows an agent by it, whatever the file is called.
pub fn declared_name(text: &str) -> Option<&str> {
    let name = split_front_matter(text).0.lines().find_map(|line| line.strip_prefix("name:"))?;
    Some(name.trim().trim_matches(['"', '\'']))
}

/// The YAML at the head of a Markdown file, from its opening `---`, and the text after it.
pub fn split_front_matter(text: &str) -> (&str, &str) {
    match Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS)
        .into_offset_iter()
        .next()
    {
        Some((Event::Start(Tag::MetadataBlock(_)), block)) => {
            (text[..block.end].trim_end().trim_end_matches(['-', '.']), &text[block.end..])
        }
        _ => ("", text),
    }
}

/// Claude Code takes descriptions that are not valid YAML, and nothing here needs one. Line numbers are kept.
fn without_description(matter: &str) -> String {
    const READ: [&str; 6] =
        ["tools:", "disallowedTools:", "permission:", "model:", "backend:", "fallback:"];
    let mut keeping = false;
    let lines = matter.lines().map(|line| {
        if !line.is_empty() && !line.starts_with([' ', '\t', '#']) && !line.starts_with("- ") {
            keeping = READ.iter().any(|key| line.starts_with(key));
        }
        if keeping { line } else { "" }
    });
    lines.collect::<Vec<_>>().join("\n")
}
