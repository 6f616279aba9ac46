//! The tests that need more than Rust and git: real agent clients and servers, bubblewrap and Landlock.

use std::path::PathBuf;
use std::process::Command;

use crate::{Outcome, root, run};

/// Each client's name in the tests, its npm package and version, and its program.
const CLIENTS: [(&str, &str, &str, &str); 5] = [
    ("claude", "@anthropic-ai/claude-code", "2.1.358", "claude"),
    ("codex", "@openai/codex", "0.177.4", "codex"),
    ("opencode", "opencode-ai", "1.19.5", "opencode"),
    ("acp", "@agentclientprotocol/claude-agent-acp", "0.117.1", "claude-agent-acp"),
    // A library, with no program.
    ("mcp_sdk", "@modelcontextprotocol/sdk", "1.32.3", ""),
];

pub fn main(filter: &[String]) -> Outcome {
    // The browser's driver. Chromium itself comes from the system.
    let page = root().join("crates/kapell");
    if !Command::new("npm").arg("ls").current_dir(&page).output()?.status.success() {
        run(Command::new("npm").args(["ci", "--no-audit", "--no-fund"]).current_dir(page))?;
    }
    let mut test = Command::new(env!("CARGO"));
    test.args(["test", "--workspace", "--all-features", "--no-fail-fast"]);
    test.args(["--test", "e2e", "--test", "temporal", "--"]);
    test.env("KAPELL_TEST_SERVERS", crate::servers::install()?);
    for (name, ..) in CLIENTS {
        test.env(variable(name), client(name)?);
    }
    test.env("KAPELL_TEST_LINTERS", linters()?);
    run(test.args(filter).current_dir(root()))
}

fn variable(name: &str) -> String {
    format!("KAPELL_TEST_{}", name.to_uppercase())
}

/// The pinned client, installed if it is not there yet. Its variable can name another copy.
pub fn client(name: &str) -> Outcome<PathBuf> {
    if let Some(program) = std::env::var_os(variable(name)) {
        return Ok(program.into());
    }
    let (_, package, version, program) =
        CLIENTS.into_iter().find(|client| client.0 == name).ok_or("no such client")?;
    let folder = root().join("target/clients").join(format!("{name}-{version}"));
    // Written last, so that an installation which was cut short is done again.
    let mark = folder.join("installed");
    if !mark.exists() {
        std::fs::create_dir_all(&folder)?;
        run(Command::new("npm")
            .args(["install", "--no-audit", "--no-fund", "--no-package-lock", "--prefix"])
            .arg(&folder)
            .arg(format!("{package}@{version}"))
            // The adapter would bring a second Claude Code.
            .args((name == "acp").then_some("--omit=optional")))?;
        std::fs::write(mark, "")?;
    }
    Ok(folder.join("node_modules/.bin").join(program))
}

/// The folder of the programs that check the GitHub Action.
fn linters() -> Outcome<PathBuf> {
    if let Some(folder) = std::env::var_os("KAPELL_TEST_LINTERS") {
        return Ok(folder.into());
    }
    let packages = ["actionlint=1.7.12", "shellcheck=0.11.0"];
    crate::servers::from_conda(&packages, &["actionlint", "shellcheck"]).map_err(|error| {
        format!("{error}, or set KAPELL_TEST_LINTERS to a folder that holds both").into()
    })
}
