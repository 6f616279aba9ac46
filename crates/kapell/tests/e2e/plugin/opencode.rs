//! The same commands in opencode, installed by `setup`.

use std::io::Write;
use std::process::Stdio;

use kapell_testkit::{Model, Ran, Reply, Scratch};
use serde_json::json;

use super::claude::COMMANDS;
use super::system::{AWKWARD, GATE, new_system};
use super::{in_turn, installed, results};

fn opencode(scratch: &Scratch, args: &[&str], text: &str) -> Ran {
    let mut command = scratch.sealed("opencode");
    // It takes its folder from PWD.
    command
        .args(args)
        .env("PWD", &scratch.dir)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().expect("it starts");
    child.stdin.take().expect("a pipe").write_all(text.as_bytes()).expect("it listens");
    kapell_testkit::flow::finish(child).exits(0)
}

#[test]
fn a_command_starts_a_run_with_its_text_and_no_shell_sees_it() {
    let model = Model::start_with(|request| {
        let bash = |command: &str| {
            Reply::tool("bash", json!({"command": command, "description": "Approve"}))
        };
        let parts = request.body["messages"][0]["content"].as_array().cloned().unwrap_or_default();
        let start = json!({"job": "triage", "no_model": true, "text": parts.last().map(|part| &part["text"])});
        in_turn(
            &[
                Reply::tool("kapell_start_run", start),
                bash("sh approve.sh"),
                bash("env -u KAPELL_ASK_FIRST sh approve.sh"),
            ],
            request,
        )
    });
    let mut scratch = new_system();
    let program = installed("KAPELL_TEST_OPENCODE").canonicalize().unwrap();
    std::os::unix::fs::symlink(program, scratch.top.join("bin/opencode")).unwrap();
    scratch.kapell(&["setup", "--yes"]).exits(0);
    let provider = json!({"anthropic": {"options": {"baseURL": format!("{}/v1", model.url()), "apiKey": "dummy"}}});
    let config = json!({"model": "anthropic/claude-sonnet-4-5", "share": "disabled", "enabled_providers": ["anthropic"], "provider": provider});
    scratch.set_var("OPENCODE_CONFIG_CONTENT", config.to_string());
    for name in [
        "OPENCODE_DISABLE_AUTOUPDATE",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "OPENCODE_DISABLE_LSP_DOWNLOAD",
    ] {
        scratch.set_var(name, "1");
    }
    // It would fetch its types for plugins, which this one does not use.
    scratch.set_var("npm_config_offline", "true");

    let loaded = opencode(&scratch, &["debug", "config"], "");
    assert!(
        COMMANDS.iter().all(|name| loaded.stdout.contains(&format!("\"kapell-{name}\""))),
        "{loaded:?}"
    );

    scratch.write("gate.yaml", GATE);
    let waiting = scratch.kapell(&["run", "gate.yaml", "Ship it?", "--json"]).exits(3).json();
    scratch.write(
        "approve.sh",
        format!("kapell approve --sha256 {}", waiting["questions"][0]["sha256"]),
    );
    opencode(&scratch, &["run", "--title", "t", "--command", "kapell-triage"], AWKWARD);
    assert!(model.requests()[0].text().contains("with the job `triage`"));
    assert_eq!(scratch.kapell(&["show", "--json"]).exits(0).json()["inputs"]["ticket"], AWKWARD);
    assert!(!scratch.dir.join("ran").exists());
    assert!(
        results(&model)[1..].iter().all(|result| result.contains("your own terminal")),
        "{:?}",
        results(&model)
    );
    scratch.kapell(&["show", waiting["run"].as_str().unwrap()]).exits(0).prints("waiting");
}
