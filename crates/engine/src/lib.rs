//! The workflow format, its checker and the pure core that schedules steps.
//!
//! [`compile`] turns files into a [`Program`]. [`core::State`] decides what to do next from the
//! records of what was done. Nothing here knows of agents, git or SQLite, or does any I/O.

mod compile;
pub mod core;
pub mod evaluate;
mod format;
mod hash;
pub mod limits;
mod problem;
pub mod program;
pub mod shape;
pub mod template;
mod type_syntax;
pub mod yaml;

pub use compile::{
    AgentCalls, Catalog, Found, Resource, Signature, compile, cycles, parse_duration,
};
pub use format::json_schema;
pub use hash::Hash;
pub use problem::{Problem, Problems, unknown};
pub use program::Program;
