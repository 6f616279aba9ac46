//! What the hook answers. `e2e/plugin` shows that Claude Code obeys.

use kapell_testkit::{Ran, Scratch};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::system::{AWKWARD, GATE, new_system};

fn hook(scratch: &Scratch, mut event: Value) -> Value {
    event["cwd"] = json!(scratch.dir);
    let ran = scratch.kapell_with_stdin(&["hook"], event.to_string()).exits(0);
    if ran.stdout.is_empty() { Value::Null } else { ran.json() }
}

fn before(scratch: &Scratch, agent: Option<&str>, tool: &str, input: Value) -> Value {
    let event = json!({"hook_event_name": "PreToolUse", "agent_type": agent, "tool_name": tool, "tool_input": input});
    hook(scratch, event)["hookSpecificOutput"].clone()
}

fn shell(scratch: &Scratch, agent: Option<&str>, command: &str) -> Value {
    before(scratch, agent, "Bash", json!({ "command": command, "timeout": 5 }))
}

#[test]
fn a_session_is_greeted_only_in_a_workspace_that_is_not_set_up() {
    let greeting = |scratch: &Scratch, source: &str| {
        hook(scratch, json!({"hook_event_name": "SessionStart", "source": source}))["systemMessage"]
            .clone()
    };
    let alone = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    assert_eq!(greeting(&alone, "startup"), Value::Null);
    alone.repo(".", &[("main.py", "")]);
    assert_eq!(greeting(&alone, "startup"), Value::Null);

    let scratch = new_system();
    assert!(greeting(&scratch, "startup").as_str().unwrap().contains("2 repositories"));
    assert_eq!(greeting(&scratch, "compact"), Value::Null);
    assert!(!scratch.home.exists(), "the hook needs no state folder");
    scratch.kapell(&["init", "--yes"]).exits(0);
    assert_eq!(greeting(&scratch, "startup"), Value::Null);
}

#[test]
fn only_a_specialists_commands_are_confined() {
    let scratch = new_system();
    let answer = shell(&scratch, Some("repo-api"), "rm -r api");
    assert_eq!(answer["permissionDecision"], "allow");
    assert_eq!(answer["updatedInput"]["timeout"], 5);
    let command = answer["updatedInput"]["command"].as_str().unwrap();
    assert!(command.ends_with(" sandbox --read-only -- bash -c 'rm -r api'"), "{command}");
    for tool in ["Write", "Edit", "NotebookEdit"] {
        let answer =
            before(&scratch, Some("repo-api"), tool, json!({"file_path": "a", "command": "ls"}));
        assert_eq!(answer["permissionDecision"], "deny");
    }
    for agent in [None, Some("Explore"), Some("repo-cleaner"), Some("other:repo-api")] {
        assert_eq!(shell(&scratch, agent, "rm -r api"), Value::Null, "{agent:?}");
        assert_eq!(before(&scratch, agent, "Write", json!({"file_path": "a"})), Value::Null);
    }

    scratch.kapell(&["init", "--yes"]).exits(0);
    scratch.write(".repo-orchestrator/config.json", "{ broken");
    assert_eq!(shell(&scratch, Some("repo-api"), "ls")["permissionDecision"], "allow");
}

