//! Who approves, what an approval binds, and outward actions.

use kapell_testkit::flow::{eventually, finish, text};
use serde_json::json;

use crate::new_flow;

const PLAN: &str = "steps:
  - { id: draft, run: 'echo one > plan.md', write: plan.md }
  - { id: gate, approve: Build it?, files: [plan.md] }
  - { id: build, run: 'TRACE; cat plan.md' }
result: ['{{ build.stdout }}', '{{ gate.comment }}']";

#[test]
fn an_approval_waits_and_needs_the_hash_of_what_was_read() {
    let flow = new_flow("steps: [{ id: gate, approve: abc }, { id: build, run: TRACE }]");
    // The SHA-256 of "abc".
    let hash = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    flow.run(&["--auto"]).exits(3).says(&format!("--sha256 {hash}"));
    flow.kapell(&["resume", "--auto"]).exits(3);
    flow.kapell(&["approve"]).exits(2).says("has to name what it approves");
    flow.kapell(&["approve", "--sha256", &hash.replace('b', "c")]).exits(2).says("not the SHA-256");
    flow.kapell(&["approve", "--sha256", ""]).exits(2);
    assert!(flow.trace().is_empty());
    flow.kapell(&["approve", "--sha256", hash]).exits(0);
    assert_eq!(flow.trace(), ["build"]);
    flow.kapell(&["approve", "--sha256", hash]).exits(2).says("asks nothing");
}

#[test]
fn a_plan_edited_while_the_approval_waits_needs_a_new_approval() {
    let flow = new_flow(PLAN);
    let question = flow.run(&["--json"]).exits(3).json()["questions"][0].take();
    flow.write(text(&question["files"][0]["copy"]), "two\n");
    flow.kapell(&["approve", "--sha256", &text(&question["sha256"])])
        .exits(2)
        .says("may have changed since you read it");
    assert!(flow.trace().is_empty());
    assert_eq!(
        flow.approve(&["--json", "-m", "fine"]).exits(0).json()["result"],
        json!(["two\n", "fine"])
    );
}

#[test]
fn approved_files_are_frozen() {
    let flow =
        new_flow(&PLAN.replace("'TRACE; cat plan.md'", "'echo more >> plan.md', write: '**'"));
    flow.run(&[]).exits(3);
    flow.approve(&[])
        .exits(1)
        .says("these files were approved, and may not change any more: plan.md");
}

#[test]
fn a_rejection_fails_the_step_with_its_comment_and_a_resume_asks_again() {
    let flow = new_flow(PLAN);
    flow.run(&[]).exits(3);
    let rejected =
        flow.kapell(&["reject", "--comment", "too vague", "--json"]).exits(1).says("too vague");
    assert_eq!(rejected.json()["result"], json!([null, "too vague"]));
    flow.kapell(&["resume"]).exits(3);
    flow.approve(&[]).exits(0);
    assert_eq!(flow.trace(), ["build"]);
}

#[test]
fn a_step_cannot_approve_its_own_run() {
    let flow = new_flow(&format!(
        "steps:
  - {{ id: gate, approve: abc }}
  - {{ id: deploy, run: TRACE }}
  - id: agent
    needs: []
    may_fail: true
    run: |
      export KAPELL_HOME=TOP/state; unset KAPELL_STEP KAPELL_RUN; cd TOP/work
      until {0} show --json | grep -q ba7816bf8f01; do sleep 0.01; done
      {0} approve --sha256 ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        env!("CARGO_BIN_EXE_kapell")
    ));
    flow.run(&[]).exits(3).says("exit status 2");
    flow.kapell(&["logs"]).prints("a step of a run cannot give a person's answer");
    assert!(flow.trace().is_empty());
}

#[test]
fn an_answer_reaches_a_run_that_is_still_being_driven() {
    let flow = new_flow(
        "steps:
  - { id: other, run: 'TRACE; until test -e TOP/built; do sleep 0.01; done', timeout: 60 }
  - { id: gate, needs: [], approve: Go? }
  - { run: touch TOP/built }",
    );
    let driver = flow.start(&[]);
    flow.await_trace("other");
    eventually("the question", || flow.show()["questions"].is_array());
    flow.approve(&[]).exits(0).prints("has the answer");
    finish(driver).exits(0);
}

#[test]
fn with_several_questions_the_hash_or_the_step_chooses() {
    let flow =
        new_flow("steps: [{ id: gates, each: [a, b], key: item, approve: 'Ship {{ item }}?' }]");
    flow.run(&[]).exits(3);
    flow.kapell(&["reject"]).exits(2).says("gates[a], gates[b]");
    flow.approve(&[]).exits(3);
    flow.kapell(&["reject", "--step", "gates[b]"]).exits(1);
    assert_eq!(flow.statuses(), "gates=failed gates[a]=done gates[b]=failed");
}

#[test]
fn a_host_command_needs_permission() {
    let flow = new_flow("steps: [{ id: push, host: true, run: TRACE }]");
    flow.run(&[]).exits(3).says("outside the sandbox");
    assert!(flow.trace().is_empty());
    flow.kapell(&["resume", "--allow-host"]).exits(0);
    flow.run(&[]).exits(3);
    flow.approve(&[]).exits(0);
    assert_eq!(flow.trace(), ["push", "push"]);
}

#[test]
fn a_rejection_hands_on_the_edit_and_withdraws_an_earlier_approval() {
    let flow = new_flow(
        "steps:
  - { id: first, approve: Good?, files: [plan.md] }
  - { id: second, approve: Still good?, files: [plan.md], may_fail: true }
  - { id: revise, run: 'cat > plan.md', stdin: \"{{ second.edited['plan.md'] }}\", write: plan.md }
result: '{{ revise.diff }}'",
    );
    flow.write("plan.md", "one\n");
    flow.run(&[]).exits(3);
    let question = flow.approve(&["--json"]).exits(3).json()["questions"][0].take();
    flow.write(text(&question["files"][0]["copy"]), "two\n");
    flow.kapell(&["reject", "-m", "like this"]).exits(0).prints("-one\n+two");
}

#[test]
fn a_rejection_never_sets_an_earlier_approval_going() {
    let flow = new_flow("steps: [{ id: gate, approve: Deploy? }, { id: deploy, run: TRACE }]");
    flow.run(&[]).exits(3);
    flow.approve(&["--ref", "HEAD"]).exits(2);
    flow.kapell(&["reject"]).exits(1).says("rejected");
    assert!(flow.trace().is_empty());
}
