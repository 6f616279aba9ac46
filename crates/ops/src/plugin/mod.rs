//! kapell inside Claude Code and opencode: the hooks that they call, and `setup`, which installs it there.

mod consent;
mod hook;
mod install;
mod settings;
mod setup;
mod shell;

pub use consent::{keep_questions, require_consent};
pub use hook::hook;
pub use setup::{Change, Offer, Row, State, Survey, make, survey, verify};
