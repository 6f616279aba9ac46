//! The manual's examples of task graphs, chains and protocols.

use kapell_testkit::manual::{copy_examples, example};

use super::chains::{gives, with_examples};
use super::tasks::{PLANNER, answers, done, plans};
use super::*;

/// Plans one task, which writes `count.sh`.
fn builder() -> Model {
    let plan = plans(json!([{"id": "one", "description": "Write it.", "files": ["count.sh"]}]));
    let task = "Your task is `one`";
    Model::start(vec![
        told(PLANNER, [plan]),
        answers(),
        Rule::new([Reply::shell("echo 'wc -w' > count.sh")]).last_contains(task),
        told(task, [done("Written.")]),
    ])
}

#[test]
fn the_examples_of_do_run() {
    let model = builder();
    let scratch = with_claude(&model);
    example("tasks", "kapell do").run(&scratch).exits(0).prints("Here it is.");
    assert_eq!(scratch.read("count.sh"), "wc -w\n");
}

#[test]
fn the_stages_run_one_at_a_time() {
    let model = builder();
    let scratch = with_claude(&model);
    example("tasks", "kapell tasks amend").run(&scratch).exits(0).prints("Here it is.");
    assert!(scratch.read("state/session.json").contains("finalized"));
}

#[test]
fn the_examples_of_chain_run_to_their_first_gate() {
    let model = Model::start(vec![
        Rule::new([Reply::shell("date +%N > test.sh")]).last_contains("Do phase"),
        Rule::new([gives("done", "It is done.")]),
    ]);
    let scratch = with_examples(&model);
    let [dry, named, matched] = example("chains", "kapell chain").lines();
    dry.run(&scratch).exits(0).prints("reproduce-bug");
    assert!(model.requests().is_empty());
    named.run(&scratch).exits(3).says("test.sh");
    matched.run(&scratch).exits(3);
    assert!(!requests(&model, "Add a CSV export").is_empty());
}

const REVIEW: &str = r#"steps:
  - { id: logic, x-step: 1, role: explore, session: logic, needs: [], output: { serious: [string] },
      agent: "{{ inputs.arguments }} {{ shell_1.stdout }}" }
  - { id: tests, x-step: 2, role: explore, needs: [], output: { serious: [string] }, agent: "{{ inputs.arguments }}" }
  - id: mending
    x-step: 4
    if: logic.serious or tests.serious
    loop: 3
    until: not confirm.open
    steps:
      - { id: mend, x-step: 4, role: general, write: ["**"], agent: "{{ logic.serious + tests.serious }}" }
      - { id: confirm, x-step: 5, role: explore, session: logic, output: { open: [string] }, agent: "{{ mend.text }}" }
  - { id: write, x-step: 6, role: explore, agent: "{{ logic.serious }} {{ tests.serious }} {{ mending.rounds }}" }
report: "{{ write.text }}"
"#;

#[test]
fn the_example_protocol_is_checked_run_and_saved() {
    let model = Model::start(vec![
        told(
            "Translate the protocol",
            [Reply::structured(json!({"workflow": REVIEW, "notes": []}))],
        ),
        told("Write a report", [Reply::text("Nothing was found.")]),
        Rule::new([Reply::structured(json!({"serious": []}))]),
    ]);
    let scratch = with_claude(&model);
    copy_examples(&scratch, "protocols", "examples/protocols");
    scratch.repo(".", &[]);
    let [check, run, compile] = example("protocols", "kapell compile").lines();
    check.run(&scratch).exits(0);
    run.run(&scratch).exits(3);
    approve(&scratch).exits(0).prints("Nothing was found.");
    compile.run(&scratch).exits(0);
    scratch.kapell(&["check", "review.yaml"]).exits(0);
}
