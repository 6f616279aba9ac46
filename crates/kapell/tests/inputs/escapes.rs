//! Escape codes stay text in every command's output, wherever they came from.

use kapell_testkit::flow::text;
use kapell_testkit::{Ran, Scratch};
use serde_json::json;

use crate::scratch;

/// Clears the screen, hides text, sets the title, then a C1 CSI, a return, a backspace, a delete and two overrides.
const CODES: &str =
    "zebra\u{1b}[2J\u{1b}[8m\u{1b}]0;title\u{7}\u{9b}2J\rover\u{8}\u{7f}\u{202e}\u{2066}end";
/// Git allows no ASCII control character in a branch's name.
const BRANCH: &str = "zebra\u{9b}2J\u{202e}end";

/// With codes in a repository's name, a file's name, source, a branch, a commit message, a skill and a task.
fn workspace() -> Scratch {
    let scratch = scratch();
    let source =
        format!("app.get('/zebra', () => {{ throw new Error('{}') }});\n", CODES.replace('\r', ""));
    let file = format!("{CODES}.js");
    scratch
        .repo(BRANCH, &[(&file, &source), ("README.md", &format!("All about {CODES} is here."))]);
    scratch
        .repo("web", &[(&file, "fetch('/zebra');\n"), (&format!("{CODES}.proto"), "message a {")]);
    scratch.write(format!("web/{file}"), "fetch('/zebra'); // zebra\n");
    scratch.git("web", &["checkout", "-q", "-b", BRANCH]);
    scratch.commit("web", CODES);
    scratch.write(
        ".claude/skills/a/SKILL.md",
        format!("---\nname: a\ndescription: {}\n---\n", yaml(&json!(CODES))),
    );
    let task = json!({ "id": BRANCH.replace('\u{9b}', ""), "description": CODES });
    scratch.write("session.json", json!({ "user_prompt": CODES, "tasks": [task] }).to_string());
    let workflow = json!({
        "name": CODES,
        "inputs": { "text": "string" },
        "steps": [
            { "id": "say", "description": CODES, "agent": "{{ inputs.text }}" },
            {
                "each": ["{{ say.text }}"],
                "key": "item",
                "repo": "web",
                "write": "**",
                "env": { "CODES": "{{ item }}" },
                "run": r#"echo "$CODES" | tee "new $CODES"; echo "$CODES" >&2"#,
            },
            { "run": ["sh", "-c", r#"echo "$0"; exit 1"#, CODES], "may_fail": true },
            { "approve": "{{ say.text }}", "repo": "web", "files": ["new {{ say.text }}"] },
            { "call": "files.read", "with": { "path": CODES }, "may_fail": true },
        ],
        "result": "{{ say.text }}",
        "report": "# {{ say.text }}\n\n`{{ say.text }}` &#27;[2J\n\n```\n{{ say.text }}\n```",
    });
    scratch.write("flow.yaml", yaml(&workflow));
    scratch.write("stubs.yaml", yaml(&json!({ "say": CODES })));
    scratch.write("bad.yaml", yaml(&json!({ "steps": [{ CODES: 1 }] })) + " # \u{202e}");
    scratch
}

fn yaml(value: &serde_json::Value) -> String {
    value.to_string().replace('\u{7f}', "\\x7f").replace('\u{9b}', "\\x9b")
}

/// Gives all that was printed.
#[track_caller]
fn stays_text(args: &[&str], ran: Ran) -> String {
    let said = ran.stdout + &ran.stderr;
    let mut bare = said.clone();
    for style in ["0", "1", "2", "3", "4", "31", "32", "33", "36", "1;31"] {
        bare = bare.replace(&format!("\u{1b}[{style}m"), "");
    }
    let is_obeyed =
        |it: char| it.is_control() && !"\n\t".contains(it) || "\u{202e}\u{2066}".contains(it);
    assert!(!bare.contains(is_obeyed), "{args:?} printed {bare:?}");
    said
}

fn every_command(scratch: &Scratch, flag: &[&str]) {
    let shows = |args: &[&str]| {
        let said = stays_text(args, scratch.kapell(&[flag, args].concat()));
        assert!(said.contains("zebra"), "{args:?} shows none of it: {said}");
    };
    let run = ["run", "flow.yaml", CODES, "--stubs", "stubs.yaml", "--no-sandbox"];
    shows(&[&run[..], &["--dry-run"]].concat());
    shows(&run);
    shows(&["show"]);
    shows(&["runs"]);
    let sha256 = text(&scratch.kapell(&["show", "--json"]).json()["questions"][0]["sha256"]);
    shows(&["approve", "--sha256", &sha256, "--comment", CODES]);
    for args in [
        &["show"][..],
        &["logs"],
        &["diff", "--files"],
        &["apply"],
        &["check", "bad.yaml"],
        &["check", "flow.yaml"],
        &["run", CODES],
        &["route", CODES],
        &["route", &format!("--{CODES}")],
        &["triage", "--no-model", CODES],
        &["map", "--all"],
        &["map", "--format", "mermaid"],
        &["impact", "GET /zebra"],
        &["impact", "--diff", BRANCH],
        &["init", "--yes"],
        &["edit", "web", "--add", &format!("owns={BRANCH}")],
        &["edit", BRANCH],
        &["sync"],
        &["status"],
        &["skills", "list"],
        &["tasks", "dispatch", "--dry-run", "--session", "session.json"],
        &["deliver", CODES, "--test", "true", "--dry-run"],
    ] {
        let said = stays_text(args, scratch.kapell(&[flag, args].concat()));
        assert!(!said.contains("Usage:") || args[0] == "route", "{args:?} did not run: {said}");
    }
}

#[test]
fn with_colours() {
    let mut scratch = workspace();
    scratch.set_var("CLICOLOR_FORCE", "1");
    every_command(&scratch, &[]);
}

#[test]
fn in_json_which_keeps_its_value() {
    let scratch = workspace();
    every_command(&scratch, &["--json"]);
    let ran = scratch.kapell(&["deliver", CODES, "--test", "true", "--dry-run", "--json"]);
    assert_eq!(ran.json()["inputs"]["item"], CODES);
}
