//! kapell inside the real Claude Code and opencode, under the MCP SDK's client, and before actionlint.

mod action;
mod claude;
mod guards;
mod mcp_client;
mod opencode;
#[path = "../../plugin/system.rs"]
mod system;
mod trace;

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Stdio;

use kapell_testkit::{Model, Reply, Request, Scratch};
use serde_json::{Value, json};

use system::repository;

const START_RUN: &str = "mcp__plugin_kapell_kapell__start_run";

/// Something that `cargo xtask e2e` installs.
fn installed(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable);
    path.unwrap_or_else(|| panic!("{variable} is not set: run these tests with `cargo xtask e2e`"))
        .into()
}

fn with_claude(model: &Model) -> Scratch {
    let mut scratch = system::system(crate::support::with_claude(model));
    for name in [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_AUTOUPDATER",
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
    ] {
        scratch.set_var(name, "1");
    }
    scratch.set_var("CLAUDE_CODE_MAX_RETRIES", "0");
    scratch
}

/// The calls one after another, and then a last word.
fn in_turn(calls: &[Reply], request: &Request) -> Reply {
    calls.get(request.tool_results().len()).cloned().unwrap_or(Reply::text("Finished."))
}

fn bash(command: &str) -> Reply {
    Reply::tool("Bash", json!({ "command": command }))
}

struct Session {
    /// Claude Code's account of what it loaded.
    init: Value,
    /// What it put to the person.
    asked: Vec<Value>,
}

/// A session with the plugin in this repository. The person gives `answer` to every question.
fn session(scratch: &Scratch, args: &[&str], prompt: &str, answer: bool) -> Session {
    let plugin = repository().join("plugin");
    converse(
        scratch,
        &[args, &["--plugin-dir", &plugin.to_string_lossy()]].concat(),
        prompt,
        answer,
    )
}

fn converse(scratch: &Scratch, args: &[&str], prompt: &str, answer: bool) -> Session {
    let mut claude = scratch.sealed("claude");
    claude.args(["-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json"]);
    claude.args(["--permission-prompt-tool", "stdio"]).args(args);
    let mut claude =
        claude.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("it starts");
    let (mut input, output) = claude.stdin.take().zip(claude.stdout.take()).expect("pipes");
    let mut send = |message: Value| writeln!(input, "{message}").expect("it listens");
    send(json!({"type": "user", "message": {"role": "user", "content": prompt}}));
    let mut session = Session { init: Value::Null, asked: Vec::new() };
    let mut lines = BufReader::new(output).lines().map_while(Result::ok);
    for line in lines.by_ref() {
        let event: Value = serde_json::from_str(&line).expect("JSON");
        if event["subtype"] == "init" {
            session.init = event;
        } else if event["request"]["subtype"] == "can_use_tool" {
            let verdict = match answer {
                true => json!({"behavior": "allow", "updatedInput": event["request"]["input"]}),
                false => json!({"behavior": "deny", "message": "The person said no."}),
            };
            let response = json!({"subtype": "success", "request_id": event["request_id"], "response": verdict});
            send(json!({"type": "control_response", "response": response}));
            session.asked.push(event["request"].clone());
        } else if event["type"] == "result" {
            assert_eq!(event["is_error"], false, "{event}");
            break;
        }
    }
    drop(input);
    lines.for_each(drop);
    assert!(claude.wait().expect("it ends").success());
    session
}

/// What the tool calls of the longest conversation gave.
fn results(model: &Model) -> Vec<String> {
    model.requests().iter().map(Request::tool_results).max_by_key(Vec::len).unwrap_or_default()
}
