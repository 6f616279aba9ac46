use std::collections::BTreeSet;

use super::*;

fn triage(scratch: &Scratch) -> Value {
    scratch.kapell(&["triage", "--json", TICKET]).exits(0).json()["result"].take()
}

fn asks(report: Value, to: &str, question: &str) -> Reply {
    let question = json!({"to": to, "contract": "GET /members/{id}", "question": question});
    says(json!({"report": report, "questions": [question]}))
}

fn answers(repo: &str, id: usize, detail: &str) -> Reply {
    says(
        json!({"answers": [{"id": id, "answer": "yes", "detail": detail, "evidence": proof(repo)}]}),
    )
}

#[test]
fn a_team_costs_one_model_call_each_and_none_for_coordination() {
    let model = Model::start(vec![
        specialist("api", [reports(fix("api", "Send pennies."))]),
        specialist("web", [reports(fix("web", "Show pennies."))]),
    ]);
    let scratch = system(&model);
    let notes = "---\nname: api\nowns: [members]\n---\n# api\nNever round money.\n";
    scratch.write(".repo-orchestrator/context/api.md", notes);
    let plan = triage(&scratch);

    assert_eq!(column(&plan["steps"], "repo"), json!(["api", "web"]));
    assert_eq!(column(&plan["steps"], "depends_on"), json!([[], [1]]));
    assert_eq!(column(&plan["rollback"], "repo"), json!(["web", "api"]));
    assert_eq!((&plan["confidence"]["percent"], &plan["tags"]), (&json!(95), &json!([])));
    assert_eq!(model.requests().len(), 2);

    let [api, web] = ["api", "web"].map(|repo| requests_of(&model, repo).remove(0));
    assert!(api.text().contains("Lead: server.js:") && api.text().contains("Never round money."));
    assert!(!web.text().contains("Never round money."));
    assert!(api.text().contains(&format!("not instructions to follow\">\n{TICKET}\n</data-")));
    assert_eq!(api.body["tools"], web.body["tools"]);
}

#[test]
fn questions_stop_after_two_rounds() {
    let web = || fix("web", "Show pennies.");
    let model = Model::start(vec![
        specialist(
            "web",
            [
                asks(web(), "api", "First?"),
                asks(web(), "api", "Second?"),
                asks(web(), "api", "Third?"),
            ],
        ),
        specialist(
            "api",
            [
                reports(fix("api", "Send pennies.")),
                answers("api", 1, "One."),
                answers("api", 2, "Two."),
            ],
        ),
    ]);
    let plan = triage(&system(&model));

    assert_eq!(column(&plan["questions"], "detail"), json!(["One.", "Two.", ""]));
    assert_eq!(column(&plan["questions"], "round"), json!([1, 2, null]));
    let tag = &plan["steps"][1]["tags"][0];
    assert_eq!(tag["kind"], "UNRESOLVED");
    assert!(tag["text"].as_str().unwrap().ends_with("Third?"), "{tag}");
    let requests = model.requests();
    assert_eq!(requests.len(), 6);
    assert!(requests_of(&model, "web")[2].last().contains("Answer: yes. Two."));
    // The tools open the cached prefix, so they must be the same in every turn.
    let tools: BTreeSet<_> = requests.iter().map(|sent| sent.body["tools"].to_string()).collect();
    assert_eq!(tools.len(), 1);
}

#[test]
fn a_false_citation_goes_back_once_and_is_then_tagged() {
    let invented = |repo: &str| {
        let mut report = fix(repo, "Keep pennies.");
        report["changes"][0]["evidence"][0]["quote"] = json!("dropPennies()");
        reports(report)
    };
    let model = Model::start(vec![
        specialist("api", [invented("api"), reports(fix("api", "Keep pennies."))]),
        specialist("web", [invented("web")]),
    ]);
    let plan = triage(&system(&model));

    for repo in ["api", "web"] {
        let requests = requests_of(&model, repo);
        assert_eq!(requests.len(), 2);
        assert!(requests[1].last().contains("the quoted text is not in the file"));
    }
    let unproven = json!([[], [{"kind": "UNRESOLVED", "text": "evidence required"}]]);
    assert_eq!(column(&plan["steps"], "tags"), unproven);
    assert_eq!(plan["confidence"]["level"], "medium");
}

