//! `runs`, `show`, `logs`, `gc`, `eject`, `schema`, `--dry-run`, `--detach` and settings.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use kapell_testkit::flow::{Flow, text};
use serde_json::{Value, json};

use crate::new_flow;

#[test]
fn a_dry_run_lists_the_steps_and_starts_nothing() {
    let flow = new_flow(
        "inputs: { deep: { type: bool, default: false } }\nsteps: [{ id: a, run: TRACE }, { id: b, if: inputs.deep, agent: Think }]",
    );
    flow.run(&["--dry-run"])
        .exits(0)
        .prints("b  agent: Think  (skipped with these inputs)")
        .prints("waits for a");
    assert!(flow.trace().is_empty());
    flow.kapell(&["runs"]).prints("no runs");
}

#[test]
fn a_detached_run_outlives_its_command_and_can_be_followed() {
    let flow = new_flow(
        "steps: [{ id: wait, run: 'until test -e TOP/go; do sleep 0.01; done; echo over', timeout: 60 }]",
    );
    let id = text(&flow.run(&["--detach", "--json"]).exits(0).json()["run"]);
    assert_eq!(flow.show()["status"], "running");
    let mut follower = flow
        .command(&["logs", &id[..4], "--follow", "--json"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut events = BufReader::new(follower.stdout.take().unwrap())
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    assert!(events.any(|event| event["event"] == "started"));
    flow.touch("go");
    let rest: Vec<Value> = events.collect();
    assert_eq!(rest[0]["gave"]["stdout"], "over\n");
    assert_eq!(rest.last().unwrap()["status"], "done");
    assert!(follower.wait().unwrap().success());
}

#[test]
fn a_run_is_named_by_a_prefix_or_by_being_the_only_one_meant() {
    let flow = new_flow(
        "inputs: { code: string }\nsteps: [{ id: end, run: 'exit $CODE', env: { CODE: '{{ inputs.code }}' } }]",
    );
    flow.kapell(&["resume"]).exits(2).says("has no runs");
    let failed = text(&flow.run(&["--json", "4"]).exits(1).json()["run"]);
    flow.run(&["0"]).exits(0);
    assert_eq!(flow.kapell(&["resume", "--json"]).exits(1).json()["run"], failed);
    flow.run(&["5"]).exits(1);
    flow.kapell(&["resume"]).exits(2).says("2 runs could be meant");
    flow.kapell(&["show", "zz"]).exits(2).says("there is no run `zz`");
    assert_eq!(
        flow.kapell(&["show", &failed[..8], "--step", "end", "--json"]).exits(0).json()["code"],
        4
    );
    let runs = flow.kapell(&["runs", "--json"]).json();
    assert_eq!(
        runs["runs"].as_array().unwrap().iter().map(|run| text(&run["title"])).collect::<Vec<_>>(),
        ["5", "0", "4"]
    );
    flow.kapell(&["-C", "../home", "runs"]).prints("no runs");
    flow.kapell(&["-C", "../home", "resume", &failed]).exits(1).says("exit status 4");
}

#[test]
fn gc_keeps_what_is_young_resumable_or_not_applied() {
    let flow = new_flow("");
    let ids =
        [("{ run: 'true' }", 0), ("{ approve: Go? }", 3), ("{ run: touch new, write: new }", 0)]
            .map(|(step, code)| {
                flow.edit(&format!("steps: [{step}]"));
                flow.run(&["--json"]).exits(code).json()["run"].take()
            });
    let gc = |args: &[&str]| flow.kapell(&[&["gc", "--json"], args].concat()).exits(0).json();
    assert_eq!(gc(&[])["removed"], json!([]));
    assert_eq!(gc(&["--older-than", "0", "--dry-run"])["removed"], json!([ids[0]]));
    assert_eq!(gc(&["--older-than", "0"])["removed"], json!([ids[0]]));
    assert_eq!(gc(&[&text(&ids[2])])["kept"][0]["reason"], "its changes were not applied");
    assert_eq!(gc(&[&text(&ids[2]), "--force"])["removed"], json!([ids[2]]));
    flow.approve(&[]).exits(0);
}

#[test]
fn an_ejected_workflow_is_sound_and_cannot_replace_the_built_in_one() {
    let flow = new_flow("");
    flow.kapell(&["eject", "trage"]).exits(2).says("did you mean `triage`?");
    flow.kapell(&["eject", "triage"]).exits(0).prints("kapell run .kapell/workflows/triage.yaml");
    flow.kapell(&["check", ".kapell/workflows/triage.yaml"]).exits(0);
    flow.write(".kapell/workflows/triage.yaml", "edited: true");
    flow.kapell(&["check", "triage"]).exits(0);
    flow.kapell(&["eject", "triage"]).exits(2).says("nothing was written");
    assert_eq!(flow.read(".kapell/workflows/triage.yaml"), "edited: true");
}

#[test]
fn the_published_schema_is_the_one_made_from_the_types() {
    let published = std::fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/workflow.schema.json"),
    )
    .unwrap();
    let made = new_flow("").kapell(&["schema"]).exits(0);
    assert!(made.stdout == published, "run `kapell schema > docs/workflow.schema.json`");
    assert_eq!(made.json()["definitions"]["Step"]["additionalProperties"], false);
}

#[test]
fn settings_come_from_the_user_the_project_the_environment_and_flags_in_turn() {
    let mut flow = new_flow("steps: [{ run: 'true' }]");
    let jobs = |flow: &Flow, args: &[&str]| {
        flow.run(args).exits(0);
        flow.show()["options"]["jobs"].take()
    };
    flow.write(flow.user_home.join(".config/kapell/config.toml"), "jobs = 2");
    assert_eq!(jobs(&flow, &[]), 2);
    flow.write("kapell.toml", "\u{feff}jobs = 3\r\nallow = ['example.com']\r\n[backends.claude]\r\nprogram = './mine'\r\n");
    assert_eq!(jobs(&flow, &[]), 3);
    flow.run(&[]).says("`allow` in").says("`backends` in").says("is ignored");
    flow.0.set_var("KAPELL_JOBS", "4");
    assert_eq!(jobs(&flow, &[]), 4);
    assert_eq!(jobs(&flow, &["--jobs", "5"]), 5);
    flow.write("kapell.toml", "job = 3");
    flow.run(&[]).exits(2).says("kapell.toml").says("unknown field `job`");
}

#[test]
fn an_edit_in_the_checkout_is_not_built_and_the_person_is_told() {
    let flow = new_flow(
        "steps: [{ approve: Build?, files: [plan.md] }, { id: build, run: cat plan.md }]\nresult: '{{ build.stdout }}'",
    );
    flow.write("plan.md", "approved");
    flow.run(&[]).exits(3);
    flow.write("plan.md", "slipped in");
    assert_eq!(
        flow.approve(&["--json"]).exits(0).says("plan.md has been edited in your checkout").json()
            ["result"],
        "approved"
    );
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let flow = new_flow("steps: []");
    flow.write("script", flow.kapell(&["completions", "bash"]).exits(0).stdout);
    let complete = r#". ./script; COMP_WORDS=(kapell "$@"); COMP_CWORD=$#
        _kapell kapell "${COMP_WORDS[$#]}" "${COMP_WORDS[$#-1]}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [(&["tria"][..], "triage\n"), (&["triage", "--no-m"], "--no-model\n")] {
        let output = flow.sealed("bash").args(["-c", complete, "bash"]).args(typed).output();
        assert_eq!(kapell_testkit::Ran::from(output.unwrap()).exits(0).stdout, offered);
    }
}

