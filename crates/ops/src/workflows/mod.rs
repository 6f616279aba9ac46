//! Commands about workflow files: `check`, `eject` and `schema`.

mod check;
mod eject;
mod outline;
mod own;

pub use check::{Checked, check};
pub use eject::{Ejected, eject};
pub use kapell_engine::AgentCalls;
pub use kapell_engine::json_schema as schema;
pub use outline::{Outline, OutlineStep};
pub use own::require_own;
