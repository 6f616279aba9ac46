//! Rules that choose a reply. A script file is a `Script` as JSON.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Deserialize;
use serde_json::{Value, json};

use super::Request;

const ANSWER: &str = "StructuredOutput";
const SHELL: &str = "shell";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    pub rules: Vec<Rule>,
}

/// Its replies are given in order, and the last one repeats.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(default)]
    when: When,
    replies: Vec<Reply>,
    #[serde(skip)]
    used: AtomicUsize,
}

/// Conditions that must all hold. A script file gives each as a string or a list of strings.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct When {
    #[serde(deserialize_with = "one_or_more")]
    contains: Vec<String>,
    #[serde(deserialize_with = "one_or_more")]
    system_contains: Vec<String>,
    #[serde(deserialize_with = "one_or_more")]
    last_contains: Vec<String>,
    #[serde(deserialize_with = "one_or_more")]
    has_tool: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    pub(super) text: Option<String>,
    pub(super) tools: Vec<Call>,
    pub(super) stop_reason: Option<String>,
    /// Replaces the counts of 100 tokens in and 20 out, by the API's names.
    pub(super) usage: BTreeMap<String, u64>,
    pub(super) status: Option<u16>,
    pub(super) error: Value,
    /// A body to send as it is.
    pub(super) json: Option<Box<Value>>,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) delay_ms: u64,
    pub(super) fault: Option<Fault>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    pub name: String,
    pub input: Value,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    /// Closes the connection without a byte.
    Reset,
    /// Closes it part of the way through the reply.
    Cut,
    /// Goes silent part of the way through, until the client leaves.
    Stall,
}

impl Script {
    /// The first rule that matches answers. A request that nobody expected gets an error.
    pub fn reply_to(&self, request: &Request) -> Reply {
        let reply = self.rules.iter().find(|rule| rule.when.holds(request)).and_then(|rule| {
            let turn = rule.used.fetch_add(1, Ordering::SeqCst);
            rule.replies.get(turn).or(rule.replies.last())
        });
        reply.cloned().unwrap_or_else(|| {
            Reply::error(400, "invalid_request_error", "no rule of the script matches")
        })
    }
}

impl When {
    fn holds(&self, request: &Request) -> bool {
        let within = |parts: &[String], text: String| parts.iter().all(|part| text.contains(part));
        within(&self.contains, request.text())
            && within(&self.system_contains, request.system())
            && within(&self.last_contains, request.last())
            && self.has_tool.iter().all(|name| request.tools().contains(&name.as_str()))
    }
}

impl Rule {
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self { when: When::default(), replies: replies.into_iter().collect(), used: 0.into() }
    }

    pub fn contains(mut self, text: impl Into<String>) -> Self {
        self.when.contains.push(text.into());
        self
    }

    pub fn last_contains(mut self, text: impl Into<String>) -> Self {
        self.when.last_contains.push(text.into());
        self
    }

    pub fn has_tool(mut self, name: impl Into<String>) -> Self {
        self.when.has_tool.push(name.into());
        self
    }
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    pub fn tool(name: &str, input: Value) -> Self {
        Self::default().and_tool(name, input)
    }

    /// A typed answer: a tool call where there is a tool for it, and otherwise JSON as text.
    pub fn structured(answer: Value) -> Self {
        Self::tool(ANSWER, answer)
    }

    /// A command, for whichever shell tool the client has.
    pub fn shell(command: impl Into<String>) -> Self {
        Self::tool(SHELL, json!({ "command": command.into() }))
    }

    pub fn json(body: Value) -> Self {
        Self { json: Some(body.into()), ..Self::default() }
    }

    /// Adds to the body of an error.
    pub fn detail(mut self, name: &str, value: Value) -> Self {
        self.error[name] = value;
        self
    }

    /// Lets one script serve every back end. A tool that is not on offer by its own name is called
    /// as the client spells it, so kapell's host tools need no prefix.
    pub(super) fn fitted_to(mut self, request: &Request) -> Self {
        let offered = request.tools();
        for Call { name, input } in std::mem::take(&mut self.tools) {
            let spellings =
                [name.clone(), format!("mcp__kapell__{name}"), format!("kapell_{name}")];
            let shells = ["Bash", "bash", "exec_command"].map(str::to_owned);
            let mut spellings =
                spellings.into_iter().chain(shells.into_iter().filter(|_| name == SHELL));
            let of_codex = json!({ "cmd": input["command"], "yield_time_ms": 30_000 });
            let (name, input) = match spellings.find(|it| offered.contains(&it.as_str())) {
                Some(name) if name == "exec_command" => (name, of_codex),
                Some(name) if name == "bash" => {
                    (name, json!({ "command": input["command"], "description": "" }))
                }
                Some(name) => (name, input),
                None if name == ANSWER => {
                    self.text = Some(input.to_string());
                    continue;
                }
                // Codex's newer models reach every tool through JavaScript.
                None if offered.contains(&"exec") && name == SHELL => {
                    let code = format!("text((await tools.exec_command({of_codex})).output)");
                    ("exec".to_owned(), code.into())
                }
                None if offered.contains(&"exec") => {
                    ("exec".to_owned(), format!("text(await tools.{name}({input}))").into())
                }
                None => (name, input),
            };
            self.tools.push(Call { name, input });
        }
        self
    }

    pub fn error(status: u16, kind: &str, message: &str) -> Self {
        let error = json!({ "type": kind, "message": message });
        Self { status: Some(status), error, ..Self::default() }
    }

    pub fn and_tool(mut self, name: &str, input: Value) -> Self {
        self.tools.push(Call { name: name.to_owned(), input });
        self
    }

    pub fn stop_reason(self, reason: &str) -> Self {
        Self { stop_reason: Some(reason.to_owned()), ..self }
    }

    pub fn usage(mut self, name: &str, tokens: u64) -> Self {
        self.usage.insert(name.to_owned(), tokens);
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn delay_ms(self, delay_ms: u64) -> Self {
        Self { delay_ms, ..self }
    }

    pub fn fault(self, fault: Fault) -> Self {
        Self { fault: Some(fault), ..self }
    }
}

fn one_or_more<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(from)? {
        Value::String(one) => Ok(vec![one]),
        more => serde_json::from_value(more).map_err(serde::de::Error::custom),
    }
}
