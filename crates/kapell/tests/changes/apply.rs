use serde_json::json;

use crate::{EDIT_BOTH, LINES, edit, run, two_repos};

#[test]
fn merges_with_the_users_edits_and_commits_nothing() {
    let scratch = two_repos();
    edit(&scratch, EDIT_BOTH);
    scratch.write("api/main.txt", LINES.replace('9', "user"));
    let applied = scratch.kapell(&["apply"]).exits(0).says("to 2 files");
    assert_eq!(applied.stdout, "M api/main.txt\nM web/main.txt\n");
    assert_eq!(scratch.read("api/main.txt"), LINES.replace('9', "user").replace('1', "run"));
    assert_eq!(scratch.git("web", &["status", "--porcelain", "--ignored"]), " M main.txt\n");
    scratch.kapell(&["apply"]).exits(0).says("already has");
}

#[test]
fn a_conflict_changes_nothing_and_gc_keeps_the_work_until_it_is_applied() {
    let scratch = two_repos();
    let id = edit(&scratch, EDIT_BOTH);
    scratch.write("web/main.txt", LINES.replace('1', "user"));
    scratch.kapell(&["apply"]).exits(1).says("nothing was applied").says("web/main.txt");
    assert_eq!(scratch.read("api/main.txt"), LINES);
    assert_eq!(scratch.read("web/main.txt"), LINES.replace('1', "user"));

    let gc = || scratch.kapell(&["gc", &id, "--json"]).json();
    assert_eq!(gc()["removed"], json!([]));
    scratch.git("web", &["checkout", "main.txt"]);
    let applied = scratch.kapell(&["apply", "--json"]).exits(0).json();
    assert_eq!(applied["modified"], json!(["api/main.txt", "web/main.txt"]));
    assert_eq!(gc()["removed"], json!([id]));
}

#[test]
fn a_failed_run_gives_its_finished_steps_and_says_so() {
    let scratch = two_repos();
    let steps = json!([
        {"id": "one", "run": "touch api/one", "write": ["api"]},
        {"id": "two", "run": "touch api/two; false", "write": ["api"]},
    ]);
    run(&scratch, steps, 1);
    assert_eq!(scratch.kapell(&["apply"]).exits(0).says("`failed`").stdout, "A api/one\n");
}

#[test]
fn items_that_write_side_by_side_all_arrive() {
    let scratch = two_repos();
    let script = "sed \"s/^$0\\$/item/\" main.txt > new; mv new main.txt";
    let command = json!(["sh", "-c", script, "{{ item }}"]);
    let step = json!({"id": "edit", "each": "[1, 5, 9]", "repo": "api", "write": ["main.txt"], "run": command});
    run(&scratch, json!([step]), 0);
    scratch.kapell(&["apply"]).exits(0);
    assert_eq!(scratch.read("api/main.txt"), LINES.replace(['1', '5', '9'], "item"));
}

#[test]
fn a_run_that_is_still_going_is_not_applied() {
    let scratch = two_repos();
    let id = edit(&scratch, EDIT_BOTH);
    let lock = std::fs::File::open(scratch.home.join("runs").join(&id).join("lock")).unwrap();
    lock.lock().unwrap();
    scratch.kapell(&["apply", &id]).exits(2).says("still going");
    assert_eq!(scratch.read("api/main.txt"), LINES);
}
