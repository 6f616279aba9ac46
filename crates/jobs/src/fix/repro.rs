//! What a run of the reproduction shows. A command that fails has not always reached the problem.

use std::sync::LazyLock;

use kapell_runtime::library::Context;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::suites::Ran;

/// Programs that run the file, target or test that they are given.
const RUNNERS: &str = "bash bun bundle cargo dash deno dotnet go gradle gradlew java jest just make mocha mvn \
    mvnw node npm npx perl php phpunit pnpm poetry pytest python rake rspec ruby sh ts-node tsx uv vitest yarn zsh";

/// What they say before an argument that names nothing.
const UNKNOWN: &[&str] = &[
    "can't open",
    "cannot open",
    "could not open input file",
    "could not find",
    "cannot find module",
    "cannot find package",
    "cannot load such file",
    "no module named",
    "has no attribute",
    "missing script",
    "no rule to make target",
    "no such command",
    "no test target named",
];

/// What they say before or after it.
const NOT_THERE: &[&str] = &[
    "no such file",
    "not found",
    "did not match any packages",
    "is not in std",
    "is not in goroot",
];

/// A test ran and failed, whatever else was said.
static TEST_FAILED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\s*(FAIL[: ]|FAILED [^(]|not ok|--- FAIL)|Assertion")
        .expect("a valid pattern")
});

/// What they say when nothing was selected.
const NOTHING_RAN: &[&str] = &[
    "no tests found",
    "no test files found",
    "no tests ran",
    "no tests were executed",
    "no tests matching",
    "deselected / 0 selected",
];

const LAST_LINES: usize = 8;

#[derive(Deserialize, JsonSchema)]
pub struct Tried {
    command: String,
    ran: Ran,
    /// Nothing has been changed yet.
    first: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Shown {
    passed: bool,
    output: String,
    /// Which of its runs failed, from 1.
    failed_run: Option<u32>,
    /// Its own words, if it never got as far as the code.
    unstarted: Option<String>,
    /// What the sandbox seems to have kept from it, or a program that it missed on its way.
    denied: Option<String>,
}

pub fn read(context: &dyn Context, Tried { command, ran, first }: Tried) -> Shown {
    let ran = ran.tidied();
    let said = ran.said();
    let unstarted = (!ran.ok).then(|| unstarted(&command, &said, ran.code)).flatten();
    if first && !ran.ok && unstarted.is_none() {
        let lines: Vec<&str> = said.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = lines[lines.len().saturating_sub(LAST_LINES)..].iter();
        let last: String = last.map(|line| format!("\n{line:.200}")).collect();
        context.notice(format!("the reproduction fails, as it must before the fix:{last}"));
    }
    let denied = ran.outside_cause().or_else(|| not_run(&said, ran.code));
    let denied = denied.filter(|_| !ran.ok).map(str::to_owned);
    let failed_run =
        said.rsplit_once("run ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
    Shown { passed: ran.ok, failed_run, output: ran.output(), unstarted, denied }
}

fn unstarted(command: &str, said: &str, code: Option<i64>) -> Option<String> {
    let arguments = arguments(command);
    let names_one = |line: &str| {
        let words = line.split(|it: char| it.is_whitespace() || "'\"`‘’,()[]".contains(it));
        words.map(|word| word.trim_end_matches([':', '.'])).any(|word| {
            let is_it = |argument: &&str| {
                word == *argument
                    || word.ends_with(&format!("/{argument}"))
                    // As unittest names the part of `tests.test_a.Case` that it lacks.
                    || !argument.contains('/') && command.contains("unittest") && argument.split('.').any(|part| part == word)
            };
            arguments.iter().any(is_it)
        })
    };
    let is_shells =
        |line: &str| line.starts_with("sh: ") && line.to_lowercase().contains("syntax error");
    let is_unknown = |line: &str| {
        // A program that lacks something of its own names itself too: at the start, or as the importer.
        let line = line.split(" imported from ").next().unwrap_or(line);
        let (lower, rest) =
            (line.to_ascii_lowercase(), line.split_once(": ").map_or(line, |it| it.1));
        let after = |sign: &&str| lower.find(sign).map(|at| &line[at..]);
        UNKNOWN.iter().filter_map(after).any(names_one)
            || NOT_THERE.iter().any(|sign| lower.contains(sign)) && names_one(rest)
    };
    let is_empty = |line: &str| NOTHING_RAN.iter().any(|sign| line.to_lowercase().contains(sign));
    let has_tested = TEST_FAILED.is_match(said);
    let tells =
        |line: &&str| !has_tested && (is_shells(line) || is_unknown(line) || is_empty(line));
    // As in `sh: 1: nosuch: not found`. One that a script misses may be the very problem.
    let is_typed = |line: &&str| {
        let missed = line.rsplit(": ").nth(1).map(|it| it.trim_matches(['\'', '‘', '’']));
        let words = command.split(|it: char| it.is_whitespace() || "&|;()'\"".contains(it));
        words.filter(|word| !word.is_empty()).any(|word| Some(word) == missed)
    };
    let mistyped = || not_run(said, code).filter(is_typed);
    said.lines().find(tells).or_else(mistyped).map(|line| line.trim().to_owned())
}

/// Its last words, if its exit status says that some program could not be started.
fn not_run(said: &str, code: Option<i64>) -> Option<&str> {
    // The last line says which run failed.
    let last_words = said.lines().rev().nth(1);
    let last_words = last_words.unwrap_or("its exit status says that a program is missing");
    matches!(code, Some(126 | 127)).then_some(last_words)
}

/// The words that tell a runner what to run: those up to the first script, whose own arguments follow.
fn arguments(command: &str) -> Vec<&str> {
    let is_runner = |word: &str| {
        let name = word.rsplit('/').next().unwrap_or(word);
        let name = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        RUNNERS.split_whitespace().any(|runner| runner == name)
    };
    let mut found = Vec::new();
    for part in command.split(['&', '|', ';', '\n']) {
        let words = part.split_whitespace().map(|word| word.trim_matches(['\'', '"']));
        let given = words.skip_while(|word| !is_runner(word)).skip(1);
        for word in given.take_while(|word| *word != "--").filter(|word| !word.starts_with('-')) {
            if ["run", "test", "exec"].contains(&word) && !part.contains("make") {
                continue;
            }
            found.push(word.trim_start_matches("./").trim_end_matches("/..."));
            if word.contains(['.', '/']) {
                break;
            }
        }
    }
    found.retain(|word| !word.is_empty());
    found
}
