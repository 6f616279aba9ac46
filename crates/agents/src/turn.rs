//! One request to an agent, in terms that no back end owns.

use std::path::PathBuf;
use std::sync::Arc;

use kapell_sandbox::Policy;
use serde_json::Value;

#[derive(Clone, Default)]
pub struct Turn {
    /// Always text: a leading `/` or an `@path` means nothing.
    pub prompt: String,
    /// The role. Empty gives a short general one.
    pub system: String,
    /// `None` gives read, search and shell, and edit too if the turn `writes`.
    pub tools: Option<Vec<Tool>>,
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
    /// The agent can write here, so kapell reads and writes nothing in it.
    pub folder: PathBuf,
    /// From the last finished turn. `None` starts afresh.
    pub token: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    Read,
    Search,
    Edit,
    Shell,
    Web,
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
            "web" | "webfetch" | "websearch" => Some(Self::Web),
            _ => None,
        }
    }
}

impl Turn {
    /// In a fixed order, so that the model's prompt cache is shared between steps.
    pub(crate) fn granted_tools(&self) -> Vec<Tool> {
        let usual = || vec![Tool::Read, Tool::Search, Tool::Edit, Tool::Shell];
        let mut tools = self.tools.clone().unwrap_or_else(usual);
        // Searching the web happens at the provider, where the sandbox cannot stop it.
        let open = self.policy.network == kapell_sandbox::Network::Open;
        tools.retain(|tool| (self.writes || *tool != Tool::Edit) && (open || *tool != Tool::Web));
        tools.sort();
        tools.dedup();
        tools
    }
}
