//! Contracts, links between services, and ticket routing.

pub mod contracts;
