//! `route`, and the commands that keep what is known about a workspace.

mod open;
mod route;

pub use kapell_index::{Candidate, Lead, Routing};
pub use open::{Opened, open, open_index, open_index_at};
pub use route::route;
