//! `kapell serve` over HTTP. The page itself, and webhooks, are tested in the e2e suite.

mod guard;
mod list;
mod map;
mod runs;
mod webhooks;

use kapell_testkit::Scratch;

fn scratch() -> Scratch {
    Scratch::new(env!("CARGO_BIN_EXE_kapell"))
}
