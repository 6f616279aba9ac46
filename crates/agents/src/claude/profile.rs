//! The user's own Claude Code settings. A repository's settings are never read.

use std::path::PathBuf;

use kapell_sandbox::Host;
use serde_json::Value;
use url::Url;

use crate::files::{chosen_folder, read_json};
use crate::service::{Headers, address, is_header};
use crate::{Cause, Failure, Settings, instructions, json};

/// Variables that tune the model and hold no secret. So does every `ANTHROPIC_*_MODEL`.
#[rustfmt::skip]
const CARRIED_VARIABLES: &[&str] = &[
    "ANTHROPIC_BETAS", "API_TIMEOUT_MS", "BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_OUTPUT_LENGTH",
    "BASH_MAX_TIMEOUT_MS", "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "CLAUDE_CODE_EFFORT_LEVEL",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS", "DISABLE_PROMPT_CACHING", "MAX_THINKING_TOKENS",
];

const CARRIED_SETTINGS: &[&str] =
    &["model", "modelOverrides", "effortLevel", "alwaysThinkingEnabled", "language"];

#[derive(Clone)]
pub struct Profile {
    /// With the `env` of the settings laid over the environment, as Claude Code does.
    pub own: Settings,
    /// `~/.claude`
    pub folder: PathBuf,
    pub settings: Value,
    headers: Headers,
}

impl Profile {
    pub fn read(own: &Settings) -> Result<Self, Failure> {
        let folder = chosen_folder(&own.host, "CLAUDE_CONFIG_DIR", ".claude");
        let settings = read_json(&folder.join("settings.json"))?;
        let mut own = own.clone();
        for (name, value) in settings["env"].as_object().into_iter().flatten() {
            let text = match value {
                Value::Null => continue,
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            own.host.vars.insert(name.clone(), text);
        }
        let headers = custom_headers(&own.host)?;
        Ok(Self { own, folder, settings, headers })
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.own.var(name).is_some_and(|value| !["0", "false"].contains(&value))
    }

    pub fn with_custom_headers(&self, mut headers: Headers) -> Headers {
        headers.retain(|(name, _)| self.headers.iter().all(|(custom, _)| custom != name));
        [headers, self.headers.clone()].concat()
    }

    pub fn address(&self) -> Result<Url, Failure> {
        let text = self.own.var("ANTHROPIC_BASE_URL").unwrap_or("https://api.anthropic.com");
        address(text, "ANTHROPIC_BASE_URL")
    }

    pub fn model(&self) -> Option<String> {
        self.own.host.var("ANTHROPIC_MODEL").or(self.settings["model"].as_str()).map(str::to_owned)
    }

    pub fn carried_variables(&self) -> impl Iterator<Item = (String, String)> {
        self.own.host.vars.clone().into_iter().filter(|(name, _)| {
            CARRIED_VARIABLES.contains(&name.as_str())
                || name.starts_with("ANTHROPIC_") && name.ends_with("_MODEL")
        })
    }

    pub fn carried_settings(&self) -> Value {
        let mut carried = json::only(&self.settings, CARRIED_SETTINGS);
        // What the user has forbidden stays forbidden.
        if let Some(deny) = self.settings.pointer("/permissions/deny") {
            carried["permissions"] = serde_json::json!({ "deny": deny });
        }
        carried
    }

    /// `CLAUDE.md`, then the rules beside it.
    pub fn instructions(&self) -> impl Iterator<Item = String> {
        let rules = std::fs::read_dir(self.folder.join("rules")).into_iter().flatten().flatten();
        let mut files: Vec<PathBuf> = rules.map(|entry| entry.path()).collect();
        files.retain(|file| file.extension().is_some_and(|kind| kind == "md"));
        files.sort();
        files.insert(0, self.folder.join("CLAUDE.md"));
        files.into_iter().flat_map(|file| instructions::users_file(&file, &self.own.host.user_home))
    }
}

pub fn custom_headers(host: &Host) -> Result<Headers, Failure> {
    let lines = host.var("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default().lines();
    let headers = lines.filter(|line| !line.trim().is_empty()).map(|line| {
        let (name, value) = line.split_once(':')?;
        Some((name.trim().to_lowercase(), value.trim().to_owned())).filter(is_header)
    });
    let advice = "each line of ANTHROPIC_CUSTOM_HEADERS must be `Name: value`, in plain ASCII";
    headers.collect::<Option<_>>().ok_or_else(|| Failure::new(Cause::Setup, advice))
}

/// Where the client keeps a Console key and the user's MCP servers.
pub fn state_file(host: &Host) -> PathBuf {
    chosen_folder(host, "CLAUDE_CONFIG_DIR", "").join(".claude.json")
}
