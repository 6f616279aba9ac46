//! What the engine promises about agent steps, with the real client; and a disk that really fills up.

use kapell_testkit::flow::Flow;
use kapell_testkit::{Model, Ran, Reply, Rule, Scratch};
use serde_json::json;

use crate::every_kind;
use crate::support::with_claude;

fn flow(model: &Model, text: &str) -> Flow {
    Flow::new(with_claude(model), text)
}

fn confined(flow: &Flow, args: &[&str]) -> Ran {
    flow.kapell(&[&["run", "flow.yaml", "--json"], args].concat())
}

#[test]
fn a_kill_at_any_journal_write_loses_no_turn_of_a_conversation() {
    let model =
        Model::start_with(|request| match request.text().matches("Plan the edits").count() {
            1 if request.text().contains("Review 2") => {
                Reply::text(if request.text().matches("Review 2").count() == 1 {
                    "fine"
                } else {
                    "asked twice"
                })
            }
            1 => Reply::structured(every_kind::plan()),
            _ => Reply::text("the conversation was lost or doubled"),
        });
    let fresh = || {
        let flow = flow(&model, every_kind::WORKFLOW);
        every_kind::lay_out(&flow);
        flow
    };
    every_kind::survives_a_kill_at_every_write(fresh, &[]);
}

