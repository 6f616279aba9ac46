//! `route`, and the commands that keep what is known about a workspace.

mod edit;
mod entries;
mod graph;
mod neighbours;
mod open;
mod route;
mod status;
mod sync;

pub use edit::{context_file, edit};
pub use entries::{entries, entry, patch_entry, register_entry};
pub use graph::{GraphFailure, GraphPlan, Graphed, graph, save_summaries};
pub use kapell_index::{Candidate, Lead, Routing};
pub use kapell_workspace::{
    Absent, Change, Difference, Drafted, Edited, Flag, Layout, Outcome, RepoStatus, Status,
    SummaryState, Synced,
};
pub use neighbours::neighbours_left_out;
pub use open::{Opened, open, open_index, open_index_at};
pub use route::route;
pub use status::status;
pub use sync::{clone_listed, draft, forget, register, sync};
