//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Call, Reply, Stop};
use crate::json::{list, text};
use crate::{Usage, parse};

pub fn take(reply: &mut Reply, frame: &Value) {
    match text(&frame["type"]) {
        "message" => {
            reply.native = list(&frame["content"]).filter(|it| it.is_object()).cloned().collect();
            note(reply, frame);
            end(reply, &frame["stop_reason"]);
        }
        "message_start" => note(reply, &frame["message"]),
        "content_block_start" if frame["content_block"].is_object() => {
            reply.native.push(frame["content_block"].clone());
        }
        "content_block_delta" => {
            let index = frame["index"].as_u64().unwrap_or(0) as usize;
            if let Some(block) = reply.native.get_mut(index) {
                extend(block, &frame["delta"]);
            }
        }
        "message_delta" => {
            note(reply, frame);
            end(reply, &frame["delta"]["stop_reason"]);
        }
        _ => {}
    }
}

fn extend(block: &mut Value, delta: &Value) {
    for key in ["text", "thinking", "signature", "partial_json"] {
        match (delta[key].as_str(), block.get_mut(key)) {
            (Some(more), Some(Value::String(so_far))) => so_far.push_str(more),
            (Some(start), _) => block[key] = json!(start),
            (None, _) => {}
        }
    }
}

fn note(reply: &mut Reply, holder: &Value) {
    let names =
        ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    reply.name_model(&holder["model"]);
    reply.count(Usage::of(names.map(|name| &holder["usage"][name])));
}

fn end(reply: &mut Reply, reason: &Value) {
    if reason.is_null() || reply.stop.is_some() {
        return;
    }
    // The API refuses to be sent an empty text.
    reply.native.retain(|block| block["type"] != "text" || !text(&block["text"]).is_empty());
    for block in &mut reply.native {
        let streamed = block.as_object_mut().and_then(|block| block.shift_remove("partial_json"));
        let streamed = streamed.as_ref().map(text).filter(|json| !json.is_empty());
        if let Some(input) = streamed.and_then(|json| parse::one(json.as_bytes()).ok()?) {
            block["input"] = input;
        }
        match text(&block["type"]) {
            "text" => reply.text += text(&block["text"]),
            "tool_use" => reply.calls.push(Call {
                id: text(&block["id"]).into(),
                name: text(&block["name"]).into(),
                arguments: streamed.map_or_else(|| block["input"].to_string(), str::to_owned),
                index: None,
            }),
            _ => {}
        }
    }
    reply.end(match text(reason) {
        "max_tokens" | "model_context_window_exceeded" => Stop::Length,
        "refusal" => Stop::Refusal,
        "pause_turn" => Stop::Paused,
        _ => Stop::Finished,
    });
}
