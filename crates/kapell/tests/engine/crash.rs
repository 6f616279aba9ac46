//! `kill -9` at every journal write. The end-to-end tests do the same with a real agent.

use kapell_testkit::flow::Flow;
use serde_json::json;

use crate::{every_kind, new_flow};

pub fn with_stubbed_agents() -> Flow {
    let flow = new_flow(every_kind::WORKFLOW);
    every_kind::lay_out(&flow);
    flow.write("stubs.yaml", json!({ "plan": every_kind::plan(), "review": "fine" }).to_string());
    flow
}

#[test]
fn a_kill_at_any_journal_write_loses_nothing_and_repeats_nothing() {
    every_kind::survives_a_kill_at_every_write(with_stubbed_agents, &["--stubs", "stubs.yaml"]);
}
