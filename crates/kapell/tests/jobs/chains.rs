use serde_json::json;

use super::*;

const EVENTS: &str = ".agents/dispatcher-data/logs/dispatch_events.jsonl";

pub fn install(scratch: &Scratch, path: &str, text: &str) {
    scratch.write(scratch.user_home.join(".agents/skills").join(path), text);
}

pub fn allow(scratch: &Scratch, names: &[&str]) {
    let list = json!({"_comment": "Mine.", "allowed_skills": names});
    install(scratch, "skill-dispatcher/config/executable_skills.json", &list.to_string());
}

/// The chain `flow`, with the skills `look` and `test`, all allowed.
fn with_chain(phases: Value) -> Scratch {
    let scratch = scratch();
    let definition =
        format!("{:#}", json!({"_comment": "→", "phases": phases})).replace('\n', "\r\n");
    install(&scratch, "flow/config/chain_definition.json", &definition);
    install(&scratch, "look/SKILL.md", "---\nname: look\n---\nLook closely.");
    install(&scratch, "test/SKILL.md", "Test well.");
    allow(&scratch, &["flow", " look ", "test"]);
    scratch
}

fn gives(outcome: &str, text: &str) -> Value {
    json!({"outcome": outcome, "text": text})
}

fn run(scratch: &Scratch, flags: &[&str], stubs: &Value) -> Ran {
    stubbed(scratch, &[&["chain", "flow", "The request"], flags].concat(), stubs)
}

fn statuses(ran: &Ran) -> String {
    column(&ran.json()["result"]["phases"], "status")
}

fn events(scratch: &Scratch) -> Vec<Value> {
    let lines = scratch.read(scratch.user_home.join(EVENTS));
    lines.lines().map(|line| serde_json::from_str(line).expect("a JSON line")).collect()
}

#[test]
fn context_is_forwarded_whole_and_a_chains_words_stay_text() {
    let scratch = with_chain(json!([
        {"id": "if", "name": "Look {{ first }}", "skill": "look"},
        {"id": "quiet one", "skill": "test", "pass_context_forward": false},
        {"skill": null, "reason": "Sum it up", "query_suffix": "Use {% raw and {{ 1 + 1 }}."},
    ]));
    let long = format!("{}The conclusion.", "word ".repeat(2000));
    let stubs = json!({"p1_if": gives("done", &long), "p2_quiet_one": gives("done", "Unsent."), "p3_phase_3": gives("done", "Last.")});
    run(&scratch, &[], &stubs).exits(0).prints("Unsent.").prints("Last.");
    let prompts = prompts(&scratch);
    assert!(
        prompts["p2_quiet_one"].contains("Test well.") && prompts["p2_quiet_one"].contains(&long)
    );
    let last = &prompts["p3_phase_3"];
    assert!(
        last.contains("=== Phase 1: Look {{ first }} (look) ===") && last.contains("Sum it up"),
        "{last}"
    );
    assert!(
        last.ends_with("\n\n[CHAIN CONSTRAINT]\nUse {% raw and {{ 1 + 1 }}.\n")
            && !last.contains("Unsent."),
        "{last}"
    );
    scratch.kapell(&["show", "--markdown"]).exits(0).prints("The conclusion.");
}

#[test]
fn only_an_optional_or_self_gating_phase_may_pass_or_fail() {
    let scratch = with_chain(json!([
        {"id": "a", "query_suffix": "Only for UI. Otherwise state 'not applicable' and stop."},
        {"id": "b", "mandatory": false}, {"id": "c", "mandatory": false},
        {"id": "d", "mandatory": false, "skill": "absent"}, {"id": "e"}, {"id": "f", "intent": "implement_fix"},
    ]));
    allow(&scratch, &["flow", "absent"]);
    let mut stubs = json!({"p1_a": gives("not_applicable", "No UI."), "p2_b": gives("failed", "No."),
        "p3_c": gives("done", "Chain_Phase_Status: NOT_APPLICABLE"), "p5_e": gives("done", "Yes."),
        "p6_f": {"outcome": "done", "text": "Fixed.", "diff": "+x"}});
    let ran = run(&scratch, &["--json"], &stubs).exits(0);
    assert_eq!(statuses(&ran), "not_applicable failed not_applicable skipped success success");

    stubs["p6_f"] = gives("done", "Fixed.");
    run(&scratch, &[], &stubs).exits(1).prints("no file changed");
    for failure in [
        gives("not_applicable", "No."),
        gives("done", "CHAIN_PHASE_STATUS: not_applicable"),
        gives("failed", "No."),
    ] {
        stubs["p5_e"] = failure;
        assert!(statuses(&run(&scratch, &["--json"], &stubs).exits(1)).ends_with("failed not_run"));
    }
}

