//! `chain` and `skills`.

mod installed;
mod log;
mod plan;
mod skills;

pub(crate) use installed::Shelves;
pub use kapell_jobs::chains::{Decision, Kind, Risk, Wanted};
pub use log::Log;
pub use plan::{Plan, PlannedPhase, Request, decision, plan};
pub use skills::{Listed, Packet, Proposal, draft, list, recommend};
