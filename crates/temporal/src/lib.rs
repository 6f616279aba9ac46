//! The second driver: the engine's core as a Temporal workflow, and the workers that serve it.
//!
//! The workflow schedules, and sees only keys and hashes. One worker *holds* a run: it has its
//! worktrees, runs the local executors, and copies the journal to the store before it tells the
//! workflow of anything. `docs/temporal.md` describes the whole.

#![cfg(feature = "sdk")]

mod activities;
mod client;
mod codec;
mod hold;
mod link;
mod store;
mod worker;
mod workflow;

pub use client::Connection;
pub use worker::{Site, replay, serve};
