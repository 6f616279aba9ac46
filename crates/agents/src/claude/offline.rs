//! The Messages API can fetch addresses for its caller, which would be a way around a closed
//! network. These are the parts of a request that ask it to.

use serde_json::Value;

use super::stream::{list, text};

const SERVER_TOOLS: [&str; 3] = ["web_", "code_execution", "mcp_"];

pub fn permits(body: &[u8]) -> bool {
    let Ok(request) = serde_json::from_slice::<Value>(body) else { return false };
    let mut kinds = list(&request["tools"]).map(|tool| text(&tool["type"]));
    request["mcp_servers"].is_null()
        && !kinds.any(|kind| SERVER_TOOLS.iter().any(|start| kind.starts_with(start)))
        && !list(&request["messages"]).any(links_out)
}

/// An image or document that is given by its address.
fn links_out(part: &Value) -> bool {
    let source = &part["source"];
    source["type"] == "url" || list(&part["content"]).chain(list(&source["content"])).any(links_out)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_requests_that_stay_at_the_service_pass() {
        let said = |block: Value| json!({ "messages": [{ "content": [block] }] });
        let image = json!({ "type": "image", "source": { "type": "url" } });
        for (request, permitted) in [
            (
                json!({ "tools": [{ "name": "web_fetch" }], "messages": [{ "content": "hi" }] }),
                true,
            ),
            (said(json!({ "type": "tool_use", "input": image })), true),
            (said(json!({ "type": "tool_result", "content": [image] })), false),
            (json!({ "tools": [{ "type": "web_fetch_20250910" }] }), false),
            (json!({ "mcp_servers": [{}] }), false),
        ] {
            assert_eq!(permits(request.to_string().as_bytes()), permitted, "{request}");
        }
        assert!(!permits(b"not JSON"));
    }
}
