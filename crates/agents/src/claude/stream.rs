//! Reads the client's lines into events, and keeps what the verdict needs.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{Event, Usage};

#[derive(Default)]
pub struct Stream {
    /// The `result` line.
    pub result: Option<Value>,
    /// The kind of the client's last error, such as `rate_limit`.
    pub error: Option<String>,
    /// When a subscription's limit ends, in seconds since 1970.
    pub resets_at: Option<i64>,
    /// The text of the last reply, with the pieces before it that hit the output limit.
    pub continued_text: Option<String>,
    /// Set when waiting for the client's own retries would be in vain.
    pub hopeless: bool,
    pub running_tools: BTreeSet<String>,
    reply_text: String,
    cut_short: bool,
    /// The tokens reported so far, for the turn and for the reply in progress.
    counted: Usage,
    counted_in_reply: Usage,
}

impl Stream {
    /// Unknown lines are skipped: each version of the client adds some.
    pub fn take(&mut self, line: Value, report: &mut dyn FnMut(Event)) {
        match (text(&line["type"]), text(&line["subtype"])) {
            ("system", "init") => report(Event::Started { model: text(&line["model"]).into() }),
            ("system", "api_retry") => {
                let error = text(&line["error"]);
                // One more try lets a login that the user's own client just renewed get through.
                self.hopeless = error == "authentication_failed" && line["attempt"] != 1;
                self.error = Some(error.into());
                let (what, wait) = (error.replace('_', " "), line["retry_delay_ms"].as_f64());
                let wait = wait.unwrap_or(0.0) / 1000.0;
                report(Event::Notice { text: format!("{what}: trying again in {wait:.0} s") });
            }
            ("stream_event", _) => self.take_partial(&line["event"], report),
            ("assistant", _) if line["error"].is_string() => {
                self.error = Some(text(&line["error"]).into());
            }
            ("assistant" | "user", _) => {
                for block in list(&line["message"]["content"]) {
                    self.take_block(block, line["type"] == "assistant", report);
                }
            }
            ("rate_limit_event", _) => {
                self.resets_at = line["rate_limit_info"]["resetsAt"].as_i64()
            }
            ("result", _) => {
                self.count(whole_turn(&line).beyond(self.counted), report);
                self.result = Some(line);
            }
            _ => {}
        }
    }

    fn take_block(&mut self, block: &Value, from_model: bool, report: &mut dyn FnMut(Event)) {
        match text(&block["type"]) {
            "text" if from_model => {
                self.reply_text += text(&block["text"]);
                report(Event::Text { text: text(&block["text"]).into() });
            }
            "tool_use" => {
                let (id, name) = (text(&block["id"]).to_owned(), text(&block["name"]).to_owned());
                self.running_tools.insert(id.clone());
                report(Event::ToolCall { id, name, input: block["input"].clone() });
            }
            "tool_result" => {
                let id = text(&block["tool_use_id"]).to_owned();
                self.running_tools.remove(&id);
                let parts = list(&block["content"]);
                let text =
                    parts.map(|part| &part["text"]).chain([&block["content"]]).map(text).collect();
                report(Event::ToolResult { id, text, failed: block["is_error"] == true });
            }
            _ => {}
        }
    }

    /// Within one reply the service's counts are running totals.
    fn take_partial(&mut self, event: &Value, report: &mut dyn FnMut(Event)) {
        let usage = match text(&event["type"]) {
            "message_start" => {
                self.counted_in_reply = Usage::default();
                self.error = None;
                // A call in a reply that broke off never gets its result.
                self.running_tools.clear();
                self.reply_text.clear();
                &event["message"]["usage"]
            }
            "message_delta" => {
                // The client has the model go on after the output limit, but gives only the last piece.
                let before = self.continued_text.take().filter(|_| self.cut_short);
                self.cut_short = event["delta"]["stop_reason"] == "max_tokens";
                if self.cut_short || before.is_some() {
                    self.continued_text = Some(before.unwrap_or_default() + &self.reply_text);
                }
                &event["usage"]
            }
            _ => return,
        };
        let names = [
            "input_tokens",
            "output_tokens",
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
        ];
        let new = tokens(usage, names).beyond(self.counted_in_reply);
        self.counted_in_reply += new;
        self.count(new, report);
    }

    fn count(&mut self, new: Usage, report: &mut dyn FnMut(Event)) {
        self.counted += new;
        if new != Usage::default() {
            report(Event::Usage(new));
        }
    }
}

/// `total_cost_usd` and `modelUsage` would also count the conversation's earlier turns.
fn whole_turn(result: &Value) -> Usage {
    let mut sum = Usage::default();
    for (_, model) in result["model_usage_since_last_result"].as_object().into_iter().flatten() {
        let names =
            ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
        // For a model that it does not know, the client guesses a price.
        let cost_usd = model["costUSD"].as_f64().filter(|_| model["costBasis"] != "unknown");
        sum += Usage { cost_usd, ..tokens(model, names) };
    }
    sum
}

fn tokens(usage: &Value, names: [&str; 4]) -> Usage {
    let [input, output, cache_read, cache_write] =
        names.map(|name| usage[name].as_u64().unwrap_or(0));
    Usage { input, output, cache_read, cache_write, cost_usd: None }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
