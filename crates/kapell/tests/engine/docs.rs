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

fn pages() -> impl Iterator<Item = String> {
    let docs = fs::read_dir(repository().join("docs")).expect("the manual").flatten();
    let docs = docs.map(|entry| format!("docs/{}", entry.file_name().display()));
    docs.filter(|name| name.ends_with(".md")).chain(["README.md".to_owned()])
}

#[test]
fn the_readmes_first_command_prints_what_it_shows() {
    let (text, flow) = (page("README.md"), new_flow("steps: []"));
    let commands = blocks(&text, "sh").remove(0);
    let first =
        commands.lines().next().unwrap().replace("cargo run --", env!("CARGO_BIN_EXE_kapell"));
    let output = flow.sealed("sh").args(["-c", &first]).current_dir(repository()).output();
    kapell_testkit::Ran::from(output.unwrap()).exits(0).prints(&blocks(&text, "text")[0]);
}

/// Most need a model or an earlier run, so they get as far as `--help`, which is read last.
#[test]
fn every_command_in_the_manual_has_flags_that_exist() {
    let flow = new_flow("steps: []");
    let texts: Vec<String> = pages().flat_map(|name| blocks(&page(&name), "sh")).collect();
    let lines = texts.iter().flat_map(|text| text.lines());
    let commands: Vec<&str> = lines.filter_map(|line| line.strip_prefix("kapell ")).collect();
    assert!(commands.len() > 20);
    for command in commands {
        let ends = [" #", " |", " >", " <", " -- ", " \\", " &"];
        let ends = ends.iter().flat_map(|end| command.match_indices(end)).map(|(at, _)| at);
        let unquoted = ends.filter(|at| command[..*at].matches('\'').count() % 2 == 0);
        let end = unquoted.min().unwrap_or(command.len());
        let script = format!("\"$0\" {} --help", &command[..end]);
        let output = flow.sealed("sh").args(["-c", &script, env!("CARGO_BIN_EXE_kapell")]).output();
        kapell_testkit::Ran::from(output.unwrap()).exits(0).prints("Usage:");
    }
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "")
    };
    for name in pages() {
        let (text, here) = (page(&name), repository().join(&name));
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { here.clone() } else { here.with_file_name(file) };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            assert!(target.exists() && (wanted.is_empty() || has_heading()), "{name}: {link}");
        }
    }
}
