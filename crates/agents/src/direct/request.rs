//! Writes a conversation as each API wants it. What changes least goes first, so that it is
//! cached: the tools, the role, then the skill.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::history::{Entry, History, Outcome};
use crate::files::fingerprint;
use crate::parse;
use crate::process::strings;
use crate::service::{Reach, Request};
use crate::wire::Reply;

/// The Messages API needs a limit, and every current model takes this one.
const USUAL_MAX_TOKENS: u32 = 32_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    Messages,
    Chat,
    Responses,
}

/// What all of a turn's requests share.
pub struct Frame<'a> {
    pub model: &'a str,
    pub system: String,
    /// As MCP describes them.
    pub tools: Vec<Value>,
    /// The provider's own search is offered if this is not `Nothing`.
    pub search: Reach,
    pub max_tokens: Option<u32>,
}

impl Frame<'_> {
    pub fn request(&self, history: &History) -> Request {
        let mut headers = strings([("content-type", "application/json")]);
        let (target, limit, mut body) = match history.dialect {
            Dialect::Messages => {
                headers.extend(strings([("anthropic-version", "2023-06-01")]));
                ("/v1/messages", "max_tokens", self.messages(&history.entries))
            }
            Dialect::Chat => ("/chat/completions", "max_tokens", self.chat(&history.entries)),
            Dialect::Responses => {
                ("/responses", "max_output_tokens", self.responses(&history.entries))
            }
        };
        (body["model"], body["stream"]) = (json!(self.model), json!(true));
        if let Some(most) = self.max_tokens {
            body[limit] = json!(most);
        }
        let has_tools = Request::has_tools(&body);
        if !has_tools {
            body.as_object_mut().map(|body| body.shift_remove("tools"));
        }
        let (target, model, body) =
            (target.into(), self.model.into(), body.to_string().into_bytes());
        Request { target, headers, body, model, generates: true, has_tools }
    }

    fn messages(&self, entries: &[Entry]) -> Value {
        let cached = json!({ "type": "ephemeral" });
        let mut messages: Vec<Value> = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let (role, mut blocks) = match entry {
                Entry::User { skill, text } => {
                    let parts = [skill, text].into_iter().filter(|part| !part.is_empty());
                    ("user", parts.map(|text| json!({ "type": "text", "text": text })).collect())
                }
                Entry::Model(blocks) => ("assistant", blocks.clone()),
                Entry::Results(results) => {
                    let block = |Outcome { id, text, failed }: &Outcome| json!({ "type": "tool_result", "tool_use_id": id, "content": text, "is_error": failed });
                    ("user", results.iter().map(block).collect::<Vec<_>>())
                }
            };
            // A first skill is shared by other conversations, and all of this by the next request.
            if let [skill, _] = &mut blocks[..]
                && index == 0
            {
                skill["cache_control"] = cached.clone();
            }
            if let Some(last) =
                blocks.last_mut().filter(|_| index + 1 == entries.len() && role == "user")
            {
                last["cache_control"] = cached.clone();
            }
            let same = messages.last_mut().filter(|last| last["role"] == role);
            match same.and_then(|last| last["content"].as_array_mut()) {
                Some(content) => content.extend(blocks),
                None if blocks.is_empty() => {}
                None => messages.push(json!({ "role": role, "content": blocks })),
            }
        }
        let search = json!({ "type": "web_search_20250305", "name": "web_search" });
        json!({
            "max_tokens": USUAL_MAX_TOKENS,
            "tools": self.tools("input_schema").chain(self.searching(search)).collect::<Vec<_>>(),
            "system": [{ "type": "text", "text": self.system, "cache_control": cached }],
            "messages": messages,
        })
    }

    fn chat(&self, entries: &[Entry]) -> Value {
        let result =
            |it: &Outcome| json!({ "role": "tool", "tool_call_id": it.id, "content": it.text });
        let mut messages = vec![json!({ "role": "system", "content": self.system })];
        messages.extend(items(entries, result));
        let tools =
            self.tools("parameters").map(|it| json!({ "type": "function", "function": it }));
        json!({
            "tools": tools.collect::<Vec<_>>(),
            "messages": messages,
            "stream_options": { "include_usage": true },
        })
    }

    fn responses(&self, entries: &[Entry]) -> Value {
        let result = |it: &Outcome| json!({ "type": "function_call_output", "call_id": it.id, "output": it.text });
        let tools = self.tools("parameters").map(|mut tool| {
            (tool["type"], tool["strict"]) = (json!("function"), json!(false));
            tool
        });
        let live = self.search == Reach::Anything;
        let search = json!({ "type": "web_search", "external_web_access": live });
        json!({
            "tools": tools.chain(self.searching(search)).collect::<Vec<_>>(),
            "instructions": self.system,
            "input": items(entries, result),
            "prompt_cache_key": fingerprint(&self.system),
            // Nothing is kept at the service, so the model's reasoning travels with the requests.
            "store": false,
            "include": ["reasoning.encrypted_content"],
        })
    }

    fn tools(&self, schema_key: &'static str) -> impl Iterator<Item = Value> {
        self.tools.iter().map(move |tool| {
            json!({ "name": tool["name"], "description": tool["description"], schema_key: tool["inputSchema"] })
        })
    }

    fn searching(&self, tool: Value) -> Option<Value> {
        (self.search != Reach::Nothing).then_some(tool)
    }
}

/// For OpenAI's two APIs, which have an item for each result.
fn items(entries: &[Entry], result: impl Fn(&Outcome) -> Value) -> Vec<Value> {
    let items = entries.iter().flat_map(|entry| match entry {
        Entry::User { skill, text } => {
            vec![json!({ "role": "user", "content": format!("{skill}{text}") })]
        }
        Entry::Model(items) => items.clone(),
        Entry::Results(results) => results.iter().map(&result).collect(),
    });
    items.collect()
}

impl Dialect {
    /// The reply as it goes back to the API. Only the calls that it still lists are in it.
    pub fn entry(self, reply: &Reply) -> Entry {
        if self != Self::Chat {
            let is_call =
                |part: &&Value| part["type"] == "tool_use" || part["type"] == "function_call";
            let kept = reply.native.iter().filter(|part| !reply.calls.is_empty() || !is_call(part));
            return Entry::Model(kept.cloned().collect());
        }
        let mut message = json!({ "role": "assistant", "content": reply.text });
        if !reply.calls.is_empty() {
            let calls = reply.calls.iter().map(|call| {
                // Servers parse these again for their template, and fail on what the model got wrong.
                let is_json = matches!(parse::one(call.arguments.as_bytes()), Ok(Some(_)));
                let arguments = if is_json { &call.arguments } else { "{}" };
                let function = json!({ "name": call.name, "arguments": arguments });
                json!({ "id": call.id, "type": "function", "function": function })
            });
            message["tool_calls"] = calls.collect();
            reply.native.iter().for_each(|it| message["reasoning_content"] = it.clone());
        }
        Entry::Model(vec![message])
    }
}
