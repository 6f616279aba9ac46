use kapell_testkit::{Model, Reply, Rule};
use serde_json::json;

use super::*;

const FILE: &str = "state/session.json";

fn task(id: &str, dependencies: &[&str]) -> Value {
    json!({"id": id, "description": format!("Do {id}."), "dependencies": dependencies})
}

/// `c` needs `b`, which needs `a`. `d` stands alone.
fn plan() -> Value {
    json!({"tasks": [task("a", &[]), task("b", &["a"]), task("c", &["b"]), task("d", &[])]})
}

fn done(result: &str) -> Value {
    json!({"done": true, "result": result})
}

fn answer() -> Value {
    json!({"answered": true, "answer": "The answer."})
}

fn session(scratch: &Scratch) -> Value {
    serde_json::from_str(&scratch.read(FILE)).expect("the session is JSON")
}

fn with_session(tasks: Value) -> Scratch {
    let scratch = scratch();
    scratch.write(FILE, json!({"user_prompt": "The request", "tasks": tasks}).to_string());
    scratch
}

#[test]
fn results_reach_the_tasks_that_need_them_and_the_answer() {
    let scratch = scratch();
    let stubs = json!({"decompose.draft.planner": plan(), "dispatch.work": done("Some."),
        "dispatch.work[a]": done("Apples."), "summarize.writer": answer()});
    let ran = stubbed(&scratch, &["do", "Compare {{ two }} things"], &stubs).exits(0);
    assert_eq!(ran.stdout, "The answer.\n");
    let prompts = prompts(&scratch);
    assert!(prompts["dispatch.work[b]"].contains("Apples."));
    assert!(!prompts["dispatch.work[d]"].contains("Apples."));
    let last = &prompts["summarize.writer"];
    assert!(last.contains("Apples.") && last.contains("Compare {{ two }} things"), "{last}");
    assert_eq!(std::fs::read_dir(&scratch.dir).unwrap().count(), 0);
}

#[test]
fn the_answer_is_written_after_a_failure_and_says_what_failed() {
    let scratch = scratch();
    let stubs = json!({"decompose.draft.planner": plan(), "dispatch.work": done("Some."),
        "dispatch.work[a]": {"done": false, "result": "No access."}, "summarize.writer": answer()});
    let ran = stubbed(&scratch, &["do", "Compare", "--session", FILE], &stubs).exits(1);
    ran.prints("The answer.")
        .prints("failed; not done: No access.")
        .prints("waits for `a`, which failed");
    let session = session(&scratch);
    assert_eq!(column(&session["tasks"], "status"), "failed skipped skipped completed");
    assert_eq!(session["status"], "finalized");
    assert!(text(&session["final_summary"]).contains("No access."));
}

#[test]
fn no_answer_and_no_diff_are_no_success() {
    let planned = json!({"tasks": [{"id": "a", "description": "Write it.", "files": ["a.py"]}]});
    let mut stubs = json!({"decompose.draft.planner": planned, "dispatch.work": done("Written."),
        "summarize.writer": answer()});
    stubbed(&scratch(), &["do", "Build"], &stubs).exits(1).prints("none of its files changed");
    stubs["dispatch.work"]["diff"] = "+print()".into();
    stubbed(&scratch(), &["do", "Build"], &stubs).exits(0);
    stubs["summarize.writer"]["answered"] = false.into();
    stubbed(&scratch(), &["do", "Build"], &stubs).exits(1);
}

#[test]
fn the_stages_work_alone_and_a_second_dispatch_retries_what_failed() {
    let scratch = scratch();
    let ran = stubbed(
        &scratch,
        &["tasks", "decompose", "Compare", "--pretty"],
        &json!({"draft.planner": plan()}),
    );
    let planned = ran.exits(0).prints("\n  \"status\": \"decomposed\"").json();
    assert_eq!(planned, session(&scratch));
    let keys =
        |value: &Value| value.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ");
    assert_eq!(
        keys(&planned),
        "run_id user_prompt created_at updated_at status model tasks final_summary metadata"
    );
    assert!(
        keys(&planned["tasks"][0]).starts_with(
            "id description agent_type dependencies inputs outputs status result error"
        )
    );
    assert_eq!(text(&planned["run_id"]).len(), "run-20270101T000000Z-abcdef".len());
    assert!(text(&planned["created_at"]).ends_with("+00:00"));
    scratch.kapell(&["tasks", "summarize"]).exits(2).says("no task has been run");

    let stubs = json!({"work": done("First."), "work[b]": {"error": "it broke"}});
    stubbed(&scratch, &["tasks", "dispatch"], &stubs).exits(1);
    assert_eq!(column(&session(&scratch)["tasks"], "status"), "completed failed skipped completed");
    stubbed(&scratch, &["tasks", "dispatch", FILE], &json!({"work": done("Second.")})).exits(0);
    assert_eq!(column(&session(&scratch)["tasks"], "result"), "First. Second. Second. First.");
    assert_eq!(column(&session(&scratch)["tasks"], "error"), "- - - -");
    let retry = &prompts(&scratch)["work[b]"];
    assert!(retry.contains("First.") && retry.contains("it broke"), "{retry}");

    stubbed(&scratch, &["tasks", "summarize"], &json!({"writer": answer()}))
        .exits(0)
        .prints("The answer.");
    assert_eq!(session(&scratch)["final_summary"], "The answer.");
    assert_eq!(session(&scratch)["status"], "finalized");
}

