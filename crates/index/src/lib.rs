//! Contracts, links between services, and ticket routing.
