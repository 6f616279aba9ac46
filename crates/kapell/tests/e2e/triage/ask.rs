use super::*;

fn replies(answer: &str, evidence: Value) -> Reply {
    says(json!({"answer": [answer], "evidence": evidence}))
}

#[test]
fn one_specialist_answers_and_remembers() {
    let model = Model::start(vec![specialist(
        "api",
        [replies("In the handler.", proof("api")), replies("See server.js:70.", proof("api"))],
    )]);
    let scratch = system(&model);
    let first = scratch.kapell(&["ask", "--json", "--repo", "api", "Where is it rounded?"]);
    let first = first.exits(0).json();
    assert_eq!(first["result"]["verified"], true);

    let ran = scratch.kapell(&["ask", "--run", first["run"].as_str().unwrap(), "And why?"]);
    ran.exits(0).prints("See server.js:70 [UNRESOLVED: the file has 4 lines].");
    assert!(model.requests()[1].text().contains("Where is it rounded?"));
}

#[test]
fn a_question_about_the_workspace_can_read_all_of_it() {
    let evidence = json!([{"path": "mobile/client.py", "line": 4, "quote": "requests.get"}]);
    let model = Model::start(vec![Rule::new([
        Reply::tool("Bash", json!({"command": "cat web/page.js mobile/client.py"})),
        replies("Web and mobile do.", evidence),
    ])]);
    let ran = system(&model).kapell(&["ask", "Who calls the members route?"]).exits(0);

    let read = &model.requests()[1].tool_results()[0];
    assert!(read.contains("axios.get") && read.contains("requests.get"), "{read}");
    let ran = ran.prints("Web and mobile do.").prints("mobile/client.py:4 `requests.get`");
    assert!(!ran.stdout.contains("UNRESOLVED"), "{}", ran.stdout);
}

#[test]
fn a_follow_up_on_a_triage_continues_with_its_responsible_specialist() {
    let model = Model::start(vec![
        specialist("api", [reports(not_mine("api"))]),
        specialist("web", [reports(fix("web", "Show pennies.")), replies("Yes.", proof("web"))]),
    ]);
    let scratch = system(&model);
    let run = scratch.kapell(&["triage", "--json", TICKET]).exits(0).json();
    // The follow-up is about the code that the plan was made for.
    scratch.write("web/page.js", "// Rewritten since.\n");
    let ran =
        scratch.kapell(&["ask", "--json", "--run", run["run"].as_str().unwrap(), "Is it safe?"]);

    let answer = &ran.exits(0).json()["result"];
    assert_eq!((&answer["repo"], &answer["verified"]), (&json!("web"), &json!(true)));
    let requests = requests_of(&model, "web");
    assert_eq!(requests.len(), 2);
    assert!(requests[1].text().contains("Triage this ticket"));
    assert!(requests[1].last().contains("Show pennies."));
}
