//! What kapell writes to the client: the opening of a turn, and answers to its requests.
//!
//! The role and schema travel here, not in arguments (which are limited in size) or in files
//! (which the agent could swap for links).

use serde_json::{Value, json};

use crate::mcp::{SERVER, serve};
use crate::{HostTool, Turn};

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
    let message =
        json!({ "role": "user", "content": turn.message(turn.conversation.token.is_some()) });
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
