//! The Model Context Protocol, both ways. kapell serves host tools to clients. It also runs the
//! servers that the user allows, outside the sandbox where their secrets stay, and their tools
//! become host tools on every back end.

mod connection;
mod users;

use serde_json::{Value, json};

use crate::HostTool;
use crate::json::text;

pub use connection::connect;
pub use users::{allowed, known};

/// The server that holds the host tools. Claude Code calls them `mcp__kapell__NAME`.
pub(crate) const SERVER: &str = "kapell";

pub(crate) fn serve(message: &Value, tools: &[HostTool]) -> Value {
    let params = &message["params"];
    let result = match text(&message["method"]) {
        "initialize" => Some(json!({
            "protocolVersion": params["protocolVersion"],
            "capabilities": { "tools": {} },
            "serverInfo": identity(),
        })),
        "tools/list" => {
            let mut tools = describe(tools);
            // Claude Code would otherwise have the model search for them first.
            tools.iter_mut().for_each(|it| it["_meta"] = json!({ "anthropic/alwaysLoad": true }));
            Some(json!({ "tools": tools }))
        }
        "tools/call" => {
            let outcome = call(tools, text(&params["name"]), params["arguments"].clone());
            let (Ok(text) | Err(text)) = &outcome;
            let content = json!([{ "type": "text", "text": text }]);
            Some(json!({ "content": content, "isError": outcome.is_err() }))
        }
        method => (method == "ping" || method.starts_with("notifications/")).then(|| json!({})),
    };
    response(message.get("id").unwrap_or(&json!(0)), result)
}

pub(crate) fn describe(tools: &[HostTool]) -> Vec<Value> {
    let describe = |tool: &HostTool| json!({ "name": tool.name, "description": tool.description, "inputSchema": tool.schema });
    tools.iter().map(describe).collect()
}

pub(crate) fn call(tools: &[HostTool], name: &str, input: Value) -> Result<String, String> {
    let tool = tools.iter().find(|tool| tool.name == name);
    tool.map_or_else(|| Err(format!("there is no tool `{name}`")), |tool| (tool.call)(input))
}

/// A JSON-RPC answer. Without a result, the method is unknown.
pub(crate) fn response(id: &Value, result: Option<Value>) -> Value {
    match result {
        Some(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
        None => {
            let error = json!({ "code": -32601, "message": "no such method" });
            json!({ "jsonrpc": "2.0", "id": id, "error": error })
        }
    }
}

pub(crate) fn identity() -> Value {
    json!({ "name": SERVER, "version": env!("CARGO_PKG_VERSION") })
}
