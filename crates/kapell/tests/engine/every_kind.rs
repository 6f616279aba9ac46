//! A workflow with every kind of step, and the test that kills it at each journal write.

use std::collections::BTreeSet;

use kapell_testkit::Ran;
use kapell_testkit::flow::{Flow, text};
use serde_json::{Value, json};

pub const WORKFLOW: &str = "name: every-kind
steps:
  - id: plan
    agent: Plan the edits
    session: planner
    output: { edits: [{ id: string, after: [string] }] }
  - { id: gate, approve: '{{ plan.edits }}' }
  - id: build
    each: plan.edits
    key: item.id
    after: item.after
    steps:
      - id: attempt
        loop: 3
        until: test.ok
        undo: true
        steps:
          - { id: edit, run: 'TRACE; echo $LINE >> $FILE', env: { LINE: '{{ round }}', FILE: '{{ item.id }}' }, write: '{{ item.id }}' }
          - { id: test, run: 'TRACE; grep -q 2 $FILE', env: { FILE: '{{ item.id }}' }, may_fail: true }
  - { id: skipped, if: not build.diff, run: TRACE }
  - { id: inner, use: ./inner.yaml, with: { path: c } }
  - { id: review, agent: 'Review {{ inner.text }}', session: planner }
  - { stop: That is all }
result: { text: '{{ inner.text }}', review: '{{ review.text }}', diff: '{{ build.diff }}', rounds: '{{ build.items[0].attempt.rounds | length }}' }";

const INNER: &str = "inputs: { path: string }
steps:
  - { id: read, call: files.read, with: { path: '{{ inputs.path }}' } }
  - { id: all, run: 'TRACE; cat a b' }
result: { text: '{{ all.stdout }}{{ read.text }}' }";

pub fn plan() -> Value {
    json!({ "edits": [{ "id": "a", "after": [] }, { "id": "b", "after": [] }, { "id": "c", "after": ["a"] }] })
}

pub fn lay_out(flow: &Flow) {
    flow.write(
        "inner.yaml",
        INNER.replace("TRACE", &format!("echo $KAPELL_STEP >> {}/trace", flow.top.display())),
    );
}

/// Kills a fresh run before or after each write in turn, resumes it, and compares it with one that was left alone.
pub fn survives_a_kill_at_every_write(fresh: impl Fn() -> Flow + Sync, args: &[&str]) {
    let start = [&["run", "flow.yaml", "--no-sandbox", "--json"], args].concat();
    let whole = fresh();
    whole.kapell(&start).exits(3);
    let expected = whole.approve(&["--json"]).exits(1).json()["result"].take();
    assert_eq!(
        (&expected["text"], &expected["review"], &expected["rounds"]),
        (&json!("2\n2\n2\n"), &json!("fine"), &json!(2))
    );

    // A run has two drivers, one before its approval and one after.
    let kills = |second_driver: bool, points: std::iter::StepBy<std::ops::RangeFrom<u32>>| {
        let killed = points.take_while(|point| {
            let flow = fresh();
            let hash;
            let mut args = start.clone();
            if second_driver {
                flow.kapell(&start).exits(3);
                hash = flow.sha256();
                args = vec!["approve", "--sha256", &hash];
            }
            let ran = Ran::from(
                flow.command(&args)
                    .env("KAPELL_CRASH_AT", point.to_string())
                    .output()
                    .expect("kapell starts"),
            );
            if ran.code.is_none() {
                recovers(&flow, &expected, second_driver, *point);
            }
            ran.code.is_none()
        });
        killed.count()
    };
    let counts = std::thread::scope(|scope| {
        let before = scope.spawn(|| kills(false, (0..).step_by(2)) + kills(true, (0..).step_by(2)));
        kills(false, (1..).step_by(2))
            + kills(true, (1..).step_by(2))
            + before.join().expect("every kill is survived")
    });
    assert!(counts >= 30, "only {counts} kills");
}

fn recovers(flow: &Flow, expected: &Value, approved: bool, point: u32) {
    if !approved && point == 0 {
        flow.kapell(&["resume"]).exits(2).says("stopped before it began");
        return;
    }
    let events = flow.events();
    let steps_of = |events: &[Value], kind: &str| -> Vec<String> {
        events
            .iter()
            .filter(|event| event["event"] == kind && event["phase"] != "leave")
            .map(|event| text(&event["step"]))
            .collect()
    };
    let finished: BTreeSet<String> = steps_of(&events, "recorded").into_iter().collect();
    let traced = flow.trace().len();
    let had_ended = flow.show()["status"] == "stopped";

    // After the end, a resume would rightly try the `stop` again.
    let mut ran = flow.kapell(&[if had_ended { "show" } else { "resume" }, "--json"]);
    if !approved {
        ran.exits(3);
        ran = flow.approve(&["--json"]);
    }
    assert_eq!(
        (&ran.json()["status"], &ran.json()["result"]),
        (&json!("stopped"), expected),
        "at point {point}: {}",
        ran.stderr
    );
    let since =
        [flow.trace()[traced..].to_vec(), steps_of(&flow.events()[events.len()..], "started")]
            .concat();
    let repeated: Vec<_> = since.iter().filter(|step| finished.contains(*step)).collect();
    assert!(repeated.is_empty(), "at point {point}, {repeated:?} had finished");
}
