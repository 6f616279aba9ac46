//! One turn of a session, in the Agent Client Protocol.

use std::path::Path;
use std::sync::Arc;

use kapell_sandbox::Launch;
use serde_json::{Value, json};

use super::updates::Updates;
use crate::client::Client;
use crate::gateway::{Gateway, MCP_PATH};
use crate::json::{list, text};
use crate::process;
use crate::service::{Line, from_prose};
use crate::token::{Token, fenced};
use crate::{Answer, Cause, Event, Failure, Settings, Stage, Turn, Usage, mcp};

const LOG_IN: &str = "set its key, or log in with it and list its login under `files` in \
    [backends.acp]";

pub struct Session<'a> {
    pub turn: &'a Turn,
    pub line: &'a Line,
    pub gateway: &'a Arc<Gateway>,
    /// The protocol has no system prompt, so these go in the message. `None` if the agent has them.
    pub instructions: Option<String>,
    /// To choose through the protocol.
    pub model: Option<String>,
}

impl Session<'_> {
    pub fn run(
        &self,
        stage: &Stage,
        launch: Launch,
        settings: &Settings,
    ) -> Result<Answer, Failure> {
        let cwd = launch.cwd.clone();
        let talk = |client: &mut Client| {
            // Its program's own name is often `index.js`.
            client.name = "the agent".to_owned();
            self.talk(client, &cwd).map_err(|failure| from_prose(failure, LOG_IN))
        };
        process::converse(stage.launcher, launch, (self.line, self.gateway), settings, talk)?
    }

    /// The outer error is the agent's own. After the inner one, it still saves the conversation.
    pub fn talk(
        &self,
        client: &mut Client,
        cwd: &Path,
    ) -> Result<Result<Answer, Failure>, Failure> {
        let (turn, instructions) = (self.turn, self.instructions.as_deref().unwrap_or_default());
        let mut peer = Updates::new(turn, self.line);
        let hello = json!({ "protocolVersion": 1, "clientCapabilities": {}, "clientInfo": mcp::identity() });
        let can = client.call("initialize", hello, &mut peer)?["agentCapabilities"].take();
        let params = json!({ "cwd": cwd, "mcpServers": self.servers(&can) });

        // opencode's fork stays in its source's folder. Loading a session would change it, and an
        // attempt must leave no trace: so an agent that cannot fork starts from the record.
        let mut token = Token::new(&cwd.to_string_lossy(), instructions);
        let mut forked = None;
        if let Some(earlier) =
            token.earlier(turn).filter(|_| can["sessionCapabilities"]["fork"].is_object())
        {
            let mut params = params.clone();
            params["sessionId"] = json!(earlier.id);
            forked = client.try_call("session/fork", params, &mut peer)?.map(|it| (it, earlier));
        }
        let (session, opening, heard) = match forked {
            Some((session, earlier)) => {
                token.cost = earlier.cost;
                (session, token.news(&earlier, instructions), true)
            }
            None => {
                let opening = self.instructions.as_deref().map(fenced).unwrap_or_default();
                (client.call("session/new", params, &mut peer)?, opening, false)
            }
        };
        token.id = text(&session["sessionId"]).to_owned();
        self.choose_model(client, &session, &mut peer)?;

        let mut message = opening + &turn.typed_message(heard);
        if message.trim_start().starts_with('/') {
            message.insert_str(0, "Your task, which is no command:\n\n");
        }
        let prompt =
            json!({ "sessionId": token.id, "prompt": [{ "type": "text", "text": message }] });
        peer.begin();
        let ended = client.call("session/prompt", prompt, &mut peer);
        let streamed = peer.flush();
        self.count(ended.as_ref().unwrap_or(&Value::Null), peer.cost, &mut token);
        match text(&ended?["stopReason"]) {
            "end_turn" => Ok(turn.answer(self.last_words(streamed), None, token.to_string())),
            "max_tokens" => Err(Failure::truncated()),
            "refusal" => Err(Failure::refused()),
            reason => Err(Failure::new(
                Cause::Rejected,
                format!("the agent stopped early: {reason:.100}"),
            )),
        }
    }

    fn servers(&self, can: &Value) -> Value {
        if self.turn.host_tools.is_empty() {
            return json!([]);
        }
        if can["mcpCapabilities"]["http"] != true {
            self.line
                .notice("this agent takes no MCP server by address, so it lacks kapell's tools");
            return json!([]);
        }
        let url = self.gateway.address(MCP_PATH);
        json!([{ "type": "http", "name": mcp::SERVER, "url": url, "headers": [] }])
    }

    fn choose_model(
        &self,
        client: &mut Client,
        session: &Value,
        peer: &mut Updates,
    ) -> Result<(), Failure> {
        let option = list(&session["configOptions"]).find(|option| option["category"] == "model");
        let mut model =
            option.map_or(&session["models"]["currentModelId"], |it| &it["currentValue"]).clone();
        if let Some(wanted) = self.model.as_ref().filter(|wanted| model != **wanted) {
            let id = &session["sessionId"];
            let (method, params) = match option {
                Some(option) => (
                    "session/set_config_option",
                    json!({ "sessionId": id, "configId": option["id"], "value": wanted }),
                ),
                None => ("session/set_model", json!({ "sessionId": id, "modelId": wanted })),
            };
            client.try_call(method, params, peer)?.ok_or_else(|| {
                Failure::new(
                    Cause::Rejected,
                    format!(
                        "the agent does not offer the model `{wanted}`: choose another with --model"
                    ),
                )
            })?;
            model = json!(wanted);
        }
        self.line.report(Event::Started { model: text(&model).to_owned() });
        Ok(())
    }

    /// An agent's own figures count only where the gateway has none.
    fn count(&self, ended: &Value, session_cost: Option<f64>, token: &mut Token) {
        let earlier = std::mem::replace(&mut token.cost, session_cost.unwrap_or(0.0));
        // Some agents count a fork's cost from nothing, and those cannot be told from the others.
        let cost = session_cost.map(|cost| cost - earlier).filter(|cost| *cost > 0.0);
        let counted = self.line.counted();
        if counted.tokens() == 0 {
            let names = ["inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens"];
            let mut usage = Usage::of(names.map(|name| &ended["usage"][name])).costing(cost);
            if cost.is_none() && !ended.is_null() {
                // Something was spent, even if the agent does not say what.
                usage.unpriced_tokens = usage.unpriced_tokens.max(1);
            }
            self.line.report(Event::Usage(usage));
        } else if let Some(cost) = cost.filter(|_| counted.unpriced_tokens > 0) {
            self.line.settle(cost);
        }
    }

    /// The protocol does not mark where the answer starts, so an agent's warnings and the half of a
    /// reply that broke off run into it. The wire has it alone.
    fn last_words(&self, streamed: String) -> String {
        self.line
            .said()
            .filter(|said| streamed.trim_end().ends_with(said.trim()))
            .unwrap_or(streamed)
    }
}
