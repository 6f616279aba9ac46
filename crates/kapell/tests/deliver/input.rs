//! What is refused before any run is made, and which test commands are found.

use kapell_ops::Env;
use kapell_ops::deliver::Tests;
use kapell_ops::fix::{Fix, fix};
use kapell_testkit::Scratch;
use kapell_testkit::flow::text;
use serde_json::Value;

use crate::project;

#[test]
fn a_missing_or_chained_test_command_exits_2_from_any_source() {
    let scratch = project();
    for job in ["fix", "deliver"] {
        for chained in ["a; b", "a && b", "a | b", "`a`", "$(a)", "a > b", "a < b", "a\nb", "a\rb"]
        {
            scratch
                .kapell(&[job, "Do it", "--test", chained])
                .exits(2)
                .says("ORCH_TEST_COMMAND_UNSAFE");
        }
        scratch
            .kapell(&[job, "Do it", "--test", " "])
            .exits(2)
            .says("ORCH_TEST_COMMAND_UNRESOLVED");
        scratch.write("kapell.toml", "test = 'make && true'");
        scratch.kapell(&[job, "Do it"]).exits(2).says("UNSAFE: the test command from kapell.toml");
        scratch.write("kapell.toml", "test = ['make']");
        scratch.kapell(&[job, "Do it"]).exits(2).says("`test` in kapell.toml");
        scratch.write("kapell.toml", "");
        scratch
            .kapell(&[job, "Do it"])
            .exits(2)
            .says("ORCH_TEST_COMMAND_UNRESOLVED")
            .says("--test");
    }
    scratch.kapell(&["fix", "Do it", "--repro", "a | b", "--dry-run"]).exits(0);
    assert!(!scratch.home.join("runs").exists());
}

