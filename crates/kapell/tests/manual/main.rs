//! The manual is true. Examples that need a client or a server are in `e2e` and `temporal`.

mod agents;
mod index;
mod pages;
mod workflows;

use kapell_testkit::Scratch;

fn scratch() -> Scratch {
    let mut scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    // A client that this machine happens to have must not be chosen.
    for name in ["CLAUDE_BIN", "CODEX_BIN", "OPENCODE_BIN"] {
        scratch.set_var(name, "absent");
    }
    scratch
}
