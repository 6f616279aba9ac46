//! What kapell writes to the client: the opening of a turn, and answers to its requests.
//!
//! The role and schema travel here, not in arguments (which are limited in size) or in files
//! (which the agent could swap for links).

use serde_json::{Value, json};

use crate::{HostTool, Turn};

/// The MCP server that holds the host tools. The model sees them as `mcp__kapell__NAME`.
pub const SERVER: &str = "kapell";

pub fn opening(turn: &Turn, system: String) -> [Value; 2] {
    let mut request = json!({ "subtype": "initialize", "systemPrompt": [system] });
    if let Some(mut schema) = turn.schema.clone() {
        // The client refuses a schema that names the 2020 draft.
        schema.as_object_mut().map(|schema| schema.remove("$schema"));
        request["jsonSchema"] = schema;
    }
    if !turn.host_tools.is_empty() {
        request["sdkMcpServers"] = json!([SERVER]);
    }
    let message = json!({ "role": "user", "content": turn.prompt });
    [
        json!({ "type": "control_request", "request_id": "initialize", "request": request }),
        // `client_composed` keeps a leading `/` and an `@path` from being acted on.
        json!({ "type": "user", "client_composed": true, "message": message }),
    ]
}

/// The answer to a `control_request` line.
pub fn answer(line: &Value, tools: &[HostTool]) -> Value {
    let (id, request) = (&line["request_id"], &line["request"]);
    let response = if request["subtype"] == "mcp_message" {
        let answer = json!({ "mcp_response": serve(&request["message"], tools) });
        json!({ "subtype": "success", "request_id": id, "response": answer })
    } else {
        json!({ "subtype": "error", "request_id": id, "error": "not supported" })
    };
    json!({ "type": "control_response", "response": response })
}

fn serve(message: &Value, tools: &[HostTool]) -> Value {
    let params = &message["params"];
    let result = match message["method"].as_str().unwrap_or_default() {
        "initialize" => json!({
            "protocolVersion": params["protocolVersion"],
            "capabilities": { "tools": {} },
            "serverInfo": { "name": SERVER, "version": env!("CARGO_PKG_VERSION") },
        }),
        "tools/list" => {
            let describe = |tool: &HostTool| json!({ "name": tool.name, "description": tool.description, "inputSchema": tool.schema });
            json!({ "tools": tools.iter().map(describe).collect::<Vec<_>>() })
        }
        "tools/call" => {
            let tool = tools.iter().find(|tool| params["name"] == tool.name);
            let outcome = tool.map_or(Err("there is no such tool".into()), |tool| {
                (tool.call)(params["arguments"].clone())
            });
            let (Ok(text) | Err(text)) = &outcome;
            json!({ "content": [{ "type": "text", "text": text }], "isError": outcome.is_err() })
        }
        method if method == "ping" || method.starts_with("notifications/") => json!({}),
        _ => {
            let error = json!({ "code": -32601, "message": "no such method" });
            return json!({ "jsonrpc": "2.0", "id": message["id"], "error": error });
        }
    };
    json!({ "jsonrpc": "2.0", "id": message.get("id").unwrap_or(&json!(0)), "result": result })
}
