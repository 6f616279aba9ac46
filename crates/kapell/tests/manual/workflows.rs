//! Workflows, and the other files that `check` reads.

use kapell_testkit::flow::{Flow, text};
use kapell_testkit::manual::example;

use crate::scratch;

#[test]
fn the_workflows_run() {
    let first = example("workflows", "name: split-and-build").text;
    let flow = Flow::new(scratch(), &first);
    flow.write("split-and-build.yaml", first);
    example("workflows", "kapell check").run(&flow).exits(0).prints("is sound").prints("would run");

    flow.write("stubs.yaml", example("workflows", "gate: # approved").text);
    let ran = flow.run(&["a request", "--stubs", "stubs.yaml", "--json"]).exits(0);
    assert_eq!(ran.json()["result"][0]["attempt"]["rounds"].as_array().map(Vec::len), Some(2));

    flow.edit(&example("workflows", "wc -w").text);
    flow.run(&["two words"]).exits(0);
}

#[test]
fn a_question_prints_the_commands_that_answer_it() {
    let flow = Flow::new(scratch(), "steps: [{ approve: Ship it }]");
    let ran = flow.run(&["--json"]).exits(3);
    let shown = example("runs", "kapell approve")
        .with("22bf45b5e4", text(&ran.json()["run"]))
        .with("beb56a37e645…", &flow.sha256()[..12]);
    let [approve, reject] = shown.lines();
    approve.is_in(&ran.stderr);
    reject.run(&flow).exits(1);
    flow.kapell(&["resume"]).exits(3);
    approve.run(&flow).exits(0);
}

#[test]
fn the_settings_are_read() {
    let flow = Flow::new(scratch(), "steps: [{ run: 'true' }]");
    let config = flow.user_home.join(".config/kapell/config.toml");
    flow.write(config, example("settings", "budget =").text);
    flow.run(&[]).exits(0);
    assert_eq!(flow.show()["options"]["budget"]["dollars"], 5.0);
}

#[test]
fn the_session_file_and_the_chain_are_sound() {
    let scratch = scratch();
    scratch.write("state/session.json", example("tasks", "user_prompt").text);
    scratch.kapell(&["check", "state/session.json"]).exits(0);

    let skills = scratch.user_home.join(".agents/skills");
    kapell_testkit::manual::copy_examples(&scratch, "skills", &skills);
    scratch.write(skills.join("tidy/SKILL.md"), "---\nname: tidy\ndescription: Tidies.\n---\n");
    let definition = skills.join("tidy/config/chain_definition.json");
    scratch.write(definition, example("chains", "chain_name").text);
    scratch.kapell(&["check", "tidy"]).exits(0).prints("is sound");
}
