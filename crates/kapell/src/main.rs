//! The `kapell` binary. It parses arguments and prints; the logic is in `kapell-ops`.

mod cli;
mod mcp;
mod pace;
mod web;

use std::process::ExitCode;

fn main() -> ExitCode {
    kapell_ops::keeper_main();
    cli::main()
}
