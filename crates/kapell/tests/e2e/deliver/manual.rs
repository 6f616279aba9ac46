//! The manual's examples of a ticket's way to pull requests.

use kapell_testkit::manual::{copy_examples, example};

use super::fix::{analysis, done, options, verdict};
use super::from::specialist;
use super::github::GitHub;
use super::*;

/// The shop's gateway alone, hosted at the stand-in with the bug as its issues 12 and 42.
fn gateway(model: &Model) -> (Scratch, GitHub) {
    let mut scratch = with_node(model);
    let github = GitHub::start(&mut scratch);
    copy_examples(&scratch, "shop/services/gateway", "gateway");
    scratch.repo("gateway", &[]);
    github.host(&scratch, "gateway");
    for number in [12, 42] {
        github.issue(number, json!({"title": BUG, "body": "The claim `user_id` is missing."}));
    }
    scratch.dir.push("gateway");
    (scratch, github)
}

const READER: &str = "src/require-user.js";

fn fixes(times: usize) -> Model {
    let parts = (0..times).flat_map(|_| {
        [
            (ANALYST, vec![analysis(READER, 8, "claims.user_id"), options("Read sub", 90)]),
            (FIXER, vec![mends(READER), done()]),
            (VERIFIER, vec![verdict(true, "It reads `sub`.", READER, 8, "claims.sub")]),
        ]
    });
    cast(parts.collect())
}

fn latest(scratch: &Scratch) -> String {
    text(&scratch.kapell(&["show", "--json"]).exits(0).json()["run"])
}

#[test]
fn the_examples_of_fix_and_pr_run() {
    let model = fixes(2);
    let (scratch, github) = gateway(&model);
    let [plain, ticket, apply] = example("fix", "kapell fix").lines();
    plain.run(&scratch).exits(0);
    scratch.kapell(&["gc", &latest(&scratch), "--force"]).exits(0);
    // The shop's test runner has no such filter.
    ticket.with(" -- -t checkout", "").with("--repeat 20", "--repeat 2").run(&scratch).exits(0);
    example("pull-requests", "kapell pr").run(&scratch).exits(0);
    assert_eq!(column(&github.state()["comments"], "issue"), json!([42]));
    apply.run(&scratch).exits(0);
    assert!(scratch.read(READER).contains("claims.sub"));
}

#[test]
fn the_examples_of_changes_run() {
    let model = fixes(1);
    let (scratch, github) = gateway(&model);
    scratch.kapell(&["fix", BUG]).exits(0);
    let lines = example("changes", "kapell diff").with("RUN", latest(&scratch)).lines();
    let [before, diff, after, apply, pr] = lines.map(|line| line.run(&scratch));
    before.exits(1);
    diff.exits(0).prints("claims.sub");
    [after, apply, pr].into_iter().for_each(|ran| drop(ran.exits(0)));
    assert_eq!(column(&github.state()["pulls"], "repo"), json!(["acme/gateway"]));
}

#[test]
fn the_example_of_copy_and_setup_prepares_a_worktree() {
    let scratch = with_node(&cast(Vec::new()));
    let package = r#"{"scripts": {"codegen": "echo made > generated"}}"#;
    let settings = example("changes", "setup =").text;
    let ignored = ".env.test\ndist\ngenerated\n";
    scratch.repo(
        ".",
        &[("package.json", package), ("kapell.toml", &settings), (".gitignore", ignored)],
    );
    scratch.write(".env.test", "variables\n");
    scratch.write("packages/ui/dist/ui.js", "built\n");
    let ran = scratch.kapell(&[
        "sandbox",
        "--",
        "cat",
        ".env.test",
        "packages/ui/dist/ui.js",
        "generated",
    ]);
    ran.exits(0).prints("variables\nbuilt\nmade\n");
}

#[test]
fn the_examples_of_deliver_run() {
    let plan = example("deliver", "### Task 1").text;
    let model = cast(vec![
        (SPEC, vec![Act::Write(GOOD_SPEC.into()), reports("Wrote the spec.")]),
        (PLAN, vec![Act::Write(plan), reports("Wrote the plan.")]),
        (REVIEWER, vec![critique(&[]), critique(&[])]),
    ]);
    let (scratch, _github) = gateway(&model);
    scratch.write("BACKLOG.md", format!("## PROJ-42 {BUG}\n"));
    scratch.write("src/legacy.js", "");
    let [key, ticket, _from_a_triage] = example("deliver", "kapell deliver").lines();
    key.run(&scratch).exits(3);
    assert!(model.requests().is_empty(), "it asks before the first agent");
    scratch.kapell(&["cancel"]).exits(0);
    ticket.run(&scratch).exits(3);
    approve(&scratch).exits(3).says("src/claims.js").says("src/legacy.js");
}

#[test]
fn the_examples_of_triage_run_and_deliver_takes_up_the_plan() {
    let ours = || specialist(READER, 8, "claims.user_id", Some(&[]));
    let evidence = json!([{"path": READER, "line": 8, "quote": "claims.user_id"}]);
    let answer = answers(json!({"answer": ["Either can go first."], "evidence": evidence}));
    let model = cast(vec![("Your repository is \"gateway\"", vec![ours(), ours(), answer])]);
    let (scratch, _github) = gateway(&model);
    let [shop, piped, ask] = example("triage", "kapell ask").lines();
    shop.with("examples/shop", ".").run(&scratch).exits(0).prints(READER);
    // The stand-in has only the REST API, which `gh issue` does not use.
    let piped = piped.with("gh issue view 12", "gh api repos/acme/gateway/issues/12 -q .title");
    piped.run(&scratch).exits(0);
    assert!(scratch.read("plan.md").contains(BUG));
    let run = latest(&scratch);
    ask.with("RUN", &run).run(&scratch).exits(0).prints("Either can go first.");
    let [.., from] = example("deliver", "kapell deliver").lines::<3>();
    from.with("RUN", &run).run(&scratch).exits(3).says(READER);
}
