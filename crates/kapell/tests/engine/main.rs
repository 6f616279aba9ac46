//! The workflow language, and the commands on runs, through the binary.

mod approvals;
mod changes;
mod check;
mod commands;
mod crash;
mod every_kind;
mod journal;
mod language;
mod processes;
mod resume;
mod stubs;
mod values;

use kapell_testkit::Scratch;
use kapell_testkit::flow::Flow;

fn new_flow(text: &str) -> Flow {
    Flow::new(Scratch::new(env!("CARGO_BIN_EXE_kapell")), text)
}
