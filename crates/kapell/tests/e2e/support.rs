//! Puts the real clients in a scratch place.

use std::path::PathBuf;

use kapell_testkit::{Model, Scratch};

pub const KEY: &str = "sk-ant-dummy-key-of-the-user";

pub fn claude() -> PathBuf {
    let path = std::env::var_os("KAPELL_TEST_CLAUDE")
        .expect("KAPELL_TEST_CLAUDE names the client: run these tests with `cargo xtask e2e`");
    PathBuf::from(path).canonicalize().expect("the client is installed")
}

/// A place where Claude Code is installed and has a key for `model`.
pub fn with_claude(model: &Model) -> Scratch {
    let mut scratch = logged_out(model);
    scratch.set_var("ANTHROPIC_API_KEY", KEY);
    scratch
}

pub fn logged_out(model: &Model) -> Scratch {
    let mut scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    // The first command makes the folder that is on the scratch PATH.
    scratch.command(&[]);
    std::os::unix::fs::symlink(claude(), scratch.top.join("bin/claude")).expect("a link");
    scratch.set_var("ANTHROPIC_BASE_URL", model.url());
    scratch
}
