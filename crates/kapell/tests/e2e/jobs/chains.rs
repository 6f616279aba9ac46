use kapell_testkit::manual::copy_examples;

use super::*;

pub fn gives(outcome: &str, text: &str) -> Reply {
    Reply::structured(json!({"outcome": outcome, "text": text}))
}

pub fn with_examples(model: &Model) -> Scratch {
    let mut scratch = with_claude(model);
    copy_examples(&scratch, "skills", scratch.user_home.join(".agents/skills"));
    let allowlist = scratch.read(scratch.user_home.join(".agents/skills/executable_skills.json"));
    scratch.write(scratch.user_home.join(".config/kapell/executable_skills.json"), allowlist);
    scratch.set_var("SKILL_DISPATCH_LOG_PATH", scratch.top.join("events.jsonl").to_string_lossy());
    scratch.repo(".", &[("total.sh", "echo 99\n")]);
    scratch
}

#[test]
fn the_bug_fix_chain_proves_the_bug_waits_and_fixes_it() {
    let model = Model::start(vec![
        told("Do phase 1 ", [gives("done", "It is in total.sh.")]),
        told(
            "Do phase 2 ",
            [
                Reply::shell("echo '[ $(sh total.sh) = 100 ]' > test.sh"),
                gives("done", "test.sh fails."),
            ],
        ),
        told("Do phase 3 ", [Reply::shell("echo 'echo 100' > total.sh"), gives("done", "Fixed.")]),
        told(
            "Do phase 4 ",
            [Reply::shell("sh test.sh && echo PASSED"), gives("done", "No findings.")],
        ),
        told("Do phase 5 ", [gives("not_applicable", "No outside input.")]),
        told("Do phase 6 ", [gives("done", "The total was a cent short.")]),
    ]);
    let scratch = with_examples(&model);
    scratch
        .kapell(&["chain", "bug-fix", "A cent is missing", "--apply"])
        .exits(3)
        .says("+[ $(sh total.sh) = 100 ]");
    assert!(requests(&model, "Do phase 3 ").is_empty());
    approve(&scratch).exits(0).prints("a cent short").prints("(not applicable)");
    assert_eq!(scratch.read("total.sh"), "echo 100\n");

    let review = requests(&model, "Do phase 4 ").pop().unwrap();
    assert!(review.tool_results()[0].contains("PASSED"));
    assert!(
        review.text().contains("# Review a change") && review.text().contains("It is in total.sh.")
    );
    let events = scratch.read(scratch.top.join("events.jsonl"));
    for reason in [
        "chain=bug-fix phase=2/6 A failing test",
        "chain=bug-fix phase=2 tokens=240 rc=0",
        "phases_executed=6 phases_failed=0 total_tokens=1080",
    ] {
        assert_eq!(events.matches(reason).count(), 1, "{reason} in {events}");
    }
}

#[test]
fn the_token_cap_stops_a_phase_half_way() {
    let busy = std::iter::repeat_n(Reply::shell("true").usage("cache_read_input_tokens", 900), 5);
    let model = Model::start(vec![Rule::new(busy.chain([gives("done", "Past the cap.")]))]);
    let scratch = with_examples(&model);
    let ran = scratch.kapell(&["chain", "survey-code", "Look", "--max-tokens-per-chain", "2000"]);
    ran.exits(3).says("2k tokens is spent");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_draft_with_an_unknown_skill_goes_back() {
    let draft = |skill: &str| {
        let phase = json!({"id": "look", "name": "Look", "skill": skill, "intent": "look", "reason": "To know.", "risk": "low", "pass_context_forward": true});
        Reply::structured(json!({"description": "Looks.", "phases": [phase]}))
    };
    let model = Model::start(vec![Rule::new([draft("survey-cod"), draft("survey-code")])]);
    let scratch = with_examples(&model);
    scratch.kapell(&["skills", "draft", "write-tests"]).exits(0).prints("survey-code");
    assert!(model.requests()[1].last().contains("did you mean `survey-code`"));
    let folder = scratch.user_home.join(".agents/dispatcher-data/chain_proposals/write-tests");
    assert!(scratch.read(folder.join("chain_definition.draft.json")).contains("\"survey-code\""));
}
