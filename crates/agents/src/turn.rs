//! One request to an agent, in terms that no back end owns.

use std::path::PathBuf;
use std::sync::Arc;

use kapell_sandbox::Policy;
use serde_json::Value;

use crate::limits::ANSWER;
use crate::{Cause, Failure, files, parse};

#[derive(Clone, Default)]
pub struct Turn {
    /// Always text: a leading `/` or an `@path` means nothing.
    pub prompt: String,
    /// A skill, which goes before the prompt. It is kept apart so that it can be cached.
    pub skill: String,
    /// The role. Empty gives a short general one.
    pub system: String,
    /// `None` gives read, search and shell, and edit too if the turn `writes`.
    pub tools: Option<Vec<Tool>>,
    /// Globs for commands, each with whether it is allowed. The last that matches decides, and with
    /// none a command is allowed. A back end that cannot keep to them gives no shell.
    pub shell_rules: Vec<(String, bool)>,
    /// Only chooses tools and wording. The policy is what stops a write.
    pub writes: bool,
    /// The JSON Schema of the answer, with an object at its root.
    pub schema: Option<Value>,
    pub model: Option<String>,
    pub conversation: Conversation,
    pub cwd: PathBuf,
    /// The back end adds its own program, the conversation's folder and the way to its model.
    pub policy: Policy,
    pub env: Vec<(String, String)>,
    pub host_tools: Vec<HostTool>,
}

#[derive(Clone, Debug, Default)]
pub struct Conversation {
    /// Back ends keep their parts in it. An agent can write only its client's part.
    pub folder: PathBuf,
    /// From the last finished turn. `None` starts afresh.
    pub token: Option<String>,
    /// What was said so far, in plain text. It stands in where there is no token that can be used.
    pub record: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    Read,
    Search,
    Edit,
    Shell,
    /// Fetches any address.
    Web,
    /// Done by the model's provider, so it needs no network.
    WebSearch,
}

/// A function that the agent can call. It runs in kapell, outside the sandbox.
#[derive(Clone)]
pub struct HostTool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its input. The input is the model's, and nothing has checked it.
    pub schema: Value,
    pub call: Arc<dyn Fn(Value) -> Result<String, String> + Send + Sync>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub text: String,
    pub structured: Option<Value>,
    /// Continues the conversation from the end of this turn.
    pub token: String,
}

impl Tool {
    /// Reads a name from a role file of Claude Code or opencode. A pattern in brackets is dropped.
    pub fn parse(name: &str) -> Option<Self> {
        match name.split('(').next()?.trim().to_lowercase().as_str() {
            "read" | "notebookread" => Some(Self::Read),
            "search" | "grep" | "glob" | "ls" | "list" => Some(Self::Search),
            "edit" | "write" | "multiedit" | "notebookedit" | "patch" => Some(Self::Edit),
            "shell" | "bash" => Some(Self::Shell),
            "web" | "webfetch" => Some(Self::Web),
            "websearch" | "web_search" => Some(Self::WebSearch),
            _ => None,
        }
    }
}

impl Turn {
    /// In a fixed order, so that the model's prompt cache is shared between steps.
    pub(crate) fn granted_tools(&self) -> Vec<Tool> {
        let usual = || vec![Tool::Read, Tool::Search, Tool::Edit, Tool::Shell];
        let mut tools = self.tools.clone().unwrap_or_else(usual);
        let open = self.policy.network == kapell_sandbox::Network::Open;
        tools.retain(|tool| (self.writes || *tool != Tool::Edit) && (open || *tool != Tool::Web));
        tools.sort();
        tools.dedup();
        tools
    }

    /// For the shell, whether it is granted whole.
    pub(crate) fn grants(&self, tool: Tool) -> bool {
        let is_ruled = tool == Tool::Shell && self.shell_rules.iter().any(|(_, allowed)| !allowed);
        self.granted_tools().contains(&tool) && !is_ruled
    }

    /// A folder of this name among the conversation's.
    pub(crate) fn part(&self, name: &str) -> Result<PathBuf, Failure> {
        files::make_folder(self.conversation.folder.join(name))
    }

    /// The prompt. An agent that has not `heard` the conversation so far is told it first.
    pub(crate) fn task(&self, heard: bool) -> String {
        match self.conversation.record.as_str() {
            record if heard || record.is_empty() => self.prompt.clone(),
            record => format!(
                "You are going on with a conversation. This is what was said in it, without the \
                 tool calls:\n\n<conversation>\n{record}</conversation>\n\n{}",
                self.prompt
            ),
        }
    }

    pub(crate) fn message(&self, heard: bool) -> String {
        format!("{}{}", self.skill, self.task(heard))
    }

    /// For a client that has no way of its own to ask for a typed answer.
    pub(crate) fn typed_message(&self, heard: bool) -> String {
        let wanted = self.schema.as_ref().map(|schema| {
            format!(
                "\n\nYour last message is read by a program. Make it one JSON object that fits \
                 this JSON Schema, and nothing else:\n{schema}"
            )
        });
        self.message(heard) + &wanted.unwrap_or_default()
    }

    /// Judges a finished turn by its last message, which may hold the typed answer as text.
    pub(crate) fn answer(
        &self,
        text: String,
        structured: Option<Value>,
        token: String,
    ) -> Result<Answer, Failure> {
        ANSWER.check(text.len().max(structured.as_ref().map_or(0, |it| it.to_string().len())))?;
        let structured = match structured {
            None if self.schema.is_some() => parse::last_object(&text)?,
            structured => structured,
        };
        let (cause, message) = match structured {
            None if self.schema.is_some() => {
                (Cause::NoStructuredAnswer, "the agent ended without the typed answer")
            }
            None if text.trim().is_empty() => (Cause::Empty, "the agent's answer was empty"),
            structured => return Ok(Answer { text, structured, token }),
        };
        Err(Failure { token: Some(token), ..Failure::new(cause, message) })
    }
}
