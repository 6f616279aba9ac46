//! Talks to one of the user's MCP servers, over its standard streams or streamable HTTP.

use std::io::Read;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kapell_sandbox::{Cancel, Host, Launch, Launcher};
use serde_json::{Value, json};
use url::Url;

use super::identity;
use super::users::Server;
use crate::client::Peer;
use crate::json::{list, text, word};
use crate::process::Process;
use crate::service::{Headers, address, http_client};
use crate::toolbox::within_bounds;
use crate::wire::Frames;
use crate::{Cause, Failure, HostTool};

const PROTOCOL: &str = "2025-06-18";
const SILENCE: Duration = Duration::from_secs(300);
const LARGEST_REPLY: u64 = 64 << 20;
const MOST_PAGES: usize = 20;
/// The APIs take 64 bytes, and Claude Code adds its own prefix.
const LONGEST_NAME: usize = 50;

enum Connection {
    Program(Box<Process>),
    Address { client: ureq::Agent, url: Url, headers: Headers, calls: u64 },
}

struct Listener;

impl Peer for Listener {
    fn hear(&mut self, method: &str, _: &Value) -> Option<Value> {
        (method == "ping").then(|| json!({}))
    }

    fn is_busy(&self) -> bool {
        false
    }
}

/// The server's tools that are `wanted`, named `SERVER__TOOL`. It runs until the last is dropped.
pub fn connect(
    (name, server): (&str, &Server),
    wanted: &dyn Fn(&str) -> bool,
    host: &Host,
    (launcher, cancel): (&Launcher, &Cancel),
) -> Result<Vec<HostTool>, Failure> {
    let mut connection = match server {
        Server::Program { words, env } => {
            // In the project's folder, `npx` and its like would run the project's own code.
            let (program, args, cwd) =
                (words[0].clone(), words[1..].to_vec(), host.user_home.clone());
            let launch =
                Launch { program, args, cwd, env: env.clone(), host: true, ..Launch::default() };
            Connection::Program(Box::new(Process::start(launcher, &launch, cancel)?))
        }
        Server::Address { url, headers } => {
            let url = address(url, "its `url`")?;
            let client = http_client(&url, host, SILENCE)?;
            Connection::Address { client, url, headers: headers.clone(), calls: 0 }
        }
    };
    let (listed, connection) = match (connection.open(), connection) {
        (Ok(listed), connection) => (listed, connection),
        (failed, Connection::Program(process)) => {
            return process.finish(failed).0.map(|_| Vec::new());
        }
        (Err(failure), _) => return Err(failure),
    };
    let connection = Arc::new(Mutex::new(connection));
    let tools = listed.iter().filter(|tool| wanted(text(&tool["name"]))).map(|tool| {
        let (connection, own_name) = (connection.clone(), text(&tool["name"]).to_owned());
        let full_name = format!("{name}__{own_name}");
        let safe = full_name.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '_' });
        let call = move |input| {
            let mut connection = kapell_base::lock(&connection);
            let result =
                connection.call("tools/call", json!({ "name": own_name, "arguments": input }));
            let result = result.map_err(|failure| failure.message)?;
            let said = within_bounds(&words_of(&result));
            if result["isError"] == true { Err(said) } else { Ok(said) }
        };
        HostTool {
            name: safe.take(LONGEST_NAME).collect(),
            description: text(&tool["description"]).to_owned(),
            schema: tool["inputSchema"].clone(),
            call: Arc::new(call),
        }
    });
    Ok(tools.collect())
}

fn words_of(result: &Value) -> String {
    let parts = list(&result["content"]).map(|part| {
        let said = word(&part["text"]).or(word(&part["resource"]["text"])).or(word(&part["uri"]));
        said.unwrap_or_else(|| format!("({} left out)", text(&part["type"])))
    });
    match parts.collect::<Vec<_>>().join("\n") {
        nothing if nothing.is_empty() => {
            result.get("structuredContent").unwrap_or(&json!({})).to_string()
        }
        said => said,
    }
}

impl Connection {
    /// Greets the server, and lists its tools.
    fn open(&mut self) -> Result<Vec<Value>, Failure> {
        let hello =
            json!({ "protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": identity() });
        let agreed = word(&self.call("initialize", hello)?["protocolVersion"]);
        if let Self::Address { headers, .. } = self {
            headers.extend(agreed.map(|version| ("mcp-protocol-version".to_owned(), version)));
        }
        self.call("notifications/initialized", Value::Null)?;
        let (mut tools, mut params) = (Vec::new(), json!({}));
        for _ in 0..MOST_PAGES {
            let page = self.call("tools/list", params)?;
            tools.extend(list(&page["tools"]).cloned());
            let Some(cursor) = word(&page["nextCursor"]) else { break };
            params = json!({ "cursor": cursor });
        }
        Ok(tools)
    }

    /// Without parameters it is a notification.
    fn call(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        let (client, url, headers, calls) = match self {
            Self::Program(process) if params.is_null() => {
                process.client.notify(method);
                return Ok(Value::Null);
            }
            Self::Program(process) => return process.client.call(method, params, &mut Listener),
            Self::Address { client, url, headers, calls } => (client, url, headers, calls),
        };
        let failed = |fault: String| Failure::new(Cause::Unavailable, fault);
        *calls += 1;
        let mut message = json!({ "jsonrpc": "2.0", "method": method });
        if !params.is_null() {
            (message["id"], message["params"]) = (json!(*calls), params);
        }
        let post = client.post(url.as_str()).content_type("application/json");
        let post = post.header("accept", "application/json, text/event-stream");
        let post = headers.iter().fold(post, |post, (name, value)| post.header(name, value));
        let response = post.send(message.to_string()).map_err(|error| failed(error.to_string()))?;
        if !response.status().is_success() {
            return Err(failed(format!("the server answers {}", response.status())));
        }
        let session = response.headers().get("mcp-session-id").filter(|_| *calls == 1);
        let session = session.and_then(|id| id.to_str().ok());
        headers.extend(session.map(|id| ("mcp-session-id".to_owned(), id.to_owned())));
        let mut body = response.into_body().into_reader().take(LARGEST_REPLY);
        let (mut frames, mut buffer) = (Frames::new(""), [0; 8192]);
        while message.get("id").is_some() {
            let count = body.read(&mut buffer).map_err(|error| failed(error.to_string()))?;
            let is_ours = |frame: &Value| frame["id"] == *calls && frame["method"].is_null();
            match frames.push(&buffer[..count])?.into_iter().find(is_ours) {
                Some(mut answer) if answer["error"].is_null() => return Ok(answer["result"].take()),
                Some(answer) => return Err(failed(text(&answer["error"]["message"]).to_owned())),
                None if count == 0 => return Err(failed("the server gave no answer".into())),
                None => {}
            }
        }
        Ok(Value::Null)
    }
}
