//! Task graphs, protocols and chains, through the real Claude Code.

mod chains;
mod manual;
mod protocols;
mod tasks;

use kapell_testkit::flow::text;
use kapell_testkit::{Model, Ran, Reply, Request, Rule, Scratch};
use serde_json::{Value, json};

use crate::support::with_claude;

/// The replies to whoever is told `words`, in order.
fn told<const N: usize>(words: &str, replies: [Reply; N]) -> Rule {
    Rule::new(replies).contains(words)
}

fn requests(model: &Model, words: &str) -> Vec<Request> {
    model.requests().into_iter().filter(|request| request.text().contains(words)).collect()
}

fn approve(scratch: &Scratch) -> Ran {
    let shown = scratch.kapell(&["show", "--json"]).exits(0).json();
    scratch.kapell(&["approve", "--sha256", &text(&shown["questions"][0]["sha256"])])
}