#[test]
fn high_risk_and_gates_ask_and_every_moment_is_logged_once() {
    let scratch = with_chain(json!([
        {"id": "a", "skill": "look", "intent": "look_around", "reason": "To know", "on_phase_complete": "hitl", "_hitl_note": "Read it."},
        {"id": "b", "risk": "high"},
    ]));
    let stubs = json!({"p1_a": gives("done", "Seen."), "p2_b": gives("done", "Done.")});
    run(&scratch, &["--chain-id", "link-1", "--auto"], &stubs).exits(3).says("- phase 2: b");
    assert!(prompts(&scratch).is_empty());
    approve(&scratch).exits(3).says("Seen.").says("Read it.");
    scratch
        .kapell(&["approve", "-m", "Be brief", "--sha256", &text(&question(&scratch)["sha256"])])
        .exits(0);
    assert!(prompts(&scratch)["p2_b"].contains("Be brief"));

    let events = events(&scratch);
    let lines = events.iter().map(|it| {
        ["decision", "selected_skill", "intent", "reason"].map(|key| text(&it[key])).join("|")
    });
    let lines: Vec<String> =
        lines.map(|line| line.split(" duration_s=").next().unwrap().to_owned()).collect();
    let wanted = [
        "POLICY_CONSULT|skill-dispatcher|bootstrap_policy_lookup|bootstrap: RoutingPolicies (miss from none)",
        "SEQUENCE|flow|execute_chain|chain_initiated phases=2",
        "HANDOFF|look|look_around|chain_phase_complete chain=flow phase=1 tokens=0 rc=0",
        "SEQUENCE|flow|hitl_gate|hitl_gate chain=flow phase=1/2 decision=approved",
        "HANDOFF|flow|execute_chain|chain=flow phase=2 agent_handled",
        "SEQUENCE|flow|chain_completed|chain_completed phases_defined=2 phases_executed=2 phases_failed=0 total_tokens=0",
    ];
    assert_eq!(lines, wanted);
    for event in events {
        assert_eq!(
            (&event["chain_id"], &event["skills_used"][0]),
            (&json!("link-1"), &event["selected_skill"])
        );
        text(&event["timestamp"]).parse::<jiff::Timestamp>().unwrap();
    }

    run(&scratch, &["--auto-approve"], &stubs).exits(0);
    run(&scratch, &[], &stubs).exits(3);
    approve(&scratch).exits(3);
    scratch.kapell(&["reject"]).exits(1).prints("Seen.");
    assert!(text(&self::events(&scratch).pop().unwrap()["reason"]).ends_with("stopped_by=a"));
}

