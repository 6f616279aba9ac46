//! OpenAI's Responses API.

use serde_json::Value;

use super::{Call, Reply, Stop};
use crate::json::{list, text};

pub fn take(reply: &mut Reply, frame: &Value) {
    match text(&frame["type"]) {
        "response.output_item.done" => add(reply, &frame["item"]),
        "response.completed" | "response.incomplete" | "response.failed" => {
            end(reply, &frame["response"]);
        }
        "" => end(reply, frame),
        _ => {}
    }
}

fn add(reply: &mut Reply, item: &Value) {
    match text(&item["type"]) {
        "message" => {
            // An earlier message of the same reply was a remark on the way to this one.
            reply.text = list(&item["content"]).map(|part| text(&part["text"])).collect();
            reply.refusing |= list(&item["content"]).any(|part| part["type"] == "refusal");
        }
        "function_call" => reply.calls.push(Call {
            id: text(&item["call_id"]).into(),
            name: text(&item["name"]).into(),
            arguments: text(&item["arguments"]).into(),
            index: None,
        }),
        _ => {}
    }
    reply.native.push(item.clone());
}

fn end(reply: &mut Reply, response: &Value) {
    let (usage, cached) = (&response["usage"], &response["usage"]["input_tokens_details"]);
    reply.name_model(&response["model"]);
    reply.count_inclusive([
        &usage["input_tokens"],
        &usage["output_tokens"],
        &cached["cached_tokens"],
        &cached["cache_write_tokens"],
    ]);
    if reply.native.is_empty() {
        list(&response["output"]).for_each(|item| add(reply, item));
    }
    match text(&response["incomplete_details"]["reason"]) {
        _ if !response["error"].is_null() => reply.error = Some(response["error"].clone()),
        "" if response["status"].as_str().is_some_and(|status| status != "completed") => {
            reply.break_off(text(&response["status"]));
        }
        "" => reply.end(Stop::Finished),
        "content_filter" => reply.end(Stop::Refusal),
        _ => reply.end(Stop::Length),
    }
}
