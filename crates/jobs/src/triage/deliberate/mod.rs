//! Deliberation: every repository offers a cause, and they cross-examine each other.

pub mod assessment;
pub mod debate;
pub mod statement;
