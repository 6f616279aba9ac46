use serde_json::json;

use crate::{context, entry, initialised};

#[test]
fn fields_are_set_by_name_and_mistakes_change_nothing() {
    let scratch = initialised();
    let changes = [
        "--set",
        "owns=a, b",
        "--set",
        "errorContracts.idempotent=true",
        "--add",
        "testContracts.contractTests=x: y",
    ];
    scratch.kapell(&[&["edit", "orders/"][..], &changes].concat()).exits(0).prints("+ owns: b");
    let orders = entry(&scratch, "orders");
    assert_eq!(orders["owns"], json!(["a", "b"]));
    assert_eq!(orders["errorContracts"], json!({ "idempotent": true }));
    assert_eq!(orders["testContracts"], json!({ "contractTests": ["x: y"] }));

    let before = scratch.read(context("orders"));
    for (flag, change) in [
        ("--add", "own=x"),
        ("--set", "owner.tem=x"),
        ("--add", "apiVersion=2"),
        ("--remove", "owns=z"),
        ("--set", "owns.x=1"),
    ] {
        scratch.kapell(&["edit", "orders", "--add", "owns=c", flag, change]).exits(2);
    }
    assert_eq!(scratch.read(context("orders")), before);
}

#[test]
fn without_changes_it_shows_the_file_and_takes_it_in() {
    let scratch = initialised();
    scratch.write(context("orders"), "---\nowns: []\nowms: [typo]\n---\nProse.\n");
    scratch.kapell(&["status"]).exits(0).prints("[edited] [unsynced] [no-owns]");
    scratch.kapell(&["edit", "orders"]).exits(0).prints("Prose.").says("owms");
    scratch.kapell(&["status"]).exits(0).prints("[edited] [no-owns]");
}

#[test]
fn two_processes_making_100_updates_each_lose_none() {
    let scratch = initialised();
    std::thread::scope(|scope| {
        for writer in ["a", "b"] {
            let scratch = &scratch;
            scope.spawn(move || {
                for number in 0..100 {
                    let repo = ["orders", "billing"][number % 2];
                    let change = format!("consumes={writer}{number}");
                    scratch.kapell(&["edit", repo, "--add", &change]).exits(0);
                }
            });
        }
    });
    for repo in ["orders", "billing"] {
        assert_eq!(entry(&scratch, repo)["consumes"].as_array().unwrap().len(), 100);
    }
    scratch.kapell(&["sync"]).exits(0).prints("billing: up to date\norders: up to date");
}
