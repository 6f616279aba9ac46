//! `fix`, `deliver` and envelopes, with no agent installed.

mod fix;
mod input;
mod snap;

use kapell_testkit::Scratch;

/// One project, whose test command passes.
fn project() -> Scratch {
    let scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    scratch.repo(".", &[("state", "green\n"), ("kapell.toml", "test = 'true'")]);
    scratch
}
