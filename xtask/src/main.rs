//! Chores, run as `cargo xtask NAME`.

mod bench;
mod e2e;
mod mcp_speed;
mod mock_model;
mod servers;

use std::path::Path;
use std::process::{Command, ExitCode};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: cargo xtask TASK
  bench [--langgraph PYTHON] [--kapell BIN] [--runs N] [WORKLOAD..]
                                             time the engine beside make and LangGraph
  bench-agents [BIN [RUNS]]                  time an agent step beside a bare call of its client
  bench-workers [BIN]                        time 40 runs on one worker, and on four
  e2e [FILTER]                               install the pinned clients and test with them
  mcp-speed KAPELL WORKSPACE TICKET          time a warm MCP route beside the command line
  mock-model SCRIPT [--port N] [--log FILE]  serve a scripted model on loopback";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match args.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("bench", rest)) => bench::main(rest),
        Some(("bench-agents", rest)) => bench::agents::main(rest),
        Some(("bench-workers", rest)) => bench::workers::main(rest),
        Some(("e2e", rest)) => e2e::main(rest),
        Some(("mcp-speed", rest)) => mcp_speed::main(rest),
        Some(("mock-model", rest)) => mock_model::main(rest),
        _ => Err(USAGE.into()),
    };
    outcome.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

/// The top of the repository.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the repository")
}

fn run(command: &mut Command) -> Outcome {
    let name = command.get_program().display().to_string();
    let status = command.status().map_err(|error| format!("cannot start {name}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{name} failed ({status})").into()) }
}
