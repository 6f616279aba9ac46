//! The script behind `npm test` or `make test`, and whether its exit status is that of the tests.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::files::small_text;

/// Programs whose failure says nothing of the code.
const CHORES: &str = ": cat cd chmod clear cp del echo exit export find kill mkdir mv printf rimraf rm \
                      set shx sleep touch true unset";

/// Its name, and its text, if `command` runs a script of `dir` that can pass when its tests fail.
pub fn masking(dir: &Path, command: &str) -> Option<(String, String)> {
    let words: Vec<&str> = command.split_whitespace().skip_while(|it| it.contains('=')).collect();
    match words[..] {
        ["make", target, ..] => {
            let makefile = small_text(&dir.join("Makefile"))?;
            let line = last_of_recipe(&makefile, target)?;
            let flags = &line[..line.len() - line.trim_start_matches(['@', '-', '+']).len()];
            let is_masked = flags.contains('-') || ends_in_a_chore(line);
            is_masked.then(|| (format!("the Makefile's target `{target}`"), line.to_owned()))
        }
        _ => {
            let manifest: Value =
                serde_json::from_str(&small_text(&dir.join("package.json"))?).ok()?;
            in_package(&manifest["scripts"], command, 0, &mut BTreeSet::new())
        }
    }
}

/// Whether a script runs nothing that could be a test, as the one that `npm init` writes.
pub fn is_idle(script: &str) -> bool {
    commands(script).iter().all(|(command, _)| is_chore(command))
}

fn in_package(
    scripts: &Value,
    command: &str,
    depth: usize,
    seen: &mut BTreeSet<String>,
) -> Option<(String, String)> {
    let mut words =
        command.split_whitespace().filter(|it| !it.contains('=') && !it.starts_with('-'));
    words.next().filter(|program| ["npm", "pnpm", "yarn", "bun"].contains(program) && depth < 8)?;
    let name = words.find(|word| !["run", "run-script"].contains(word))?;
    let script = scripts[name].as_str().filter(|_| seen.insert(name.to_owned()))?;
    if masks(script) {
        return Some((format!("the script `{name}` of package.json"), script.to_owned()));
    }
    commands(script).iter().find_map(|(inner, _)| in_package(scripts, inner, depth + 1, seen))
}

fn last_of_recipe<'a>(makefile: &'a str, target: &str) -> Option<&'a str> {
    let rule = makefile.lines().skip_while(|line| !line.starts_with(&format!("{target}:")));
    rule.skip(1).take_while(|line| line.starts_with('\t')).last().map(str::trim)
}

/// Whether a command that is no chore can fail and leave no trace in the exit status.
fn masks(script: &str) -> bool {
    let commands = commands(script);
    // Such a script looks after the status itself.
    let is_keyword = |command: &str| ["if", "for", "while", "case"].contains(&program(command));
    if script.contains("$?") || commands.iter().any(|(command, _)| is_keyword(command)) {
        return false;
    }
    let (has_pipefail, has_errexit) = (script.contains("pipefail"), script.contains("set -e"));
    // From the end: a failure before `&&` shares the fate of the next command's.
    let (mut is_lost, mut a_later_one_fails) = (false, false);
    commands.iter().rev().enumerate().any(|(from_end, (command, after))| {
        is_lost = match *after {
            _ if from_end == 0 => false,
            "&&" => is_lost,
            "||" => !a_later_one_fails,
            "|" => !has_pipefail,
            ";" => !has_errexit,
            _ => true,
        };
        a_later_one_fails |= fails(command);
        is_lost && !is_chore(command)
    })
}

fn ends_in_a_chore(line: &str) -> bool {
    matches!(commands(line)[..], [.., (before, "||"), (last, _)] if !is_chore(before) && is_chore(last) && !fails(last))
}

fn program(command: &str) -> &str {
    let mut words = command.split_whitespace().map(|word| word.trim_matches(['(', ')', '{', '}']));
    words.find(|word| !word.is_empty() && !word.contains('=')).unwrap_or(":")
}

fn is_chore(command: &str) -> bool {
    CHORES.split_whitespace().any(|chore| chore == program(command))
}

fn fails(command: &str) -> bool {
    let is_zero = command.trim_end_matches([')', '}', ' ']).ends_with(" 0");
    program(command) == "false" || program(command) == "exit" && !is_zero
}

/// Each command of a script, with the operator after it.
fn commands(script: &str) -> Vec<(&str, &str)> {
    let (bytes, mut found) = (script.as_bytes(), Vec::new());
    let (mut start, mut at, mut quote) = (0, 0, None);
    while let Some(&byte) = bytes.get(at) {
        let is_redirection = at > 0 && bytes[at - 1] == b'>' || bytes.get(at + 1) == Some(&b'>');
        let operator = match (byte, quote) {
            (b'\\', None | Some(b'"')) => {
                at += 1;
                ""
            }
            (b'"' | b'\'', _) if quote.is_none_or(|quote| quote == byte) => {
                quote = quote.xor(Some(byte));
                ""
            }
            (b'&', None) if bytes.get(at + 1) == Some(&b'&') => "&&",
            (b'|', None) if bytes.get(at + 1) == Some(&b'|') => "||",
            (b'&', None) if !is_redirection => "&",
            (b'|', None) => "|",
            (b';' | b'\n', None) => ";",
            _ => "",
        };
        if !operator.is_empty() {
            found.push((script[start..at].trim(), operator));
            start = at + operator.len();
        }
        at += operator.len().max(1);
    }
    found.push((script[start..].trim(), ""));
    found.retain(|(command, _)| !command.is_empty());
    found
}
