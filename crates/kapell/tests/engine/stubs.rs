//! Testing a workflow with no model.

use serde_json::json;

use crate::new_flow;

const WORKFLOW: &str = "steps:
  - { id: plan, agent: Plan, output: { files: [string] } }
  - { id: gate, approve: Go? }
  - id: build
    each: plan.files
    key: item
    loop: 3
    until: test.ok
    steps:
      - { id: edit, agent: 'Edit {{ item }} {{ previous.test.stderr }}', write: '{{ item }}', expect: this.diff }
      - { id: test, run: [make], may_fail: true }
  - { id: push, host: true, run: TRACE }
result: \"{{ build.items | map(attribute='rounds') | map('length') | list }}\"";

const STUBS: &str = "plan: { files: [a.rs, b.rs] }
gate:
build.edit: { text: done, diff: +x }
build.test: {}
build[b.rs][1].test: { code: 2, stderr: it is red }
push: pushed";

#[test]
fn stubs_drive_every_branch_and_prompts_are_still_rendered() {
    let flow = new_flow(WORKFLOW);
    flow.write("stubs.yaml", STUBS);
    assert_eq!(
        flow.run(&["--stubs", "stubs.yaml", "--json"]).exits(0).json()["result"],
        json!([1, 2])
    );
    flow.kapell(&["logs", "--step", "build[b.rs][2]"]).exits(0).prints("Edit b.rs it is red");
    assert!(flow.trace().is_empty());
}

#[test]
fn a_stub_is_held_against_its_step_and_no_agent_or_host_command_runs_without_one() {
    let flow = new_flow(WORKFLOW);
    for (from, to, code, message) in [
        ("plan:", "plna:", 2, "unknown step `plna`; did you mean `plan`?"),
        ("files: [a.rs, b.rs]", "files: 3", 2, "plan.files must be [string], not 3"),
        ("stderr:", "stder:", 2, "did you mean `stderr`?"),
        ("gate:", "gate: { error: too risky }", 1, "too risky"),
        ("push: pushed", "", 1, "it has no stub; add `push:`"),
        ("build.edit: { text: done, diff: +x }", "", 1, "add `build.edit:`"),
    ] {
        flow.write("stubs.yaml", STUBS.replace(from, to));
        flow.run(&["--stubs", "stubs.yaml", "--allow-host"]).exits(code).says(message);
    }
    assert!(flow.trace().is_empty());
}
