//! The command line and environment of one turn.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use kapell_sandbox::{Launch, installation};

use super::control::SERVER;
use super::login::Login;
use super::profile::Profile;
use crate::{Cause, Failure, Tool, Turn, instructions};

#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose",
    // The only place where each request's output tokens are told as they are spent.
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
    // Rides out a blip without losing the turn's work. The default of ten takes three minutes.
    ("CLAUDE_CODE_MAX_RETRIES", "3"),
    ("DISABLE_AUTOUPDATER", "1"),
    // Every tool is offered outright, which gateways to other providers also understand.
    ("ENABLE_TOOL_SEARCH", "false"),
];

pub fn launch(
    program: &Path,
    turn: &Turn,
    profile: &Profile,
    login: &Login,
) -> Result<Launch, Failure> {
    let folder = &turn.conversation.folder;
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(|error| {
        Failure::new(Cause::Setup, format!("cannot make {}: {error}", folder.display()))
    })?;
    let mut policy = turn.policy.clone();
    policy.read.extend(installation(program));
    policy.write.push(folder.clone());

    let tools: Vec<&str> = turn.granted_tools().into_iter().flat_map(names).copied().collect();
    let tools = tools.join(",");
    // Values are joined to their flags, so that none can be taken for a flag itself.
    let mut args: Vec<String> = FLAGS.iter().map(|flag| (*flag).to_owned()).collect();
    args.extend([
        format!("--settings={}", profile.carried_settings()),
        format!("--add-dir={}", turn.cwd.display()),
        format!("--tools={tools}"),
        // Each tool is allowed whole: the sandbox holds the limits.
        format!("--allowedTools=mcp__{SERVER},{tools}"),
    ]);
    args.extend(turn.model.iter().map(|model| format!("--model={model}")));
    if let Some(token) = &turn.conversation.token {
        args.extend([format!("--resume={token}"), "--fork-session".into()]);
    }

    let folder = folder.display().to_string();
    let own = VARIABLES.iter().copied().chain(login.placeholders());
    let own = own.chain([("CLAUDE_CONFIG_DIR", folder.as_str())]);
    let mut env: Vec<_> = profile.carried_variables().chain(turn.env.iter().cloned()).collect();
    env.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let (program, cwd) = (program.display().to_string(), turn.cwd.clone());
    Ok(Launch { program, args, cwd, env, policy, ..Launch::default() })
}

fn names(tool: Tool) -> &'static [&'static str] {
    match tool {
        Tool::Read => &["Read"],
        Tool::Search => &["Grep", "Glob"],
        Tool::Edit => &["Edit", "Write"],
        Tool::Shell => &["Bash"],
        Tool::Web => &["WebFetch", "WebSearch"],
    }
}

/// The client reads the project's CLAUDE.md itself, and AGENTS.md stands in where there is none.
pub fn system_prompt(turn: &Turn, profile: &Profile) -> String {
    let stand_in = instructions::projects_file(&turn.cwd, "AGENTS.md");
    let stand_in = stand_in.filter(|_| !turn.cwd.join("CLAUDE.md").exists());
    instructions::system_prompt(turn, profile.instructions().chain(stand_in))
}
