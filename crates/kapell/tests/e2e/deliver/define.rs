use super::*;

#[test]
fn deliver_takes_the_shops_bug_from_red_to_green() {
    let mut parts = defined(&[GATEWAY, ORDERS]);
    let coder = vec![mends(GATEWAY), reports("Mended it."), mends(ORDERS), reports("This too.")];
    parts.extend([(CODER, coder), (AUDITOR, vec![audit(json!([]))])]);
    let model = cast(parts);
    let scratch = shop(&model);
    scratch.write("BACKLOG.md", format!("## PROJ-4 Other\n## PROJ-42 {BUG}\nSince Monday.\n"));
    assert_eq!(passing(&scratch, "services"), [false, false]);

    let ran = scratch.kapell(&[&["deliver", "PROJ-42", "--auto"], &TWO[..]].concat()).exits(3);
    let red = ran.stderr.find("already red").expect("the baseline is reported");
    assert!(red < ran.stderr.find("[>] Define").unwrap());
    assert!(model.requests()[0].last().contains("Since Monday."));
    approve(&scratch).exits(3).says("may change services/orders/orders/identity.py");
    assert!(requests(&model, CODER).is_empty());
    let last = approve(&scratch).exits(0);
    let last =
        last.prints("Spec. Review: clean after 1 pass").prints("Plan. Review: clean after 1 pass");

    let result = result(&scratch);
    let handbacks = &result["handbacks"];
    assert_eq!(
        column(handbacks, "role"),
        json!(["spec", "spec", "plan", "plan", "code", "code", "audit", "qa"])
    );
    assert_eq!(handbacks[5]["files"], json!([format!("{ORDERS}:M")]));
    assert_eq!([&handbacks[7]["gate"], &result["gate"]], ["verify_pass"; 2]);
    for back in handbacks.as_array().unwrap() {
        assert!(last.stdout.contains(text(&back["job"]).split(':').next().unwrap()));
        scratch.write("../sent.json", text(&back["envelope"]));
        scratch.kapell(&["check", "../sent.json", "--to", &text(&back["role"])]).exits(0);
        scratch.write("../back.json", text(&back["snap"]));
        scratch.kapell(&["check", "../back.json"]).exits(0);
    }
    let coder = &requests(&model, CODER)[0];
    assert!(coder.last().contains(&text(&handbacks[4]["envelope"])));

    scratch.kapell(&["apply"]).exits(0);
    assert_eq!(passing(&scratch, "services"), [true, true]);
    for approval in [&result["approvals"]["spec"], &result["approvals"]["plan"]] {
        let sum = scratch.sealed("sha256sum").arg(text(&approval["path"])).output().unwrap();
        Ran::from(sum).exits(0).prints(&text(&approval["sha256"]));
    }
    assert_eq!(scratch.git(".", &["rev-list", "--count", "--all"]), "1\n");
}

#[test]
fn a_review_has_three_passes_and_the_owner_sees_what_stays_open() {
    let version = |text: &str| [Act::Write(format!("{GOOD_SPEC}{text}")), reports("Done.")];
    let first = [Act::Write("# Thin".into()), reports("Done.")];
    let model = cast(vec![
        (SPEC, [first, version("two"), version("three")].into_iter().flatten().collect()),
        (
            PLAN,
            vec![Act::Write(plan(&["other"])), reports("Done."), reports("It is right as it is.")],
        ),
        (
            REVIEWER,
            ["Gap one", "Gap two", "Gap three", "Gap four"].map(|it| critique(&[it])).into(),
        ),
    ]);
    let scratch = project(&model);
    let ran = scratch.kapell(&["deliver", "Make it better", "--auto"]).exits(3);
    ran.says("Review: cap after 3 passes").says("- Open: [AC] Gap three (absent)");
    assert!(requests(&model, SPEC)[2].last().contains("[FMT] There is no section Out of Scope."));
    let reviewers = requests(&model, REVIEWER);
    assert!(!reviewers[1].text().contains("Gap one") && !reviewers[1].tools().contains(&"Bash"));
    approve(&scratch)
        .exits(3)
        .says("unchanged after 1 pass; it stopped improving")
        .says("Gap four");
}

#[test]
fn the_owner_can_reject_with_a_comment_or_edit_and_only_a_sound_plan_is_built() {
    let mut parts = defined(&["other"]);
    parts.extend([
        (SPEC, vec![Act::Write(format!("{GOOD_SPEC}Log it.\n")), reports("Added logging.")]),
        (CODER, vec![runs("echo two > new"), reports("Made it.")]),
        (AUDITOR, vec![audit(json!([]))]),
    ]);
    let model = cast(parts);
    let scratch = project(&model);
    let edit =
        |content: &str| scratch.write(text(&question(&scratch)["files"][0]["copy"]), content);
    scratch.kapell(&["deliver", "Make it better", "--auto"]).exits(3);
    scratch.kapell(&["reject"]).exits(1).says("rejected with no comment").prints("Not approved");
    scratch.kapell(&["resume"]).exits(3);
    edit("My own words");
    scratch.kapell(&["reject", "-m", "Add logging"]).exits(3).says("+Log it.");
    let amendment = requests(&model, SPEC)[2].last();
    assert!(amendment.contains("Add logging") && amendment.contains("My own words"));
    approve(&scratch).exits(3);

    edit("### Task 1: All\n**Files:**\n- Modify: `**`\n");
    approve(&scratch).exits(3).says("It cannot be built as it is");
    edit("### Task 1: Mine\n**Files:**\n- Create: `new`\n");
    approve(&scratch).exits(0).prints("Approved, with edits,");
    scratch.kapell(&["diff"]).exits(0).prints("+### Task 1: Mine").prints("+two");
}

#[test]
fn without_auto_each_dispatch_waits_and_a_projects_own_role_is_used() {
    let model =
        cast(vec![("Our house style", vec![Act::Write(GOOD_SPEC.into()), reports("Done.")])]);
    let scratch = project(&model);
    scratch.write(".claude/agents/author.md", "---\nname: spec\n---\nOur house style.\n");
    scratch.write("CLAUDE.md", "- Specs: `design/`\r\n");
    scratch.kapell(&["deliver", "Make it better"]).exits(3).says("Start the agent");
    assert!(model.requests().is_empty());
    approve(&scratch).exits(3).says("Review the spec in `design/");
    let author = &model.requests()[0];
    assert!(!author.system().contains(SPEC) && !author.tools().contains(&"Bash"));
    assert_eq!(model.requests().len(), 2);
}