#[test]
fn another_programs_file_is_updated_in_place() {
    let mut scratch = scratch();
    let before = "\u{feff}{\r\n\t// Ours.\r\n\t\"x\": 1.50,\r\n\t\"metadata\": {\"team\": \"é\"},\r\n\t\"tasks\": [\r\n\t\t{\"id\": \"a].b\", \"description\": \"Do.\", \"status\": \"in_progress\", \"result\": null, \"owner\": [1]},\r\n\t\t{\"id\": \"set-aside\", \"description\": \"No.\", \"status\": \"skipped\"}\r\n\t]\r\n}\r\n";
    scratch.write("plan.json", before);
    scratch.set_var("SESSION_FILE", "plan.json");
    stubbed(&scratch, &["tasks", "dispatch"], &json!({"work": done("Line \"one\"\n\\two")}))
        .exits(0);
    let after = scratch.read("plan.json");
    for kept in [
        "\u{feff}{\r\n\t// Ours.\r\n\t\"x\": 1.50,",
        "\"team\": \"é\"",
        "\"owner\": [1]",
        "\"status\": \"completed\"",
        r#""Line \"one\"\n\\two""#,
        "\"No.\", \"status\": \"skipped\"}",
    ] {
        assert!(after.contains(kept), "no {kept:?} in {after}");
    }
    assert!(!after.replace("\r\n", "").contains('\n'));
    assert_eq!(prompts(&scratch).len(), 1);
}

