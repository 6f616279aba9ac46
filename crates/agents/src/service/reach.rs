//! A model's service can fetch addresses for its caller, which would be a way around a closed
//! network. These are the parts of a request that ask it to.

use kapell_sandbox::Network;
use serde_json::Value;

use crate::json::{entries, list, text};
use crate::{Tool, Turn};

/// How the types of the tools that run at the service begin. Gemini has a key for each instead.
#[rustfmt::skip]
const SERVER_TOOLS: &[&str] = &[
    "web_", "code_execution", "code_interpreter", "mcp", "shell", "openrouter:", "x_search",
    "googleSearch", "google_search", "urlContext", "url_context",
];
const SEARCHES: &[&str] = &["web_search", "googleSearch", "google_search"];

/// What the service may do on the web for a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Nothing,
    Search,
    Anything,
}

impl Reach {
    pub fn of(turn: &Turn) -> Self {
        match turn.policy.network {
            Network::Open => Self::Anything,
            _ if turn.grants(Tool::WebSearch) => Self::Search,
            _ => Self::Nothing,
        }
    }

    pub fn asked_by(request: &Value) -> Self {
        // Codex lists its tools inside the input.
        let holders = list(&request["input"]).chain([request]);
        let tools = holders.flat_map(|holder| list(&holder["tools"])).map(of_tool);
        let fetches = ["mcp_servers", "plugins"].iter().any(|key| !request[key].is_null())
            || ["messages", "input", "contents"].iter().any(|key| links_out(&request[key]));
        let searches = !request["web_search_options"].is_null();
        let rest = [fetches.then_some(Self::Anything), searches.then_some(Self::Search)];
        tools.chain(rest.into_iter().flatten()).max().unwrap_or(Self::Nothing)
    }

    /// OpenAI's search can also open any live page. This keeps it to the provider's own index, and
    /// tells whether that changed the request.
    pub fn keep_to_the_index(request: &mut Value) -> bool {
        let mut changed = false;
        let mut close = |holder: &mut Value| {
            changed |= holder["external_web_access"] != false;
            holder["external_web_access"] = false.into();
        };
        let is_openais = |tool: &&mut Value| {
            text(&tool["type"]).starts_with("web_search") && tool["name"].is_null()
        };
        let tools = request.get_mut("tools").and_then(Value::as_array_mut);
        tools.into_iter().flatten().filter(is_openais).for_each(&mut close);
        if request["commands"].is_object() {
            request["settings"] =
                entries(&request["settings"]).map(|(k, v)| (k, v.clone())).collect();
            close(&mut request["settings"]);
        }
        changed
    }
}

fn of_tool(tool: &Value) -> Reach {
    let keys = entries(tool).map(|(key, _)| key.as_str());
    let own = keys.chain([text(&tool["type"])]).map(|name| {
        let among = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        match () {
            () if among(SEARCHES) => Reach::Search,
            () if among(SERVER_TOOLS) => Reach::Anything,
            () => Reach::Nothing,
        }
    });
    own.chain(list(&tool["tools"]).map(of_tool)).max().unwrap_or(Reach::Nothing)
}

/// An image or document that is given by its address.
fn links_out(part: &Value) -> bool {
    let addresses = [
        &part["image_url"],
        &part["image_url"]["url"],
        &part["file_url"],
        &part["fileData"]["fileUri"],
        &part["file_data"]["file_uri"],
    ];
    let inner = ["content", "source", "output", "parts"].iter().filter_map(|key| part.get(key));
    part["type"] == "url"
        || addresses.iter().any(|it| it.as_str().is_some_and(|it| !it.starts_with("data:")))
        || list(part).chain(inner).any(links_out)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Reach::{Anything, Nothing, Search};
    use super::*;

    #[test]
    fn each_way_to_the_web_is_seen() {
        let said = |block: Value| json!({ "messages": [{ "content": [block] }] });
        let image = json!({ "type": "image", "source": { "type": "url" } });
        for (request, reach) in [
            (
                json!({ "tools": [{ "name": "web_fetch" }], "messages": [{ "content": "hi" }] }),
                Nothing,
            ),
            (said(json!({ "type": "tool_use", "input": image })), Nothing),
            (said(json!({ "image_url": { "url": "data:image/png" } })), Nothing),
            (json!({ "tools": [{ "type": "web_search_20250305" }] }), Search),
            (json!({ "tools": [{ "googleSearch": {} }] }), Search),
            (said(json!({ "type": "tool_result", "content": [image] })), Anything),
            (said(json!({ "image_url": { "url": "https://example.com" } })), Anything),
            (json!({ "tools": [{ "type": "web_fetch_20250910" }] }), Anything),
            (json!({ "input": [{ "tools": [{ "tools": [{ "type": "mcp" }] }] }] }), Anything),
            (json!({ "mcp_servers": [{}] }), Anything),
        ] {
            assert_eq!(Reach::asked_by(&request), reach, "{request}");
        }
    }
}