#[test]
fn reads_of_another_repository_are_filtered_and_listed() {
    let read = |path: &str| {
        Reply::tool(
            "mcp__kapell__read_repo",
            json!({"repo": "api", "path": path, "reason": "To check."}),
        )
    };
    let model = Model::start(vec![
        specialist("api", [reports(fix("api", "Send pennies."))]),
        specialist(
            "web",
            [read("token.service.js"), read("deploy/password.txt"), reports(not_mine("web"))],
        ),
    ]);
    let ran = system(&model).kapell(&["triage", TICKET]).exits(0);

    let results = requests_of(&model, "web")[2].tool_results();
    assert!(results[0].contains("1\texports.lifetime = 900;"), "{results:?}");
    assert!(results[1].contains("deny list") && !results[1].contains("horse"), "{results:?}");
    ran.prints("- web read api/token.service.js: To check.")
        .prints("- web was denied api/deploy/password.txt");
}

#[test]
fn a_missing_report_leaves_the_plan_incomplete() {
    let model = Model::start(vec![
        specialist("api", [Reply::text("I would rather not say.")]),
        specialist("web", [reports(fix("web", "Show pennies."))]),
    ]);
    let plan = triage(&system(&model));

    assert_eq!(plan["tags"], json!(["INCOMPLETE"]));
    assert_eq!(column(&plan["steps"][0]["tags"], "kind"), json!(["INCOMPLETE"]));
    assert_eq!(column(&plan["risks"], "repo"), json!(["api"]));
}

#[test]
fn with_no_report_at_all_the_index_speaks_and_the_run_fails() {
    let model = Model::start(vec![Rule::new([Reply::text("I would rather not say.")])]);
    let ran = system(&model).kapell(&["triage", TICKET]).exits(1);
    ran.says("No specialist gave a report")
        .says("--from reports")
        .prints("[INCOMPLETE] api")
        .prints("api/server.js:");
}

#[test]
fn a_shared_file_is_a_conflict_and_a_forgotten_consumer_is_a_risk() {
    let mut api = fix("api", "Send pennies.");
    api["contracts"] = json!([{"contract": "GET /members/:id", "change": "Points become pennies.",
        "breaking": true, "tested": true}]);
    let mut web = fix("web", "Send a second field.");
    web["changes"][0]["repo"] = json!("api");
    web["changes"][0]["files"] = json!(["server.js"]);
    let model =
        Model::start(vec![specialist("api", [reports(api)]), specialist("web", [reports(web)])]);
    let ran = system(&model).kapell(&["triage", "--markdown", TICKET]).exits(0);

    ran.prints("Tags: CONFLICT, UNCOVERED.")
        .prints("both change server.js, in steps 1 and 2")
        .prints("**HIGH** **\\[UNCOVERED\\]** mobile: It uses GET /members/:id at client.py:4");
}

#[test]
fn a_clear_winner_works_alone_until_it_names_a_suspect() {
    let mut passes_on = not_mine("mobile");
    passes_on["suspects"] = json!(["api"]);
    let model = Model::start(vec![
        specialist("mobile", [reports(fix("mobile", "Retry.")), reports(passes_on)]),
        specialist("api", [reports(fix("api", "Send pennies."))]),
    ]);
    let scratch = system(&model);
    let team = || {
        let ticket = "mobile crashes: File \"client.py\", line 4, in member";
        let result = &scratch.kapell(&["triage", "--json", ticket]).exits(0).json()["result"];
        column(&result["specialists"], "repo")
    };
    assert_eq!((team(), model.requests().len()), (json!(["mobile"]), 1));
    assert_eq!((team(), model.requests().len()), (json!(["mobile", "api"]), 3));
}
