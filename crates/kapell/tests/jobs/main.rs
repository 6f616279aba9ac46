//! Task graphs, protocols and chains, with stubs in place of a model.

mod chains;
mod check;
mod protocols;
mod skills;
mod tasks;

use std::path::{Path, PathBuf};

use kapell_testkit::flow::text;
use kapell_testkit::{Ran, Scratch};
use serde_json::Value;

fn scratch() -> Scratch {
    Scratch::new(env!("CARGO_BIN_EXE_kapell"))
}

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")
}

/// Runs a command with these stubs, which lie outside the workspace.
fn stubbed(scratch: &Scratch, args: &[&str], stubs: &Value) -> Ran {
    let file = scratch.write(scratch.top.join("stubs.json"), stubs.to_string());
    scratch.kapell(&[args, &["--no-sandbox", "--stubs", &file.to_string_lossy()]].concat())
}

/// What the latest run said to its agents, by step.
fn prompts(scratch: &Scratch) -> std::collections::BTreeMap<String, String> {
    let logs = scratch.kapell(&["logs", "--json"]).exits(0).stdout;
    let events = logs.lines().map(|line| serde_json::from_str::<Value>(line).expect("a JSON line"));
    let prompts = events.filter(|event| event["event"] == "prompted");
    prompts.map(|it| (text(&it["step"]), text(&it["text"]))).collect()
}

/// The open question of the latest run.
fn question(scratch: &Scratch) -> Value {
    scratch.kapell(&["show", "--json"]).exits(0).json()["questions"][0].take()
}

fn approve(scratch: &Scratch) -> Ran {
    scratch.kapell(&["approve", "--sha256", &text(&question(scratch)["sha256"])])
}

/// One field of each item of a list, between spaces.
fn column(list: &Value, field: &str) -> String {
    let items = list.as_array().expect("a list").iter();
    items.map(|item| item[field].as_str().unwrap_or("-")).collect::<Vec<_>>().join(" ")
}
