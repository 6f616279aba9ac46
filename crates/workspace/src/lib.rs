//! Finding a workspace's repositories and keeping what people wrote about them.

mod config;
mod context;
mod discover;
mod edit;
mod entries;
mod error;
mod folder;
mod frontmatter;
mod graph;
mod knowledge;
mod ledger;
mod observe;
mod profile;
mod registry;
mod render;
mod status;
mod summary;
mod sync;
mod update;
mod workspace;

pub use edit::{Change, Edited};
pub use error::Error;
pub use knowledge::Knowledge;
pub use profile::{
    AuthContracts, ConfigContracts, DataContracts, ErrorContracts, Idempotent, Owner, Profile,
    ServiceLevel, TestContracts,
};
pub use status::{Flag, RepoStatus, Status, SummaryState};
pub use summary::{
    Churn, CrossRepoContracts, EntryKind, EntryPoint, Findings, GeneratedAt, KeyModule, Summary,
};
pub use sync::{Drafted, Outcome, RepoSynced, Synced};
pub use update::Difference;
pub use workspace::{Absent, Layout, Repo, Workspace};
