use super::github::GitHub;
use super::*;

/// A specialist's answer. With `after`, it has a change to make.
pub fn specialist(path: &str, line: u32, quote: &str, after: Option<&[&str]>) -> Act {
    let evidence = json!([{"path": path, "line": line, "quote": quote}]);
    let report = match after {
        None => json!({"verdict": "NOT_RESPONSIBLE", "confidence": 90, "summary": "It is right.",
            "evidence": evidence, "suspects": ["gateway", "orders"]}),
        Some(after) => json!({"verdict": "RESPONSIBLE", "confidence": 95, "summary": "It is here.",
            "evidence": evidence, "baseline": "It refuses.", "after": after, "validation": ["The tests."],
            "changes": [{"what": format!("Change {path}."), "why": "It is old.", "files": [path], "evidence": evidence}],
            "rollout": {"rolling_safe": "yes", "blast_radius": "Users.", "roll_back_if": "401s rise",
                "roll_back_by": "Revert it."}}),
    };
    answers(json!({ "report": report }))
}

#[test]
fn a_ticket_becomes_a_plan_two_changed_services_and_linked_pull_requests() {
    let (gateway, orders) = ("src/require-user.js", "orders/identity.py");
    let model = cast(vec![
        (
            "Your repository is \"auth\"",
            vec![specialist("src/token.service.js", 12, "sub: user.id", None)],
        ),
        (
            "Your repository is \"gateway\"",
            vec![specialist(gateway, 8, "claims.user_id", Some(&[]))],
        ),
        ("Your repository is \"orders\"", vec![specialist(orders, 25, "user_id", Some(&[]))]),
        ("Build task 1 ", vec![mends(orders), reports("Mended orders.")]),
        ("Build task 2 ", vec![mends(gateway), reports("Mended the gateway.")]),
        (AUDITOR, vec![audit(json!([]))]),
    ]);
    let mut scratch = with_node(&model);
    let github = GitHub::start(&mut scratch);
    for service in ["auth", "gateway", "orders"] {
        copy_examples(&scratch, &format!("shop/services/{service}"), service);
        scratch.repo(service, &[]);
        github.host(&scratch, service);
    }
    scratch.write("compose.yaml", include_str!("../../../../../examples/shop/compose.yaml"));
    github.issue(7, json!({"title": BUG, "body": "The token's `user_id` claim is missing."}));
    let triage =
        scratch.kapell(&["triage", "--json", "--ticket", "acme/gateway#7"]).exits(0).json();
    assert_eq!(passing(&scratch, "."), [false, false]);

    let ran = scratch.kapell(&["deliver", "--from", &text(&triage["run"]), "--auto"]).exits(3);
    ran.says("Task 1, in orders").says("Task 2, in gateway, after 1");
    approve(&scratch).exits(0).prints("No contract that another service");
    assert!(
        requests(&model, "Build task 2 ")[0].last().contains("+    user_id = claims.get(\"sub\")")
    );
    assert_eq!(column(&result(&scratch)["qa"], "passed"), json!([true, true]));

    scratch.kapell(&["pr", "--comment"]).exits(0);
    let state = github.state();
    assert_eq!(column(&state["pulls"], "repo"), json!(["acme/orders", "acme/gateway"]));
    assert_eq!(state["pulls"][0]["title"], BUG);
    assert!(text(&state["pulls"][0]["body"]).contains("For acme/gateway#7."));
    assert_eq!(column(&state["comments"], "issue"), json!([7]));
    assert_eq!(
        state["calls"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| text(it).ends_with("issues/7"))
            .count(),
        1
    );
    scratch.kapell(&["apply"]).exits(0);
    assert_eq!(passing(&scratch, "."), [true, true]);
}

#[test]
fn a_change_that_breaks_a_consumer_waits_for_a_person() {
    let server = "const app = require('express')();\napp.get('/members', listMembers);\n";
    let model = cast(vec![
        ("Your repository is \"api\"", vec![specialist("server.js", 2, "listMembers", Some(&[]))]),
        (CODER, vec![runs("sed -i s,/members,/people, server.js"), reports("Renamed it.")]),
        (AUDITOR, vec![audit(json!([]))]),
    ]);
    let scratch = crate::support::with_claude(&model);
    scratch.repo("api", &[("server.js", server)]);
    scratch
        .repo("web", &[("app.py", "import requests\nrequests.get('http://api:3000/members')\n")]);
    let run = text(
        &scratch.kapell(&["triage", "--json", "Rename listMembers in api"]).exits(0).json()["run"],
    );
    scratch.kapell(&["deliver", "--from", &run]).exits(2).says("ORCH_TEST_COMMAND_UNRESOLVED");
    scratch.kapell(&["deliver", "--from", &run, "--auto", "--test", "test -e server.js"]).exits(3);
    approve(&scratch).exits(3).says("GET /members: removed. Used at web/app.py:2");
    assert!(requests(&model, AUDITOR)[0].last().contains("web/app.py:2"));
    scratch.kapell(&["reject"]).exits(1).prints("Halted").prints("It breaks");
}
