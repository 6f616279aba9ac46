use kapell_testkit::flow::{Flow, eventually, text};
use kapell_testkit::served::Served;
use serde_json::{Value, json};

use crate::scratch;

const HOLD: &str = "TRACE; until [ -e TOP/go ]; do sleep 0.02; done";

/// Runs the workflow until it exits with `code`, and serves it.
fn serve(workflow: &str, args: &[&str], code: i32) -> (Flow, Served, String) {
    let flow = Flow::new(scratch(), &workflow.replace("HOLD", HOLD));
    let run = text(&flow.run(&[&["--json"], args].concat()).exits(code).json()["run"]);
    let served = Served::start(&flow, &[]);
    (flow, served, run)
}

fn since(served: &Served, run: &str, earlier: &Value) -> Value {
    let (epoch, revision) = (&earlier["cursor"]["epoch"], &earlier["cursor"]["revision"]);
    served.get(&format!("runs/{run}?epoch={epoch}&revision={revision}")).is(200).json()
}

fn names(news: &Value) -> Vec<String> {
    news["run"]["steps"]
        .as_array()
        .expect("a list")
        .iter()
        .map(|step| text(&step["step"]))
        .collect()
}

#[test]
fn following_reads_and_sends_only_what_is_new() {
    let workflow = "steps: [{ id: first, run: echo early }, { id: hold, run: 'HOLD' }, { id: last, run: echo late }]";
    let (flow, served, run) = serve(workflow, &["--detach"], 0);
    eventually("the hold", || served.await_run(&run, "running")["steps"][1]["status"] == "running");
    let whole = served.get(&format!("runs/{run}")).is(200).json();
    assert_eq!((&whole["whole"], names(&whole).len()), (&json!(true), 3));
    assert_eq!(since(&served, &run, &whole)["run"], Value::Null);
    let log = served.get(&format!("runs/{run}/log")).is(200).says("early").json();

    // Every row is checked as it is read, so whoever read this one again would fail.
    let journal = rusqlite::Connection::open(flow.run_folder().join("journal.db")).unwrap();
    journal.execute("UPDATE log SET json = json || ' ' WHERE seq = 1", []).unwrap();
    flow.kapell(&["show"]).says("damaged");
    flow.touch("go");
    served.await_run(&run, "done");
    let news = since(&served, &run, &whole);
    assert_eq!((&news["whole"], names(&news)), (&json!(false), vec!["hold".into(), "last".into()]));
    let rest = served.get(&format!("runs/{run}/log?from={}", log["next"])).is(200).says("late");
    assert!(!rest.body.contains("early"));
}

#[test]
fn steps_say_what_they_wait_for() {
    let workflow = "steps:
      - { id: a, run: 'true' }
      - id: build
        needs: []
        each: [{ id: x, after: [y] }, { id: y, after: [] }]
        key: item.id
        after: item.after
        steps:
          - { id: twice, loop: 2, steps: [{ id: read, run: [echo, '{{ a.code }}'] }] }";
    let (_flow, served, run) = serve(workflow, &[], 0);
    let shown = served.await_run(&run, "done");
    let placed = |name: &str| {
        let step =
            shown["steps"].as_array().unwrap().iter().find(|step| step["step"] == name).unwrap();
        json!([step["parent"], step["waits_for"]])
    };
    assert_eq!(placed("build"), json!(["", []]));
    assert_eq!(placed("build[x]"), json!(["build", ["build[y]"]]));
    assert_eq!(placed("build[y].twice[2]"), json!(["build[y].twice", ["build[y].twice[1]"]]));
    assert_eq!(placed("build[x].twice[1].read"), json!(["build[x].twice[1]", ["a"]]));
}

