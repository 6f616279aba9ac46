//! What no diff carries: it stays for later steps, but not after `undo`, and not for a `clean` command.

use kapell_testkit::Scratch;
use serde_json::{Value, json};

use crate::run;

const LIST: &str = "find . -name .git -prune -o -type f -print -o -empty -print | sort | xargs";

fn project() -> Scratch {
    let scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    scratch.repo(".", &[(".gitignore", "dist\ntarget\n*.o\n*.db\n"), ("Cargo.toml", "")]);
    scratch.write("node_modules/m", "1");
    std::fs::create_dir(scratch.dir.join("empty")).unwrap();
    scratch
}

/// What the last of these steps prints.
#[track_caller]
fn printed(scratch: &Scratch, steps: Value) -> String {
    run(scratch, steps, 0);
    let shown = scratch.kapell(&["show", "--step", "last", "--json"]).exits(0).json();
    shown["stdout"].as_str().unwrap().trim().replace("./", "")
}

#[test]
fn a_clean_command_keeps_only_dependencies_and_the_caches_of_clean_commands() {
    let steps = json!([
        {"run": "mkdir dist target; touch dist/a target/kept target/edited a.o", "clean": true},
        {"run": "echo > target/edited; touch target/made b.o; mkdir bare; rmdir empty"},
        {"run": "test -e dist/a && test -e target/made"},
        {"id": "last", "run": LIST, "clean": true},
    ]);
    assert_eq!(
        printed(&project(), steps),
        ".gitignore Cargo.toml empty node_modules/m target/kept"
    );
}

#[test]
fn a_clean_command_has_none_of_the_settings_that_steps_gave_a_toolchain() {
    let write = r#"mkdir -p "$GRADLE_USER_HOME/init.d"; cd "$CARGO_HOME"; rm -f config.toml
        echo step | tee config.toml config "$GRADLE_USER_HOME/init.d/a" registry/kept"#;
    let read = r#"cd "$CARGO_HOME"; ls "$GRADLE_USER_HOME" config* registry; cat config* || true"#;
    let read = format!("({read}) 2>/dev/null | grep -v : | xargs");
    for (users, seen) in [(None, "kept"), (Some("# mine"), "config.toml kept # mine")] {
        let mut scratch = project();
        let home = scratch.top.join("cargo");
        scratch.set_var("CARGO_HOME", home.to_str().unwrap());
        users.map(|text| scratch.write(home.join("config.toml"), text));
        let steps = json!([{"run": write}, {"id": "last", "run": read, "clean": true}]);
        assert_eq!(printed(&scratch, steps), seen);
    }
}

#[test]
fn a_clean_command_gets_copied_data_afresh_even_in_an_ignored_folder() {
    let scratch = project();
    scratch.write("dist/test.db", "rows\n");
    scratch.write("kapell.toml", "copy = ['dist/test.db']");
    let steps = json!([
        {"run": "echo more >> dist/test.db; touch dist/log", "clean": true},
        {"id": "last", "run": "ls dist; cat dist/test.db", "clean": true},
    ]);
    assert_eq!(printed(&scratch, steps), "test.db\nrows");
}

#[test]
fn undo_takes_back_all_that_a_round_left_and_nothing_from_before_it() {
    let scratch = project();
    let round = "test ! -e dist/round; touch dist/round; echo 2 > node_modules/m; mkdir bare";
    let steps = json!([
        {"run": "mkdir dist; touch dist/before"},
        {"loop": 2, "undo": true, "until": "false", "may_fail": true,
            "steps": [{"run": round}, {"run": "echo kept > log", "write": "log"}]},
        {"id": "last", "run": format!("cat node_modules/m; {LIST}")},
    ]);
    assert_eq!(printed(&scratch, steps), "1.gitignore Cargo.toml dist/before empty node_modules/m");
    let undone = scratch.kapell(&["diff", "--undone"]).exits(0).stdout;
    assert_eq!(undone.matches("+kept").count(), 2, "{undone}");
}

#[test]
fn undo_holds_across_a_resume() {
    let scratch = project();
    let round = json!([{"run": "touch a.db"}, {"approve": "Go on?"}]);
    let steps = json!([
        {"run": "touch before.db"},
        {"loop": 1, "undo": true, "until": "false", "may_fail": true, "steps": round},
        {"run": "test -e before.db && test ! -e a.db"},
    ]);
    run(&scratch, steps, 3);
    let shown = scratch.kapell(&["show", "--json"]).json();
    let sha256 = shown["questions"][0]["sha256"].as_str().unwrap();
    scratch.kapell(&["approve", "--sha256", sha256]).exits(0);
}
