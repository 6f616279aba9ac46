//! The journal, the local driver, step executors and worktrees.
//!
//! A [`Run`] is begun or reopened under its lock, and then driven. The runtime is handed a
//! [`library::Library`] of functions and never imports a job.

mod book;
pub mod catalog;
mod driver;
mod error;
mod execute;
pub mod folder;
pub mod gc;
pub mod inspect;
pub mod journal;
pub mod json;
pub mod library;
mod machine;
pub mod matter;
pub mod options;
pub mod question;
pub mod replica;
pub mod role;
mod run;
pub mod stubs;
pub mod trees;
mod versioned;
mod workers;

pub use driver::Remote;
pub use error::Error;
pub use execute::trial::{Streams, Trial, Tried};
pub use machine::Machine;
pub use run::{Begin, Footing, Leave, Needs, Resume, Run, open_trees};