#[test]
fn a_commands_output_is_logged_while_it_runs_and_kept_when_it_is_stopped() {
    let flow = new_flow("steps: [{ id: talk, run: 'echo first; TRACE; sleep 600' }]");
    let driver = flow.start(&[]);
    flow.await_trace("talk");
    kapell_testkit::flow::eventually("its output", || {
        flow.kapell(&["logs"]).stdout.contains("first")
    });
    flow.kapell(&["cancel"]).exits(0);
    kapell_testkit::flow::finish(driver).exits(1);
    assert_eq!(flow.kapell(&["logs"]).stdout.matches("first").count(), 1);
}

#[test]
fn a_rejection_is_refused_while_an_earlier_approval_is_unread() {
    let flow = new_flow("steps: [{ id: gate, approve: Deploy? }, { id: deploy, run: TRACE }]");
    flow.run(&[]).exits(3);
    // As an `approve` leaves it that is killed before it drives the run.
    let approval = json!({ "version": 1, "message": "answer", "step": "gate", "by": "another",
        "sha256": flow.sha256(), "verdict": "approved", "comment": "", "at": "2027-01-01T00:00:00Z" });
    flow.write(flow.run_folder().join("inbox/1-1.json"), approval.to_string());
    flow.kapell(&["reject"]).exits(1).says("did not count");
    assert!(flow.trace().is_empty());
    flow.kapell(&["resume"]).exits(0);
    assert_eq!(flow.trace(), ["deploy"]);
}
