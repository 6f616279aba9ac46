//! Decides how a turn went. The client's exit status and its word "success" prove nothing: both
//! also come with errors, empty replies and missing answers.

use jiff::Timestamp;
use serde_json::Value;

use super::session::Ending;
use super::stream::{Stream, list, text};
use crate::gateway::Seen;
use crate::{Answer, Cause, Failure, Turn};

pub fn judge(
    ending: Ending,
    turn: &Turn,
    seen: &Seen,
    login_remedy: &str,
) -> Result<Answer, Failure> {
    let Ending { stream, exit, stderr } = ending;
    if stream.error.as_deref() == Some("authentication_failed") {
        let message = format!("the model's service turned the login down: {login_remedy}");
        return Err(Failure::new(Cause::Login, message));
    }
    let Some(result) = &stream.result else {
        return Err(if stderr.contains("unknown option") {
            let message = format!("this Claude Code is too old ({stderr}): run `claude update`");
            Failure::new(Cause::Setup, message)
        } else {
            let message =
                format!("Claude Code ended with status {} and no result. {stderr}", exit.code);
            Failure::new(Cause::Crashed, message.trim())
        });
    };
    let token = text(&result["session_id"]).to_owned();
    let repairable =
        |cause, message| Failure { token: Some(token.clone()), ..Failure::new(cause, message) };
    if result["subtype"] == "error_max_structured_output_retries" {
        return Err(repairable(
            Cause::NoStructuredAnswer,
            "the agent's answers did not fit the step's type",
        ));
    }
    if result["is_error"] != false || result["stop_reason"] == "refusal" {
        return Err(error(result, &stream, seen));
    }
    let structured = result.get("structured_output").filter(|value| !value.is_null()).cloned();
    let text = stream.continued_text.clone().unwrap_or_else(|| text(&result["result"]).to_owned());
    match structured {
        None if turn.schema.is_some() => {
            Err(repairable(Cause::NoStructuredAnswer, "the agent ended without the typed answer"))
        }
        None if text.trim().is_empty() => {
            Err(repairable(Cause::Empty, "the agent's answer was empty"))
        }
        structured => Ok(Answer { text, structured, token }),
    }
}

fn error(result: &Value, stream: &Stream, seen: &Seen) -> Failure {
    let listed = list(&result["errors"]);
    let said = listed.chain(result.get("result")).map(text).collect::<Vec<_>>().join("; ");
    let (cause, message) = match stream.error.as_deref().unwrap_or_default() {
        _ if result["stop_reason"] == "refusal" => (
            Cause::Refused,
            "the model refused: reword the request, or choose another model".into(),
        ),
        _ if result["api_error"] == "usage_limit_reached" => {
            let resets = stream.resets_at.and_then(|second| Timestamp::from_second(second).ok());
            (Cause::UsageLimit { resets }, said)
        }
        "rate_limit" => (Cause::RateLimit { after: seen.retry_after }, said),
        "billing_error" => (Cause::NoCredit, format!("{said}: add credit to the account")),
        "max_output_tokens" => (
            Cause::Truncated,
            "the answer was cut off at the model's output limit: ask for less".into(),
        ),
        "model_not_found" => {
            (Cause::Rejected, "the service does not offer this model to you: choose another".into())
        }
        "server_error" | "overloaded" => {
            let message = format!("the model's service is failing. {}", without_address(&said));
            (Cause::Unavailable, seen.unreachable.clone().unwrap_or(message))
        }
        _ => (Cause::Rejected, said),
    };
    Failure::new(cause, message)
}

/// The client's advice names the gateway's port, which would only mislead.
fn without_address(said: &str) -> &str {
    said.split(" If it persists").next().unwrap_or(said)
}
