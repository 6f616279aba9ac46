use super::*;

/// Runs as far as the end of the build, or its halt.
fn built(model: &Model) -> (Scratch, Ran) {
    let scratch = project(model);
    scratch.kapell(&["deliver", "Make it better", "--auto"]).exits(3);
    approve(&scratch).exits(3);
    let ran = approve(&scratch);
    (scratch, ran)
}

#[test]
fn a_task_keeps_to_its_files_must_end_green_and_a_halt_loses_nothing() {
    let mut parts = defined(&["other", "state"]);
    let coder = vec![
        runs("echo two > other; echo '- Create: `x`' | tee -a docs/plans/*"),
        reports("Done."),
        runs("sed -i '$d' docs/plans/*"),
        reports("Put it back."),
        runs("echo red > state"),
        reports("The tests pass."),
        reports("They do pass."),
        runs("echo blue > state"),
        reports("Now they do."),
    ];
    parts.extend([(CODER, coder), (AUDITOR, vec![audit(json!([]))])]);
    let model = cast(parts);
    let (scratch, ran) = built(&model);
    let ran = ran.exits(1).says("lie outside `write` (other): docs/plans/");
    ran.says("it stopped improving in round 2: nothing was changed")
        .prints("Halted")
        .prints("not built");
    let halted = result(&scratch);
    assert_eq!([&halted["gate"], &halted["handbacks"][5]["gate"]], ["define_approved"; 2]);
    assert!(halted["tasks"] == json!([1]) && halted["approvals"]["plan"].is_object());
    assert!(requests(&model, AUDITOR).is_empty());

    let before = model.requests().len();
    scratch.kapell(&["resume"]).exits(0).prints("Verified");
    assert_eq!(model.requests().len() - before, 3, "only the second task and the audit");
    scratch.kapell(&["diff"]).exits(0).prints("+two").prints("+blue");
}

#[test]
fn a_task_that_needs_another_file_halts_until_the_owner_mends_the_plan() {
    let mut parts = defined(&["other"]);
    let blocked = json!({"summary": "No.", "observation": "None.", "blocked": "It needs `state`."});
    let coder = vec![answers(blocked), runs("echo blue > state"), reports("Done.")];
    parts.extend([(CODER, coder), (AUDITOR, vec![audit(json!([]))])]);
    let model = cast(parts);
    let (scratch, ran) = built(&model);
    ran.exits(1).says("the coder is blocked: It needs `state`.").prints("It halted at");
    scratch.kapell(&["resume", "--from", "plan.owner"]).exits(3).says("Approve the plan");
    scratch.write(text(&question(&scratch)["files"][0]["copy"]), plan(&["state"]));
    approve(&scratch).exits(0);
    assert!(requests(&model, CODER)[1].last().contains("You may change only `state`."));
}

#[test]
fn an_edit_that_stays_outside_the_task_fails_it_and_is_named() {
    let mut parts = defined(&["other"]);
    parts.push((
        CODER,
        vec![runs("echo two | tee other check"), reports("Done."), reports("It stays.")],
    ));
    let model = cast(parts);
    let (scratch, ran) = built(&model);
    ran.exits(1).says("sent back to the agent").prints("Halted");
    let error = text(&scratch.kapell(&["show", "--json"]).json()["error"]);
    assert!(error.contains("outside") && error.contains("check"), "{error}");
    assert!(!scratch.kapell(&["diff"]).exits(0).stdout.contains("+two"));
    scratch.kapell(&["diff", "--undone"]).exits(0).prints("+two");
}

#[test]
fn findings_get_a_bounded_rework_and_qa_is_the_exit_status() {
    let finding = |severity: &str, path: &str, quote: &str| json!([{"severity": severity, "text": "It is wrong.", "at": {"path": path, "line": 1, "quote": quote}}]);
    let mut parts = defined(&["state"]);
    let edit = |word: &str| [runs(&format!("echo {word} > state")), reports("Done.")];
    let coder = [edit("blue"), edit("red"), edit("redder"), edit("pink")];
    let audits = [
        finding("major", "state", "blue"),
        json!([]),
        json!([]),
        finding("minor", "state", "pink"),
    ];
    parts.extend([
        (CODER, coder.into_iter().flatten().collect()),
        (AUDITOR, audits.map(audit).into()),
    ]);
    let model = cast(parts);
    let (scratch, ran) = built(&model);
    ran.exits(1)
        .says("stopped improving in round 3: ORCH_AUDIT_RETURN")
        .prints("fails with exit status 1");
    assert_eq!(result(&scratch)["gate"], "build_executed");
    assert!(requests(&model, CODER)[2].last().contains("It is wrong."));
    let auditor = &requests(&model, AUDITOR)[0];
    assert!(auditor.last().contains("+blue") && auditor.tools().contains(&"Read"));
    assert!(["Bash", "Edit", "Write"].iter().all(|tool| !auditor.tools().contains(tool)));
    scratch.kapell(&["pr"]).exits(2).says("not verified");
    scratch.kapell(&["resume"]).exits(0).prints("Audit, minor");
}
