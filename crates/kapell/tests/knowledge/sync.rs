use std::fs;

use serde_json::json;

use crate::{BILLING, REGISTRY, context, entry, initialised, scratch, shop};

const NOTES: &str = ".repo-orchestrator/skills/billing.md";
const SPECIALIST: &str = ".claude/agents/repo-billing.md";

#[test]
fn init_pauses_for_review_and_then_takes_the_edits() {
    let scratch = shop();
    scratch.kapell(&["sync"]).exits(2).says("kapell init");
    scratch.kapell(&["init"]).exits(3).prints("context/billing.md").says("init --yes");
    assert!(!scratch.dir.join(REGISTRY).exists() && !scratch.dir.join(".claude").exists());

    let reviewed = scratch.read(context("billing")).replace("owns: [", "owns: [dunning, ");
    scratch.write(context("billing"), &reviewed);
    scratch.kapell(&["init", "--yes"]).exits(0);
    assert_eq!(scratch.read(context("billing")), reviewed);
    let billing = entry(&scratch, "billing");
    assert_eq!((&billing["owns"][0], &billing["userEdited"]), (&json!("dunning"), &json!(true)));
    assert_eq!(billing["endpoints"], json!(["GET /invoices/{id}"]));
    assert_eq!((&billing["path"], &billing["emits"]), (&json!("./billing"), &json!([])));
    assert_eq!(entry(&scratch, "orders")["userEdited"], false);
    assert!(scratch.read(SPECIALIST).contains("Billing Specialist"));
}

#[test]
fn touching_files_changes_nothing() {
    let scratch = initialised();
    let before = scratch.read(REGISTRY);
    for file in ["billing/package.json", &context("billing")] {
        scratch.write(file, scratch.read(file));
    }
    scratch.kapell(&["sync"]).exits(0).prints("billing: up to date");
    assert_eq!(scratch.read(REGISTRY), before);
}

#[test]
fn sync_follows_uncommitted_code_and_keeps_what_people_wrote() {
    let scratch = initialised();
    let with = |routes: &[&str]| {
        let routes: String =
            routes.iter().map(|route| format!("app.post(\"{route}\", handle);\n")).collect();
        scratch.write("billing/src/server.js", format!("{BILLING}{routes}"));
    };
    with(&["/old", "/internal"]);
    scratch.kapell(&["status"]).exits(0).prints("[stale]");
    scratch.kapell(&["sync"]).exits(0).prints("+ endpoints: POST /old");

    scratch
        .kapell(&[
            "edit",
            "billing",
            "--remove",
            "endpoints=POST /internal",
            "--add",
            "endpoints=POST /by/:hand",
        ])
        .exits(0);
    scratch.write(context("billing"), scratch.read(context("billing")) + "\nOur own words.\n");
    scratch.write(NOTES, "Our gotchas.\n");
    scratch.write(SPECIALIST, "Our prompt.\n");
    with(&["/internal", "/new", "/by/:id"]);
    scratch.kapell(&["sync"]).exits(0).prints("- endpoints: POST /old");

    let expected = json!(["GET /invoices/{id}", "POST /by/:hand", "POST /new"]);
    assert_eq!(entry(&scratch, "billing")["endpoints"], expected);
    assert!(scratch.read(context("billing")).ends_with("Our own words.\n"));
    assert_eq!(
        [scratch.read(NOTES), scratch.read(SPECIALIST)],
        ["Our gotchas.\n", "Our prompt.\n"]
    );
}

#[test]
fn new_repositories_join_and_gone_ones_need_a_yes() {
    let scratch = initialised();
    let url = format!("file://{}", scratch.dir.join("orders").display());
    scratch.git(".", &["clone", "-q", "--depth", "1", &url, "shallow"]);
    fs::remove_dir_all(scratch.dir.join("billing")).unwrap();
    scratch.kapell(&["status"]).exits(0).prints("[new]").prints("[gone]");
    scratch.kapell(&["sync"]).exits(0).prints("shallow: registered").prints("billing: gone");
    assert!(scratch.dir.join(NOTES).exists());

    scratch.kapell(&["sync", "--prune"]).exits(0);
    assert!(entry(&scratch, "billing").is_null());
    assert!(
        [NOTES, SPECIALIST, &context("billing")]
            .iter()
            .all(|file| !scratch.dir.join(file).exists())
    );
    scratch.kapell(&["sync", "biling"]).exits(2).says("orders, shallow");
}

#[test]
fn a_damaged_registry_is_kept_and_rebuilt() {
    let scratch = initialised();
    scratch.kapell(&["edit", "billing", "--set", "owner.team=Finance"]).exits(0);
    scratch.write(REGISTRY, "{\"version\": 1,");
    scratch.kapell(&["status"]).exits(2).says("registry.json:1").says("kapell sync");
    scratch.kapell(&["sync"]).exits(0).says("registry.json.broken-1");
    assert_eq!(entry(&scratch, "billing")["owner"]["team"], "Finance");

    scratch.write(REGISTRY, "{\"version\": 2}");
    scratch.kapell(&["sync"]).exits(2).says("newer kapell");
    assert_eq!(scratch.read(REGISTRY), "{\"version\": 2}");
}

#[test]
fn one_repository_can_be_initialised_and_stays_fresh() {
    let scratch = scratch();
    scratch.repo(".", &[("src/server.js", BILLING)]);
    scratch.kapell(&["init", "--yes"]).exits(0);
    scratch.commit(".", "Add the workspace's files");
    scratch.kapell(&["-C", "src", "sync"]).exits(0).prints("work: up to date");
    assert_eq!(entry(&scratch, "work")["path"], "./");
}

#[test]
fn links_out_of_the_workspace_are_neither_read_nor_written() {
    let scratch = shop();
    std::os::unix::fs::symlink(&scratch.user_home, scratch.dir.join(".claude")).unwrap();
    scratch.kapell(&["init", "--yes"]).exits(2).says("leads out of the workspace");
    assert!(!scratch.user_home.join("agents").exists());

    let private = scratch.write(scratch.top.join("private.md"), "---\n---\nprivate");
    fs::remove_file(scratch.dir.join(context("orders"))).unwrap();
    std::os::unix::fs::symlink(private, scratch.dir.join(context("orders"))).unwrap();
    scratch.kapell(&["edit", "orders"]).exits(2).says("leads out of the workspace");
}
