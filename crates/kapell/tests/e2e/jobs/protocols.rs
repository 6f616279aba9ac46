use super::*;

const PROTOCOL: &str = r#"Last commit: !`git log --format=%s -1; git status --short; touch "$HOME/escaped"`

**EXECUTION STEPS:**
1. Call `@auditor` on $ARGUMENTS.
   - Directive: "Name the fault, and change nothing."
5. Resume `@auditor`, with the skill `brevity`.
   - Directive: "Now score it."
6. **IF** the score is below 90, **STOP**.
7. Call `@general`.
   - Directive: "Mend it."
"#;

const DRAFT: &str = r#"steps:
  - { id: look, x-step: 1, role: auditor, session: a, agent: "{{ inputs.arguments }} {{ shell_1.stdout }}" }
  - { id: score, x-step: 2, role: auditor, session: a, skill: brevity, agent: Go on., output: { points: 0..100 } }
  - { x-step: 3, if: score.points < 90, stop: Too low. }
  - { id: mend, x-step: 4, role: general, write: ["**"], agent: "{{ look.text }}" }
report: "{{ mend.text }}"
"#;

#[test]
fn a_protocol_is_compiled_once_and_runs_on_after_its_approval() {
    let drafts = [DRAFT.replace("score.points", "score.pionts"), DRAFT.to_owned()];
    let drafts = drafts.map(|draft| Reply::structured(json!({"workflow": draft, "notes": []})));
    let score = |points: u8| Reply::structured(json!({"points": points}));
    let model = Model::start(vec![
        told("Translate the protocol", drafts),
        told("Mend it.", [Reply::shell("echo mended > app.txt"), Reply::text("It is mended.")]),
        told("Now score it.", [score(95), score(40)]),
        told("Name the fault", [Reply::text("It is stale.")]),
    ]);
    let scratch = with_claude(&model);
    scratch.repo(".", &[("app.txt", "stale\n"), (".opencode/commands/audit.md", PROTOCOL)]);
    scratch
        .write(".opencode/agents/auditor.md", "---\npermission: { edit: deny }\n---\nYou audit.");
    scratch.write(".opencode/skills/brevity.md", "Use few words.");

    scratch.kapell(&["run", "audit", "app.txt"]).exits(3).says("shell_1 runs, in the sandbox");
    assert!(model.requests()[1].last().contains("did you mean `points`"));
    approve(&scratch).exits(0).prints("It is mended.");
    let resumed = requests(&model, "Now score it.").pop().unwrap();
    assert!(resumed.system().contains("You audit.") && resumed.text().contains("Use few words."));
    assert!(
        resumed.text().contains("app.txt Start\n?? .opencode/agents/\n")
            && resumed.text().contains("It is stale.")
    );
    assert!(!requests(&model, "Mend it.").pop().unwrap().text().contains("Name the fault"));
    assert!(!scratch.user_home.join("escaped").exists());
    scratch.kapell(&["apply"]).exits(0);
    assert_eq!(scratch.read("app.txt"), "mended\n");

    scratch.kapell(&["run", ".opencode/commands/audit.md", "app.txt"]).exits(1).says("Too low.");
    assert_eq!(requests(&model, "Translate the protocol").len(), 2);
}

#[test]
fn an_agent_files_permissions_hold() {
    let model = Model::start(vec![
        told(
            "You may not edit",
            [Reply::shell("echo x > notes.txt; cat keys/a.pem notes.txt"), Reply::text("Tried.")],
        ),
        told("You edit docs", [Reply::shell("echo x > notes.txt"), Reply::text("Tried.")]),
        told(
            "You run some",
            [Reply::shell("touch kept.txt"), Reply::shell("rm notes.txt"), Reply::text("Tried.")],
        ),
    ]);
    let scratch = with_claude(&model);
    scratch.repo(".", &[("notes.txt", "as it was\n"), ("keys/a.pem", "made-up key\n")]);
    let run = |permission: &str, body: &str| {
        scratch.write(
            ".opencode/agents/ours.md",
            format!("---\npermission: {permission}\n---\n{body}"),
        );
        scratch.write("flow.yaml", "steps: [{ agent: Go., role: ours, write: ['**'] }]");
        scratch.kapell(&["run", "flow.yaml", "--json"])
    };
    let ran = run("{ edit: deny, read: { '*.pem': deny } }", "You may not edit").exits(0);
    let seen = &requests(&model, "You may not edit")[1].tool_results()[0];
    assert!(seen.contains("as it was") && !seen.contains("made-up"), "{seen}");
    assert_eq!(ran.json()["changed"], false);

    run("{ edit: { '*': deny, 'docs/*': allow } }", "You edit docs")
        .exits(1)
        .says("does not let it change notes.txt");
    run("{ bash: ask }", "You ask").exits(3).says("ask before it uses: bash");
    run("{ bash: { '*': deny, 'touch *': allow } }", "You run some").exits(0);
    assert_eq!(scratch.kapell(&["apply"]).exits(0).stdout, "A kept.txt\n");
}
