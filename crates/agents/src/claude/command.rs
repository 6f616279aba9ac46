//! The command line and environment of one turn.

use std::path::Path;

use kapell_sandbox::Launch;
use serde_json::{Value, json};

use super::profile::Profile;
use crate::json::list;
use crate::mcp::SERVER;
use crate::{Failure, Tool, Turn, instructions, process};

#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose",
    // The only place where a reply is said to have hit the output limit.
    "--include-partial-messages",
    // No hook, plugin, MCP server, `env` or `apiKeyHelper` from any settings file.
    "--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands",
    // Otherwise a resumed conversation keeps the role of its first turn.
    "--system-prompt-snapshot=off",
    "--permission-mode=dontAsk",
];

const VARIABLES: &[(&str, &str)] = &[
    // With `--add-dir`, brings back the project's CLAUDE.md, imports and rules.
    ("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1"),
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    // A command that went to the background would give the turn a second result.
    ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
    ("CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    // A retry without streaming is silent until it is whole, like a stall.
    ("CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK", "1"),
    // For a reply that breaks off. The gateway retries all else, and ends the turn when it must.
    ("CLAUDE_CODE_MAX_RETRIES", "3"),
    ("DISABLE_AUTOUPDATER", "1"),
    // Every tool is offered outright, which gateways to other providers also understand.
    ("ENABLE_TOOL_SEARCH", "false"),
];

pub fn launch(
    program: &Path,
    turn: &Turn,
    profile: &Profile,
    model: Option<String>,
) -> Result<Launch, Failure> {
    let folder = turn.part("claude")?;
    let tools: Vec<&str> = turn.granted_tools().into_iter().flat_map(names).copied().collect();
    let whole = tools.iter().filter(|name| **name != "Bash" || turn.shell_rules.is_empty());
    let (whole, tools) = (whole.copied().collect::<Vec<_>>().join(","), tools.join(","));
    // Values are joined to their flags, so that none can be taken for a flag itself.
    let mut args: Vec<String> = FLAGS.iter().map(|flag| (*flag).to_owned()).collect();
    args.extend([
        format!("--settings={}", with_shell_rules(profile.carried_settings(), turn)),
        format!("--add-dir={}", turn.cwd.display()),
        format!("--tools={tools}"),
        // Each tool is allowed whole: the sandbox holds the limits.
        format!("--allowedTools=mcp__{SERVER},{whole}"),
    ]);
    args.extend(model.map(|model| format!("--model={model}")));
    if let Some(token) = &turn.conversation.token {
        args.extend([format!("--resume={token}"), "--fork-session".into()]);
    }

    let mut launch = Launch { args, ..process::launch(program, turn, &folder) };
    launch.env.extend(profile.carried_variables());
    launch.env.extend(process::strings(VARIABLES.iter().copied()));
    launch.env.push(("CLAUDE_CONFIG_DIR".into(), folder.display().to_string()));
    Ok(launch)
}

/// A denial always wins in Claude Code, so this is never wider than the rules, and may be narrower.
fn with_shell_rules(mut settings: Value, turn: &Turn) -> Value {
    if turn.shell_rules.is_empty() {
        return settings;
    }
    let last_for_all = turn.shell_rules.iter().rposition(|(glob, _)| glob == "*");
    let rules = &turn.shell_rules[last_for_all.map_or(0, |at| at + 1)..];
    let named = |wanted: bool| {
        let matching = rules.iter().filter(move |(_, allowed)| *allowed == wanted);
        matching.map(|(glob, _)| json!(format!("Bash({glob})")))
    };
    let usual = last_for_all.is_none_or(|at| turn.shell_rules[at].1).then(|| json!("Bash"));
    let denied =
        list(&settings["permissions"]["deny"]).cloned().chain(named(false)).collect::<Value>();
    let allowed = usual.into_iter().chain(named(true)).collect::<Value>();
    settings["permissions"] = json!({ "allow": allowed, "deny": denied });
    settings
}

fn names(tool: Tool) -> &'static [&'static str] {
    match tool {
        Tool::Read => &["Read"],
        Tool::Search => &["Grep", "Glob"],
        Tool::Edit => &["Edit", "Write"],
        Tool::Shell => &["Bash"],
        Tool::Web => &["WebFetch"],
        Tool::WebSearch => &["WebSearch"],
    }
}

/// The client reads the project's CLAUDE.md itself, and AGENTS.md stands in where there is none.
pub fn system_prompt(turn: &Turn, profile: &Profile) -> String {
    let stand_in = instructions::projects_file(&turn.cwd, "AGENTS.md");
    let stand_in = stand_in.filter(|_| !turn.cwd.join("CLAUDE.md").exists());
    instructions::system_prompt(turn, profile.instructions().chain(stand_in))
}
