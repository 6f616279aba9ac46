//! One typed function for each kapell command.
//!
//! Front ends build an [`Env`], call one function and show what it returns.

pub mod action;
mod at_ref;
pub mod chains;
pub mod changes;
pub mod cluster;
pub mod contracts;
pub mod deliver;
pub mod doctor;
mod env;
mod error;
mod files;
pub mod fix;
mod gh;
mod github;
mod http;
pub mod knowledge;
pub mod plugin;
pub mod pr;
mod project;
pub mod protocols;
pub mod runs;
mod settings;
pub mod source;
pub mod tasks;
pub mod telemetry;
pub mod triage;
pub mod webhooks;
pub mod workflows;

pub use env::Env;
pub use error::{Error, ErrorKind};
pub use kapell_sandbox::keeper_main;
