//! The manual's examples run, and the tests that it names exist.

use std::fs;
use std::path::{Path, PathBuf};

use crate::new_flow;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn page(name: &str) -> String {
    fs::read_to_string(repository().join(name)).expect("the page exists")
}

/// The fenced blocks with exactly this label.
fn blocks(text: &str, label: &str) -> Vec<String> {
    text.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(label)?.strip_prefix('\n'))
        .map(str::to_owned)
        .collect()
}

#[test]
fn the_workflow_examples_run() {
    let text = page("docs/workflows.md");
    let [first, scripts] = &blocks(&text, "yaml")[..] else { panic!("an example has no test") };
    let flow = new_flow(first);
    flow.write("split-and-build.yaml", first);
    let commands =
        blocks(&text, "sh")[0].replace("kapell ", concat!(env!("CARGO_BIN_EXE_kapell"), " "));
    kapell_testkit::Ran::from(flow.sealed("sh").args(["-ec", &commands]).output().unwrap())
        .exits(0)
        .prints("is sound")
        .prints("would run");
    flow.write("stubs.yaml", &blocks(&text, "yaml stubs")[0]);
    let ran = flow.run(&["a request", "--stubs", "stubs.yaml", "--json"]).exits(0);
    assert_eq!(ran.json()["result"][0]["attempt"]["rounds"].as_array().map(Vec::len), Some(2));
    new_flow(scripts).run(&["two words"]).exits(0);
}

#[test]
fn the_settings_example_is_read() {
    let flow = new_flow("steps: [{ run: 'true' }]");
    flow.write(
        flow.user_home.join(".config/kapell/config.toml"),
        &blocks(&page("docs/settings.md"), "toml")[0],
    );
    flow.run(&[]).exits(0);
    assert_eq!(flow.show()["options"]["budget"]["dollars"], 5.0);
}

#[test]
fn every_test_that_a_guarantee_names_exists() {
    let folders = ["kapell/tests/engine", "kapell/tests/e2e", "engine/tests/core"];
    let files = folders
        .iter()
        .flat_map(|folder| fs::read_dir(repository().join("crates").join(folder)).unwrap());
    let sources: String =
        files.filter_map(|file| fs::read_to_string(file.unwrap().path()).ok()).collect();
    let text = page("docs/guarantees.md");
    let names: Vec<&str> =
        text.split('`').skip(1).step_by(2).filter(|word| word.matches('_').count() > 2).collect();
    assert!(names.len() > 30);
    for name in names {
        assert!(sources.contains(&format!("fn {name}(")), "{name} is gone");
    }
}
