//! Explaining a failure that the sandbox may have caused.
//!
//! Only the proxy knows for sure what it refused. The rest is read from the command's last words.

use std::path::{Path, PathBuf};

use kapell_sandbox::{Exit, Network, Policy};

use crate::trees::Lease;

const NO_NETWORK: &[&str] = &[
    "resolve host",
    "name resolution",
    "network is unreachable",
    "enotfound",
    "eai_again",
    "dns error",
    "dial tcp",
    "unknownhostexception",
    "could not transfer artifact",
    "enotcached",
    "offline mode",
    "--offline",
];

const NO_SERVER: &[&str] = &["connection refused", "econnrefused", "error 111"];

const NO_ACCESS: &[&str] = &[
    "permission denied",
    "read-only file system",
    "no such file",
    "not found",
    "eacces",
    "enoent",
    "erofs",
];

const NO_FILE: &[&str] = &[
    "no such file",
    "not found",
    "enoent",
    "cannot find",
    "can't find",
    "could not find",
    "couldn't find",
    "cannot open",
    "can't open",
    "could not open",
    "unable to open",
    "does not exist",
    "doesn't exist",
    "failed to load",
    "failed to resolve",
    "missing",
];

const NO_VARIABLE: &[&str] = &[
    "keyerror",
    "not set",
    "be set",
    "unset",
    "unbound",
    "undefined",
    "not defined",
    "missing",
    "required",
    "not found",
    "notpresent",
    "environment variable",
];

/// Each is looked for in every folder, so a flood of complaints must not take long.
const MOST_WORDS: usize = 40;

/// A sign starts a word, or `enotfound` would match Python's `ModuleNotFoundError`.
fn has(text: &str, signs: &[&str]) -> bool {
    let text = text.to_lowercase();
    let starts_a_word = |(at, _)| !text[..at].ends_with(char::is_alphanumeric);
    signs.iter().any(|sign| text.match_indices(sign).any(starts_a_word))
}

/// The ignored or secret file that a failed command seems to have missed, and how to give it that.
pub fn left_out(said: &str, lease: &Lease) -> Option<String> {
    let complaints = |signs| said.lines().rev().filter(move |line| has(line, signs));
    let mut named = complaints(NO_FILE).flat_map(words).take(MOST_WORDS);
    if let Some(file) = named.find_map(|word| lease.left_out(word)) {
        return Some(format!(
            "steps do not get your ignored or secret files, such as {file}; list it under `copy` in kapell.toml, or if it is built from the code, build it with `setup`"
        ));
    }
    let unset: Vec<&str> = complaints(NO_VARIABLE).flat_map(words).collect();
    let is_missed =
        |name: &str| unset.iter().any(|word| word.split(['.', '$']).any(|it| it == name));
    let (file, name) = (!unset.is_empty()).then(|| lease.left_out_variable(&is_missed))??;
    Some(format!(
        "{name} is set in your {file}, and steps do not get that file; list it under `copy` in kapell.toml"
    ))
}

/// What was denied and which setting allows it, for a command that failed after saying `said`.
pub fn explain(exit: &Exit, said: &str, policy: &Policy) -> Option<String> {
    if !exit.denied.is_empty() {
        let denied = super::command::listing(&exit.denied);
        return Some(format!(
            "the sandbox refused {denied}; list that under the step's `network`, or under `allow` in config.toml"
        ));
    }
    let is_closed = policy.network != Network::Open;
    if is_closed && has(said, NO_NETWORK) {
        return Some(
            "steps have no network of their own; install missing dependencies in your checkout, list the address under `allow` in config.toml, or give this one `network`"
                .to_owned(),
        );
    }
    if is_closed && has(said, NO_SERVER) {
        return Some(
            "steps cannot reach this machine's servers; list one under `allow` in config.toml, as in \"localhost:5432\""
                .to_owned(),
        );
    }
    let named = said.lines().rev().filter(|line| has(line, NO_ACCESS)).flat_map(words);
    named.filter(|word| word.starts_with('/')).find_map(|path| of_path(Path::new(path), policy))
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split(|it: char| it.is_whitespace() || "'\"`‘’:,()[]".contains(it));
    words.map(|word| word.trim_end_matches('.')).filter(|word| !word.is_empty())
}

fn of_path(path: &Path, policy: &Policy) -> Option<String> {
    let is_in = |dirs: &[PathBuf]| dirs.iter().any(|dir| path.starts_with(dir));
    // Shells start a complaint with their own path, and every step may read the system's programs.
    let is_system = ["/bin", "/usr", "/lib", "/dev", "/proc"].iter().any(|it| path.starts_with(it));
    if is_system || is_in(&policy.write) || is_in(&policy.read) || !path.exists() {
        return None;
    }
    let shown = path.display();
    Some(if is_in(&policy.hide) {
        format!(
            "the sandbox hides {shown}, because steps work on a copy of the checkout; use a relative path, and list an ignored file under `copy` in kapell.toml"
        )
    } else {
        format!(
            "the sandbox does not open {shown} to steps; to let them read it, list it under `read` in config.toml"
        )
    })
}
