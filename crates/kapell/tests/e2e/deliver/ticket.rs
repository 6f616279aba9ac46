use super::github::GitHub;
use super::*;

#[test]
fn a_ticket_is_fetched_once_and_one_that_is_unfit_starts_nothing() {
    let model = cast(defined(&["other"]));
    let mut scratch = crate::support::with_claude(&model);
    let github = GitHub::start(&mut scratch);
    scratch.repo("app", &[("other", ""), ("kapell.toml", "test = 'true'")]);
    github.host(&scratch, "app");
    let deliver =
        |ticket: &str| scratch.kapell(&["-C", "app", "deliver", "--auto", "--ticket", ticket]);
    let unfit = [
        (json!({"body": "x", "pull_request": {}}), "TICKET_NOT_ISSUE"),
        (json!({"body": "x", "state": "closed"}), "TICKET_CLOSED"),
        (json!({"body": null}), "TICKET_BODY_EMPTY"),
        (json!({"body": "é".repeat(32_769)}), "TICKET_BODY_OVER_CAP"),
    ];
    for (issue, code) in unfit {
        github.issue(1, issue);
        deliver("1").exits(2).says(code);
    }
    deliver("2").exits(2).says("TICKET_UNREACHABLE").says("404");
    assert!(model.requests().is_empty() && !scratch.home.join("runs").exists());

    github.issue(3, json!({"title": "Export\nit", "body": "As CSV, {{ 7 * 7 }}.\r\n"}));
    github.change(|state| state["calls"] = json!([]));
    deliver("http://github.localhost/acme/app/issues/3#top").exits(3).says("spec of \"Export it\"");
    let prompt = model.requests()[0].last();
    assert!(prompt.contains("As CSV, {{ 7 * 7 }}."));
    assert!(prompt.contains(r#""p":{"ticket":{"repo":"acme/app","number":3,"#));
    let shown = scratch.kapell(&["-C", "app", "show", "--json"]).json();
    scratch.write("kept.md", text(&shown["inputs"]["ticket"]["snapshot"]));
    scratch.kapell(&["-C", "app", "deliver", "../kept.md", "--dry-run"]).exits(0);
    scratch.write("kept.md", scratch.read("kept.md").replace("CSV", "XML"));
    scratch
        .kapell(&["-C", "app", "deliver", "../kept.md"])
        .exits(2)
        .says("TICKET_SNAPSHOT_INVALID");
    assert_eq!(github.state()["calls"], json!(["GET /repos/acme/app/issues/3"]));
}
