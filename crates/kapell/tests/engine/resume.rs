//! What a resume does again, and what it never does.

use serde_json::json;

use crate::new_flow;

#[test]
fn a_resume_tries_again_only_what_failed_and_what_ran_in_spite_of_it() {
    let flow = new_flow(
        "steps:
  - { id: tolerated, run: 'TRACE; false', may_fail: true }
  - { id: work, each: [a, b, c], key: item, jobs: 1, env: { ME: '{{ item }}' }, run: 'TRACE; test $ME != b -o -e TOP/go' }
  - { id: answer, always: true, run: TRACE }",
    );
    flow.run(&[]).exits(1);
    flow.kapell(&["resume", "--dry-run"]).exits(0).prints("work[b]");
    flow.touch("go");
    flow.kapell(&["resume"]).exits(0);
    flow.kapell(&["resume"]).exits(0);
    assert_eq!(
        flow.trace(),
        ["tolerated", "work[a]", "work[b]", "work[c]", "answer", "work[b]", "answer"]
    );
}

#[test]
fn after_the_workflow_is_fixed_a_reload_does_not_replay_the_old_error() {
    let broken = "steps:
  - { id: slow, run: TRACE }
  - { id: broken, run: 'TRACE; exit 9' }
  - { id: last, run: TRACE }";
    let flow = new_flow(broken);
    flow.run(&[]).exits(1);
    flow.edit(&broken.replace("exit 9", "true"));
    flow.kapell(&["resume"]).exits(1).says("`resume --reload` uses the edit");
    flow.kapell(&["resume", "--reload"]).exits(0);
    assert_eq!(flow.trace(), ["slow", "broken", "broken", "broken", "last"]);
}

#[test]
fn a_reload_redoes_edited_steps_and_what_waits_for_them() {
    let first = "steps:
  - { id: a, run: 'TRACE; echo a > out', write: out }
  - { id: b, run: 'TRACE; cat >> out', stdin: ./b.md, write: out }
  - { id: c, run: 'TRACE; cat out' }
  - { id: d, needs: [], each: [x], timeout: 60, call: files.read, with: { path: b.md } }
result: '{{ c.stdout }}'";
    let flow = new_flow(first);
    flow.write("b.md", "old\n");
    assert_eq!(flow.result(0), "a\nold\n");
    flow.write("b.md", "new\n");
    flow.edit(
        &first
            .replace("timeout: 60", "timeout: 90")
            .replace("steps:\n", "inputs: { extra: { type: int, default: 1 } }\nsteps:\n"),
    );
    assert_eq!(
        flow.kapell(&["resume", "--reload", "--json"]).exits(0).json()["result"],
        "a\nnew\n"
    );
    assert_eq!(flow.trace(), ["a", "b", "c", "b", "c"]);
    assert_eq!(
        flow.events()
            .iter()
            .filter(|event| event["event"] == "started" && event["step"] == "d[0]")
            .count(),
        1
    );

    flow.edit(&first.replace("result: '{{ c.stdout }}'", "result: ['{{ c.code }}']"));
    assert_eq!(
        flow.kapell(&["resume", "--reload", "--json"]).exits(0).json()["result"],
        json!([0])
    );
    flow.edit("steps: [{ run: x, neds: [] }]");
    flow.kapell(&["resume", "--reload"]).exits(2).says("neds");
    flow.kapell(&["resume", "--from", "c"]).exits(0);
    assert_eq!(flow.trace(), ["a", "b", "c", "b", "c", "c"]);
}

#[test]
fn a_reload_asks_again_for_an_approval_whose_text_changed() {
    let first = "steps: [{ id: plan, run: [echo, small] }, { approve: '{{ plan.stdout }}' }, { run: 'false' }]";
    let flow = new_flow(first);
    flow.run(&[]).exits(3);
    let old = flow.sha256();
    flow.approve(&[]).exits(1);
    flow.edit(&first.replace("'false'", "'exit 2'"));
    flow.kapell(&["resume", "--reload"]).exits(1);
    flow.edit(&first.replace("small", "large"));
    flow.kapell(&["resume", "--reload"]).exits(3);
    flow.kapell(&["approve", "--sha256", &old]).exits(2);
}

#[test]
fn a_loop_that_ran_out_gets_as_many_rounds_again() {
    let flow = new_flow(
        "steps: [{ id: tries, loop: 2, until: round == 3, steps: [{ id: go, run: TRACE }] }]",
    );
    flow.run(&[]).exits(1);
    flow.kapell(&["resume"]).exits(0);
    assert_eq!(flow.trace(), ["tries[1].go", "tries[2].go", "tries[3].go"]);
}

#[test]
fn a_resume_uses_the_stored_workflow_and_the_files_that_the_run_began_with() {
    let flow = new_flow(
        "steps: [{ id: read, run: 'test -e TOP/go; cat - data', stdin: ./in.md }]\nresult: '{{ read.stdout }}'",
    );
    flow.write("in.md", "prompt ");
    flow.write("data", "then");
    flow.run(&[]).exits(1);
    for file in ["flow.yaml", "in.md"] {
        std::fs::remove_file(flow.dir.join(file)).unwrap();
    }
    flow.write("data", "now");
    flow.touch("go");
    assert_eq!(flow.kapell(&["resume", "--json"]).exits(0).json()["result"], "prompt then");
}

#[test]
fn a_reload_that_moves_an_outward_action_still_asks_before_repeating_it() {
    let steps = |first: &str, last: &str| {
        format!(
            "steps: [{first}{{ host: true, run: echo sent >> TOP/trace }}, {{ run: '{last}' }}]"
        )
    };
    let flow = new_flow(&steps("", "false"));
    flow.run(&["--allow-host"]).exits(1);
    flow.edit(&steps("{ run: 'true' }, ", "true"));
    flow.kapell(&["resume", "--reload"]).exits(3).says("may already have had its effect");
    flow.approve(&["--already-done"]).exits(0);
    assert_eq!(flow.trace(), ["sent"]);

    // Asking for the same thing twice is no repetition.
    let twice = new_flow("steps: [{ each: [1, 2], host: true, run: echo sent >> TOP/trace }]");
    twice.run(&["--allow-host"]).exits(0);
}
