//! Explaining a failure that the sandbox may have caused.
//!
//! Only the proxy knows for sure what it refused. The rest is read from the command's last words.

use std::path::{Path, PathBuf};

use kapell_sandbox::{Exit, Network, Policy};

const NO_NETWORK: &[&str] = &[
    "resolve host",
    "name resolution",
    "network is unreachable",
    // Without the space it would match Python's `ModuleNotFoundError`.
    " enotfound",
    "eai_again",
    "dns error",
    "dial tcp",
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

/// What was denied and which setting allows it, for a command that failed after saying `said`.
pub fn explain(exit: &Exit, said: &str, policy: &Policy) -> Option<String> {
    if !exit.denied.is_empty() {
        let denied = super::command::listing(&exit.denied);
        return Some(format!(
            "the sandbox refused {denied}; list that under the step's `network`, or under `allow` in config.toml"
        ));
    }
    let has = |line: &str, signs: &[&str]| {
        let line = line.to_lowercase();
        signs.iter().any(|sign| line.contains(sign))
    };
    let is_closed = policy.network != Network::Open;
    if is_closed && has(said, NO_NETWORK) {
        return Some(
            "steps have no network of their own; give this one `network`, or list the address under `allow` in config.toml"
                .to_owned(),
        );
    }
    if is_closed && has(said, NO_SERVER) {
        return Some(
            "steps cannot reach this machine's servers; list one under `allow` in config.toml, as in \"localhost:5432\""
                .to_owned(),
        );
    }
    let mut complaints = said.lines().rev().filter(|line| has(line, NO_ACCESS)).flat_map(paths);
    complaints.find_map(|path| of_path(path, policy))
}

fn paths(line: &str) -> impl Iterator<Item = &Path> {
    let words = line.split(|it: char| it.is_whitespace() || "'\"`‘’:,()".contains(it));
    words.filter(|word| word.starts_with('/')).map(Path::new)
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