#[test]
fn a_new_plan_loses_neither_the_old_one_nor_another_file() {
    let scratch = with_session(plan()["tasks"].take());
    let old = scratch.read(FILE);
    stubbed(&scratch, &["tasks", "decompose", "New"], &json!({"draft.planner": {"error": "no"}}))
        .exits(1);
    assert_eq!(scratch.read(FILE), old);
    let stubs = json!({"draft.planner": {"tasks": [task("z", &[])]}});
    stubbed(&scratch, &["tasks", "decompose", "New"], &stubs).exits(0);
    assert_eq!(column(&session(&scratch)["tasks"], "id"), "z");
    let mut files = std::fs::read_dir(scratch.dir.join("state")).unwrap();
    assert!(files.any(|file| scratch.read(file.unwrap().path()) == old));

    scratch.write("package.json", r#"{"name": "x"}"#);
    stubbed(&scratch, &["do", "New", "--session", "package.json"], &json!({}))
        .exits(2)
        .says("no session file");
}

#[test]
fn an_amendment_keeps_what_it_does_not_touch() {
    let mut tasks = plan()["tasks"].take();
    for index in [0, 1] {
        (tasks[index]["status"], tasks[index]["result"]) = (json!("completed"), json!("Kept."));
    }
    tasks[1]["owner"] = "me".into();
    let scratch = with_session(tasks);
    let amended = json!([task("a", &[]), {"id": "b", "description": "Other.", "status": "completed"},
        {"id": "d", "description": "Do d.", "status": "failed"}, task("e", &["d"])]);
    stubbed(&scratch, &["tasks", "amend", "Drop c"], &json!({"draft.planner": {"tasks": amended}}))
        .exits(0);
    let tasks = &session(&scratch)["tasks"];
    assert_eq!(column(tasks, "status"), "completed pending failed pending");
    assert_eq!((&tasks[0]["result"], &tasks[1]["owner"]), (&json!("Kept."), &json!("me")));
    let prompt = &prompts(&scratch)["draft[1].planner"];
    assert!(prompt.contains("Drop c") && prompt.contains("Do c."), "{prompt}");
}

#[test]
fn a_review_takes_a_change_and_then_a_yes_or_a_no() {
    let stubs = json!({"decompose.draft.planner": plan(), "dispatch.work": done("Some."), "summarize.writer": answer()});
    let scratch = scratch();
    stubbed(&scratch, &["do", "Compare", "--review", "--session", FILE], &stubs)
        .exits(3)
        .says("`b`: Do b.");
    scratch.kapell(&["reject", "-m", "Fewer tasks"]).exits(3);
    assert!(prompts(&scratch)["decompose.draft[2].planner"].contains("Fewer tasks"));
    approve(&scratch).exits(0).prints("The answer.");
    assert_eq!(session(&scratch)["status"], "finalized");

    stubbed(&scratch, &["do", "Compare", "--review"], &stubs).exits(3);
    scratch.kapell(&["reject"]).exits(1).says("The plan was rejected");
    assert_eq!(prompts(&scratch).len(), 1);
}

#[test]
fn the_network_is_asked_for_and_a_search_is_not() {
    let stubs = json!({"work": done("Some.")});
    let wanting = |network: Value| {
        with_session(json!([{"id": "a", "description": "Do.", "search": true, "network": network}]))
    };
    stubbed(&wanting(json!([])), &["tasks", "dispatch"], &stubs).exits(0);

    let scratch = wanting(json!(["pypi.org"]));
    stubbed(&scratch, &["tasks", "dispatch", "--auto"], &stubs).exits(3).says("asks for pypi.org");
    scratch.kapell(&["reject"]).exits(0);
    assert!(prompts(&scratch)["work[a]"].contains("Commands have no network"));

    let scratch = wanting(json!(["*"]));
    stubbed(&scratch, &["tasks", "dispatch", "--allow-network"], &stubs).exits(0);
    assert!(prompts(&scratch)["work[a]"].contains("can reach the network"));
    stubbed(&wanting(json!(["true"])), &["tasks", "dispatch"], &stubs).exits(2).says("give a host");
}

#[test]
fn a_run_that_was_overtaken_leaves_the_session_alone() {
    let scratch = with_session(json!([{"id": "a", "description": "Do.", "network": ["pypi.org"]}]));
    stubbed(&scratch, &["tasks", "dispatch"], &json!({"work": done("Stale.")})).exits(3);
    stubbed(&scratch, &["tasks", "dispatch", "--allow-network"], &json!({"work": done("Fresh.")}))
        .exits(0);
    scratch.kapell(&["reject"]).exits(1).says("has a later plan or dispatch");
    assert_eq!(session(&scratch)["tasks"][0]["result"], "Fresh.");
}

#[test]
fn variables_narrow_and_bound_the_tasks() {
    let assigned = |name: &str, value: &str| {
        let mut scratch =
            with_session(json!([{"id": "a", "description": "Do.", "network": ["*"]}]));
        scratch.set_var(name, value);
        let ran = stubbed(
            &scratch,
            &["tasks", "dispatch", "--allow-network"],
            &json!({"work": done("Some.")}),
        );
        (ran, scratch)
    };
    let limits = |mode| {
        let (_, scratch) = assigned("DISPATCH_PERMISSION", mode);
        let task = &scratch.kapell(&["show", "--step", "assigned", "--json"]).json()["tasks"][0];
        json!([task["write"], task["tools"].to_string().contains("shell"), task["network"]])
    };
    assert_eq!(limits("bypassPermissions"), json!([["**"], true, ["true"]]));
    assert_eq!(limits("acceptEdits"), json!([["**"], false, []]));
    assert_eq!(limits("default"), json!([[], false, []]));
    assigned("DISPATCH_PERMISSION", "all").0.exits(2).says("unknown mode `all`");
    assigned("DISPATCH_TIMEOUT_MS", "0").0.exits(2).says("above zero");
    for (value, seconds) in [("90500", 90.5), ("2m", 120.0)] {
        let (_, scratch) = assigned("DISPATCH_TIMEOUT_MS", value);
        assert_eq!(scratch.kapell(&["show", "--json"]).json()["inputs"]["task_timeout"], seconds);
    }
}

#[test]
fn a_timeout_may_be_a_template() {
    let scratch = scratch();
    scratch.write("slow.yaml", "inputs: { limit: string }\nsteps: [{ run: [sleep, '600'], timeout: '{{ inputs.limit }}' }]");
    scratch
        .kapell(&["run", "slow.yaml", "0.2", "--no-sandbox"])
        .exits(1)
        .says("timed out after 200ms");
    scratch
        .kapell(&["run", "slow.yaml", "soon", "--no-sandbox"])
        .exits(1)
        .says("`soon` is not a duration");
}

#[test]
fn one_run_at_a_time_works_on_a_session() {
    let scratch = with_session(plan()["tasks"].take());
    scratch.kapell(&["tasks", "dispatch", "--dry-run"]).exits(0);
    let lock = std::fs::read_dir(scratch.home.join("sessions")).unwrap().next().unwrap().unwrap();
    let held = std::fs::File::open(lock.path()).unwrap();
    held.lock().unwrap();
    for stage in [
        &["tasks", "dispatch", "./state/../state/session.json"][..],
        &["tasks", "decompose", "New"],
    ] {
        stubbed(&scratch, stage, &json!({})).exits(2).says("another run is working on");
    }
}

/// Dispatches to agents that run each of these commands in turn, and say after each that they are done.
fn dispatch_running(scratch: &mut Scratch, commands: &[&str]) -> Ran {
    let turn = |command: &&str| [Reply::shell(*command), Reply::structured(done("Made."))];
    let model = Model::start(vec![Rule::new(commands.iter().flat_map(turn))]);
    scratch.set_var("ANTHROPIC_API_KEY", "dummy");
    scratch.set_var("ANTHROPIC_BASE_URL", model.url());
    scratch.kapell(&["tasks", "dispatch", "--backend", "anthropic", "--no-sandbox", "--json"])
}

#[test]
fn no_task_may_change_the_session_file() {
    let mut scratch = with_session(json!([task("a", &[])]));
    let files = ["g", "stat", "states", ".hidden", "state/session", "state/session.json5", "s/t/u"];
    let kept = scratch.top.join("kept");
    let kept = kept.display();
    let first =
        format!("mkdir -p s/t; touch {}; cp {FILE} '{kept}'; echo {{}} > {FILE}", files.join(" "));
    dispatch_running(&mut scratch, &[&first, &format!("cp '{kept}' {FILE}")]).exits(0);
    scratch.kapell(&["apply"]).exits(0);
    assert!(files.iter().all(|file| scratch.dir.join(file).exists()));
    assert_eq!(column(&session(&scratch)["tasks"], "status"), "completed");
}

#[test]
fn nor_does_a_narrow_glob_cover_it_whatever_its_name() {
    let name = "état/s[1].json";
    let mut scratch = scratch();
    let tasks = json!([{"id": "a", "description": "Do.", "files": ["**/*.json"]}]);
    scratch.write(name, json!({ "tasks": tasks }).to_string());
    scratch.set_var("SESSION_FILE", name);
    let spoil = format!("touch état/s1.json; echo {{}} > '{name}'");
    let ran = dispatch_running(&mut scratch, &[&spoil]).exits(1);
    ran.says(&format!("outside its `write` scope: {name}\n"));
}

#[test]
fn a_run_that_was_built_on_is_no_candidate_for_apply() {
    let mut scratch = with_session(json!([task("a", &[])]));
    dispatch_running(&mut scratch, &["touch g"]).exits(0);
    let mut more = session(&scratch);
    more["tasks"].as_array_mut().unwrap().push(task("b", &[]));
    scratch.write(FILE, more.to_string());
    dispatch_running(&mut scratch, &["touch h"]).exits(0);
    scratch.kapell(&["apply"]).exits(0);
    assert!(scratch.dir.join("g").exists() && scratch.dir.join("h").exists());
}

#[test]
fn a_dispatch_says_when_the_run_of_completed_tasks_is_gone() {
    let scratch = with_session(json!([task("a", &[])]));
    let dispatch = || stubbed(&scratch, &["tasks", "dispatch"], &json!({"work": done("Some.")}));
    dispatch().exits(0);
    assert!(!dispatch().exits(0).stderr.contains("is gone"));
    let run = text(&session(&scratch)["metadata"]["kapell"]["dispatch"]);
    scratch.kapell(&["gc", &run, "--force"]).exits(0);
    dispatch().exits(0).says("unapplied changes of the completed tasks `a`");
}

#[test]
fn a_task_that_must_edit_and_may_not_costs_no_agent() {
    let mut scratch = with_session(json!([{"id": "a", "description": "Do.", "files": ["g"]}]));
    scratch.set_var("DISPATCH_PERMISSION", "plan");
    stubbed(&scratch, &["tasks", "dispatch"], &json!({"work": done("Some.")}))
        .exits(1)
        .says("DISPATCH_PERMISSION allows no edits");
    assert!(prompts(&scratch).is_empty());
}
