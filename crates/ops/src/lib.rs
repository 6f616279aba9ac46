//! One typed function for each kapell command.
//!
//! Front ends build an [`Env`], call one function and show what it returns.

pub mod contracts;
mod env;
mod error;
pub mod knowledge;
pub mod triage;

pub use env::Env;
pub use error::{Error, ErrorKind};
