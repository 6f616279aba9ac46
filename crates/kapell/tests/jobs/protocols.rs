use std::sync::atomic::{AtomicUsize, Ordering};

use kapell_testkit::flow::eventually;
use kapell_testkit::{Model, Reply};
use serde_json::json;

use super::*;

const PATH: &str = ".opencode/commands/team/mend.md";

/// Misnumbered, as published ones are.
const PROTOCOL: &str = r#"---
description: Mends things: well
agent: orchestrator
---
**Assigned Agents:**
- Analyst: `@explore`
- Fixer: `@general`

**User Instruction:** "$ARGUMENTS"

**EXECUTION STEPS:**
1. **Analyse**
   - Call `@explore` as the Analyst.
   - Directive: "Find why "$ARGUMENTS" happens; keep {{ braces }} and {# all #}."
7. **Gate**
   - **IF** the confidence is below 90, **STOP**.
8. **Fix**
   - Call `@general` as the Fixer.
   - **IF** it is not resolved, Repeat from Step 1.
"#;

const DRAFT: &str = r#"steps:
  - id: cycle
    loop: 3
    until: fix.resolved
    steps:
      - { id: analyse, x-step: 1, role: explore, agent: Analyse., output: { confidence: 0..100 } }
      - { id: gate, x-step: 2, if: analyse.confidence < 90, stop: Not sure. }
      - { id: fix, x-step: 3, role: general, write: ["**"], agent: Fix., output: { resolved: bool } }
report: "Rounds: {{ cycle.rounds | length }}"
"#;

fn with_protocol(text: &str) -> Scratch {
    let scratch = scratch();
    scratch.write(PATH, text);
    scratch
}

fn drafted(workflow: &str) -> Value {
    json!({"workflow": workflow, "notes": ["I chose 3 rounds."]})
}

fn compile(scratch: &Scratch, draft: &str) -> Ran {
    stubbed(scratch, &["compile", PATH], &json!({"attempt.compiler": drafted(draft)}))
}

fn results(confidence: u8, resolved: bool) -> Value {
    json!({"cycle.analyse": {"confidence": confidence}, "cycle.fix": {"resolved": resolved}})
}

#[test]
fn it_is_compiled_once_approved_and_then_the_engine_holds_the_flow() {
    let scratch = with_protocol(PROTOCOL);
    let run = |name, stubs: Value| stubbed(&scratch, &["run", name, "the {{ crash }}"], &stubs);
    compile(&scratch, DRAFT)
        .exits(3)
        .says("cycle repeats at most 3 times")
        .says("cycle.fix may change [**]")
        .says("I chose 3");
    assert!(prompts(&scratch)["attempt[1].compiler"].contains("\n2. **Gate**"));
    run(PATH, results(95, true)).exits(2).says("no approved workflow");
    approve(&scratch).exits(0);

    run(PATH, results(95, true)).exits(0).prints("Rounds: 1");
    let prompts = prompts(&scratch);
    let directive = "Find why \"the {{ crash }}\" happens; keep {{ braces }} and {# all #}.\n";
    assert!(prompts["cycle[1].analyse"].ends_with(directive), "{prompts:?}");
    assert!(prompts["cycle[1].fix"].contains("Call `@general` as the Fixer."));
    run("team/mend", results(95, false)).exits(1).prints("Rounds: 3");
    run("/team:mend", results(89, true)).exits(1).says("Not sure.");

    scratch.kapell(&["compile", "team/mend", "--save", "mend.yaml"]).exits(0).prints("x-step: 1");
    run("mend.yaml", results(95, true)).exits(0);
    scratch.write("mend.yaml", "Edited.");
    scratch.kapell(&["compile", PATH, "--save", "mend.yaml"]).exits(2).says("may hold your edits");

    scratch.write(PATH, format!("\u{feff}{}", PROTOCOL.replace('\n', "\r\n")));
    scratch.kapell(&["check", PATH]).exits(0).prints("Agent calls: at most 6");
    scratch.write(PATH, PROTOCOL.replace("below 90", "below 80"));
    scratch.kapell(&["run", PATH, "x", "--dry-run"]).exits(0).prints("compile-protocol would run");
}

