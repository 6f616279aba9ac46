//! The tests that need more than Rust and git: the real agent clients, bubblewrap and Landlock.

use std::process::Command;

use crate::{Outcome, root, run};

const CLAUDE_VERSION: &str = "2.1.358";

pub fn main(filter: &[String]) -> Outcome {
    let folder = root().join("target/clients").join(format!("claude-{CLAUDE_VERSION}"));
    let claude = folder.join("node_modules/.bin/claude");
    // Asking the program also catches an installation that was cut short.
    let version = Command::new(&claude).arg("--version").output();
    if !version.is_ok_and(|said| said.stdout.starts_with(CLAUDE_VERSION.as_bytes())) {
        std::fs::create_dir_all(&folder)?;
        run(Command::new("npm")
            .args(["install", "--no-audit", "--no-fund", "--no-package-lock", "--prefix"])
            .arg(&folder)
            .arg(format!("@anthropic-ai/claude-code@{CLAUDE_VERSION}")))?;
    }
    // `--workspace` reuses what `cargo test --workspace` built.
    run(Command::new(env!("CARGO"))
        .args(["test", "--workspace", "--features", "kapell/e2e", "--test", "e2e", "--"])
        .args(filter)
        .env("KAPELL_TEST_CLAUDE", claude)
        .current_dir(root()))
}
