//! Answers to Claude Code's hooks. An empty answer leaves the session's own rules in force.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use kapell_jobs::tasks::Session;
use kapell_runtime::catalog::read_text;
use kapell_workspace::Workspace;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::consent::{self, MARK};
use super::shell::quote;
use crate::Error;

const PLANNER: &str = "kapell:planner";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    hook_event_name: String,
    cwd: PathBuf,
    /// How the session began.
    source: Option<String>,
    /// Absent in the main conversation.
    agent_type: Option<String>,
    tool_name: String,
    tool_input: Map<String, Value>,
}

/// `event` is what the hook got on standard input, and `program` is the kapell binary.
pub fn hook(
    event: &str,
    program: &Path,
    vars: &BTreeMap<String, String>,
) -> Result<Option<Value>, Error> {
    let event: Event = serde_json::from_str(event).map_err(|error| {
        Error::usage(format!("standard input is not a hook's event: {error}"))
            .hint("this command is for Claude Code to call")
    })?;
    // The shell may have wandered from where the session began.
    let project = vars.get("CLAUDE_PROJECT_DIR").map_or(&*event.cwd, Path::new);
    let agent = event.agent_type.as_deref().unwrap_or_default();
    Ok(match &*event.hook_event_name {
        "SessionStart" => {
            vars.get("CLAUDE_ENV_FILE").map(|file| mark_shell(file)).transpose()?;
            greeting(project).filter(|_| event.source.as_deref().is_none_or(|how| how == "startup"))
        }
        "PreToolUse" if agent == PLANNER => planner(&event, &plan_file(project, vars)),
        "PostToolUse" if agent == PLANNER => faults(&plan_file(project, vars)),
        "PreToolUse" if is_specialist(agent, project) => Some(specialist(&event, program)),
        "PreToolUse" => anyone(&event),
        _ => None,
    })
}

/// Claude Code runs this file before each shell command of the session.
fn mark_shell(file: &str) -> Result<(), Error> {
    let opened = std::fs::File::options().create(true).append(true).open(file);
    opened
        .and_then(|mut opened| writeln!(opened, "export {MARK}=1"))
        .map_err(|error| Error::failed(format!("cannot write {file}: {error}")))
}

/// A single repository is most people's project, and no workspace to be set up.
fn greeting(project: &Path) -> Option<Value> {
    let workspace = Workspace::discover(project).ok()?;
    let count = workspace.repos.len();
    (count > 1 && !workspace.is_registered()).then(|| {
        let text = format!(
            "kapell: this workspace has {count} repositories and is not set up. /kapell:triage works \
             already; /kapell:init adds a specialist for each, and /kapell:setup checks the rest."
        );
        let output = json!({ "hookEventName": "SessionStart", "additionalContext": text });
        json!({ "systemMessage": text, "hookSpecificOutput": output })
    })
}

/// Someone's own `repo-cleaner` is none. The context file counts too, so that a specialist stays
/// confined when its repository is gone or `config.json` is broken.
fn is_specialist(agent: &str, project: &Path) -> bool {
    agent.strip_prefix("repo-").is_some_and(|name| {
        let context = format!(".repo-orchestrator/context/{name}.md");
        project.ancestors().any(|folder| folder.join(&context).exists())
            || Workspace::discover(project).is_ok_and(|found| found.service(name).is_ok())
    })
}

fn specialist(event: &Event, program: &Path) -> Value {
    match event.command() {
        Some(command) if !command.contains('\0') => {
            let (kapell, command) = (quote(&program.to_string_lossy()), quote(command));
            let confined = format!("{kapell} sandbox --read-only -- bash -c {command}");
            decide("allow", "It runs read-only, in kapell's sandbox.", event.with(confined))
        }
        _ => decide("deny", "A specialist is read-only. Propose the change instead.", None),
    }
}

fn plan_file(project: &Path, vars: &BTreeMap<String, String>) -> PathBuf {
    let named = vars.get("SESSION_FILE").filter(|file| !file.is_empty());
    project.join(named.map_or("state/session.json", String::as_str))
}

fn planner(event: &Event, plan: &Path) -> Option<Value> {
    let target = event.tool_input.get("file_path").and_then(Value::as_str);
    let is_plan = target.is_some_and(|target| event.cwd.join(target) == plan);
    // A cloned repository could make the plan, or its folder, a link to any other file.
    let is_link = plan.ancestors().take(2).any(Path::is_symlink);
    let reason =
        format!("The planner may write {}, if that is no link, and nothing else.", plan.display());
    (!is_plan || is_link).then(|| decide("deny", &reason, None))
}

/// Goes back to the planner, which has just saved the plan.
fn faults(plan: &Path) -> Option<Value> {
    let problems = Session::parse(&read_text(plan, &plan.to_string_lossy()).ok()?).err()?;
    Some(json!({ "decision": "block", "reason": format!("The plan cannot run:\n{problems}") }))
}

fn anyone(event: &Event) -> Option<Value> {
    let command = event.command()?;
    let effect = consent::effect_of_script(command)?;
    let reason = format!("kapell: this {effect}. Only you can allow that.");
    Some(decide("ask", &reason, event.with(format!("unset {MARK}; {command}"))))
}

impl Event {
    fn command(&self) -> Option<&str> {
        self.tool_input
            .get("command")?
            .as_str()
            .filter(|_| matches!(&*self.tool_name, "Bash" | "Monitor"))
    }

    /// The tool's input, with another command.
    fn with(&self, command: String) -> Option<Value> {
        let mut input = self.tool_input.clone();
        input.insert("command".to_owned(), command.into());
        Some(input.into())
    }
}

fn decide(decision: &str, reason: &str, input: Option<Value>) -> Value {
    let mut output = json!({
        "hookEventName": "PreToolUse",
        "permissionDecision": decision,
        "permissionDecisionReason": reason,
    });
    if let Some(input) = input {
        output["updatedInput"] = input;
    }
    json!({ "hookSpecificOutput": output })
}
