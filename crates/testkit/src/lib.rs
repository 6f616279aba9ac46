//! What kapell's tests share: scratch workspaces and a scripted model server.

mod scratch;

pub use scratch::{Ran, Scratch};
