use serde_json::json;

use crate::{EDIT_BOTH, LINES, edit, run, two_repos};

#[test]
fn shows_the_runs_changes_and_not_the_users() {
    let scratch = two_repos();
    scratch.write("api/uncommitted.txt", "mine\n");
    let id = edit(&scratch, &format!("{EDIT_BOTH}; rm web/src/old.txt; echo é > 'api/new é.txt'"));
    let listing = "M api/main.txt\nA api/new é.txt\nM web/main.txt\nD web/src/old.txt\n";
    assert_eq!(scratch.kapell(&["diff", "--files"]).exits(0).stdout, listing);

    let diff = scratch
        .kapell(&["diff", &id[..4]])
        .exits(0)
        .prints("+++ b/web/main.txt\n@@ -1,4 +1,4 @@\n-1\n+run\n");
    let json = scratch.kapell(&["-C", "api", "diff", &id, "--json"]).exits(0).json();
    assert_eq!((&json["diff"], &json["applied"]), (&json!(diff.stdout), &json!(false)));
    assert_eq!(json["removed"], json!(["web/src/old.txt"]));
    assert_eq!(scratch.read("api/main.txt"), LINES);
}

#[test]
fn a_binary_diff_is_one_that_git_applies() {
    let scratch = two_repos();
    edit(&scratch, r"printf 'caf\351\r\n' > api/latin.txt; printf '\0\1' > web/data.bin");
    let patch = scratch.command(&["diff", "--binary"]).output().unwrap().stdout;
    let patch = scratch.write(scratch.top.join("patch"), patch);
    scratch.git(".", &["apply", patch.to_str().unwrap()]);
    let bytes = |path| std::fs::read(scratch.dir.join(path)).unwrap();
    assert_eq!(
        (bytes("api/latin.txt"), bytes("web/data.bin")),
        (b"caf\xe9\r\n".into(), vec![0, 1])
    );
}

#[test]
fn work_that_was_refused_or_undone_can_still_be_read() {
    let scratch = two_repos();
    let steps = json!([
        {"id": "look", "run": "echo stray > api/stray.txt"},
        {"id": "edit", "run": "echo beyond > web/main.txt", "write": ["api"]},
    ]);
    let id = run(&scratch, steps, 1);
    assert_eq!(scratch.kapell(&["diff"]).exits(0).says("changed nothing").stdout, "");
    let undone = scratch.kapell(&["diff", &id, "--undone"]).exits(0).stdout;
    let lines: Vec<&str> = undone.lines().filter(|line| line.starts_with(['#', '+'])).collect();
    let [look, _, "+stray", edit, _, "+beyond"] = lines[..] else { panic!("{undone}") };
    assert!(
        look.starts_with("# look (undone)") && edit.starts_with("# edit (refused)"),
        "{undone}"
    );
}

#[test]
fn a_run_must_be_named_when_several_could_be_meant() {
    let scratch = two_repos();
    scratch.kapell(&["diff"]).exits(2).says("no runs");
    let (first, _second) = (edit(&scratch, "touch api/first"), edit(&scratch, "touch api/second"));
    scratch.kapell(&["diff"]).exits(2).says("2 runs could be meant");
    scratch.kapell(&["apply"]).exits(2).says("2 runs could be meant");
    scratch.kapell(&["apply", "nonesuch"]).exits(2).says("no run `nonesuch`");
    scratch.kapell(&["apply", &first]).exits(0);
    scratch.kapell(&["diff", "--files"]).exits(0).prints("A api/second");
}
