//! kapell with both Linux sandboxes, the real agent clients and a scripted model.
//! `cargo xtask e2e` runs these.
#![cfg(target_os = "linux")]

mod agent_step;
mod backends;
#[path = "../guards/binary.rs"]
mod binary;
#[path = "../guards/cell.rs"]
mod cell;
mod claude;
mod deliver;
mod engine;
#[path = "../engine/every_kind.rs"]
mod every_kind;
mod files;
mod graph;
mod jobs;
mod network;
mod projects;
mod support;
#[path = "../guards/trees.rs"]
mod trees;
mod web;
mod webhooks;

use kapell_sandbox::Confinement;

const CONFINEMENTS: &[Confinement] = &[Confinement::Bubblewrap, Confinement::Landlock];
mod plugin;
mod triage;
