//! `fix`, `deliver` and `pr`, through the real Claude Code, gh and git.

mod define;
mod fix;
mod from;
mod github;
mod manual;
mod pr;
mod proof;
mod ticket;
mod verify;

use std::collections::VecDeque;
use std::sync::Mutex;

use kapell_testkit::flow::text;
use kapell_testkit::manual::copy_examples;
use kapell_testkit::{Model, Ran, Reply, Request, Scratch};
use serde_json::{Value, json};

const BUG: &str = "Users get 401 after the auth refactor";
const GATEWAY: &str = "services/gateway/src/require-user.js";
const ORDERS: &str = "services/orders/orders/identity.py";
/// Leaves out the services that the bug is not in, whose tests take most of the time.
const TWO: [&str; 4] = ["--repo", "gateway", "--repo", "orders"];

// Words of each built-in role.
const ANALYST: &str = "You are the analyst";
const FIXER: &str = "You are the fixer";
const VERIFIER: &str = "You are the verifier";
const SPEC: &str = "You write the spec";
const PLAN: &str = "You write the plan";
const REVIEWER: &str = "You review a spec or a plan";
const CODER: &str = "You build one task";
const AUDITOR: &str = "You audit a finished change";

const GOOD_SPEC: &str = "# Sign-in\n## Problem\n## Solution\n## Behavior\n### Main path\n\
    ### Alternative paths\n### Error cases\n## Acceptance Criteria\n1. A token with `sub` signs its user in.\n\
    ## Out of Scope\n## System Impact\n## Complexity Estimate\n";

enum Act {
    Say(Reply),
    /// Writes the one file of its envelope's scope.
    Write(String),
}

/// A model that answers each role from that role's own list. A call too many is an error.
fn cast(parts: Vec<(&'static str, Vec<Act>)>) -> Model {
    let parts = parts.into_iter().map(|(role, acts)| (role, VecDeque::from(acts)));
    let parts = Mutex::new(parts.collect::<Vec<_>>());
    Model::start_with(move |request| {
        let (mut parts, all) = (parts.lock().expect("no panic"), request.text());
        let mut fitting = parts.iter_mut().filter(|(role, _)| all.contains(role));
        match fitting.find_map(|(_, acts)| acts.pop_front()) {
            Some(Act::Say(reply)) => reply,
            Some(Act::Write(content)) => {
                let scope =
                    all.split("\"scope\":[\"").nth(1).and_then(|rest| rest.split('"').next());
                match request.tools().contains(&"Write") {
                    true => Reply::tool("Write", json!({"file_path": scope, "content": content})),
                    false => Reply::tool("edit", json!({"path": scope, "old": "", "new": content})),
                }
            }
            None => Reply::error(400, "invalid_request_error", "the script has no such turn"),
        }
    })
}

fn answers(answer: Value) -> Act {
    Act::Say(Reply::structured(answer))
}

fn runs(command: &str) -> Act {
    Act::Say(Reply::shell(command))
}

fn mends(file: &str) -> Act {
    runs(&format!(r#"sed -i 's/claims.user_id/claims.sub/; s/get("user_id")/get("sub")/' {file}"#))
}

fn reports(summary: &str) -> Act {
    answers(json!({"summary": summary, "observation": "Nothing else."}))
}

fn critique(gaps: &[&str]) -> Act {
    let gaps: Vec<_> = gaps.iter().map(|gap| json!({"kind": "AC", "text": gap})).collect();
    answers(json!({"summary": "Read.", "observation": "None.", "gaps": gaps}))
}

fn audit(findings: Value) -> Act {
    answers(json!({"summary": "Read.", "observation": "None.", "findings": findings}))
}

fn plan(files: &[&str]) -> String {
    let task = |(index, file)| {
        format!(
            "### Task {}: Mend {file}\n\n**Files:**\n- Create: `{file}`\n\nDo it.\n\n",
            index + 1
        )
    };
    files.iter().enumerate().map(task).collect()
}

/// A spec and a plan that pass their review, with a task for each file.
fn defined(files: &[&str]) -> Vec<(&'static str, Vec<Act>)> {
    vec![
        (SPEC, vec![Act::Write(GOOD_SPEC.into()), reports("Wrote the spec.")]),
        (PLAN, vec![Act::Write(plan(files)), reports("Wrote the plan.")]),
        (REVIEWER, vec![critique(&[]), critique(&[])]),
    ]
}

/// `examples/shop`, as a monorepo.
fn shop(model: &Model) -> Scratch {
    let scratch = with_node(model);
    copy_examples(&scratch, "shop", ".");
    scratch.repo(".", &[]);
    scratch
}

/// Node may be installed outside the scratch PATH.
fn with_node(model: &Model) -> Scratch {
    let mut scratch = crate::support::with_claude(model);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let has_tool = |dir: &std::path::PathBuf| dir.join("npm").exists();
    let more: String = std::env::split_paths(&path)
        .filter(has_tool)
        .map(|dir| format!(":{}", dir.display()))
        .collect();
    scratch.set_var("PATH", format!("{}/bin:/usr/bin:/bin{more}", scratch.top.display()));
    scratch
}

/// One small project, whose test passes while `state` holds no `red`.
fn project(model: &Model) -> Scratch {
    project_in(crate::support::with_claude(model))
}

fn project_in(scratch: Scratch) -> Scratch {
    let files = [("state", "green\n"), ("other", "one\n"), ("check", "! grep red state")];
    scratch.repo(".", &[&files[..], &[("kapell.toml", "test = 'sh check'")]].concat());
    scratch
}

/// Whether the tests of the two services pass in the checkout itself.
fn passing(scratch: &Scratch, services: &str) -> [bool; 2] {
    [("gateway", "npm test"), ("orders", "python3 -B -m unittest")].map(|(service, test)| {
        let script = format!("cd {services}/{service} && {test}");
        scratch.sealed("sh").args(["-c", &script]).output().expect("sh runs").status.success()
    })
}

fn question(scratch: &Scratch) -> Value {
    scratch.kapell(&["show", "--json"]).exits(0).json()["questions"][0].take()
}

fn approve(scratch: &Scratch) -> Ran {
    scratch.kapell(&["approve", "--sha256", &text(&question(scratch)["sha256"])])
}

fn result(scratch: &Scratch) -> Value {
    scratch.kapell(&["show", "--json"]).exits(0).json()["result"].take()
}

fn requests(model: &Model, role: &str) -> Vec<Request> {
    model.requests().into_iter().filter(|request| request.text().contains(role)).collect()
}

/// One field of each item of a list.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().expect("a list").iter().map(|item| item[field].clone()).collect()
}
