//! `diff`, `apply` and `sandbox`, through the binary.
//!
//! Steps run without the kernel's sandbox here, so that Rust and git are enough. The `e2e` tests
//! put real projects under each sandbox.

#![allow(clippy::unwrap_used)]

mod apply;
mod diff;
mod leftovers;
mod sandbox;

use kapell_testkit::Scratch;
use serde_json::{Value, json};

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

const EDIT_BOTH: &str =
    "for it in api web; do sed 's/^1$/run/' $it/main.txt > new; mv new $it/main.txt; done";

fn two_repos() -> Scratch {
    let scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    for name in ["api", "web"] {
        scratch.repo(name, &[("main.txt", LINES), ("src/old.txt", "old\n")]);
    }
    scratch
}

/// Runs a workflow of these steps, checks its exit status and gives its id.
#[track_caller]
fn run(scratch: &Scratch, steps: Value, code: i32) -> String {
    let file = scratch
        .write(scratch.top.join("flow.yml"), json!({"name": "flow", "steps": steps}).to_string());
    let ran = scratch.kapell(&["run", file.to_str().unwrap(), "--json", "--no-sandbox"]);
    ran.exits(code).json()["run"].as_str().unwrap().to_owned()
}

#[track_caller]
fn edit(scratch: &Scratch, script: &str) -> String {
    run(scratch, json!([{"id": "edit", "run": script, "write": ["**"]}]), 0)
}