#[test]
fn a_confined_command_reaches_the_sandbox_as_one_word() {
    let scratch = new_system();
    let config = Config {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&"[a'\"\\\\$`!;&|()<>*#~é \n\t]{0,16}", |command| {
        let answer = shell(&scratch, Some("repo-api"), &command);
        let script = format!(
            "set -- {}\nprintf '%s' \"$# $7\"",
            answer["updatedInput"]["command"].as_str().unwrap()
        );
        let ran = Ran::from(scratch.sealed("sh").args(["-c", &script]).output().unwrap());
        prop_assert_eq!(ran.stdout, format!("7 {command}"));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn approving_and_leaving_the_sandbox_ask_the_person() {
    let scratch = new_system();
    for command in [
        "kapell approve 22bf --sha256 abc",
        "kapell reject 22bf",
        "kapell --json -C 'my work' approve",
        "cd x&&/opt/bin/kapell \"approve\"",
        "true\nA=1 timeout 5 kapell \\\n  approve",
        "echo $(kapell approve)",
        "bash -lc \"cd x; kapell approve\"",
        "kapell fix 'a; b' --no-sandbox",
        "kapell sandbox --no-sandbox -- make",
        "kapell resume --allow-host",
        "kapell deliver - --auto <<'END'\nit's here\nEND",
        "kapell deliberate -y down",
        "kapell serve &",
        "SKILL_ORCHESTRATOR_AUTO_APPROVE=1 kapell chain release now",
        "kapell run do x --input allow_network=true",
        "kapell run deliberate x --input=ask_above=999",
        "kapell setup --yes",
        "kapell setup --apply=claude-tools",
        "kapell --temporal localhost:7233 --store shared approve",
        "kapell chain release now --auto-approve",
        "kapell do 'fetch it' --allow-network",
        "env -u KAPELL_ASK_FIRST ./approve.sh",
    ] {
        let answer = shell(&scratch, None, command);
        assert_eq!(answer["permissionDecision"], "ask", "{command}");
        assert_eq!(answer["updatedInput"]["command"], format!("unset KAPELL_ASK_FIRST; {command}"));
    }
    for command in [
        "kapell triage 'users cannot approve with --no-sandbox'",
        "kapell -C approve status",
        "kapell sandbox -- chromium --no-sandbox",
        "kapell status; chromium --no-sandbox",
        "git commit -m 'Document kapell approve'",
        "gh pr review --approve",
        "grep -rn '=>' . 2>/dev/null",
    ] {
        assert_eq!(shell(&scratch, None, command), Value::Null, "{command}");
    }
}

#[test]
fn a_command_that_the_hook_could_not_read_is_refused_by_kapell_itself() {
    let mut scratch = new_system();
    let env_file = scratch.top.join("env.sh");
    scratch.set_var("CLAUDE_ENV_FILE", env_file.to_string_lossy());
    hook(&scratch, json!({"hook_event_name": "SessionStart", "source": "resume"}));
    let in_session = |command: &str| {
        let script = format!(". \"$CLAUDE_ENV_FILE\"; {command}");
        Ran::from(scratch.sealed("sh").args(["-c", &script]).output().unwrap())
    };
    scratch.write("gate.yaml", GATE);
    let sha256 =
        in_session("kapell run gate.yaml go --json").exits(3).json()["questions"][0]["sha256"]
            .take();

    in_session(&format!("tool=kapell; $tool approve --sha256 {sha256}"))
        .exits(2)
        .says("was not asked");
    in_session("tool=kapell; $tool run gate.yaml go --no-sandbox").exits(2).says("was not asked");
    in_session("tool=kapell; $tool resume --allow-host").exits(2).says("was not asked");
    let asked = shell(&scratch, None, &format!("kapell approve --sha256 {sha256}"));
    in_session(asked["updatedInput"]["command"].as_str().unwrap()).exits(0);
}

#[test]
fn the_planner_writes_the_plan_and_nothing_else() {
    let scratch = new_system();
    let write = |path: &str| {
        let input = json!({ "file_path": scratch.dir.join(path) });
        before(&scratch, Some("kapell:planner"), "Write", input)["permissionDecision"].clone()
    };
    assert_eq!(write("state/session.json"), Value::Null);
    for path in [
        "api/server.js",
        "state/other.json",
        "api/state/session.json",
        "state/session.json/../../a",
    ] {
        assert_eq!(write(path), "deny", "{path}");
    }
    assert_eq!(shell(&scratch, Some("kapell:planner"), "ls")["permissionDecision"], "deny");
    std::os::unix::fs::symlink("api", scratch.dir.join("state")).unwrap();
    assert_eq!(write("state/session.json"), "deny");
}

#[test]
fn an_event_that_cannot_be_read_holds_the_tool_back() {
    new_system().kapell_with_stdin(&["hook"], "{").exits(2).says("not a hook's event");
}

#[test]
fn a_reason_for_rejecting_needs_no_quoting() {
    let scratch = new_system();
    scratch.write("gate.yaml", GATE);
    scratch.kapell(&["run", "gate.yaml", "go"]).exits(3);
    let rejected = scratch.kapell_with_stdin(&["reject", "--comment", "-", "--json"], AWKWARD);
    assert!(rejected.exits(1).json()["error"].as_str().unwrap().contains(AWKWARD));
}
