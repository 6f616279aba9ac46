//! Puts the real clients in a scratch place.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use kapell_testkit::{Model, Scratch};

pub const KEY: &str = "sk-ant-dummy-key-of-the-user";

pub fn client(name: &str) -> PathBuf {
    let path = std::env::var_os(format!("KAPELL_TEST_{}", name.to_uppercase()))
        .expect("a variable names each client: run these tests with `cargo xtask e2e`");
    PathBuf::from(path).canonicalize().expect("the client is installed")
}

pub fn claude() -> PathBuf {
    client("claude")
}

/// Puts a client on the scratch PATH as `command`, with the Node.js that some start through.
pub fn install(scratch: &Scratch, name: &str, command: &str) {
    // The first command makes the folder.
    scratch.command(&[]);
    let bin = scratch.top.join("bin");
    symlink(client(name), bin.join(command)).expect("a link");
    if command != "claude" && !bin.join("node").exists() {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let node = std::env::split_paths(&path).map(|it| it.join("node")).find(|it| it.is_file());
        symlink(node.expect("Node.js is installed"), bin.join("node")).expect("a link");
    }
}

/// A place where Claude Code is installed and has a key for `model`.
pub fn with_claude(model: &Model) -> Scratch {
    let mut scratch = logged_out(model);
    scratch.set_var("ANTHROPIC_API_KEY", KEY);
    scratch
}

pub fn logged_out(model: &Model) -> Scratch {
    let mut scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    install(&scratch, "claude", "claude");
    scratch.set_var("ANTHROPIC_BASE_URL", model.url());
    scratch
}

/// A place where only this back end is set up. `responses` is `openai` with that API.
pub fn set_up(backend: &str, model: &Model) -> Scratch {
    let mut scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    if ["claude", "codex", "opencode"].contains(&backend) {
        install(&scratch, backend, backend);
    }
    if ["codex", "openai", "responses"].contains(&backend) {
        scratch.set_var("OPENAI_API_KEY", KEY);
        scratch.set_var("OPENAI_BASE_URL", format!("{}/v1", model.url()));
    } else {
        scratch.set_var("ANTHROPIC_API_KEY", KEY);
        scratch.set_var("ANTHROPIC_BASE_URL", model.url());
    }
    // The adapter drives Claude Code, which is here under another name.
    if backend == "acp" {
        install(&scratch, "claude", "engine");
    }
    configure(&scratch, backend, "");
    scratch
}

/// Writes the user's `config.toml`: these lines, and what the back end needs.
pub fn configure(scratch: &Scratch, backend: &str, lines: &str) {
    let own = match backend {
        "responses" => "[backends.openai]\napi = 'responses'".to_owned(),
        "acp" => format!(
            "[backends.acp]\nprogram = {:?}\n[backends.acp.env]\nCLAUDE_CODE_EXECUTABLE = {:?}\n\
             CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = '1'\nDISABLE_AUTOUPDATER = '1'",
            client("acp"),
            scratch.top.join("bin/engine"),
        ),
        _ => String::new(),
    };
    at_home(scratch, ".config/kapell/config.toml", format!("{lines}\n{own}\n"));
}

pub fn at_home(scratch: &Scratch, path: &str, content: impl ToString) {
    scratch.write(scratch.user_home.join(path), content.to_string());
}
