//! The journal, the local driver, step executors and worktrees.

pub mod library;
pub mod trees;
