//! Skill chains: `chain_definition.json`, the workflow that it compiles to, and the dispatcher's files.

mod compile;
mod decision;
mod definition;
mod draft;
pub mod events;
mod matching;
mod outcome;
mod skill;

use kapell_runtime::library::Library;

pub use compile::workflow;
pub use decision::{Allowlist, Decision, Kind};
pub use definition::{Chain, Phase, Risk};
pub use matching::{Match, Wanted, shortlist};
pub use skill::Skill;

pub fn register(library: &mut Library) {
    library.add_type("chains.Handback", |_, handback| Ok(outcome::review(handback)));
    library.add_function("chains.collect", |context, arguments| {
        Ok(outcome::collect(context.run_id(), arguments))
    });
    library.add_function("chains.validate", |_, arguments| Ok(draft::validate(arguments)));
}
