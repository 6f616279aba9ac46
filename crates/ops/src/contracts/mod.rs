//! `map` and `impact`: what the index knows about contracts.

mod diff;
mod impact;
mod map;

pub use diff::{Diff, impact_diff};
pub use impact::{Impact, impact};
pub use kapell_index::contracts::{
    Break, Change, Comparison, Contract, Edge, Evidence, Kind, Map, Repo, Shared, Side, Unmatched,
    Unparsed, Usage,
};
pub use map::{check_rules, map};
