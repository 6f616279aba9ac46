//! Decides how a turn went. The client's exit status and its word "success" prove nothing: both
//! also come with errors, empty replies and missing answers.

use serde_json::Value;

use super::stream::Stream;
use crate::event::dollars;
use crate::json::{entries, list, text};
use crate::service::Line;
use crate::{Answer, Cause, Failure, Turn, Usage};

/// What the service did is judged on the wire. This is left with what the client did.
pub fn judge(result: &Value, stream: &Stream, turn: &Turn) -> Result<Answer, Failure> {
    let token = text(&result["session_id"]).to_owned();
    if result["subtype"] == "error_max_structured_output_retries" {
        let message = "the agent's answers did not fit the step's type";
        return Err(Failure {
            token: Some(token),
            ..Failure::new(Cause::NoStructuredAnswer, message)
        });
    }
    if result["is_error"] != false {
        let said = list(&result["errors"]).chain(result.get("result")).map(text);
        let cause = match stream.error.as_deref() {
            Some("server_error" | "overloaded") => Cause::Unavailable,
            _ => Cause::Rejected,
        };
        let said = said.collect::<Vec<_>>().join("; ");
        return Err(Failure::new(cause, format!("Claude Code gave the turn up: {said:.1000}")));
    }
    let structured = result.get("structured_output").filter(|value| !value.is_null()).cloned();
    let text = stream.continued_text.clone().unwrap_or_else(|| text(&result["result"]).to_owned());
    turn.answer(text, structured, token)
}

/// The client knows prices that kapell does not: new models, long caches, searches. Its figure
/// stands if it covers every token, and so none that the agent's shell spent.
pub fn settle(result: &Value, line: &Line) {
    let mut sum = Usage::default();
    // `total_cost_usd` and `modelUsage` would also count the conversation's earlier turns.
    for (_, model) in entries(&result["model_usage_since_last_result"]) {
        let names =
            ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
        // For a model that it does not know, the client guesses a price.
        let cost = dollars(&model["costUSD"]).filter(|_| model["costBasis"] != "unknown");
        sum += Usage::of(names.map(|name| &model[name])).costing(cost);
    }
    let is_whole = sum.unpriced_tokens == 0 && sum.tokens() == line.counted().tokens();
    sum.cost_usd.filter(|_| is_whole).into_iter().for_each(|cost| line.settle(cost));
}