#[test]
fn each_repository_has_its_own_command_which_can_be_overridden() {
    let scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    scratch.repo("api", &[("go.mod", "module api")]);
    scratch.repo("web", &[("package.json", r#"{"scripts": {"test": "a && b"}}"#)]);
    scratch.repo("docs", &[("index.md", "")]);
    let (dir, home) = (scratch.dir.clone(), scratch.home.clone());
    let (user_home, config) = (scratch.user_home.clone(), scratch.user_home.clone());
    let env =
        Env { dir, home, user_home, config, program: "kapell".into(), vars: Default::default() };
    let found = |commands: &[&str], repos: &[&str]| {
        let [commands, repos] =
            [commands, repos].map(|it| it.iter().map(|it| it.to_string()).collect());
        let request =
            Fix { issue: "It".into(), tests: Tests { commands, repos }, ..Fix::default() };
        let found = fix(&env, request).unwrap().inputs["found"].take();
        let named =
            |suite: &Value| format!("{}: {}; ", text(&suite["name"]), text(&suite["command"]));
        found["suites"].as_array().unwrap().iter().map(named).collect::<String>()
            + &found["untested"].to_string()
    };
    assert_eq!(found(&[], &[]), r#"api: go test ./...; web: npm test; ["docs"]"#);
    assert_eq!(found(&["CI=1 make"], &[]), "the workspace: CI=1 make; []");
    assert_eq!(found(&["make a=b"], &["api", "web"]), "api: make a=b; web: make a=b; []");
    scratch.write("kapell.toml", "\u{feff}[test]\r\napi = ''\r\nweb = 'own'\r\ndocs = 'own'\r\n");
    assert_eq!(found(&["docs=lint"], &[]), r#"docs: lint; web: own; ["api"]"#);
    scratch.kapell(&["fix", "It", "--test", "wbe=make"]).exits(2).says("`web`");
    scratch.kapell(&["fix", "It", "--repo", "wbe"]).exits(2).says("web");
}

#[test]
fn an_item_is_a_key_a_file_or_a_sentence() {
    let scratch = project();
    scratch.write("docs/backlog.md", "- [ ] PROJ-42: Export\n");
    scratch.write("my idea.md", "\u{feff}# Export\r\n");
    scratch.write("blank.md", " \n");
    scratch.write("wide.md", b"E\0x\0");
    for item in ["PROJ-42", "my idea.md", "Export it as text/csv."] {
        scratch.kapell(&["deliver", item, "--dry-run"]).exits(0);
    }
    for (item, cause) in [
        ("PROJ-4", "no backlog file"),
        ("ideas/export.md", "there is no file"),
        ("blank.md", "is blank"),
        ("wide.md", "not UTF-8"),
        ("https://tracker.invalid/1", "--ticket"),
    ] {
        scratch.kapell(&["deliver", item]).exits(2).says(cause).says("hint:");
    }
    scratch.write("CLAUDE.md", "- Plans: ../elsewhere\n");
    scratch.kapell(&["deliver", "Export it"]).exits(2).says("ORCH_DOC_LOCATION_INVALID");
}

#[test]
fn a_ticket_that_names_no_issue_is_refused_by_every_command() {
    let scratch = project();
    for command in ["fix", "deliver", "triage"] {
        // The last is a number, in a repository with no remote.
        for ticket in ["0", "-1", "x", "a/b/c#1", "../b#1", "99999999999999999999", "7"] {
            let flag = format!("--ticket={ticket}");
            scratch.kapell(&[command, &flag]).exits(2).says("TICKET_FLAG_INVALID");
        }
    }
}

#[test]
fn only_a_run_with_a_plan_can_be_built() {
    let scratch = project();
    scratch.write("refund.py", "def refund_twice():\n    pass\n");
    let run = scratch.kapell(&["triage", "--json", "refund_twice"]).exits(0).json();
    let run = run["run"].as_str().unwrap();
    scratch.kapell(&["deliver", "--from", run]).exits(2).says("proposes no change");
    scratch.kapell(&["fix", "--from", run, "--pick", "1"]).exits(2).says("no options");
    scratch.kapell(&["pr", run]).exits(2).says("changed nothing");
    scratch.repo("../elsewhere", &[]);
    scratch.kapell(&["-C", "../elsewhere", "deliver", "--from", run]).exits(2).says("belongs to");
}

#[test]
fn a_script_that_can_pass_when_its_tests_fail_is_unsafe() {
    let scratch = project();
    scratch.write("kapell.toml", "");
    let with = |script: &str, flags: &[&str]| {
        let scripts = serde_json::json!({"scripts": {"test": script, "unit": "jest || :"}});
        scratch.write("package.json", scripts.to_string());
        scratch.kapell(&[&["deliver", "Do it", "--dry-run"], flags].concat())
    };
    for script in [
        "node t.js || true",
        "jest; exit 0",
        "tsc && jest || echo failed",
        "jest 2>&1 | tee log",
        "jest & eslint .",
        "jest; eslint .",
        "tsc && npm run --silent unit",
        "jest; echo $?",
        "sh -c 'jest || true'",
        "run-s un*",
        "(jest || true) && exit 0",
        "jest || true; [ -d x ] || exit 1",
        "./check; docker compose down",
    ] {
        with(script, &[]).exits(2).says("ORCH_TEST_COMMAND_UNSAFE").says("of package.json");
    }
    with("jest || true", &["--test", "CI=1 npm run test"]).exits(2).says("UNSAFE");
    with("jest || true", &["--test", "npm t"]).exits(2).says("UNSAFE");
    with("jest || true", &["--test", "npx jest"]).exits(0);
    for script in [
        "tsc && jest 2>&1",
        "rm -rf dist || true; jest -t 'a|b;c'",
        "jest || (cat log; exit 1)",
        "jest; code=$?; rm -r tmp; exit $code",
        "set -o pipefail; jest | tee log",
        "set -xe; jest; eslint .",
        ". ./env.sh; npm run clean; jest",
        "node server.js & node t.js",
        "dropdb test || true; createdb test && mocha",
        "[ -f .env ] || cp .env.example .env && jest",
        "mocha $(find test -name '*.js' | grep -v fixtures)",
        "git ls-files '*.test.js' | xargs node --test",
        "jest || jest --onlyFailures",
        "nyc mocha && nyc report | coveralls",
        "jest --coverage && (codecov || true)",
        "tape test/*.js | tap-spec",
        "cd web && npm run unit",
    ] {
        with(script, &[]).exits(0);
    }
    for script in ["exit 0", "echo 'no tests yet'"] {
        with(script, &[]).exits(2).says("ORCH_TEST_COMMAND_UNRESOLVED");
    }
    for (recipe, code) in [
        ("-pytest", 2),
        ("@pytest || true", 2),
        ("-pytest\n\t@echo done", 2),
        ("pytest; echo done", 2),
        ("$(GO) test ./... | tee log", 2),
        ("-./check \\\r\n\t  tests", 2),
        ("echo done\nall:\n\tpytest || true", 2),
        ("$(MAKE) unit\nunit: ; -pytest", 2),
        ("pytest || exit 1", 0),
        ("go test ./... \\\r\n\t\t-race", 0),
        ("pytest\n\t-docker compose down\n\tcoverage html || true", 0),
        ("./check\n\t-docker compose down", 0),
        ("pytest; code=$$?; rm log; exit $$code", 0),
        ("pytest | tee log\nSHELL := bash -o pipefail", 0),
    ] {
        scratch.write("Makefile", format!("test: all\r\n\t-rm log\r\n\t{recipe}\r\n"));
        with("", &[]).exits(code);
    }
}

#[test]
fn the_bound_on_agent_calls_is_in_plain_words() {
    let shown = project().kapell(&["deliver", "Do it", "--dry-run", "--json"]).exits(0).json();
    let bound = "44 + 3 × the items of made.build + 6 × the items of made.verify.rework";
    assert_eq!(shown["agent_calls"], bound);
}
