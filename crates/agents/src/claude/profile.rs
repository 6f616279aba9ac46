//! The user's own Claude Code settings. A repository's settings are never read.

use std::path::{Path, PathBuf};

use kapell_sandbox::Host;
use serde_json::Value;
use url::Url;

use crate::gateway::is_header;
use crate::{Cause, Failure, instructions};

/// Variables that tune the model and hold no secret. So does every `ANTHROPIC_*_MODEL`.
#[rustfmt::skip]
const CARRIED_VARIABLES: &[&str] = &[
    "ANTHROPIC_BETAS", "API_TIMEOUT_MS", "BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_OUTPUT_LENGTH",
    "BASH_MAX_TIMEOUT_MS", "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "CLAUDE_CODE_EFFORT_LEVEL",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS", "DISABLE_PROMPT_CACHING", "MAX_THINKING_TOKENS",
];

const CARRIED_SETTINGS: &[&str] =
    &["model", "modelOverrides", "effortLevel", "alwaysThinkingEnabled", "language"];

/// These sign each request with a cloud credential, which would have to be inside the sandbox.
const CLOUD_PROVIDERS: &[&str] =
    &["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];

#[derive(Clone)]
pub struct Profile {
    /// With the `env` of the settings laid over the environment, as Claude Code does.
    pub host: Host,
    /// `~/.claude`
    pub folder: PathBuf,
    pub settings: Value,
}

impl Profile {
    pub fn read(host: &Host) -> Result<Self, Failure> {
        let chosen = host.var("CLAUDE_CONFIG_DIR").map(PathBuf::from);
        let folder = chosen.unwrap_or_else(|| host.user_home.join(".claude"));
        let settings = read_json(&folder.join("settings.json"))?;
        let mut host = host.clone();
        for (name, value) in settings["env"].as_object().into_iter().flatten() {
            let text = match value {
                Value::Null => continue,
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            host.vars.insert(name.clone(), text);
        }
        let profile = Self { host, folder, settings };
        if !profile.custom_headers().all(|header| is_header(&header)) {
            let advice =
                "each line of ANTHROPIC_CUSTOM_HEADERS must be `Name: value`, in plain ASCII";
            return Err(Failure::new(Cause::Setup, advice));
        }
        Ok(profile)
    }

    /// A line with no colon gives an empty name.
    pub fn custom_headers(&self) -> impl Iterator<Item = (String, String)> {
        let lines = self.host.var("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default().lines();
        lines.filter(|line| !line.trim().is_empty()).map(|line| {
            let (name, value) = line.split_once(':').unwrap_or_default();
            (name.trim().to_lowercase(), value.trim().to_owned())
        })
    }

    pub fn address(&self) -> Result<Url, Failure> {
        let on = |name: &&&str| self.host.var(name).is_some_and(|it| !["0", "false"].contains(&it));
        if let Some(name) = CLOUD_PROVIDERS.iter().find(on) {
            let message = format!(
                "{name} is set, and kapell cannot keep a cloud credential from the agent: \
                 unset it, and point ANTHROPIC_BASE_URL at a gateway to that provider"
            );
            return Err(Failure::new(Cause::Setup, message));
        }
        let text = self.host.var("ANTHROPIC_BASE_URL").unwrap_or("https://api.anthropic.com");
        let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let advice = "ANTHROPIC_BASE_URL must be an address that starts with https:// or http://";
        url.ok_or_else(|| Failure::new(Cause::Setup, advice))
    }

    pub fn model(&self) -> Option<String> {
        self.host.var("ANTHROPIC_MODEL").or(self.settings["model"].as_str()).map(str::to_owned)
    }

    pub fn carried_variables(&self) -> impl Iterator<Item = (String, String)> {
        self.host.vars.clone().into_iter().filter(|(name, _)| {
            CARRIED_VARIABLES.contains(&name.as_str())
                || name.starts_with("ANTHROPIC_") && name.ends_with("_MODEL")
        })
    }

    pub fn carried_settings(&self) -> Value {
        let present =
            CARRIED_SETTINGS.iter().filter_map(|key| Some((*key, self.settings.get(key)?)));
        let mut carried: Value = present.map(|(key, value)| (key, value.clone())).collect();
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
        files.into_iter().flat_map(|file| instructions::users_file(&file, &self.host.user_home))
    }
}

/// A missing or empty file gives null.
pub fn read_json(path: &Path) -> Result<Value, Failure> {
    let Some(text) = instructions::read(path) else { return Ok(Value::Null) };
    serde_json::from_str(&text).map_err(|error| {
        Failure::new(
            Cause::Setup,
            format!("{} is not valid JSON ({error}): correct it", path.display()),
        )
    })
}
