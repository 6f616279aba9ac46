//! "Fixed" and "Verified" hold for what `apply` carries. These use the direct back end, which is quick.

use super::fix::{analysis, done, options, verdict};
use super::*;

fn project(model: &Model, files: &[(&str, &str)]) -> Scratch {
    let scratch = project_in(crate::support::set_up("anthropic", model));
    files.iter().for_each(|(path, content)| drop(scratch.write(path, content)));
    scratch.commit(".", "More");
    scratch
}

/// A cycle for each of the fixer's commands, and a verifier who agrees with anything.
fn fixing(commands: &[&str]) -> Model {
    let each = |acts: &dyn Fn(&str) -> Vec<Act>| commands.iter().flat_map(|it| acts(it)).collect();
    cast(vec![
        (ANALYST, each(&|_| vec![analysis("state", 1, "green"), options("Mend it", 95)])),
        (FIXER, each(&|command| vec![runs(command), done()])),
        (VERIFIER, each(&|_| vec![verdict(true, "It is cured.", "state", 1, "green")])),
    ])
}

fn building(files: &[&str], coder: Vec<Act>) -> Model {
    let mut parts = defined(files);
    parts.extend([(CODER, coder), (AUDITOR, vec![audit(json!([]))])]);
    cast(parts)
}

/// Approves the spec, and gives the run as it asks about the plan.
fn planned(scratch: &Scratch) -> Ran {
    scratch.kapell(&["deliver", "Make it better", "--auto"]).exits(3);
    approve(scratch).exits(3)
}

const IGNORING: [(&str, &str); 5] = [
    (".gitignore", "dist\nnode_modules\n*.local\n"),
    ("node_modules/m/index.js", "ill"),
    ("package.json", "{}"),
    ("key", ""),
    ("kapell.toml", "test = 'sh check'\nsetup = 'mkdir -p dist; cp other dist/generated'"),
];

#[test]
fn nothing_that_apply_leaves_behind_makes_a_fix() {
    for (change, repro) in [
        ("touch dist/cured", "test -e dist/cured"),
        ("echo cured > dist/generated", "grep cured dist/generated"),
        ("mkdir logs", "test -d logs"),
        ("chmod 600 key", "find key -perm 600 | grep key"),
        (
            "echo cured > node_modules/m/index.js; echo >> package.json",
            "grep cured node_modules/m/*",
        ),
        ("mkdir node_modules/.cache; touch node_modules/.cache/a", "test -e node_modules/.cache/a"),
        ("true", "test -e seen.local || ! touch seen.local"),
    ] {
        let model = fixing(&[&format!("{change}; touch note")]);
        let ran =
            project(&model, &IGNORING).kapell(&["fix", "Ill", "--cycles=1", "--repro", repro]);
        ran.exits(1).prints("Not fixed").prints("The reproduction still fails.");
    }
}

#[test]
fn a_reverted_attempt_leaves_nothing_and_setup_follows_the_change() {
    let model = fixing(&[
        "touch cured.local; echo red >> state",
        "ls *.local dist node_modules/m > seen; echo cured > other",
    ]);
    let scratch = project(&model, &IGNORING);
    scratch
        .kapell(&["fix", "Ill", "--repro", "grep cured dist/generated"])
        .exits(0)
        .prints("Fixed");
    scratch.kapell(&["diff", "--undone"]).exits(0).prints("+red");
    scratch.kapell(&["apply"]).exits(0);
    assert_eq!(scratch.read("seen"), "dist:\ngenerated\n\nnode_modules/m:\nindex.js\n");
}

#[test]
fn a_change_that_breaks_setup_or_masks_the_tests_is_a_failed_attempt() {
    let model = fixing(&["rm other", r"printf 'test:\n\tsh check || true\n' > Makefile"]);
    let files = [("Makefile", "test:\n\tsh check\n"), ("kapell.toml", "setup = 'cat other'")];
    let scratch = project(&model, &files);
    scratch.kapell(&["fix", "Ill", "--cycles=2"]).exits(1).says("none of 2 attempts fixed");
    let attempts = result(&scratch)["attempts"].take();
    for (index, reason) in ["the `setup` command failed", "COMMAND_UNSAFE"].iter().enumerate() {
        assert!(text(&attempts[index]["tests"][0]["output"]).contains(reason), "{attempts:#}");
    }
}

#[test]
fn a_change_that_turns_the_tests_off_is_a_failed_attempt() {
    let manifest = r#"{"scripts": {"test": "sh check"}}"#;
    let makefile = "test: build\n\tsh check\nbuild:\n\tls\n";
    for (command, change, reason) in [
        ("npm test", "sed -i 's/sh check/echo skipped/' package.json", "no longer runs"),
        ("npm test", "echo script-shell=/bin/true > .npmrc", "a line of .npmrc"),
        ("make test", "sed -i /check/d Makefile", "no longer runs"),
        ("sh check", "echo 'exit 0 # later' > check", "no longer runs"),
    ] {
        let model = fixing(&[change]);
        let files =
            [("package.json", manifest), ("Makefile", makefile), ("check", "grep ok state")];
        let scratch = project(&model, &files);
        scratch.kapell(&["fix", "Ill", "--cycles=1", "--test", command]).exits(1);
        let attempts = result(&scratch)["attempts"].take();
        assert!(text(&attempts[0]["tests"][0]["output"]).contains(reason), "{attempts:#}");
    }
}

