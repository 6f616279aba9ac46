//! Puts a reply on the wire as the Messages API would.

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Fault, Reply, Request};

pub fn send(reply: &Reply, request: &Request, mut to: &TcpStream) -> io::Result<()> {
    std::thread::sleep(Duration::from_millis(reply.delay_ms));
    let (kind, body) = if reply.status.is_some() {
        ("application/json", json!({ "type": "error", "error": reply.error }).to_string())
    } else if request.body["stream"] == true {
        ("text/event-stream", stream(message(reply, request)))
    } else {
        ("application/json", message(reply, request).to_string())
    };
    let extra: String = reply.headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")).collect();
    let whole = format!(
        "HTTP/1.1 {} Scripted\r\ncontent-type: {kind}\r\ncontent-length: {}\r\n\
         connection: close\r\n{extra}\r\n{body}",
        reply.status.unwrap_or(200),
        body.len(),
    );
    let sent = match reply.fault {
        None => whole.len(),
        Some(Fault::Reset) => 0,
        Some(Fault::Cut | Fault::Stall) => whole.len() - body.len() / 2,
    };
    to.write_all(&whole.as_bytes()[..sent])?;
    if reply.fault == Some(Fault::Stall) {
        io::copy(&mut to, &mut io::sink())?;
    }
    Ok(())
}

fn message(reply: &Reply, request: &Request) -> Value {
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

/// The server-sent events that build `message` up.
fn stream(mut message: Value) -> String {
    let blocks = std::mem::replace(&mut message["content"], json!([]));
    let stop_reason = message["stop_reason"].take();
    let output_tokens = std::mem::replace(&mut message["usage"]["output_tokens"], json!(1));
    let mut out = String::new();
    let mut emit = |name: &str, mut data: Value| {
        data["type"] = json!(name);
        out += &format!("event: {name}\ndata: {data}\n\n");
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

/// A resumed conversation holds the ids that an earlier server gave, so the process id is in them.
fn id(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    format!("{prefix}_{}x{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
}