#[test]
fn the_allowlist_covers_every_phase_and_is_the_users_alone() {
    let scratch = with_chain(
        json!([{"id": "a", "skill": "look"}, {"id": "b", "skill": "test", "mandatory": false}]),
    );
    let stubs = json!({"p1_a": gives("done", "A."), "p2_b": gives("done", "B.")});
    let everything = json!({"allowed_skills": ["flow", "look", "test"]}).to_string();
    scratch.write(".agents/skills/skill-dispatcher/config/executable_skills.json", &everything);
    for (names, lacking) in
        [(&["flow", "look", "Test"][..], "lacks: test"), (&["look", "test"], "lacks: flow")]
    {
        allow(&scratch, names);
        run(&scratch, &[], &stubs).exits(2).says(lacking);
        assert_eq!(events(&scratch).pop().unwrap()["phase_status"], "blocked");
        run(&scratch, &["--dry-run"], &stubs).exits(2).prints("skill test");
    }
    std::fs::remove_dir_all(scratch.user_home.join(".agents/skills/skill-dispatcher")).unwrap();
    run(&scratch, &[], &stubs).exits(2).says("lacks: flow, look, test");
    assert!(!scratch.home.join("runs").exists() && !scratch.user_home.join(".config").exists());

    // Nor can a workspace put its own text behind an allowed name.
    scratch.write(".claude/skills/look/SKILL.md", "Planted.");
    scratch.write(".claude/skills/look/config/chain_definition.json", r#"{"phases": [{}]}"#);
    scratch.write(
        ".claude/skills/guest/config/chain_definition.json",
        r#"{"chain_name": "flow", "phases": [{}]}"#,
    );
    let named = ["--allowlist", ".agents/skills/skill-dispatcher/config/executable_skills.json"];
    run(&scratch, &named, &stubs).exits(0);
    assert!(prompts(&scratch)["p1_a"].contains("Look closely."));
    scratch
        .kapell(&[&["chain", "look", "x", "--dry-run"], &named[..]].concat())
        .exits(0)
        .prints("specialist");
    scratch.kapell(&[&["chain", "guest", "x"], &named[..]].concat()).exits(2).says("lacks: guest");
}

#[test]
fn a_name_is_never_a_path_and_a_broken_chain_is_no_single_skill() {
    let scratch = with_chain(json!([{"skill": "../look"}]));
    install(&scratch, "flow/SKILL.md", "Text.");
    run(&scratch, &[], &json!({})).exits(2).says("a name is never a path");
    scratch.kapell(&["chain", "../skills/look", "x"]).exits(2).says("a name is never a path");
    let decisions = [
        (json!({"selected_skill": "look", "phase0_skill": "/etc"}), "never a path"),
        (json!({"selected_skill": "look", "phase0_target": "../../notes.md"}), "inside the skill"),
        (json!({"selected_skill": "look", "phase0_target": ".env"}), "inside the skill"),
        (json!({"selected_skill": "look", "risk": "hihg"}), "did you mean `high`"),
        (json!({"selected_skill": "look"}), "the request is blank"),
        (json!({"query": "x"}), "selects no skill"),
        (json!([]), "expected a map"),
    ];
    for (decision, fault) in decisions {
        scratch
            .kapell(&["chain", "--routing-decision", &decision.to_string()])
            .exits(2)
            .says(fault);
    }
}

#[test]
fn a_single_skill_gets_its_phase_0_context() {
    let mut scratch = with_chain(json!([{}]));
    install(&scratch, "personal-context-portfolio/my-portfolio/identity.md", "I keep bees.");
    let decide = |scratch: &Scratch, more: Value| {
        let mut decision = json!({"selected_skill": "look", "query": "The request", "other": 1});
        decision.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        stubbed(
            scratch,
            &["chain", "--json", "--routing-decision", &decision.to_string()],
            &json!({"p1_specialist": gives("done", "Seen.")}),
        )
    };
    decide(&scratch, json!({})).exits(0);
    assert!(!prompts(&scratch)["p1_specialist"].contains("bees"));
    let ran = decide(&scratch, json!({"decision": "SEQUENCE"})).exits(0);
    assert_eq!(ran.json()["result"]["phase0"]["artifact_chars"], 12);
    let prompt = &prompts(&scratch)["p1_specialist"];
    assert!(prompt.find("I keep bees.").unwrap() < prompt.find("The request").unwrap());
    let last = json!(events(&scratch)[3..]);
    assert_eq!(column(&last, "reason"), "phase=0 context_load phase=1 complete tokens=0 rc=0");

    decide(&scratch, json!({"risk": "high"})).exits(3);
    scratch.set_var("SKILL_ORCHESTRATOR_AUTO_APPROVE", "Yes");
    decide(&scratch, json!({"risk": "high"})).exits(0);
    assert!(prompts(&scratch)["p1_specialist"].contains("bees"));
}

#[test]
fn a_dry_run_lists_every_phase_and_leaves_no_trace() {
    let scratch = with_chain(
        json!([{"id": "first", "skill": "look"}, {"id": "second", "skill": "gone"}, {"id": "third"}]),
    );
    allow(&scratch, &["flow", "look", "gone"]);
    install(
        &scratch,
        "look/SKILL.md",
        "---\nmetadata:\n  dispatcher-preferred-model: small\n---\nLook.",
    );
    let ran = scratch
        .kapell(&["chain", "flow", "x", "--dry-run", "--max-tokens-per-chain", "5000"])
        .exits(0);
    ran.prints("5k tokens")
        .prints("model small")
        .prints("skill gone · NOT INSTALLED")
        .prints(" 3  third");
    assert!(
        !scratch
            .kapell(&["chain", "flow", "x", "--dry-run", "--model", "big"])
            .stdout
            .contains("small")
    );
    scratch.kapell(&["chain", "flow", "x"]).exits(2).says("phase 2 cannot run");
    assert!(!scratch.user_home.join(EVENTS).exists() && !scratch.home.join("runs").exists());
}

#[test]
fn logging_can_be_moved_or_turned_off_and_never_stops_a_run() {
    let mut scratch = with_chain(json!([{"id": "a"}]));
    let stubs = json!({"p1_a": gives("done", "A.")});
    scratch.set_var(
        "SKILL_DISPATCH_LOG_PATH",
        scratch.write("a-file", "").join("log").to_string_lossy(),
    );
    run(&scratch, &[], &stubs).exits(0).says("cannot log events");
    scratch.set_var("SKILL_DISPATCH_LOG_PATH", "events.jsonl");
    run(&scratch, &[], &stubs).exits(0);
    let logged = scratch.read("events.jsonl");
    install(&scratch, "skill-dispatcher/config/settings.json", r#"{"logging_enabled": false}"#);
    run(&scratch, &[], &stubs).exits(0);
    assert!(!logged.is_empty() && scratch.read("events.jsonl") == logged);
}

#[test]
fn the_example_chains_are_sound_and_run() {
    let mut scratch = scratch();
    scratch.set_var("SKILL_DISPATCHER_EXTRA_DIRS", examples().join("skills").to_string_lossy());
    let allowlist = std::fs::read(examples().join("skills/executable_skills.json")).unwrap();
    scratch.write(scratch.user_home.join(".config/kapell/executable_skills.json"), allowlist);
    let listed = scratch.kapell(&["skills", "list", "--json"]).exits(0).json();
    for skill in listed.as_array().unwrap() {
        assert_eq!(skill["allowed"], true);
        assert_eq!(scratch.kapell(&["check", &text(&skill["location"])]).exits(0).stderr, "");
    }
    for chain in ["bug-fix", "feature"] {
        assert_eq!(scratch.kapell(&["check", chain]).exits(0).stderr, "");
        let plan = scratch.kapell(&["chain", chain, "x", "--dry-run", "--json"]).exits(0).json();
        let stub = |phase: &Value| {
            (
                format!("p{}_{}", phase["number"], text(&phase["id"])),
                json!({"outcome": "done", "text": "Done.", "diff": "+x"}),
            )
        };
        let stubs = plan["phases"].as_array().unwrap().iter().map(stub).collect();
        stubbed(&scratch, &["chain", chain, "x", "--auto-approve"], &stubs).exits(0);
    }
    for (request, chain) in
        [("Fix the crash on login", "bug-fix"), ("Add a CSV export feature", "feature")]
    {
        assert_eq!(
            scratch.kapell(&["skills", "match", "--json", request]).json()["routing_decision"]["selected_skill"],
            chain
        );
    }
}

#[test]
fn a_chain_whose_phases_all_fail_is_no_success() {
    let scratch =
        with_chain(json!([{"id": "a", "mandatory": false}, {"id": "b", "mandatory": false}]));
    let mut stubs = json!({"p1_a": gives("failed", "No."), "p2_b": gives("failed", "Nor this.")});
    run(&scratch, &[], &stubs).exits(1).says("every phase failed").prints("Nor this.");
    assert_eq!(events(&scratch).pop().unwrap()["phase_status"], "failed");
    stubs["p1_a"] = gives("done", "Yes.");
    run(&scratch, &[], &stubs).exits(0);
}

#[test]
fn the_marker_counts_only_as_the_last_line() {
    let scratch = with_chain(json!([{"id": "a"}]));
    let said = |text| run(&scratch, &["--json"], &json!({"p1_a": gives("done", text)}));
    for quoted in [
        "It handles CHAIN_PHASE_STATUS: not_applicable",
        "It said:\nCHAIN_PHASE_STATUS: not_applicable\nI did the rest.",
    ] {
        assert_eq!(statuses(&said(quoted).exits(0)), "success");
    }
    said("No UI.\r\n**CHAIN_PHASE_STATUS: not_applicable**\r\n")
        .exits(1)
        .prints("the agent found it not applicable");
}
