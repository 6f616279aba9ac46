//! The page, in headless Chromium. Each test sets a workspace up, and a script beside this file uses it.

use std::path::Path;
use std::process::Command;

use kapell_testkit::flow::{eventually, text};
use kapell_testkit::manual::copy_examples;
use kapell_testkit::served::Served;
use kapell_testkit::{Model, Ran, Reply, Scratch};
use serde_json::{Value, json};

const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";

fn scratch() -> Scratch {
    Scratch::new(env!("CARGO_BIN_EXE_kapell"))
}

#[track_caller]
fn browse(scratch: &Scratch, script: &str, given: &Value) {
    let served = Served::start(scratch, &[]);
    let mut node = Command::new("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/web").join(script))
        .env("KAPELL_URL", &served.url)
        .env("KAPELL_GIVEN", given.to_string());
    Ran::from(node.output().expect("Node.js is installed")).exits(0);
}

#[test]
fn the_shops_map_can_be_explored_and_a_ticket_triaged() {
    let scratch = scratch();
    copy_examples(&scratch, "shop", ".");
    scratch.repo(".", &[]);
    browse(&scratch, "map.test.js", &json!({}));
}

#[test]
fn a_run_is_followed_and_answered_and_its_text_stays_text() {
    let signal = tempfile::tempdir().unwrap();
    let go = signal.path().join("go");
    let awaited = go.clone();
    let model = Model::start_with(move |request| {
        if !request.text().contains("forty-two") {
            return Reply::text(MARKUP)
                .and_tool("Bash", json!({"command": "echo forty-$(echo two)"}));
        }
        while !awaited.exists() && awaited.parent().is_some_and(Path::exists) {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        Reply::text("Finished \u{202e}")
    });
    let scratch = crate::support::with_claude(&model);
    let workflow = json!({
        "inputs": {"ticket": "string"},
        "steps": [
            {"id": "think", "agent": "{{ inputs.ticket }}"},
            {"id": "draft", "run": ["tee", "plan ü.md"], "stdin": "{{ inputs.ticket }}\n", "write": "*.md"},
            {"id": "gate", "approve": "{{ inputs.ticket }}", "files": ["plan ü.md"]},
        ],
        "report": "Asked: {{ inputs.ticket }} [go](javascript:alert(3)) ![shot](https://example.invalid/x)",
    });
    scratch.write("flow.yaml", workflow.to_string());
    let started =
        scratch.kapell(&["run", "flow.yaml", MARKUP, "--detach", "--json"]).exits(0).json();
    eventually("the agent's second request", || model.requests().len() == 2);
    browse(&scratch, "run.test.js", &json!({"run": started["run"], "markup": MARKUP, "go": go}));
}

#[test]
fn it_is_readable_at_42_services_and_1000_steps() {
    let scratch = scratch();
    // Seven tiers of six. Each calls two in the next tier, and one in the tier after.
    let name = |number: usize| {
        format!("shop-{}{number}-service", ["cart", "ledger", "search"][number % 3])
    };
    for number in 0..42 {
        let tier = number / 6 * 6;
        let called =
            [tier + 6 + number % 6, tier + 6 + (number + 1) % 6, tier + 12 + number * 5 % 6];
        let calls = called.into_iter().filter(|other| *other < 42);
        let calls: String = calls
            .map(|other| format!("fetch('http://{}:80/things{other}');\n", name(other)))
            .collect();
        let server = format!(
            "const app = require('express')();\napp.get('/things{number}', list);\n{calls}"
        );
        scratch.repo(&name(number), &[("server.js", &server)]);
    }
    scratch.write(
        "flow.yaml",
        "steps: [{ id: all, each: 'range(1000) | list', run: [test, '{{ item }}', '!=', '730'] }]",
    );
    let ran = scratch.kapell(&["run", "flow.yaml", "--json"]).exits(1).json();
    browse(&scratch, "scale.test.js", &json!({"run": text(&ran["run"])}));
}
