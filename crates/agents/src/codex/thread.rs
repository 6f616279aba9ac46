//! One turn of a thread, in the app server's protocol.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::client::{Client, Peer};
use crate::json::{list, text};
use crate::service::Line;
use crate::token::Token;
use crate::toolbox::Toolbox;
use crate::{Answer, Cause, Event, Failure, Turn, mcp};

struct Listener<'a> {
    toolbox: &'a Toolbox<'a>,
    line: &'a Line,
    running: BTreeSet<String>,
    last_message: String,
    ended: Option<Value>,
}

/// The outer error is the client's own. After the inner one, it still saves the conversation.
pub fn run(
    client: &mut Client,
    mut params: Value,
    instructions: &str,
    (turn, toolbox, line): (&Turn, &Toolbox, &Line),
) -> Result<Result<Answer, Failure>, Failure> {
    let mut peer = Listener {
        toolbox,
        line,
        running: BTreeSet::new(),
        last_message: String::new(),
        ended: None,
    };
    greet(client, &mut peer)?;

    // A fork keeps its source's tools and instructions, whatever it is given.
    let tools = json!(toolbox.describe());
    // Codex finds a thread by its absolute path. From a copy of the folder, a fork comes out empty.
    let fixed = format!("{tools} {}", turn.conversation.folder.display());
    let mut token = Token::new(&fixed, instructions);
    let mut forked = None;
    if let Some(earlier) = token.earlier(turn) {
        let mut params = params.clone();
        (params["threadId"], params["excludeTurns"]) = (json!(earlier.id), json!(true));
        forked = client.try_call("thread/fork", params, &mut peer)?.map(|thread| (thread, earlier));
    }
    let (thread, message) = match forked {
        Some((thread, earlier)) => {
            (thread, token.news(&earlier, instructions) + &turn.typed_message(true))
        }
        None => {
            (params["developerInstructions"], params["dynamicTools"]) =
                (json!(instructions), tools);
            (client.call("thread/start", params, &mut peer)?, turn.typed_message(false))
        }
    };
    token.id = text(&thread["thread"]["id"]).to_owned();
    line.report(Event::Started { model: text(&thread["model"]).into() });
    start_turn(client, &token.id, &message, &mut peer)?;
    let ended = loop {
        match peer.ended.take() {
            Some(ended) => break ended,
            None => client.serve(&mut peer)?,
        };
    };
    if ended["status"] != "completed" {
        let said = text(&ended["error"]["message"]);
        return Err(Failure::new(Cause::Rejected, format!("Codex gave the turn up: {said:.1000}")));
    }
    Ok(turn.answer(peer.last_message, None, token.to_string()))
}

/// A turn in a new thread, for its side effects alone.
pub fn run_blank(client: &mut Client, params: Value) -> Result<(), Failure> {
    struct Ended(bool);

    impl Peer for Ended {
        fn hear(&mut self, method: &str, _: &Value) -> Option<Value> {
            self.0 |= method == "turn/completed";
            None
        }

        fn is_busy(&self) -> bool {
            false
        }
    }

    let mut ended = Ended(false);
    greet(client, &mut ended)?;
    let thread = client.call("thread/start", params, &mut ended)?;
    start_turn(client, text(&thread["thread"]["id"]), "-", &mut ended)?;
    while !ended.0 {
        client.serve(&mut ended)?;
    }
    Ok(())
}

fn greet(client: &mut Client, peer: &mut dyn Peer) -> Result<(), Failure> {
    let hello =
        json!({ "clientInfo": mcp::identity(), "capabilities": { "experimentalApi": true } });
    client.call("initialize", hello, peer).map(|_| client.notify("initialized"))
}

fn start_turn(
    client: &mut Client,
    thread: &str,
    message: &str,
    peer: &mut dyn Peer,
) -> Result<(), Failure> {
    let input = json!([{ "type": "text", "text": message }]);
    client.call("turn/start", json!({ "threadId": thread, "input": input }), peer).map(drop)
}

impl Peer for Listener<'_> {
    fn hear(&mut self, method: &str, params: &Value) -> Option<Value> {
        match method {
            "item/started" => self.start(&params["item"]),
            "item/completed" => self.complete(&params["item"]),
            "turn/completed" => self.ended = Some(params["turn"].clone()),
            "error" if params["willRetry"] == true => {
                self.line.notice("the reply broke off: trying again");
            }
            "item/tool/call" => {
                let outcome = self.toolbox.call(text(&params["tool"]), &params["arguments"]);
                let (Ok(text) | Err(text)) = &outcome;
                let items = json!([{ "type": "inputText", "text": text }]);
                return Some(json!({ "success": outcome.is_ok(), "contentItems": items }));
            }
            _ => {}
        }
        None
    }

    fn is_busy(&self) -> bool {
        !self.running.is_empty()
    }
}

impl Listener<'_> {
    fn start(&mut self, item: &Value) {
        let (name, input) = match text(&item["type"]) {
            "commandExecution" => ("shell", json!({ "command": item["command"] })),
            "fileChange" => {
                let paths = list(&item["changes"]).map(|change| text(&change["path"]));
                ("edit", json!({ "path": paths.collect::<Vec<_>>().join(" ") }))
            }
            "dynamicToolCall" => (text(&item["tool"]), item["arguments"].clone()),
            "webSearch" => ("web_search", json!({ "query": item["query"] })),
            _ => return,
        };
        let id = text(&item["id"]).to_owned();
        // What was said before a tool call is not the answer.
        self.last_message.clear();
        self.running.insert(id.clone());
        self.line.report(Event::ToolCall { id, name: name.to_owned(), input });
    }

    fn complete(&mut self, item: &Value) {
        let id = text(&item["id"]).to_owned();
        if item["type"] == "agentMessage" {
            self.last_message = text(&item["text"]).to_owned();
            self.line.report(Event::Text { text: self.last_message.clone() });
        } else if self.running.remove(&id) {
            let parts = list(&item["contentItems"]).map(|part| &part["text"]);
            let text = parts.chain([&item["aggregatedOutput"]]).map(text).collect();
            let failed = item["status"] == "failed" || item["success"] == false;
            self.line.report(Event::ToolResult { id, text, failed });
        }
    }
}