#[test]
fn a_draft_that_strays_goes_back_to_the_model() {
    let edits = [
        ("analyse.confidence <", "analyse.confidnce <", "did you mean `confidence`"),
        ("Analyse.,", "Analyse., x-directives: [],", "directive 1 reaches no agent"),
        ("agent: Fix.,", "agent: Fix., x-directives: [1],", "belongs to step 1"),
        ("Analyse.,", "'Analyse. {% if false %}',", "template syntax"),
        ("x-step: 3,", "x-step: 8,", "the protocol has 3 of those"),
        ("x-step: 2,", "", "step 2 has a STOP"),
        ("loop: 3", "loop: 100000", "a number from 1 to 100"),
        ("    loop: 3\n    until: fix.resolved\n", "", "step 3 repeats from step 1"),
        ("role: explore,", "role: general,", "its `role` must be explore"),
        ("role: explore,", "role: explore, write: [a],", "lets it edit nothing"),
        ("report:", "  - { run: [ls], host: true }\nreport:", "has `host`"),
        ("steps:\n  - id", "steps: [\n  - id", "draft.yaml"),
    ];
    let scratch = with_protocol(PROTOCOL);
    for (old, new, fault) in edits {
        let stubs = json!({"attempt.compiler": drafted(DRAFT), "attempt[1].compiler": drafted(&DRAFT.replace(old, new))});
        stubbed(&scratch, &["compile", PATH], &stubs).exits(3);
        let prompts = prompts(&scratch);
        assert!(
            prompts.get("attempt[2].compiler").is_some_and(|it| it.contains(fault)),
            "{fault}: {:?}",
            prompts.get("attempt[2].compiler")
        );
    }
}

#[test]
fn only_a_persons_yes_is_cached() {
    let scratch = with_protocol(PROTOCOL);
    compile(&scratch, DRAFT).exits(3);
    scratch.kapell(&["reject", "-m", "Two rounds"]).exits(3);
    assert!(prompts(&scratch)["attempt[2].compiler"].contains("Two rounds"));
    scratch.kapell(&["reject"]).exits(1).says("was rejected");
    let stubs = json!({"attempt.compiler": drafted(DRAFT), "attempt.review": null});
    stubbed(&scratch, &["compile", PATH], &stubs).exits(0);
    assert!(!scratch.home.join("protocols").exists());
}

#[test]
fn placeholders_are_filled_once_and_never_run() {
    let scratch = with_protocol(
        "Compare $1 with $2. See @notes.md and @$1, mail a@b.c.\nLog: !`echo \"<$2>\" {{x}}`\n",
    );
    scratch.write("notes.md", "Noted $1 !`touch never`.");
    scratch.write("a b.txt", "Spaced.");
    compile(&scratch, "steps: [{ id: only, x-step: 1, agent: Go. }]")
        .exits(3)
        .says("shell_1 runs, in the sandbox");
    approve(&scratch).exits(0);
    stubbed(
        &scratch,
        &["run", PATH, "a b.txt", "$(echo", "run);", "@notes.md"],
        &json!({"only": "Done."}),
    )
    .exits(0);
    let prompt = &prompts(&scratch)["only"];
    for part in [
        "Compare a b.txt with $(echo run); @notes.md.",
        "Noted $1 !`touch never`.",
        "Spaced.",
        "a@b.c",
        "<$(echo run); @notes.md> {{x}}",
    ] {
        assert!(prompt.contains(part), "no {part} in {prompt}");
    }
}

#[test]
fn agents_and_commands_come_from_each_clients_folders() {
    let scratch = with_protocol("1. Call @scribe.\n2. Call @auditor.\n3. Call @listed.\n");
    scratch.write(".claude/agents/team/any-name.md", "---\nname: scribe\n---\nWrite.");
    scratch.write(scratch.user_home.join(".config/opencode/agent/auditor.md"), "Audit.");
    scratch.write("prompt.txt", "List.");
    let config = r#"{ // Ours.
      "agent": {"listed": {"prompt": "{file:./prompt.txt}"}, "boss": {"permission": {"task": {"*": "allow", "aud*": "deny"}}}},
      "command": {"short": {"template": "Review $ARGUMENTS", "agent": "listed"}}, }"#;
    scratch.write("opencode.jsonc", config);
    scratch.kapell(&["check", "team/mend"]).exits(0).prints("Steps: 3");
    let stubs = json!({"attempt.compiler": drafted("steps: [{ x-step: 1, agent: Go. }]")});
    stubbed(&scratch, &["compile", "short"], &stubs).exits(1).prints("its `role` must be listed");
    scratch.write(PATH, "---\nagent: boss\n---\n1. Call @auditor.\n");
    scratch.kapell(&["check", PATH]).exits(2).says("do not let it call `auditor`");
}

