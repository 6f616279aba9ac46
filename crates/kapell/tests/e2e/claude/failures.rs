//! Each way that a turn can end without an answer.

use std::time::Duration;

use kapell_agents::{Cause, Next, Turn};
use kapell_testkit::{Fault, Model, Reply, Rule};
use serde_json::json;

use super::{Agent, FAR_AHEAD, bash, replying, subscribed};
use crate::cell::{LEAVE_A_DAEMON, is_locked, wait_until};
use crate::support::with_claude;

#[test]
fn each_failure_has_its_cause() {
    let limited = || Reply::error(429, "rate_limit_error", "slow down");
    let no_credit = "Your credit balance is too low to access the Anthropic API.";
    let after = Some(Duration::from_secs(90));
    for (reply, cause, most_requests) in [
        (Reply::error(401, "authentication_error", "invalid x-api-key"), Cause::Login, 3),
        (Reply::error(400, "invalid_request_error", no_credit), Cause::NoCredit, 1),
        (limited().header("retry-after", "90"), Cause::RateLimit { after }, 1),
        (Reply::error(529, "overloaded_error", "Overloaded"), Cause::Unavailable, 4),
        (Reply::text("half").fault(Fault::Cut), Cause::Unavailable, 4),
        (Reply::error(404, "not_found_error", "model: x"), Cause::Rejected, 4),
        (Reply::error(400, "invalid_request_error", "prompt is too long"), Cause::Rejected, 1),
        (Reply::text("piece").stop_reason("max_tokens"), Cause::Truncated, 4),
        (Reply::text("no").stop_reason("refusal"), Cause::Refused, 2),
        (Reply::text(""), Cause::Empty, 2),
    ] {
        let model = replying([reply]);
        let mut agent = Agent::new(with_claude(&model));
        let failure = agent.ask("go").unwrap_err();
        println!("{failure} ({} requests)", model.requests().len());
        assert_eq!(failure.cause, cause);
        assert!(model.requests().len() <= most_requests);
        if cause == Cause::Truncated {
            assert_eq!(agent.usage().output, 80, "a failed turn is paid for too");
        }
    }
}

#[test]
fn a_usage_limit_pauses_until_its_reset() {
    let reset = jiff::Timestamp::now().as_second() + 3600;
    let model = replying([Reply::error(429, "rate_limit_error", "limit")
        .header("anthropic-ratelimit-unified-status", "rejected")
        .header("anthropic-ratelimit-unified-representative-claim", "five_hour")
        .header("anthropic-ratelimit-unified-reset", &reset.to_string())]);
    let failure = Agent::new(subscribed(&model, FAR_AHEAD)).ask("go").unwrap_err();
    assert_eq!(failure.next(), Next::Pause { until: jiff::Timestamp::from_second(reset).ok() });
}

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

#[test]
fn the_watchdog_spares_a_slow_tool_and_catches_a_silent_stream() {
    let model = replying([bash("sleep 7"), Reply::text("never whole").fault(Fault::Stall)]);
    let mut agent = Agent::new(with_claude(&model));
    agent.settings.silence = Duration::from_secs(5);
    assert_eq!(agent.ask("go").unwrap_err().cause, Cause::Silent);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn cancelling_a_turn_ends_its_shell_and_keeps_its_usage() {
    let model = replying([bash(&format!("{LEAVE_A_DAEMON}; tail -f /dev/null"))]);
    let mut agent = Agent::new(with_claude(&model));
    let (cancel, up) = (agent.cancel.clone(), agent.cell.tree.join("up"));
    std::thread::spawn(move || {
        wait_until("the daemon is up", || up.exists());
        cancel.cancel();
    });
    assert_eq!(agent.ask("go").unwrap_err().cause, Cause::Cancelled);
    assert!(!is_locked(&agent.cell.tree.join("held")));
    assert_eq!(agent.usage().tokens(), 120);
}