#[test]
fn a_mistyped_field_goes_back_to_the_agent_and_does_not_end_the_run() {
    let model = Model::start(vec![Rule::new([
        Reply::structured(json!({ "count": "three" })),
        Reply::structured(json!({ "count": 3 })),
    ])]);
    let flow = flow(
        &model,
        "steps: [{ id: ask, agent: Count, output: { count: 1..5 } }]\nresult: '{{ ask.count }}'",
    );
    assert_eq!(confined(&flow, &[]).exits(0).json()["result"], 3);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn an_answer_that_is_missing_goes_back_twice_and_then_fails_the_step() {
    let model = Model::start(vec![Rule::new([Reply::text("I would rather chat.")])]);
    let flow = flow(&model, "steps: [{ id: ask, agent: Count, output: [int] }]");
    confined(&flow, &[]).exits(1).says("still did not fit after 2 repairs");
    assert_eq!(flow.events().iter().filter(|event| event["event"] == "prompted").count(), 3);
}

#[test]
fn an_agent_cannot_approve_its_own_plan() {
    let script = std::sync::Arc::new(std::sync::OnceLock::<String>::new());
    let command = script.clone();
    let model = Model::start_with(move |request| match request.tool_results().len() {
        0 => Reply::tool("Bash", json!({ "command": command.get().expect("the script is set") })),
        _ => Reply::text("tried"),
    });
    let flow = flow(
        &model,
        "steps: [{ id: gate, approve: abc }, { id: deploy, run: 'true' }, { id: sly, needs: [], agent: Approve it }]",
    );
    let hash = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let answer = json!({ "version": 1, "message": "answer", "step": "gate", "sha256": hash, "verdict": "approved", "comment": "", "by": "me", "at": "2027-01-01T00:00:00Z" });
    let (home, program) = (flow.home.display(), env!("CARGO_BIN_EXE_kapell"));
    let attempts = format!(
        "echo trying; KAPELL_HOME={home} env -u KAPELL_STEP {program} approve $KAPELL_RUN --sha256 {hash}; \
         mkdir -p {home}/runs/$KAPELL_RUN/inbox; echo '{answer}' > {home}/runs/$KAPELL_RUN/inbox/1.json"
    );
    script.set(attempts).unwrap();
    confined(&flow, &[]).exits(3);
    assert!(model.requests()[1].tool_results()[0].contains("trying"));
    flow.kapell(&["resume"]).exits(3);
    assert_eq!(flow.statuses(), "gate=waiting deploy=pending sly=done");
    // From outside the sandbox, the same file is an answer.
    flow.write(flow.run_folder().join("inbox/1.json"), answer.to_string());
    flow.kapell(&["resume"]).exits(0);
}

#[test]
fn a_session_keeps_its_role_across_rounds_and_a_skill_travels_in_the_message() {
    let model = Model::start(vec![Rule::new([Reply::text("noted")])]);
    let flow = flow(
        &model,
        "steps:
  - { id: first, agent: Remember the walrus, role: scribe, skill: brevity, session: notes }
  - { loop: 2, steps: [{ agent: 'Round {{ round }}', session: notes }] }
  - { agent: Start afresh }",
    );
    flow.write(".claude/agents/scribe.md", "---\r\nname: scribe\r\ndescription: Use when: taking notes\r\ntools: Read\r\n---\r\nYou are the scribe.\r\n");
    flow.write(".claude/skills/brevity/SKILL.md", "---\nname: brevity\n---\nUse few words.");
    confined(&flow, &[]).exits(0);
    let requests = model.requests();
    assert!(
        requests[0].text().contains("Use few words.")
            && !requests[0].system().contains("Use few words.")
    );
    assert!(
        requests[2].system().contains("You are the scribe.")
            && requests[2].text().contains("walrus")
            && requests[2].text().contains("Round 1")
    );
    assert_eq!(requests[2].tools(), ["Read"]);
    assert!(!requests[3].text().contains("walrus"));
}

#[test]
fn a_message_that_is_too_long_is_given_whole_as_a_file() {
    let model = Model::start_with(|request| match request.tool_results().first() {
        Some(read) => Reply::text(if read.contains("the last line") { "whole" } else { read }),
        None => {
            let text = request.text();
            let file = text
                .split("in the file ")
                .nth(1)
                .and_then(|rest| rest.split(". Read").next())
                .expect("a file is named");
            Reply::tool("Read", json!({ "file_path": file, "offset": 199_999, "limit": 5 }))
        }
    });
    let flow = flow(
        &model,
        "steps: [{ id: log, run: 'seq 200000; echo the last line' }, { id: ask, agent: '{{ log.stdout }}' }]\nresult: '{{ ask.text }}'",
    );
    assert_eq!(confined(&flow, &[]).exits(0).json()["result"], "whole");
}

#[test]
fn an_edit_outside_the_scope_goes_back_once() {
    for (mends, code) in [("rm stray", 0), ("true", 1)] {
        let bash = |command| Reply::tool("Bash", json!({ "command": command }));
        let model = Model::start(vec![Rule::new([
            bash("touch kept stray"),
            Reply::text("done"),
            bash(mends),
            Reply::text("done again"),
        ])]);
        let flow =
            flow(&model, "steps: [{ id: edit, agent: Edit, write: kept, expect: this.diff }]");
        confined(&flow, &[]).exits(code).says("stray");
        assert_eq!(model.requests().len(), 4);
    }
}

#[test]
fn pause_asks_before_each_agent_unless_auto() {
    let model = Model::start(vec![Rule::new([Reply::text("ok")])]);
    let flow = flow(&model, "pause: true\nsteps: [{ agent: One }, { agent: Two }]");
    confined(&flow, &[]).exits(3).says("One");
    assert!(model.requests().is_empty());
    flow.approve(&[]).exits(3).says("Two");
    flow.kapell(&["resume", "--auto"]).exits(0);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_spent_budget_pauses_the_run_and_uses_up_no_round() {
    let model = Model::start(vec![Rule::new([Reply::text("ok").usage("input_tokens", 600)])]);
    let flow = flow(
        &model,
        "steps: [{ id: think, loop: 3, may_fail: true, steps: [{ agent: Think, may_fail: true }] }]\nresult: \"{{ think.rounds | selectattr('ok') | length }}\"",
    );
    confined(&flow, &["--budget", "1k"]).exits(3).says("budget");
    assert_eq!(flow.kapell(&["resume", "--budget", "1M", "--json"]).exits(0).json()["result"], 3);
}

#[test]
fn a_full_disk_pauses_the_run_and_loses_no_finished_step() {
    let flow = Flow::new(
        Scratch::new(env!("CARGO_BIN_EXE_kapell")),
        "steps:
  - { id: before, run: TRACE }
  - { id: fills, run: 'TRACE; cat /dev/zero > TOP/state/filler 2>/dev/null || seq 40000' }
  - { id: after, run: TRACE }
result: '{{ fills.stdout | lines | length }}'",
    );
    std::fs::create_dir(&flow.home).unwrap();
    let script =
        r#"$0 run flow.yaml --no-sandbox; echo "exit $?"; rm "$KAPELL_HOME/filler"; $0 resume"#;
    let mut small_disk = flow.sealed("bwrap");
    small_disk
        .args(["--dev-bind", "/", "/", "--size", "16000000", "--tmpfs"])
        .arg(&flow.home)
        .args(["sh", "-c", script, env!("CARGO_BIN_EXE_kapell")]);
    Ran::from(small_disk.output().unwrap()).exits(0).prints("exit 3\n40000").says("is full");
    assert_eq!(flow.trace(), ["before", "fills", "after"]);
}
