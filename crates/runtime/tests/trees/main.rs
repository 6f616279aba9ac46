//! Snapshots, views, worktrees and changes, against real repositories.

#![allow(clippy::unwrap_used)]

mod apply;
mod changes;
mod dependencies;
mod guards;
mod lanes;
mod model;
mod place;
mod snapshots;
mod spares;
mod views;
