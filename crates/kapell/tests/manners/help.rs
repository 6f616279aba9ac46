use kapell_testkit::Ran;

use super::*;

/// The names that the completion script offers, which come from the parser itself.
fn commands(scratch: &Scratch) -> Vec<String> {
    let script = scratch.kapell(&["completions", "fish"]).exits(0).stdout;
    let offers = script.lines().filter(|line| line.contains("__fish_kapell_needs_command\" -f -a"));
    let names = offers.filter_map(|line| line.split("-a \"").nth(1)?.split('"').next());
    let is_internal = |name: &&str| ["help", "hook", "drive", "github-action"].contains(name);
    names.filter(|name| !is_internal(name)).map(str::to_owned).collect()
}

#[test]
fn every_command_is_in_one_group_and_says_what_each_argument_is() {
    let scratch = scratch();
    let overview = scratch.kapell(&["--help"]).exits(0).prints("Understand a problem:").stdout;
    let commands = commands(&scratch);
    assert!(commands.len() > 35, "{commands:?}");
    for name in commands {
        assert_eq!(overview.matches(&format!("\n  {name}  ")).count(), 1, "{name}");
        let help = scratch.kapell(&[&name, "--help"]).exits(0).stdout;
        let is_bare = |line: &&str| line.starts_with("  ") && line.trim_end().ends_with(['>', ']']);
        let bare = help.lines().filter(is_bare).find(|line| line.split_whitespace().count() == 1);
        assert!(bare.is_none_or(|line| line.starts_with("     ")), "{help}");
    }
    scratch.kapell(&[]).exits(2).says("Start in the folder that holds your repositories");
}

#[test]
fn every_example_parses_and_is_in_the_help_of_its_command() {
    let scratch = scratch();
    let mut help = String::new();
    for line in include_str!("../../src/cli/examples.txt").lines() {
        if !line.starts_with(' ') {
            let words: Vec<_> = line.split(' ').chain(["--help"]).collect();
            help = scratch.kapell(&words).exits(0).stdout;
            continue;
        }
        assert!(line.chars().count() <= 80 && help.contains(line), "{line}\n{help}");
        let Some(command) = line.strip_prefix("  kapell ") else { continue };
        let end = [" #", " >", " <", " -- "].iter().filter_map(|end| command.find(end)).min();
        let script = format!("\"$0\" {} --help", &command[..end.unwrap_or(command.len())]);
        let ran = scratch.sealed("sh").args(["-c", &script, env!("CARGO_BIN_EXE_kapell")]).output();
        Ran::from(ran.unwrap()).exits(0);
    }
}

#[test]
fn a_command_line_that_does_not_parse_gets_advice() {
    let scratch = scratch();
    scratch.kapell(&["triage"]).exits(2).says("kapell triage - <");
    scratch.kapell(&["-C", ".", "tasks", "decompose"]).exits(2).says("Port the importer");
    scratch.kapell(&["why is checkout slow?"]).exits(2).says("a question after `kapell ask`");
    scratch.kapell(&["version"]).exits(2).says("kapell --version");
    scratch.kapell(&["--version"]).exits(0).prints("kapell ");
}

#[test]
fn flags_that_a_command_has_no_use_for_stay_out_of_its_help() {
    let help = scratch().kapell(&["ask", "--help"]).exits(0).prints("--budget").stdout;
    assert!(!help.contains("--allow-host") && !help.contains("--temporal"), "{help}");
}
