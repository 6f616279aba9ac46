//! Google's Gemini API. Only clients speak it, so its tool calls are not needed.

use serde_json::{Value, json};

use super::{Reply, Stop};
use crate::json::{list, text};

pub fn take(reply: &mut Reply, frame: &Value) {
    let (candidate, usage) = (&frame["candidates"][0], &frame["usageMetadata"]);
    let said = ["candidatesTokenCount", "thoughtsTokenCount"].map(|name| usage[name].as_u64());
    let output = json!(said.into_iter().flatten().fold(0, u64::saturating_add));
    reply.name_model(&frame["modelVersion"]);
    let (prompt, cached) = (&usage["promptTokenCount"], &usage["cachedContentTokenCount"]);
    reply.count_inclusive([prompt, &output, cached, &Value::Null]);
    let spoken = list(&candidate["content"]["parts"]).filter(|part| part["thought"] != true);
    reply.text.extend(spoken.map(|part| text(&part["text"])));
    match text(&candidate["finishReason"]) {
        _ if frame["promptFeedback"]["blockReason"].is_string() => reply.end(Stop::Refusal),
        "" => {}
        "MAX_TOKENS" => reply.end(Stop::Length),
        "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" => {
            reply.end(Stop::Refusal);
        }
        "STOP" => reply.end(Stop::Finished),
        reason => reply.break_off(reason),
    }
}
