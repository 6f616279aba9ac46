//! kapell inside other tools, with only Rust and git: the hook, `setup`, MCP, the GitHub Action and traces.

mod action;
mod hook;
mod mcp;
mod setup;
mod stand_in;
mod system;
mod telemetry;
