use serde_json::json;

use super::chains::{allow, install};
use super::*;

const DRAFT: &str = ".agents/dispatcher-data/chain_proposals/release/chain_definition.draft.json";

fn shelves() -> Scratch {
    let scratch = scratch();
    let unit = "---\r\ndescription: Writes tests: small \"ones.\r\nmetadata:\r\n  dispatcher-accepted-intents: generate_unit_tests, review_tests\r\n  dispatcher-capabilities: unit-testing\r\n  dispatcher-stack-tags: python, go\r\n  dispatcher-risk: low\r\n---\r\nText.";
    install(&scratch, "unit/SKILL.md", unit);
    install(&scratch, "old/SKILL.md", &unit.replace("risk: low", "lifecycle: archived"));
    install(
        &scratch,
        "group/release/SKILL.md",
        "---\ndescription: Prepares releases and their changelog.\nrisk: high\n---\n## Workflow\n### One",
    );
    scratch.write(".opencode/skills/flat.md", "---\ndescription: Draws diagrams.\n---\nText.");
    allow(&scratch, &["unit"]);
    scratch
}

#[test]
fn skills_are_listed_from_every_folder() {
    let listed = shelves().kapell(&["skills", "list", "--json"]).exits(0).json();
    assert_eq!(column(&listed, "name"), "flat old release unit");
    assert_eq!(column(&listed, "risk"), "medium medium high low");
    assert_eq!(listed[2]["issues"], json!(["missing_chain_definition"]));
    assert_eq!(
        (&listed[3]["description"], &listed[3]["allowed"]),
        (&json!("Writes tests: small \"ones."), &json!(true))
    );
}

#[test]
fn a_match_is_scored_and_can_be_piped_to_chain() {
    let scratch = shelves();
    let matched =
        |args: &[&str]| scratch.kapell(&[&["skills", "match", "--json"], args].concat()).exits(0);
    let ran = matched(&["Cover the Python parser", "--intent", "generate_unit_tests"]);
    let breakdown = json!({"capabilities": 3.0, "description": 0.5, "exact_intent": 5.0, "intent_words": 1.0, "name": 1.0, "stack_tags": 2.0});
    assert_eq!(
        ran.json()["shortlist"],
        json!([{"skill": "unit", "score": 12.5, "layer": "", "risk": "low", "breakdown": breakdown}])
    );
    scratch
        .kapell_with_stdin(&["chain", "--routing-decision", "-", "--dry-run"], ran.stdout)
        .exits(0)
        .prints("skill unit");

    let decision = |args| matched(args).json()["routing_decision"].take();
    assert_eq!(
        decision(&["Prepare the release"]),
        json!({"selected_skill": "release", "decision": "HANDOFF", "query": "Prepare the release", "risk": "high"})
    );
    assert_eq!(decision(&["Prepare the release", "--max-risk", "medium"])["decision"], "NO_MATCH");
    assert_eq!(decision(&["Bake a small cake"])["decision"], "NO_MATCH");
}

#[test]
fn a_draft_is_validated_and_never_replaces_another_unasked() {
    let scratch = shelves();
    let draft = |skill: &str| {
        let phase = json!({"id": "test", "name": "Test", "skill": skill, "intent": "test", "reason": "Why", "risk": "low", "pass_context_forward": true});
        json!({"description": "Releases.", "phases": [phase]})
    };
    let (command, file) = (["skills", "draft", "release"], scratch.user_home.join(DRAFT));
    stubbed(&scratch, &command, &json!({"draft.author": draft("invented")}))
        .exits(1)
        .prints("unknown skill `invented`");
    assert!(!file.exists());

    let stubs = json!({"draft.author": draft("unit"), "draft[1].author": draft("invented")});
    stubbed(&scratch, &command, &stubs).exits(0).says("wrote");
    assert!(prompts(&scratch)["draft[2].author"].contains("unknown skill `invented`"));
    assert!(scratch.read(file.with_file_name("REVIEW.md")).contains("| 1 | Test | unit | low |"));
    scratch.kapell(&["check", file.to_str().unwrap()]).exits(0).prints("Phases: 1");

    scratch.write(&file, "Edited.");
    stubbed(&scratch, &command, &stubs).exits(2).says("--force");
    scratch.kapell(&["skills", "draft", "release", "--dry-run"]).exits(0);
    assert_eq!(scratch.read(&file), "Edited.");
}
