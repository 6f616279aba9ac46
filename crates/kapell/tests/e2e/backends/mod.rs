//! Every back end, through the binary, with its real client and the scripted model.

mod acp;
mod codex;
mod conformance;
mod manual;
mod opencode;

use kapell_testkit::flow::Flow;
use kapell_testkit::{Model, Ran, Reply, Rule, Scratch};
use serde_json::Value;

use crate::support::{at_home, configure, set_up};

const ASK: &str = "name: ask\nsteps:\n  - id: ask\n    agent: go\nresult: \"{{ ask.text }}\"\n";

fn replying(replies: impl IntoIterator<Item = Reply>) -> Model {
    Model::start(vec![Rule::new(replies)])
}

/// In the sandbox, unlike `Flow::run`.
fn run(flow: &Flow, args: &[&str]) -> Ran {
    flow.kapell(&[&["run", "flow.yaml", "--json"], args].concat())
}

fn ask(scratch: Scratch) -> Ran {
    run(&Flow::new(scratch, ASK), &[])
}

/// What the agents reported, of one kind.
fn reported(flow: &Flow, kind: &str) -> Vec<Value> {
    let details = flow.events().into_iter().map(|mut event| event["detail"].take());
    details.filter(|detail| detail["event"] == kind).collect()
}
