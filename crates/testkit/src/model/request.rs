//! What a client sent.

use std::io::BufRead;

use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, Serialize)]
pub struct Request {
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// The body's length in bytes.
    pub size: usize,
    pub body: Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Api {
    Messages,
    /// Messages, in Amazon's framing.
    Bedrock,
    Chat,
    Responses,
}

impl Request {
    pub(super) fn read(from: &mut impl BufRead) -> Option<Self> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            from.read_until(b'\n', &mut head).ok().filter(|count| *count > 0)?;
        }
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).ok()?;
        let headers = parsed.headers.iter().map(|header| {
            (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned())
        });
        let path = parsed.path?.to_owned();
        let mut request = Self { path, headers: headers.collect(), size: 0, body: Value::Null };
        request.size = request.header("content-length").unwrap_or("0").parse().ok()?;
        let mut body = vec![0; request.size];
        from.read_exact(&mut body).ok()?;
        request.body = serde_json::from_slice(&body).unwrap_or_default();
        Some(request)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn api(&self) -> Option<Api> {
        let path = self.path.split('?').next()?;
        let ends = [
            ("/v1/messages", Api::Messages),
            ("awPredict", Api::Messages),
            ("/invoke", Api::Messages),
            ("/invoke-with-response-stream", Api::Bedrock),
            ("/chat/completions", Api::Chat),
            ("/responses", Api::Responses),
        ];
        ends.into_iter().find(|(end, _)| path.ends_with(end)).map(|(_, api)| api)
    }

    /// The clouds name it in the path.
    pub fn model(&self) -> &str {
        let in_path = || self.path.split("/model").nth(1)?.split(['/', ':']).nth(1);
        self.body["model"].as_str().or_else(in_path).unwrap_or_default()
    }

    /// The system prompt.
    pub fn system(&self) -> String {
        // Claude Code's reminders are messages in the system's name too, and are not its prompt.
        let spoken = self.messages().filter(|it| is_system(it) && self.body["system"].is_null());
        let parts = [&self.body["system"], &self.body["instructions"]].into_iter().chain(spoken);
        parts.filter(|part| !part.is_null()).map(words).collect::<Vec<_>>().join("\n")
    }

    /// The system prompt and every message, with tool calls and results.
    pub fn text(&self) -> String {
        let apart = [&self.body["system"], &self.body["instructions"]];
        apart.into_iter().chain(self.messages()).map(words).collect::<Vec<_>>().join("\n")
    }

    /// The newest message, leaving out the reminders that clients add in the system's name.
    pub fn last(&self) -> String {
        self.messages().rfind(|message| !is_system(message)).map(words).unwrap_or_default()
    }

    /// The names of the tools on offer. One that runs at the service may have only a type.
    pub fn tools(&self) -> Vec<&str> {
        // Codex lists its tools inside the input, in namespaces.
        let top = self.messages().chain([&self.body]).flat_map(|holder| list(&holder["tools"]));
        let tools = top.flat_map(|tool| {
            tool["tools"].as_array().map_or(std::slice::from_ref(tool), Vec::as_slice)
        });
        let tools = tools.map(|tool| tool.get("function").unwrap_or(tool));
        tools.filter_map(|tool| tool["name"].as_str().or(tool["type"].as_str())).collect()
    }

    /// What each tool call of the conversation gave, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let parts = self.messages().flat_map(|it| list(&it["content"]).iter().chain([it]));
        let is_result = |part: &&Value| {
            let kind = part["type"].as_str().unwrap_or_default();
            kind == "tool_result" || kind.ends_with("_call_output") || part["role"] == "tool"
        };
        parts.filter(is_result).map(words).collect()
    }

    fn messages(&self) -> impl DoubleEndedIterator<Item = &Value> {
        list(&self.body["messages"]).iter().chain(list(&self.body["input"]))
    }
}

fn is_system(message: &Value) -> bool {
    message["role"] == "system" || message["role"] == "developer"
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text in a message or block, free of JSON's escapes.
fn words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(words).collect::<Vec<_>>().join("\n"),
        Value::Object(part) => {
            let keys = ["text", "content", "output", "tool_calls", "function", "arguments"];
            let inner = keys.iter().filter_map(|key| part.get(*key)).map(words);
            inner.chain(part.get("input").map(Value::to_string)).collect()
        }
        _ => String::new(),
    }
}
