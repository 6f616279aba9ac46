//! The rules of `fix`, with stubs in the agents' place.

use kapell_testkit::{Ran, Scratch};
use serde_json::{Value, json};

use crate::project;

/// The first option has these scores: recommended, confidence, soundness and risk.
fn fix(scratch: &Scratch, scores: (bool, u8, u8, u8), more: Value, inputs: &[&str]) -> Ran {
    let option = |(recommended, confidence, soundness, risk): (bool, u8, u8, u8)| {
        json!({"name": "A <b>\n# name", "description": "", "pros": [], "cons": [], "effort": "low",
            "confidence": confidence, "soundness": soundness, "risk": risk, "recommended": recommended})
    };
    let mut stubs = json!({
        "cycle.cause": {"problem": "", "whys": [], "root_cause": "A cause", "category": "data",
            "evidence": [], "immediate_fix": "", "systemic_fix": ""},
        "cycle.solve": {"options": [option(scores), option((false, 100, 100, 0))], "recommendation": ""},
        "cycle.change": {"text": "Done.", "diff": "diff --git a/state b/state\n"},
        "cycle.check.verify": {"resolved": true, "reason": "Fine.", "evidence": []},
    });
    for (step, stub) in more.as_object().into_iter().flatten() {
        stubs[step] = stub.clone();
    }
    scratch.write("../stubs.json", stubs.to_string());
    let mut args =
        vec!["run", "fix", "It is ill", "--no-sandbox", "--markdown", "--stubs", "../stubs.json"];
    args.extend(inputs.iter().flat_map(|input| ["--input", input]));
    scratch.kapell(&args)
}

const SURE: (bool, u8, u8, u8) = (true, 90, 90, 60);

#[test]
fn the_gate_wants_a_recommendation_and_90_twice_and_a_person_for_a_high_risk() {
    let scratch = project();
    fix(&scratch, SURE, json!({}), &[]).exits(0).prints("**A \\<b> # name.**");
    for (scores, shortfall) in [
        ((false, 100, 100, 0), "effort: not recommended."),
        ((true, 89, 100, 0), "effort: confidence under 90."),
        ((true, 100, 89, 0), "effort: soundness under 90."),
    ] {
        fix(&scratch, scores, json!({}), &[]).exits(1).prints("A cause").prints(shortfall);
    }
    fix(&scratch, (true, 100, 100, 61), json!({}), &[]).exits(3).says("has a high risk");
}

#[test]
fn no_agents_word_makes_up_for_red_tests_or_a_missing_edit() {
    let scratch = project();
    let red = fix(&scratch, SURE, json!({}), &["test=['false']", "cycles=1"]);
    red.exits(1)
        .says("the attempt did not fix the problem")
        .prints("The tests of the workspace fail.");
    let idle = fix(&scratch, SURE, json!({"cycle.change": "I fixed it."}), &["cycles=10"]);
    idle.exits(1).says("stopped improving in round 2").prints("No file was changed.");
}

#[test]
fn a_reproduction_must_fail_before_and_pass_every_time_after() {
    let scratch = project();
    fix(&scratch, SURE, json!({}), &["repro=true"]).exits(1).says("passes before any change");
    fix(&scratch, SURE, json!({}), &["repro=./missing"]).exits(1).says("could not be");
    let count = scratch.top.join("count");
    // It fails on the runs whose numbers are given.
    let flaky = |failing: &str| {
        scratch.write(&count, "");
        let file = count.display();
        let repro = format!("repro=echo >> {file}; ! grep -c '' {file} | grep -xE '{failing}'");
        fix(&scratch, SURE, json!({}), &[&repro, "repeat=4", "cycles=1"])
    };
    flaky("3")
        .exits(0)
        .prints("on run 3, and now **passes** 4 times in a row")
        .prints("--repeat 60");
    assert_eq!(scratch.read(&count).len(), 3 + 4);
    flaky("3|7").exits(1).prints("The reproduction still fails.");
}