#[test]
fn a_task_is_not_green_by_an_ignored_file() {
    let coder = vec![runs("echo two > other; touch a.local"), reports("Done."), reports("It is.")];
    let model = building(&["other"], coder);
    let scratch = project(&model, &[(".gitignore", "*.local"), ("check", "test -e a.local")]);
    planned(&scratch);
    approve(&scratch).exits(1).prints("Halted").prints("not built");
}

const HALF_TESTED: [(&str, &str); 5] = [
    ("kapell.toml", "test.a = 'true'"),
    ("a/package.json", r#"{"name": "a"}"#),
    ("b/package.json", r#"{"name": "b"}"#),
    ("b/x.js", "1"),
    ("b/README.md", ""),
];

#[test]
fn a_delivery_that_no_test_covers_is_never_verified() {
    let model = building(&["b/x.js"], vec![runs("echo 'error(' > b/x.js"), reports("Done.")]);
    let scratch = project(&model, &HALF_TESTED);
    planned(&scratch).says("No test command covers b/x.js, so the result will not be verified");
    approve(&scratch).exits(3).says("No test command covers b/x.js.");
    let ran =
        approve(&scratch).exits(0).prints("Built, but not fully tested").prints("(not tested)");
    assert!(!ran.stdout.contains("Verified") && !ran.stdout.contains("verify_pass"));
    let result = result(&scratch);
    assert_eq!([&result["gate"], &result["untested"][0]], ["build_executed", "b/x.js"]);
    assert!(text(&result["pull_request"]["body"]).contains("No test command covers"));
}

#[test]
fn a_fix_that_no_test_covers_needs_a_reproduction_or_a_person() {
    let fix = |change: &str, flags: &[&str]| {
        let model = fixing(&[change]);
        let scratch = project(&model, &HALF_TESTED);
        (scratch.kapell(&[&["fix", "Ill"], flags].concat()), scratch)
    };
    let (ran, scratch) = fix("echo 2 > b/x.js", &[]);
    ran.exits(3).says("no test command covers b/x.js");
    approve(&scratch).exits(0).prints("Changed, but not fully tested");
    assert_eq!(result(&scratch)["resolved"], false);
    fix("echo 2 > b/x.js", &["--repro", "grep 2 b/x.js"]).0.exits(0).prints("Fixed");
    fix("echo 2 | tee a/x.js b/README.md", &[]).0.exits(0).prints("Fixed");
}

#[test]
fn a_plans_path_is_one_file_and_no_glob_or_folder() {
    let pages = [("app/[id]/page.tsx", ""), ("app/i/page.tsx", "")];
    for (path, edit, named) in [
        ("app/[id]/page.tsx", "echo 1 | tee app/*/page.tsx", "(app/[id]/page.tsx): app/i/page.tsx"),
        ("new", "mkdir new; touch new/a", "(new): new/a"),
        ("other", "rm other; mkdir other; touch other/a", "(other): other/a"),
    ] {
        let model = building(&[path], vec![runs(edit), reports("Done."), reports("It stays.")]);
        let scratch = project(&model, &pages);
        planned(&scratch);
        approve(&scratch).exits(1).says(named);
    }
}

#[test]
fn tasks_that_undo_each_other_deliver_nothing() {
    let edit = |word: &str| [runs(&format!("echo {word} > other")), reports("Done.")];
    let model =
        building(&["other", "other"], [edit("two"), edit("one")].into_iter().flatten().collect());
    let scratch = project(&model, &[]);
    planned(&scratch);
    approve(&scratch).exits(1).says("undone each other").prints("Halted");
}

#[test]
fn an_author_who_writes_nothing_is_asked_again() {
    let blocked = json!({"summary": "No.", "observation": "None.", "blocked": "It is unclear."});
    let written = [Act::Write(GOOD_SPEC.into()), reports("Here it is.")];
    let author = [reports("Wrote it."), answers(blocked)].into_iter().chain(written).collect();
    let model = cast(vec![(SPEC, author), (REVIEWER, vec![critique(&[])])]);
    let scratch = project(&model, &[]);
    let ran = scratch.kapell(&["deliver", "Make it better", "--auto"]).exits(1);
    ran.says("asked twice, and did not write docs/specs/").says("It is unclear.");
    scratch.kapell(&["resume"]).exits(3).says("The author: Here it is.");
}

#[test]
fn a_halt_before_the_last_task_still_reports_those_that_finished() {
    let coder = vec![runs("echo two > other"), reports("Did one."), reports("No."), reports("No.")];
    let model = building(&["other", "state", "check"], coder);
    let scratch = project(&model, &[]);
    planned(&scratch);
    approve(&scratch).exits(1).prints("Mend other (green)").prints("Did one.");
    assert_eq!(result(&scratch)["tasks"], json!([1]));
}
