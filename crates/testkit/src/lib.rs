//! What kapell's tests share: scratch workspaces and a scripted model server.

pub mod cluster;
pub mod flow;
pub mod fuzz;
pub mod manual;
mod model;
mod scratch;
pub mod served;

pub use model::{Fault, Model, Reply, Request, Rule, Script};
pub use scratch::{Ran, Scratch};
