//! Finding a workspace's repositories and keeping what people wrote about them.

mod config;
mod context;
mod discover;
mod error;
mod folder;
mod knowledge;
mod profile;
mod summary;
mod workspace;

pub use error::Error;
pub use knowledge::Knowledge;
pub use profile::{
    AuthContracts, ConfigContracts, DataContracts, ErrorContracts, Idempotent, Owner, Profile,
    ServiceLevel, TestContracts,
};
pub use summary::{
    Churn, CrossRepoContracts, EntryKind, EntryPoint, Findings, GeneratedAt, KeyModule, Summary,
};
pub use workspace::{Absent, Layout, Repo, Workspace};
