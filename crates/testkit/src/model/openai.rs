//! A reply as OpenAI's two APIs stream it.

use serde_json::{Value, json};

use super::{Reply, Request, id};

pub fn chat(reply: &Reply, request: &Request) -> Vec<Value> {
    let calls = reply.tools.iter().enumerate().map(|(index, call)| {
        let function = json!({ "name": call.name, "arguments": call.input.to_string() });
        json!({ "index": index, "id": id("call"), "type": "function", "function": function })
    });
    let mut delta = json!({ "role": "assistant", "content": reply.text });
    let mut reason = "stop";
    if !reply.tools.is_empty() {
        (delta["tool_calls"], reason) = (calls.collect(), "tool_calls");
    }
    let reason = cut_short(reply, "length").unwrap_or(reason);
    let chunk =
        |choices: Value| json!({ "id": "chat", "model": request.model(), "choices": choices });
    let mut counted = chunk(json!([]));
    counted["usage"] = usage(reply, "prompt", "completion");
    vec![
        chunk(json!([{ "index": 0, "delta": delta }])),
        chunk(json!([{ "index": 0, "delta": {}, "finish_reason": reason }])),
        counted,
    ]
}

pub fn responses(reply: &Reply, request: &Request) -> Vec<Value> {
    let said = reply.text.iter().map(|text| {
        let content = json!([{ "type": "output_text", "text": text }]);
        json!({ "type": "message", "id": id("msg"), "role": "assistant", "content": content })
    });
    let calls = reply.tools.iter().map(|call| match &call.input {
        Value::String(code) => {
            json!({ "type": "custom_tool_call", "call_id": id("call"), "name": call.name, "input": code })
        }
        input => {
            json!({ "type": "function_call", "call_id": id("call"), "name": call.name, "arguments": input.to_string() })
        }
    });
    let mut response = json!({ "id": id("resp"), "model": request.model() });
    let mut events = vec![json!({ "type": "response.created", "response": response })];
    events.extend(said.chain(calls).enumerate().map(
        |(index, item)| json!({ "type": "response.output_item.done", "output_index": index, "item": item }),
    ));
    response["usage"] = usage(reply, "input", "output");
    let mut end = "response.completed";
    if let Some(reason) = cut_short(reply, "max_output_tokens") {
        (response["incomplete_details"], end) =
            (json!({ "reason": reason }), "response.incomplete");
    }
    events.push(json!({ "type": end, "response": response }));
    events
}

/// A script gives its stop reasons by Anthropic's names.
fn cut_short(reply: &Reply, length: &'static str) -> Option<&'static str> {
    match reply.stop_reason.as_deref()? {
        "max_tokens" => Some(length),
        "refusal" => Some("content_filter"),
        _ => None,
    }
}

/// OpenAI's count of the prompt includes its cached part.
fn usage(reply: &Reply, sent: &str, said: &str) -> Value {
    let count = |name: &str, usual: u64| reply.usage.get(name).copied().unwrap_or(usual);
    let (cached, output) = (count("cache_read_input_tokens", 0), count("output_tokens", 20));
    let prompt = count("input_tokens", 100) + cached;
    json!({
        format!("{sent}_tokens"): prompt,
        format!("{sent}_tokens_details"): { "cached_tokens": cached },
        format!("{said}_tokens"): output,
        "total_tokens": prompt + output,
    })
}
