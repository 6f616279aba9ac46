//! What the pages name exists, and each of their examples has a test.

use std::fs;
use std::path::Path;

use kapell_testkit::manual::{examples, pages, path, read, repository};
use regex::Regex;

/// Every Rust file under `folder`, as one text.
fn sources(folder: &Path) -> String {
    let paths = fs::read_dir(folder).expect("a folder").flatten().map(|entry| entry.path());
    let source = |path: std::path::PathBuf| match path.extension() {
        _ if path.is_dir() => sources(&path),
        Some(ending) if ending == "rs" => fs::read_to_string(path).expect("a source file"),
        _ => String::new(),
    };
    paths.map(source).collect()
}

fn tests() -> String {
    ["kapell", "engine"]
        .map(|it| sources(&repository().join(format!("crates/{it}/tests"))))
        .concat()
}

#[test]
fn every_example_has_a_test() {
    let (tests, call) = (tests(), Regex::new(r#"example\(\s*"([^"]+)",\s*"([^"]+)""#).unwrap());
    let calls: Vec<[&str; 2]> = call.captures_iter(&tests).map(|it| it.extract().1).collect();
    for page in pages() {
        for example in examples(&page) {
            // These start the benchmarks and the tests themselves.
            let tools = ["cargo xtask", "cargo build", "xtask/"];
            let is_for_developers = tools.iter().any(|tool| example.text.contains(tool));
            let is_run = calls.iter().any(|[of, words]| {
                *of == page && example.text.contains(&words.replace(r"\n", "\n"))
            });
            assert!(
                is_run || is_for_developers || example.label == "mermaid",
                "no test calls `manual::example` for this one of {page}:\n{}",
                example.text
            );
        }
    }
}

#[test]
fn every_test_that_a_guarantee_names_exists() {
    let (tests, text) = (tests(), read("guarantees"));
    let names: Vec<&str> =
        text.split('`').skip(1).step_by(2).filter(|word| word.matches('_').count() > 2).collect();
    assert!(names.len() > 30);
    for name in names {
        assert!(tests.contains(&format!("fn {name}(")), "{name} is gone");
    }
}

#[test]
fn every_command_and_flag_in_the_prose_exists() {
    let scratch = crate::scratch();
    let text: String = pages().iter().map(|page| read(page)).collect();
    let span = Regex::new(r"`kapell ((?:tasks |skills )?[a-z]+)([^`\n]*)`").unwrap();
    let flag = Regex::new(r"--[a-z][a-z0-9-]*").unwrap();
    let mut named = std::collections::BTreeMap::<&str, Vec<&str>>::new();
    for (_, [command, rest]) in span.captures_iter(&text).map(|it| it.extract()) {
        let own = rest.split(" -- ").next().unwrap_or_default();
        named.entry(command).or_default().extend(flag.find_iter(own).map(|it| it.as_str()));
    }
    assert!(named.len() > 25);
    for (command, flags) in named {
        let args: Vec<&str> = command.split(' ').chain(["--help"]).collect();
        flags.iter().fold(scratch.kapell(&args).exits(0), |help, flag| help.prints(flag));
    }
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "")
    };
    for name in pages() {
        let (text, here) = (read(&name), path(&name));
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
