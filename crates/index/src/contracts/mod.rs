//! Contracts: what each service provides and uses, and who depends on whom.
//!
//! [`extract`] reads one file into [`Facts`], which the index caches. [`link`] joins the facts of
//! all repositories into a [`Map`], and [`compare`] finds what breaks between two versions of them.

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::bytes::Regex> = std::sync::LazyLock::new(|| {
            $crate::contracts::rules::compile($source).expect("a valid built-in pattern")
        });
        &*PATTERN
    }};
}

mod code;
mod compare;
mod extract;
mod facts;
mod files;
mod language;
mod link;
mod map;
mod mentions;
mod names;
mod query;
mod revision;
mod route;
mod rules;
mod value;

pub use compare::{Break, Change, Comparison, compare};
pub use extract::extract;
pub(crate) use extract::unread;
pub use facts::{Facts, RepoFacts};
pub use files::plain_yaml;
pub use link::link;
pub use map::{
    Contract, Edge, Evidence, Forward, Kind, Map, Repo, Shared, Side, Unmatched, Unparsed,
};
pub use query::Usage;
pub use revision::{facts_at, resolve};
pub(crate) use route::Route;
pub use rules::{RuleError, Rules};
