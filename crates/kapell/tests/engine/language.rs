//! Order, outcomes, `each`, `loop`, `use` and `stop`.

use kapell_testkit::flow::finish;
use serde_json::json;

use crate::new_flow;

#[test]
fn a_command_that_exits_1_fails_the_run_and_blocks_what_is_behind_it() {
    let flow = new_flow(
        "steps:
  - { id: test, run: 'echo broken >&2; false; echo unreached' }
  - { id: tidy, always: true, run: TRACE }
  - { id: deploy, run: TRACE }
  - { id: lint, needs: [], run: 'true' }
result: { code: '{{ test.code }}', out: '{{ test.stdout }}', deploy: '{{ deploy.status }}' }",
    );
    let ran = flow.run(&["--json"]).exits(1).says("test: exit status 1").says("broken");
    assert_eq!(ran.json()["status"], "failed");
    assert_eq!(ran.json()["result"], json!({ "code": 1, "out": "", "deploy": "blocked" }));
    assert_eq!(flow.statuses(), "test=failed tidy=done deploy=blocked lint=done");
    assert_eq!(flow.trace(), ["tidy"]);
}

#[test]
fn may_fail_if_and_expect() {
    let flow = new_flow(
        "steps:
  - { id: flaky, run: exit 7, may_fail: true }
  - { id: skipped, if: flaky.ok, run: TRACE }
  - { id: fussy, run: [echo, no], expect: \"this.stdout == 'yes'\", may_fail: true }
  - { id: last, run: [echo, '{{ skipped.stdout }}|{{ flaky.code }}|{{ fussy.ok }}'] }
result: ['{{ skipped.status }}', '{{ fussy.error }}', '{{ last.stdout }}']",
    );
    assert_eq!(flow.result(0), json!(["skipped", "expected `this.stdout == 'yes'`", "|7|false\n"]));
    assert!(flow.trace().is_empty());
}

#[test]
fn unmet_is_the_error_of_an_expect_or_an_until() {
    let flow = new_flow(
        "steps:
  - { id: first, run: [printf, one] }
  - id: fussy
    run: [printf, two]
    expect: this.stdout == 'yes'
    unmet: '{{ first.stdout }}, then {{ this.stdout }}'
    may_fail: true
  - id: spent
    loop: 2
    until: 'false'
    unmet: '{{ this.rounds | length }} rounds, the last {{ this.say.stdout }}'
    may_fail: true
    steps: [{ id: say, run: [printf, '{{ round }}'] }]
  - { id: stuck, loop: 3, until: 'false', stalled: \"'no change'\", unmet: red, may_fail: true, steps: [run: 'true'] }
  - { id: fine, run: 'true', expect: this.ok, unmet: never }
result: ['{{ fussy.error }}', '{{ spent.error }}', '{{ stuck.error }}', '{{ fine.error }}']",
    );
    let stuck = "red; it stopped improving in round 1: no change";
    assert_eq!(flow.result(0), json!(["one, then two", "2 rounds, the last 2", stuck, null]));
    flow.edit("steps: [{ run: 'true', unmet: why }]");
    flow.run(&[]).exits(2).says("so the step needs one");
}

#[test]
fn check_and_run_both_refuse_a_misspelt_repo() {
    let flow = new_flow("steps:\n  - run: 'true'\n    repo: paymnets");
    flow.repo("payments", &[("a.txt", "")]);
    flow.repo("orders", &[("a.txt", "")]);
    for command in ["check", "run"] {
        let ran = flow.kapell(&[command, "flow.yaml"]).exits(2);
        let said = ran.stdout + &ran.stderr;
        assert!(
            said.contains("did you mean `payments`?") && said.contains("flow.yaml:3:11"),
            "{said}"
        );
    }
    flow.edit("steps: [{ run: 'true', repo: payments }]");
    flow.kapell(&["check", "flow.yaml"]).exits(0);
}

#[test]
fn may_fail_on_a_block_does_not_cover_a_failure_outside_it() {
    let flow = new_flow(
        "steps:
  - { id: gate, run: 'false' }
  - { id: block, needs: [], may_fail: true, steps: [{ id: inner, needs: [gate], run: TRACE }] }
  - { id: deploy, run: TRACE }",
    );
    flow.run(&[]).exits(1);
    assert!(flow.trace().is_empty());
}

#[test]
fn a_slow_step_holds_up_no_unrelated_branch() {
    // `slow` ends only once the third step of the other branch has run, inside a block that later reads `slow`.
    let flow = new_flow(
        "steps:
  - { id: slow, run: 'until test -e TOP/go; do sleep 0.01; done', timeout: 60 }
  - { id: one, needs: [], run: 'true' }
  - { id: two, run: 'true' }
  - id: block
    steps:
      - { id: three, run: touch TOP/go }
      - { id: joined, run: [echo, '{{ slow.code }}'] }
result: '{{ block.joined.stdout }}'",
    );
    assert_eq!(flow.result(0), "0\n");
}

#[test]
fn items_wait_for_their_keys_and_come_back_in_input_order() {
    let flow = new_flow(
        "inputs:
  tasks: [{ id: string, after: [string] }]
steps:
  - id: work
    each: inputs.tasks
    key: item.id
    after: item.after
    run: [printf, '%s(%s)', '{{ item.id }}', '{% for key in deps %}{{ deps[key].stdout }}{% endfor %}']
result: \"{{ work.items | map(attribute='stdout') | list }}\"",
    );
    let tasks = "tasks=[{id: c, after: [a, b]}, {id: b, after: [a]}, {id: a, after: []}]";
    assert_eq!(
        flow.run(&["--json", "--input", tasks]).exits(0).json()["result"],
        json!(["c(a()b(a()))", "b(a())", "a()"])
    );
    for (tasks, error) in [
        (
            "[{id: a, after: [b]}, {id: b, after: [a]}]",
            "these items wait for each other: a -> b -> a",
        ),
        ("[{id: a, after: []}, {id: a, after: []}]", "two items have the key `a`"),
        (
            "[{id: api, after: []}, {id: b, after: [apy]}]",
            "unknown item `apy`; did you mean `api`?",
        ),
    ] {
        flow.run(&["--input", &format!("tasks={tasks}")]).exits(1).says(error);
    }
}

#[test]
fn a_failed_item_blocks_only_the_items_that_wait_for_it() {
    let flow = new_flow(
        "steps:
  - id: work
    each: [{ k: bad, w: [] }, { k: behind, w: [bad] }, { k: free, w: [] }]
    key: item.k
    after: item.w
    run: [test, '{{ item.k }}', '!=', bad]
result: \"{% for item in work.items %}{{ item.key }}={{ item.status }} {% endfor %}\"",
    );
    assert_eq!(flow.result(1), "bad=failed behind=blocked free=done ");
}

#[test]
fn jobs_limits_how_many_items_run_at_once_and_lets_that_many() {
    // Each item waits until a second one runs beside it, and fails if it ever sees a third.
    let flow = new_flow(
        "steps:
  - each: [a, b, c, d]
    key: item
    jobs: 2
    timeout: 60
    env: { ME: '{{ item }}', PAIR: \"{{ 'ab' if item in 'ab' else 'cd' }}\" }
    run: |
      mkdir -p TOP/on TOP/$PAIR; touch TOP/on/$ME TOP/$PAIR/$ME
      until test $(ls TOP/$PAIR | wc -l) = 2; do sleep 0.01; done
      test $(ls TOP/on | wc -l) -le 2; rm TOP/on/$ME",
    );
    flow.run(&[]).exits(0);
}

#[test]
fn a_nested_each_reads_both_items() {
    let flow = new_flow(
        "steps:
  - id: rows
    each: [a, b]
    as: row
    steps:
      - { id: cells, each: [1, 2], run: [printf, '{{ row }}{{ item }}'] }
result: '{% for row in rows.items %}{% for cell in row.cells.items %}{{ cell.stdout }} {% endfor %}{% endfor %}'",
    );
    assert_eq!(flow.result(0), "a1 a2 b1 b2 ");
}

#[test]
fn a_loop_binds_round_previous_and_earlier() {
    let flow = new_flow(
        "inputs: { most: { type: 1..9, default: 5 } }
steps:
  - id: count
    loop: '{{ inputs.most }}'
    until: round == 3
    steps:
      - { id: say, run: [printf, '{{ previous.say.stdout }}{{ round }}:{{ earlier | length }} '] }
result: ['{{ count.say.stdout }}', '{{ count.rounds | length }}']",
    );
    assert_eq!(flow.result(0), json!(["1:0 2:1 3:2 ", 3]));
    let short = flow
        .run(&["--json", "--input", "most=2"])
        .exits(1)
        .says("`round == 3` was not met in 2 rounds");
    assert_eq!(short.json()["result"], json!(["1:0 2:1 ", 2]));
}

#[test]
fn use_passes_typed_inputs_and_gives_the_result() {
    let flow = new_flow(
        "steps:
  - { id: first, use: ./parts/greet.yaml, with: { name: Ada } }
  - { id: second, use: shared, with: { times: '{{ first.length }}' } }
result: ['{{ first.text }}', '{{ second.value }}']",
    );
    flow.write("parts/say.md", "{% include './word.md' %}, {{ inputs.name }}");
    flow.write("parts/word.md", "{{ inputs.word }}");
    flow.write(
        "parts/greet.yaml",
        "inputs: { name: string, word: { type: hello|bye, default: hello } }
steps: [{ id: say, run: [cat], stdin: ./say.md }]
result: { text: '{{ say.stdout }}', length: '{{ say.stdout | length }}' }",
    );
    flow.write(
        ".kapell/workflows/shared.yaml",
        "inputs: { times: int }\nsteps: [{ run: 'true' }]\nresult: '{{ inputs.times * 2 }}'",
    );
    assert_eq!(flow.result(0), json!(["hello, Ada", 20]));
}

#[test]
fn stop_ends_the_run_and_the_report_is_still_rendered() {
    let flow = new_flow(
        "steps:
  - { id: long, run: 'TRACE; sleep 600' }
  - id: cycle
    needs: []
    loop: 5
    steps:
      - { id: look, run: 'until test -s TOP/trace; do sleep 0.01; done; echo seen' }
      - { if: round == 2, stop: 'nothing qualified in round {{ round }}' }
  - { id: after, always: true, run: TRACE }
report: '{{ cycle.rounds | length }} rounds, {{ cycle.look.stdout }}'",
    );
    flow.run(&[]).exits(1).prints("2 rounds, seen").says("stopped: nothing qualified in round 2");
    assert_eq!(flow.trace(), ["long"]);
    assert_eq!(flow.show()["status"], "stopped");
}

#[test]
fn timeouts_cover_a_step_a_block_and_the_run() {
    let flow = new_flow(
        "steps:
  - { id: step, run: 'echo begun; sleep 600', timeout: 1s, may_fail: true }
  - { id: block, needs: [], timeout: 0.2, may_fail: true, steps: [{ id: a, run: sleep 600 }, { id: b, run: TRACE }] }
result: ['{{ step.error }}', '{{ step.stdout }}', '{{ block.error }}', '{{ block.b.status }}']",
    );
    assert_eq!(
        flow.result(0),
        json!(["timed out after 1s", "begun\n", "timed out after 200ms", "cancelled"])
    );
    flow.edit("steps: [{ run: 'test -e TOP/go || sleep 600' }]");
    finish(flow.start(&["--timeout", "200ms"])).exits(1).says("timed out after 200ms");
}

#[test]
fn a_loop_that_stalls_ends_early_and_a_resume_overrules_that() {
    let flow = new_flow(
        "steps:
  - id: tries
    loop: 5
    until: round == 4
    stalled: round == 2 and 'it is stuck'
    steps: [{ id: work, run: TRACE }]
result: '{{ [tries.rounds, none, tries.rounds] | flatten | length }}'",
    );
    flow.run(&[]).exits(1).says("it stopped improving in round 2: it is stuck");
    assert_eq!(flow.trace().len(), 2);
    assert_eq!(flow.kapell(&["resume", "--json"]).exits(0).json()["result"], 8);
    assert_eq!(flow.trace().len(), 4);
}

#[test]
fn described_steps_make_a_to_do_list() {
    let flow = new_flow(
        "steps:
  - { description: Look, run: 'true' }
  - { stop: Nothing to do }
  - { description: Act, run: 'true' }",
    );
    flow.run(&[]).exits(1).says("[ ] Look\n[ ] Act").says("[>] Look").says("[x] Look\n[-] Act");
}