#[test]
fn an_approval_binds_what_was_shown_and_its_run_outlives_the_server() {
    let workflow = "steps:
      - { id: draft, run: 'echo one > plan.md', write: plan.md }
      - { id: gate, approve: Build it?, files: [plan.md] }
      - { id: build, run: 'HOLD; cat plan.md' }\nresult: ['{{ build.stdout }}', '{{ gate.comment }}']";
    let (flow, served, run) = serve(workflow, &[], 3);
    let first = served.get(&format!("runs/{run}")).is(200).json();
    let asked = &first["run"]["questions"][0];
    let approve = |question: &Value| {
        let answer = json!({"step": "gate", "sha256": question["sha256"], "verdict": "approved", "comment": "fine"});
        served.post(&format!("runs/{run}/answer"), &answer)
    };
    let files = |question: &Value| {
        served.get(&format!("runs/{run}/files?step=gate&sha256={}", text(&question["sha256"])))
    };
    assert_eq!(files(asked).is(200).json(), json!([{"path": "plan.md", "text": "one\n"}]));
    served.get(&format!("runs/{run}/diff")).is(200).says("+one");

    flow.write(text(&asked["files"][0]["copy"]), "two\n");
    approve(asked).is(400).says("may have changed since you read it");
    approve(&json!({"sha256": ""})).is(400);
    files(asked).is(400);
    let edited = since(&served, &run, &first)["run"]["questions"][0].take();
    files(&edited).is(200).says("two");
    approve(&edited).is(200);

    flow.await_trace("build");
    drop(served);
    flow.touch("go");
    eventually("the end", || flow.show()["status"] == "done");
    assert_eq!(flow.show()["result"], json!(["two\n", "fine"]));
}

#[test]
fn a_run_can_be_rejected_resumed_and_cancelled() {
    let (flow, served, run) =
        serve("steps: [{ id: gate, approve: Go? }, { id: hold, run: 'HOLD' }]", &[], 3);
    let act = |action: &str, body: Value| served.post(&format!("runs/{run}/{action}"), &body);
    let answer = |verdict: &str| json!({"step": "gate", "sha256": flow.sha256(), "verdict": verdict, "comment": "Split it"});
    let at_rest = |status: &str| {
        served.await_run(&run, status);
        // The driver lets go of the run a moment after it has said how it ended.
        flow.kapell(&["logs", "--follow"]).exits(0);
        flow.show()
    };
    act("answer", answer("rejected")).is(200);
    assert!(text(&at_rest("failed")["error"]).contains("Split it"));

    act("resume", json!({"allow_host": true})).is(422);
    act("resume", json!({"budget": "lots"})).is(400).says("is not a budget");
    act("resume", json!({"budget": "$5"})).is(200);
    assert_eq!(at_rest("waiting")["options"]["budget"], json!({"dollars": 5.0}));
    act("cancel", json!({})).is(200);
    at_rest("cancelled");

    act("resume", json!({})).is(200);
    at_rest("waiting");
    act("answer", answer("approved")).is(200);
    flow.await_trace("hold");
    act("cancel", json!({})).is(200);
    at_rest("cancelled");
    act("cancel", json!({})).is(400).says("has ended already");
    flow.kapell(&["gc", &run]).exits(0);
    served.get(&format!("runs/{run}")).is(400);
}

#[test]
fn a_report_carries_no_html_image_or_script_link() {
    let report = "<b>bold</b> ![shot](https://example.test/x) [go](javascript:run())";
    let (_flow, served, run) =
        serve(&format!("steps: [{{ run: 'true' }}]\nreport: '{report}'"), &[], 0);
    let pieces = served.get(&format!("runs/{run}")).is(200).json()["report"].take();
    let opened: Vec<_> =
        pieces.as_array().unwrap().iter().filter_map(|piece| piece.get("open")).collect();
    assert_eq!(json!(opened), json!([["p", ""], ["a", "https://example.test/x"], ["span", ""]]));
    assert_eq!(pieces[1], json!({"text": "<b>"}));
}

#[test]
fn a_block_stands_as_its_steps_do() {
    let workflow = "steps:
      - { id: all, each: [a, b], jobs: 1, steps: [{ id: hold, run: 'HOLD' }] }
      - { id: late, steps: [{ id: gate, approve: Go? }] }";
    let (flow, served, run) = serve(workflow, &["--detach"], 0);
    eventually("the hold", || flow.statuses().contains("hold=running"));
    assert!(
        flow.statuses()
            .starts_with("all=running all[0]=running all[0].hold=running all[1]=pending")
    );
    flow.touch("go");
    served.await_run(&run, "waiting");
    assert!(flow.statuses().ends_with("late=waiting late.gate=waiting"));
    served.get(&format!("runs/{run}/log?step=all[1].hold")).is(200).says("do sleep 0.02");
}