#[test]
fn an_ejected_copy_needs_only_a_text() {
    let scratch = project();
    for name in ["fix", "deliver"] {
        scratch.kapell(&["eject", name]).exits(0);
        scratch.kapell(&["check", &format!(".kapell/workflows/{name}.yaml")]).exits(0);
    }
    scratch.write("../stubs.yaml", "{}");
    let run = [
        "run",
        ".kapell/workflows/deliver.yaml",
        "Export it",
        "--no-sandbox",
        "--stubs",
        "../stubs.yaml",
    ];
    scratch.kapell(&run).exits(1).says("spec.review[1].write: it has no stub");
    scratch.kapell(&["show", "--step", "work"]).exits(0).prints("-export-it-design.md");
    assert!(scratch.dir.join(".kapell/workflows/skills/solutions/SKILL.md").exists());
}

#[test]
fn a_mistyped_reproduction_ends_the_run_before_any_agent() {
    let scratch = project();
    let with =
        |repro: &str| fix(&scratch, SURE, json!({}), &[&format!("repro={repro}"), "cycles=1"]);
    // Each stands in for the real program, and says what that says.
    let saying = |program: &str, words: &str| {
        scratch.write("say", format!("cat <<'END'\n{words}\nEND\nexit 1"));
        with(&format!("sh say && {program}"))
    };
    for repro in ["sh nosuch.sh", "cd . && sh ./tests/nosuch.sh", "nosuch", "echo 'open"] {
        with(repro).exits(1).says("could not be started").says("Mend --repro");
    }
    for (command, words) in [
        (
            "python3 nosuch.py",
            "python3: can't open file '/w/nosuch.py': [Errno 2] No such file or directory",
        ),
        ("python3 -m nosuch", "/usr/bin/python3: No module named nosuch"),
        ("python3 -m unittest tests.tset_a", "ModuleNotFoundError: No module named 'tests.tset_a'"),
        ("node nosuch.js", "Error: Cannot find module '/w/nosuch.js'"),
        ("npm run tset", "npm error Missing script: \"tset\""),
        ("make tset", "make: *** No rule to make target 'tset'.  Stop."),
        ("pytest tests/a.py::tset", "ERROR: not found: /w/tests/a.py::tset"),
        ("npx jest chekout", "No tests found, exiting with code 1"),
        ("cargo test --test tset", "error: no test target named `tset`"),
    ] {
        saying(command, words).exits(1).says("could not be started").says(words);
    }
    for (command, words) in [
        (
            "python3 app.py data.csv",
            "FileNotFoundError: [Errno 2] No such file or directory: 'data.csv'",
        ),
        ("node app.js", "Error: Cannot find module './helper'\nRequire stack:\n- /w/app.js"),
        ("node app.js", "Error: Cannot find module '/w/helper.js' imported from /w/app.js"),
        ("python3 -m unittest tests.Top", "AttributeError: 'Top' object has no attribute 'rank'"),
        ("npm test", "No tests found in docs\nFAIL api/cart.test.js"),
        ("sh run.sh", "run.sh: 3: cannot open input: No such file"),
        ("npm test", "not ok 1 - test says 404 not found"),
    ] {
        let ran = saying(command, words).exits(1).prints("The reproduction still fails.");
        ran.says("the reproduction fails, as it must").says(words.lines().next().unwrap());
    }
}

#[test]
fn a_reproduction_that_misses_an_ignored_file_waits_for_a_person() {
    let scratch = project();
    scratch.write(".env", "PORT=1");
    fix(&scratch, SURE, json!({}), &["repro=cat .env"])
        .exits(3)
        .says("only because of the sandbox");
}

#[test]
fn a_program_that_a_reproduction_misses_on_its_way_may_be_the_problem() {
    let scratch = project();
    scratch.write("r.sh", "test -f cured || ./scripts/migrate.sh");
    fix(&scratch, SURE, json!({}), &["repro=sh r.sh"])
        .exits(3)
        .says("./scripts/migrate.sh")
        .says("Is this failure the problem itself?");
}

#[test]
fn a_test_command_that_cannot_start_ends_either_job_before_any_agent() {
    let scratch = project();
    scratch.write("../stubs.yaml", "{}");
    for job in ["fix", "deliver"] {
        let flags = ["--no-sandbox", "--stubs", "../stubs.yaml", "--input", "test=['nosuch']"];
        let ran = scratch.kapell(&[&["run", job, "Do it"], &flags[..]].concat());
        ran.exits(1).says("ORCH_TEST_COMMAND_UNRESOLVED").says("nosuch: not found");
    }
}
