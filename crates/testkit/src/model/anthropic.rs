//! A reply as the Messages API gives it, on its own address or a cloud's.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Reply, Request, id};

pub fn message(reply: &Reply, request: &Request) -> Value {
    let text = reply.text.iter().map(|text| json!({ "type": "text", "text": text }));
    let calls = reply.tools.iter().map(
        |call| json!({ "type": "tool_use", "id": id("toolu"), "name": call.name, "input": call.input }),
    );
    let mut usage = json!({ "input_tokens": 100, "output_tokens": 20 });
    for (name, tokens) in &reply.usage {
        usage[name] = json!(tokens);
    }
    let natural_end = if reply.tools.is_empty() { "end_turn" } else { "tool_use" };
    json!({
        "id": id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.model(),
        "content": text.chain(calls).collect::<Vec<_>>(),
        "stop_reason": reply.stop_reason.as_deref().unwrap_or(natural_end),
        "usage": usage,
    })
}

/// The events that build `message` up.
pub fn events(mut message: Value) -> Vec<Value> {
    let blocks = std::mem::replace(&mut message["content"], json!([]));
    let stop_reason = message["stop_reason"].take();
    let output_tokens = message["usage"]["output_tokens"].take();
    message["usage"]["output_tokens"] = json!(output_tokens.as_u64().min(Some(1)));
    let mut out = Vec::new();
    let mut emit = |name: &str, mut data: Value| {
        data["type"] = json!(name);
        out.push(data);
    };
    emit("message_start", json!({ "message": message }));
    for (index, mut block) in blocks.as_array().into_iter().flatten().cloned().enumerate() {
        let delta = if block["type"] == "text" {
            let text = std::mem::replace(&mut block["text"], json!(""));
            json!({ "type": "text_delta", "text": text })
        } else {
            let input = std::mem::replace(&mut block["input"], json!({}));
            json!({ "type": "input_json_delta", "partial_json": input.to_string() })
        };
        emit("content_block_start", json!({ "index": index, "content_block": block }));
        emit("content_block_delta", json!({ "index": index, "delta": delta }));
        emit("content_block_stop", json!({ "index": index }));
    }
    let usage = json!({ "output_tokens": output_tokens });
    emit("message_delta", json!({ "delta": { "stop_reason": stop_reason }, "usage": usage }));
    emit("message_stop", json!({}));
    out
}

/// One event in Amazon's binary framing.
pub fn for_bedrock(event: &Value) -> Vec<u8> {
    let payload = json!({ "bytes": BASE64_STANDARD.encode(event.to_string()) }).to_string();
    let mut headers = Vec::new();
    for (name, value) in [(":event-type", "chunk"), (":message-type", "event")] {
        // 7 marks a string, and its length takes two bytes.
        let sizes = [7, 0, value.len() as u8];
        headers.extend([&[name.len() as u8], name.as_bytes(), &sizes, value.as_bytes()].concat());
    }
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let mut message = lengths.map(|length| (length as u32).to_be_bytes()).concat();
    message.extend(crc32fast::hash(&message).to_be_bytes());
    message.extend(headers.into_iter().chain(payload.bytes()));
    message.extend(crc32fast::hash(&message).to_be_bytes());
    message
}
