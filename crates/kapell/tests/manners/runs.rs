use super::*;

#[test]
fn when_several_runs_could_be_meant_they_are_listed_and_last_names_the_latest() {
    let flow = new_flow("inputs: { about: string }\nsteps: [{ run: test -e TOP/go }]");
    flow.run(&["the older one"]).exits(1);
    flow.run(&["the newer one"]).exits(1);
    flow.kapell(&["resume"]).exits(2).says("failed       flow: the older one").says("`last`");
    flow.touch("go");
    flow.kapell(&["resume", "last"]).exits(0);
    let runs = flow.kapell(&["runs", "--json"]).json();
    assert_eq!([&runs["runs"][0]["status"], &runs["runs"][1]["status"]], ["done", "failed"]);
}

#[test]
fn show_lists_the_work_and_all_adds_the_bookkeeping() {
    let flow = new_flow(
        "steps:
  - { id: work, each: [x], run: 'true' }
  - { id: unneeded, if: not work.ok, stop: No. }",
    );
    flow.run(&[]).exits(0);
    assert!(!flow.kapell(&["show"]).prints("work[0]").stdout.contains("unneeded"));
    flow.kapell(&["show", "--all"]).prints("unneeded");
    flow.kapell(&["logs"]).prints("work  has 1 item\n");
    flow.kapell(&["logs", "--step", "wrok"]).exits(2).says("--all` lists its steps");
}

#[test]
fn a_triage_with_no_model_shows_no_list_of_what_agents_would_do() {
    let ran = two_services().kapell(&["triage", "refunds", "--no-model"]).exits(0);
    assert!(!ran.stderr.contains("[-]"), "{}", ran.stderr);
}

#[test]
fn each_stage_of_a_session_names_its_file_and_the_next_stage() {
    let scratch = scratch();
    scratch.write("stubs.yaml", "draft.planner: { tasks: [{ id: a, description: Look. }] }");
    scratch
        .kapell(&["tasks", "decompose", "Look", "--stubs", "stubs.yaml", "--no-sandbox"])
        .exits(0)
        .says("The session is in state/session.json. `kapell tasks dispatch` runs the plan");
}

#[test]
fn a_failed_task_or_phase_is_put_in_words() {
    let scratch = scratch();
    let stubbed = |args: &[&str], stubs: &str| {
        scratch.write("stubs.yaml", stubs);
        let ran = scratch.kapell(&[args, &["--stubs", "stubs.yaml", "--no-sandbox"]].concat());
        assert!(!ran.stderr.contains("this."), "{}", ran.stderr);
        ran.exits(1)
    };
    let session = r#"{"tasks": [{"id": "a", "description": "Do.", "files": ["f"]}]}"#;
    scratch.write("state/session.json", session);
    stubbed(&["tasks", "dispatch"], "work: { done: false, result: No schema. }")
        .says("work[a]: not done: No schema.");
    stubbed(&["tasks", "dispatch"], "work: { done: true, result: Made. }")
        .says("work[a]: it was reported as done, but none of its files changed");
    stubbed(&["tasks", "summarize"], "writer: { answered: false, answer: Unknown. }")
        .says("not enough to answer");

    let chain = r#"{"phases": [{"id": "a", "name": "Look"}, {"id": "b", "name": "Mend"}]}"#;
    let skill = scratch.user_home.join(".agents/skills/tidy");
    scratch.write(skill.join("SKILL.md"), "---\nname: tidy\ndescription: Tidies.\n---\nTidy up.");
    scratch.write(skill.join("config/chain_definition.json"), chain);
    scratch.write("allowed.json", r#"{"allowed_skills": ["tidy"]}"#);
    let stubs = "p1_a: { outcome: failed, text: No code. }";
    let ran = stubbed(&["chain", "tidy", "x", "--allowlist", "allowed.json"], stubs);
    let ran = ran.says("p1_a: the agent could not do it").prints("Not run: Mend.");
    assert_eq!(ran.stderr.matches("[!] Look").count(), 1);
}

#[test]
fn a_hash_names_its_run_too() {
    let flow = new_flow("inputs: { about: string }\nsteps: [{ approve: '{{ inputs.about }}' }]");
    flow.run(&["one"]).exits(3);
    let (first, hash) = (flow.show()["run"].take(), flow.sha256());
    flow.run(&["two"]).exits(3);
    let approved = flow.kapell(&["approve", "--sha256", &hash, "--json"]).exits(0);
    assert_eq!(approved.json()["run"], first);
    flow.run(&["two"]).exits(3);
    flow.kapell(&["approve", "--sha256", &flow.sha256()]).exits(2).says("2 runs could be meant");
}

#[test]
fn show_gives_a_failure_once_and_runs_keeps_to_a_line_each() {
    let mut flow = new_flow(
        "inputs: { about: string }\nsteps: [{ id: all, each: [x], steps: [{ id: a, run: exit 7 }] }]",
    );
    flow.run(&[&"long ".repeat(20)]).exits(1);
    let shown = flow.kapell(&["show"]).stdout;
    assert_eq!(shown.lines().filter(|line| line.starts_with("all")).count(), 1, "{shown}");
    flow.0.set_var("COLUMNS", "70");
    let listed = flow.kapell(&["runs"]).prints("…").stdout;
    assert!(listed.lines().count() == 2 && listed.lines().all(|it| it.chars().count() <= 70));
}
