//! Turns what an agent tells and asks into events and answers.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::client::Peer;
use crate::event::dollars;
use crate::json::{entries, list, merge, text, weight};
use crate::limits::ANSWER;
use crate::service::Line;
use crate::{Event, Tool, Turn};

pub struct Updates<'a> {
    turn: &'a Turn,
    line: &'a Line,
    /// Before the prompt, updates only replay the session's past.
    is_live: bool,
    /// The text since the last tool call.
    message: String,
    /// Each running call as its updates add up, and whether it has been reported.
    calls: BTreeMap<String, (Value, bool)>,
    /// Of the whole session, in dollars.
    pub cost: Option<f64>,
}

impl<'a> Updates<'a> {
    pub fn new(turn: &'a Turn, line: &'a Line) -> Self {
        Self {
            turn,
            line,
            is_live: false,
            message: String::new(),
            calls: BTreeMap::new(),
            cost: None,
        }
    }

    pub fn begin(&mut self) {
        self.is_live = true;
    }

    /// Reports the text so far, and gives it.
    pub fn flush(&mut self) -> String {
        let text = std::mem::take(&mut self.message);
        if !text.trim().is_empty() {
            self.line.report(Event::Text { text: text.clone() });
        }
        text
    }

    fn update(&mut self, update: &Value) {
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" => {
                let more = text(&update["content"]["text"]);
                match ANSWER.check(self.message.len() + more.len()) {
                    Ok(()) => self.message += more,
                    Err(failure) => _ = self.line.give_up(failure),
                }
            }
            "tool_call" | "tool_call_update" => self.follow(update),
            "usage_update" if update["cost"]["currency"] == "USD" => {
                self.cost = dollars(&update["cost"]["amount"]);
            }
            _ => {}
        }
    }

    fn follow(&mut self, update: &Value) {
        let (id, is_new) =
            (text(&update["toolCallId"]).to_owned(), update["sessionUpdate"] == "tool_call");
        if is_new {
            self.flush();
            // Later updates replace the title with what the call is about.
            let name = update.get("name").unwrap_or(&update["title"]);
            self.calls.entry(id.clone()).or_insert((json!({ "tool": name }), false));
        }
        let Some((call, is_reported)) = self.calls.get_mut(&id) else { return };
        // Updates may repeat all of a call's output so far, so only its growth counts.
        let before = if is_new { 0 } else { weight(call) };
        merge(call, update.clone());
        if !self.line.keep(weight(call).saturating_sub(before)) {
            return self.calls.clear();
        }
        let status = text(&call["status"]);
        let is_over = ["completed", "failed"].contains(&status);
        // A call is announced before the model has written its input.
        let has_input = !is_new && entries(&update["rawInput"]).next().is_some();
        if (is_over || has_input || status == "in_progress")
            && !std::mem::replace(is_reported, true)
        {
            let (name, input) = (text(&call["tool"]).to_owned(), call["rawInput"].clone());
            self.line.report(Event::ToolCall { id: id.clone(), name, input });
        }
        if is_over {
            let text = list(&call["content"]).map(|part| text(&part["content"]["text"])).collect();
            let failed = status == "failed";
            self.calls.remove(&id);
            self.line.report(Event::ToolResult { id, text, failed });
        }
    }

    /// The sandbox holds the limits. This keeps an agent that asks to the tools of its role.
    fn permit(&self, request: &Value) -> Value {
        let needs: &[Tool] = match text(&request["toolCall"]["kind"]) {
            "read" => &[Tool::Read],
            "search" => &[Tool::Search],
            "edit" | "delete" | "move" => &[Tool::Edit],
            "execute" => &[Tool::Shell],
            "fetch" => &[Tool::Web, Tool::WebSearch],
            _ => &[],
        };
        let is_allowed = needs.is_empty() || needs.iter().any(|tool| self.turn.grants(*tool));
        let kinds = if is_allowed {
            ["allow_once", "allow_always"]
        } else {
            ["reject_once", "reject_always"]
        };
        let of_kind =
            |kind: &&str| list(&request["options"]).find(|option| option["kind"] == *kind);
        let outcome = match kinds.iter().find_map(of_kind) {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => json!({ "outcome": "cancelled" }),
        };
        json!({ "outcome": outcome })
    }
}

impl Peer for Updates<'_> {
    fn hear(&mut self, method: &str, params: &Value) -> Option<Value> {
        match method {
            "session/request_permission" => return Some(self.permit(params)),
            "session/update" if self.is_live => self.update(&params["update"]),
            _ => {}
        }
        None
    }

    fn is_busy(&self) -> bool {
        !self.calls.is_empty()
    }
}
