//! The failures that are Claude Code's own. The conformance suite has the rest.

use kapell_agents::{Cause, Turn};
use kapell_testkit::{Fault, Model, Reply, Rule};
use serde_json::json;

use super::{Agent, replying};
use crate::support::with_claude;

#[test]
fn a_missing_typed_answer_can_be_repaired() {
    let model = Model::start(vec![
        Rule::new([Reply::structured(json!({ "n": 1 }))]).contains("again"),
        Rule::new([Reply::text("prose")]),
    ]);
    let mut agent = Agent::new(with_claude(&model));
    let mut turn = Turn { schema: Some(json!({ "type": "object" })), ..agent.turn("go") };
    let failure = agent.take(&turn).unwrap_err();
    assert_eq!(failure.cause, Cause::NoStructuredAnswer);
    (turn.prompt, turn.conversation.token) = ("again".into(), failure.token);
    assert_eq!(agent.take(&turn).unwrap().structured, Some(json!({ "n": 1 })));
    assert!(model.requests().pop().unwrap().text().contains("prose"));
}

#[test]
fn a_dropped_connection_is_ridden_out() {
    let model = replying([
        Reply::text("x").fault(Fault::Reset),
        Reply::text("x").fault(Fault::Cut),
        Reply::text("ok"),
    ]);
    assert_eq!(Agent::new(with_claude(&model)).ask("go").unwrap().text, "ok");
    assert!(model.requests().iter().all(|request| request.body["stream"] == true));
}
