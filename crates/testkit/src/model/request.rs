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

    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    /// The system prompt.
    pub fn system(&self) -> String {
        words(&self.body["system"])
    }

    /// The system prompt and every message, with tool calls and results.
    pub fn text(&self) -> String {
        format!("{}\n{}", self.system(), words(&self.body["messages"]))
    }

    /// The newest message, leaving out the reminders that clients add in the system's name.
    pub fn last(&self) -> String {
        let newest = list(&self.body["messages"]).iter().rfind(|m| m["role"] != "system");
        newest.map(words).unwrap_or_default()
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<&str> {
        list(&self.body["tools"]).iter().filter_map(|tool| tool["name"].as_str()).collect()
    }

    /// What each tool call of the conversation gave, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let blocks = list(&self.body["messages"]).iter().flat_map(|m| list(&m["content"]));
        blocks.filter(|block| block["type"] == "tool_result").map(words).collect()
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text in a message or block, free of JSON's escapes.
fn words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(words).collect::<Vec<_>>().join("\n"),
        Value::Object(part) => match part.get("text").or(part.get("content")) {
            Some(inner) => words(inner),
            None => part.get("input").map(Value::to_string).unwrap_or_default(),
        },
        _ => String::new(),
    }
}
