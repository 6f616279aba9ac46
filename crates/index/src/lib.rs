//! Contracts, links between services, and ticket routing.

mod cache;
pub mod contracts;
mod files;
mod git;
mod history;
mod index;
mod postings;
mod route;
mod shard;
mod source;
mod terms;

pub use files::indexable;
pub use git::Commit;
pub use index::{Error, Index};
pub use route::{Candidate, Hints, Lead, Routing};
pub use source::{GitSource, Source};
pub use terms::{stems, words};
