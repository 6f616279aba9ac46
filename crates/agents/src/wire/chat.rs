//! OpenAI's Chat Completions, which local servers also speak.

use serde_json::{Value, json};

use super::{Call, Reply, Stop};
use crate::json::{list, text};
use crate::limits::MOST_CALLS;

pub fn take(reply: &mut Reply, frame: &Value) {
    let (choice, usage) = (&frame["choices"][0], &frame["usage"]);
    let cached = &usage["prompt_tokens_details"];
    reply.name_model(&frame["model"]);
    reply.count_inclusive([
        &usage["prompt_tokens"],
        &usage["completion_tokens"],
        &cached["cached_tokens"],
        &cached["cache_write_tokens"],
    ]);
    let delta = choice.get("delta").unwrap_or(&choice["message"]);
    reply.text += text(&delta["content"]);
    reply.refusing |= !text(&delta["refusal"]).is_empty();
    // Some servers turn down a conversation that has lost the reasoning behind a tool call.
    if let Some(more) = delta["reasoning_content"].as_str() {
        match reply.native.first_mut() {
            Some(Value::String(so_far)) => so_far.push_str(more),
            _ => reply.native.push(json!(more)),
        }
    }
    for piece in list(&delta["tool_calls"]) {
        // The reply is refused by then, and each call makes the next slower to place.
        if reply.calls.len() <= MOST_CALLS {
            extend(&mut reply.calls, piece);
        }
    }
    match &*text(&choice["finish_reason"]).to_lowercase() {
        "" => {}
        "length" | "model_length" | "max_tokens" => reply.end(Stop::Length),
        "content_filter" => reply.end(Stop::Refusal),
        "stop" | "tool_calls" | "function_call" | "tool_use" | "end_turn" | "stop_sequence"
        | "eos" | "eos_token" => reply.end(Stop::Finished),
        reason => reply.break_off(reason),
    }
}

/// Servers differ: some give no index, some give every call the same one or do not count from 0,
/// and some repeat the id.
fn extend(calls: &mut Vec<Call>, piece: &Value) {
    let (id, name) = (text(&piece["id"]), text(&piece["function"]["name"]));
    let index = piece["index"].as_u64();
    let known = match index {
        _ if !id.is_empty() => calls.iter().position(|call| call.id == id),
        Some(_) => calls.iter().rposition(|call| call.index == index),
        None => calls.len().checked_sub(1).filter(|_| name.is_empty()),
    };
    let at = known.unwrap_or_else(|| {
        let id = if id.is_empty() { format!("call_{}", calls.len()) } else { id.to_owned() };
        calls.push(Call { id, index, ..Call::default() });
        calls.len() - 1
    });
    if !name.is_empty() {
        calls[at].name = name.to_owned();
    }
    match &piece["function"]["arguments"] {
        whole @ Value::Object(_) => calls[at].arguments = whole.to_string(),
        more => calls[at].arguments += text(more),
    }
}
