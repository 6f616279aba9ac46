//! What the user has said about back ends.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use kapell_sandbox::Host;
use serde::Deserialize;

use crate::{Cause, Failure, Price};

#[derive(Clone)]
pub struct Settings {
    pub host: Host,
    /// A private folder that all of the user's runs share, for pacing and locks.
    pub shared: PathBuf,
    pub choices: Choices,
}

#[derive(Clone, Default)]
pub struct Choices {
    pub backends: BTreeMap<String, Tuning>,
    /// By model. These win over the list prices.
    pub prices: BTreeMap<String, Price>,
    /// How long a model may say nothing before it is given up.
    pub silence: Option<Duration>,
    /// The names of the user's MCP servers that agents may use.
    pub mcp: Vec<String>,
}

/// One `[backends.NAME]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tuning {
    /// The client to run, instead of the one on `PATH`.
    pub program: Option<PathBuf>,
    pub model: Option<String>,
    /// `acp`: the program's arguments.
    pub args: Vec<String>,
    /// `acp`: variables for the agent, which its shell sees too.
    pub env: BTreeMap<String, String>,
    /// `acp`: paths in the user's home folder that the agent may read in its own.
    pub files: Vec<PathBuf>,
    /// `acp`: addresses that the agent may reach by itself.
    pub allow: Vec<String>,
    /// `openai`
    pub api: Option<Api>,
    /// `anthropic` and `openai`: the limit of one reply.
    pub max_tokens: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Chat,
    Responses,
}

impl Tuning {
    /// A key that is set, and that this back end would ignore.
    pub fn stray_key(&self, backend: &str) -> Option<&'static str> {
        let (acp, direct) = (backend == "acp", ["anthropic", "openai"].contains(&backend));
        [
            ("program", self.program.is_some() && direct),
            ("args", !self.args.is_empty() && !acp),
            ("env", !self.env.is_empty() && !acp),
            ("files", !self.files.is_empty() && !acp),
            ("allow", !self.allow.is_empty() && !acp),
            ("api", self.api.is_some() && backend != "openai"),
            ("max_tokens", self.max_tokens.is_some() && !direct),
        ]
        .into_iter()
        .find_map(|(key, stray)| stray.then_some(key))
    }
}

impl Settings {
    pub(crate) fn tuning(&self, backend: &str) -> Tuning {
        self.choices.backends.get(backend).cloned().unwrap_or_default()
    }

    /// The back end's program, which by default has the back end's name.
    pub fn program(&self, backend: &str, remedy: &str) -> Result<PathBuf, Failure> {
        let name = self.tuning(backend).program.unwrap_or_else(|| backend.into());
        let found = match name.strip_prefix("~") {
            Ok(rest) => self.host.user_home.join(rest).canonicalize().ok(),
            _ if name.parent() == Some("".as_ref()) => self.host.which(&name.to_string_lossy()),
            _ => name.canonicalize().ok(),
        };
        found.ok_or_else(|| {
            Failure::new(Cause::NotInstalled, format!("{} was not found: {remedy}", name.display()))
        })
    }

    /// The model that a turn asks for, or else the one that the user gave this back end.
    pub(crate) fn model(&self, backend: &str, asked: Option<&str>) -> Option<String> {
        asked.map(str::to_owned).or(self.tuning(backend).model)
    }

    /// A variable, without the white space that pasting leaves around it.
    pub(crate) fn var(&self, name: &str) -> Option<&str> {
        self.host.var(name).map(str::trim).filter(|value| !value.is_empty())
    }
}
