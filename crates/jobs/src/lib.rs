//! The built-in jobs: their workflows, types and functions.
