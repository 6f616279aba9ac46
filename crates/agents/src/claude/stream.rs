//! Reads the client's lines into events, and keeps what the verdict needs.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::Event;
use crate::json::{list, text};
use crate::service::Line;

#[derive(Default)]
pub struct Stream {
    /// The kind of the client's last error, such as `server_error`.
    pub error: Option<String>,
    /// The text of the last reply, with the pieces before it that hit the output limit.
    pub continued_text: Option<String>,
    running_tools: BTreeSet<String>,
    reply_text: String,
    cut_short: bool,
}

impl Stream {
    pub fn is_busy(&self) -> bool {
        !self.running_tools.is_empty()
    }

    /// Unknown lines are skipped: each version of the client adds some.
    pub fn take(&mut self, said: &Value, line: &Line) {
        match (text(&said["type"]), text(&said["subtype"])) {
            ("system", "init") => {
                line.report(Event::Started { model: text(&said["model"]).into() })
            }
            ("system", "api_retry") => line.notice("the reply broke off: trying again"),
            ("stream_event", _) => self.take_partial(&said["event"]),
            ("assistant", _) if said["error"].is_string() => {
                self.error = Some(text(&said["error"]).into());
            }
            ("assistant" | "user", _) => {
                for block in list(&said["message"]["content"]) {
                    self.take_block(block, said["type"] == "assistant", line);
                }
            }
            _ => {}
        }
    }

    fn take_block(&mut self, block: &Value, from_model: bool, line: &Line) {
        match text(&block["type"]) {
            "text" if from_model => {
                self.reply_text += text(&block["text"]);
                line.report(Event::Text { text: text(&block["text"]).into() });
            }
            "tool_use" => {
                let (id, name) = (text(&block["id"]).to_owned(), text(&block["name"]).to_owned());
                self.running_tools.insert(id.clone());
                line.report(Event::ToolCall { id, name, input: block["input"].clone() });
            }
            "tool_result" => {
                let id = text(&block["tool_use_id"]).to_owned();
                self.running_tools.remove(&id);
                let parts = list(&block["content"]);
                let text =
                    parts.map(|part| &part["text"]).chain([&block["content"]]).map(text).collect();
                line.report(Event::ToolResult { id, text, failed: block["is_error"] == true });
            }
            _ => {}
        }
    }

    fn take_partial(&mut self, event: &Value) {
        match text(&event["type"]) {
            "message_start" => {
                self.error = None;
                // A call in a reply that broke off never gets its result.
                self.running_tools.clear();
                self.reply_text.clear();
            }
            "message_delta" => {
                // The client has the model go on after the output limit, but gives only the last piece.
                let before = self.continued_text.take().filter(|_| self.cut_short);
                self.cut_short = event["delta"]["stop_reason"] == "max_tokens";
                if self.cut_short || before.is_some() {
                    self.continued_text = Some(before.unwrap_or_default() + &self.reply_text);
                }
            }
            _ => {}
        }
    }
}
