//! `kapell graph` with the real client.

use kapell_testkit::{Model, Reply, Rule};
use serde_json::{Value, json};

use crate::support::with_claude;

const SUMMARY: &str = ".repo-orchestrator/graphs/orders/summary.json";

#[test]
fn summaries_are_checked_saved_and_skipped_until_the_code_changes() {
    let findings = json!({
        "purpose": "Takes orders.",
        "keyModules": [{ "path": "app.py", "role": "routes" }, { "path": "ghost.py", "role": "none" }],
        "entryPoints": [
            { "type": "cli", "name": "place", "handler": "app.py:1" },
            { "type": "cli", "name": "beyond", "handler": "app.py:99" },
        ],
    });
    let model = Model::start(vec![
        Rule::new([Reply::structured(findings)]).contains("repository \"orders\""),
        Rule::new([Reply::structured(json!({ "purpose": " " }))]),
    ]);
    let scratch = with_claude(&model);
    scratch.repo("billing", &[("a.js", "bill()\n")]);
    scratch.repo("orders", &[("app.py", "place()\n")]);
    for round in 2..4 {
        scratch.write("orders/app.py", format!("place({round})\n"));
        scratch.commit("orders", &format!("Change {round}"));
    }

    let ran = scratch.kapell(&["graph"]).exits(1).prints("orders: summary written");
    ran.prints("billing: failed");
    let summary: Value = serde_json::from_str(&scratch.read(SUMMARY)).expect("JSON");
    assert_eq!(summary["keyModules"], json!([{ "path": "app.py", "role": "routes" }]));
    assert_eq!(
        summary["entryPoints"],
        json!([{ "type": "cli", "name": "place", "handler": "app.py:1" }])
    );
    assert_eq!(
        summary["recentChurn"],
        json!([{ "file": "app.py", "commits": 3, "summary": "Change 3" }])
    );
    assert_eq!(
        summary["generatedAt"]["commitSHA"],
        scratch.git("orders", &["rev-parse", "HEAD"]).trim()
    );
    assert!(
        model.requests().iter().any(|request| request.text().contains("ghost.py does not exist"))
    );

    let calls = model.requests().len();
    scratch.kapell(&["graph", "orders"]).exits(0).prints("orders: unchanged");
    assert_eq!(model.requests().len(), calls);

    scratch.write("orders/app.py", "place(uncommitted)\n");
    let ended = scratch.kapell(&["graph", "orders", "--json"]).exits(0).json();
    assert_eq!(ended["result"]["written"], json!(["orders"]));

    std::fs::remove_file(scratch.dir.join(SUMMARY)).expect("it was written");
    let run = ended["run"].as_str().expect("an id");
    scratch.kapell(&["graph", "--from", run]).exits(0).prints("orders: summary written");
}