#[test]
fn the_example_protocol_is_read_whole() {
    let scratch = with_protocol(
        &std::fs::read_to_string(examples().join("protocols/review-change.md")).unwrap(),
    );
    assert_eq!(scratch.kapell(&["check", PATH]).exits(0).prints("Steps: 6").stderr, "");
    let plan = scratch.kapell(&["run", PATH, "x", "--dry-run", "--json"]).exits(0).json();
    let protocol = &plan["inputs"]["protocol"];
    assert_eq!(
        (protocol["directives"].as_array().unwrap().len(), &protocol["steps"][4]["repeats_from"]),
        (5, &json!(4))
    );
}

#[test]
fn steps_go_on_past_a_heading_and_items_left_out_are_named() {
    let whole = [
        "## Steps\n### Phase A\n1. One\n### Phase B\n2. Two\n3. Three\n",
        "## Steps\n### Phase A\n1. One\n### Phase B\n1. Two\n2. Three\n",
        "**EXECUTION STEPS:**\n1. One\n**Expected output:**\nText\n2. Two\n3. Three\n",
    ];
    for text in whole {
        let scratch = with_protocol(&format!("{text}## Rules\n1. A rule\n"));
        scratch.kapell(&["check", PATH]).exits(0).prints("Steps: 3").says("this item is no step");
    }
}

#[test]
fn whatever_follows_a_stop_waits_for_it() {
    let scratch = with_protocol("1. Check.\n2. IF it fails, STOP.\n3. Publish.\n");
    let draft = |needs: &str| {
        format!(
            "steps:\n- {{ id: a, x-step: 1, agent: '{{{{ inputs.arguments }}}}' }}\n\
             - {{ id: gate, x-step: 2, if: not a.text, stop: Bad. }}\n\
             - {{ id: b, x-step: 3, agent: Go., needs: [{needs}] }}\n"
        )
    };
    for needs in ["", "a"] {
        compile(&scratch, &draft(needs)).exits(1).prints("`b` could run before the STOP of step 2");
    }
    compile(&scratch, &draft("gate")).exits(3);
}

#[test]
fn the_same_faulty_draft_twice_ends_a_compile() {
    let scratch = with_protocol(PROTOCOL);
    let ran = compile(&scratch, &DRAFT.replace("analyse.confidence <", "analyse.confidnce <"));
    let ran = ran.exits(1).says("the same faulty draft").prints("--> draft.yaml:");
    assert!(ran.stdout.contains("|\n    ") && !ran.stderr.contains("--reload"), "{}", ran.stdout);
    assert_eq!(prompts(&scratch).len(), 2);
}

#[test]
fn steps_that_the_protocol_runs_in_parallel_meet_and_the_merge_sees_both() {
    let protocol = "## Steps\n\
        1. **Style** - In parallel with Step 2, call `@explore`. Directive: \"Review the style.\"\n\
        2. **Safety** - Call `@explore`. Directive: \"Review the safety.\"\n\
        3. **Merge** - Call `@explore`. Directive: \"Merge the reviews.\"\n";
    let draft = "steps:
  - { id: style, x-step: 1, needs: [], role: explore, agent: '{{ inputs.arguments }}' }
  - { id: safety, x-step: 2, needs: [], role: explore, agent: Go. }
  - { id: merge, x-step: 3, needs: [style, safety], role: explore, agent: '{{ style.text }} {{ safety.text }}' }
report: '{{ merge.text }}'";
    let mut scratch = with_protocol(protocol);
    compile(&scratch, draft).exits(3);
    approve(&scratch).exits(0);

    // Neither review is answered until both have been asked for.
    let asked = AtomicUsize::new(0);
    let model = Model::start_with(move |request| {
        let text = request.text();
        if text.contains("Merge the reviews.") {
            return Reply::text(format!("Both: {}", text.contains("Neat. Safe.")));
        }
        asked.fetch_add(1, Ordering::SeqCst);
        eventually("the other review", || asked.load(Ordering::SeqCst) >= 2);
        Reply::text(if text.contains("the style") { "Neat." } else { "Safe." })
    });
    scratch.set_var("ANTHROPIC_API_KEY", "dummy");
    scratch.set_var("ANTHROPIC_BASE_URL", model.url());
    let run = ["run", PATH, "x", "--backend", "anthropic", "--no-sandbox"];
    scratch.kapell(&run).exits(0).prints("Both: true");
}
