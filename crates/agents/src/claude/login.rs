//! Finds the credential that Claude Code itself would use. kapell only ever reads it: a refresh
//! token works once, so renewal is left to the user's own client, which holds the locks for that.

use std::path::Path;
use std::process::{Command, Stdio};

use kapell_sandbox::Launch;

use super::profile::{Profile, state_file};
use super::{Access, NAME};
use crate::files::read_json;
use crate::json::word;
use crate::process::strings;
use crate::renewal::{is_expiring, renewed, users_command};
use crate::service::{Headers, PLACEHOLDER, Service, Signer, bearer, sendable};
use crate::{Billing, Cause, Failure, Stage};

#[derive(Clone)]
pub enum Login {
    /// `ANTHROPIC_AUTH_TOKEN`
    Bearer(String),
    /// `ANTHROPIC_API_KEY`
    Key(String),
    /// The one that logging in with a Console account saves.
    SavedKey(String),
    /// The user's `apiKeyHelper`, a command that prints a key.
    Helper(String),
    /// What that command printed.
    HelperKey(String),
    Subscription {
        token: String,
        plan: Option<String>,
        expired: bool,
    },
}

impl Login {
    pub fn find(profile: &Profile) -> Result<Self, Failure> {
        let var = |name| profile.own.var(name).map(str::to_owned);
        let named = (var("ANTHROPIC_AUTH_TOKEN").map(Self::Bearer))
            .or(var("ANTHROPIC_API_KEY").map(Self::Key))
            .or(word(&profile.settings["apiKeyHelper"]).map(Self::Helper))
            .or(var("CLAUDE_CODE_OAUTH_TOKEN").map(|token| Self::Subscription {
                token,
                plan: None,
                expired: false,
            }));
        named.map_or_else(|| Self::stored(profile), Ok)?.sendable()
    }

    pub fn access(program: &Path, profile: &Profile, stage: &Stage) -> Result<Access, Failure> {
        let login = Self::current(program, profile)?.resolve(profile, stage)?;
        let (env, remedy) = (strings(login.placeholders()), login.remedy());
        let (program, owned) = (program.to_owned(), profile.clone());
        let signer: Signer = Box::new(move |_| {
            let headers = match login {
                Self::Subscription { .. } => Self::current(&program, &owned)?.headers(),
                _ => login.headers(),
            };
            Ok(owned.with_custom_headers(headers))
        });
        let service = Service::new(NAME, &profile.own, profile.address()?, remedy, signer)?;
        Ok(Access { variable: "ANTHROPIC_BASE_URL", service, env })
    }

    /// As `find`, but has the client renew an expired login first.
    fn current(program: &Path, profile: &Profile) -> Result<Self, Failure> {
        let usable = || {
            let login = Self::find(profile)?;
            Ok((!matches!(login, Self::Subscription { expired: true, .. })).then_some(login))
        };
        let mut client = users_command(program, &profile.own.host);
        client.args(["auth", "status"]).env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let lock = profile.own.shared.join("claude.lock");
        renewed(&lock, client, usable, "run `claude auth login`")
    }

    fn stored(profile: &Profile) -> Result<Self, Failure> {
        let store = match keychain("Claude Code-credentials", profile) {
            Some(saved) => serde_json::from_str(&saved).unwrap_or_default(),
            None => read_json(&profile.folder.join(".credentials.json"))?,
        };
        let account = &store["claudeAiOauth"];
        if let Some(token) = word(&account["accessToken"]) {
            let expired = is_expiring(account["expiresAt"].as_i64().map(|ms| ms / 1000));
            let plan = word(&account["subscriptionType"]);
            return Ok(Self::Subscription { token, plan, expired });
        }
        // Logging in with a Console account saves a key instead.
        let state = state_file(&profile.own.host);
        let key = keychain("Claude Code", profile).or(word(&read_json(&state)?["primaryApiKey"]));
        let advice =
            "Claude Code is not logged in: run `claude auth login`, or set ANTHROPIC_API_KEY";
        key.map(Self::SavedKey).ok_or_else(|| Failure::new(Cause::Login, advice))
    }

    /// Runs the helper, if that is the login. It is the user's own command, so it runs unconfined.
    fn resolve(self, profile: &Profile, stage: &Stage) -> Result<Self, Failure> {
        let Self::Helper(script) = self else { return Ok(self) };
        let (program, args) = ("/bin/sh".into(), vec!["-c".into(), script]);
        let (cwd, env) =
            (profile.folder.clone(), profile.own.host.vars.clone().into_iter().collect());
        let launch = Launch { program, args, cwd, env, host: true, ..Launch::default() };
        let output = stage.launcher.output(&launch, b"", 1 << 20, stage.cancel)?;
        let key = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        match output.exit.code {
            _ if output.exit.cancelled => Err(Failure::cancelled()),
            0 if !key.is_empty() => Self::HelperKey(key).sendable(),
            code => {
                let message =
                    format!("your apiKeyHelper gave no key (status {code}): run it to see why");
                Err(Failure::new(Cause::Login, message))
            }
        }
    }

    fn sendable(self) -> Result<Self, Failure> {
        sendable(&self.headers(), self.remedy()).map(|()| self)
    }

    pub fn billing(&self) -> Billing {
        match self {
            Self::Bearer(_) => Billing::Gateway,
            Self::Key(_) | Self::SavedKey(_) | Self::Helper(_) | Self::HelperKey(_) => {
                Billing::ApiKey
            }
            Self::Subscription { .. } => Billing::Subscription,
        }
    }

    /// What to do when the service turns it down.
    fn remedy(&self) -> &'static str {
        match self {
            Self::Bearer(_) => "check ANTHROPIC_AUTH_TOKEN",
            Self::Key(_) => "check ANTHROPIC_API_KEY, or unset it to use Claude Code's own login",
            Self::SavedKey(_) => "run `claude auth login`",
            Self::Helper(_) | Self::HelperKey(_) => "check the key that your apiKeyHelper prints",
            Self::Subscription { .. } => {
                "run `claude auth login`, or renew CLAUDE_CODE_OAUTH_TOKEN"
            }
        }
    }

    fn placeholders(&self) -> Vec<(&'static str, &str)> {
        match self {
            Self::Bearer(_) => vec![("ANTHROPIC_AUTH_TOKEN", PLACEHOLDER)],
            Self::Key(_) | Self::SavedKey(_) | Self::Helper(_) | Self::HelperKey(_) => {
                vec![("ANTHROPIC_API_KEY", PLACEHOLDER)]
            }
            Self::Subscription { plan, .. } => {
                let plan = plan.as_deref().map(|plan| ("CLAUDE_CODE_SUBSCRIPTION_TYPE", plan));
                plan.into_iter().chain([("CLAUDE_CODE_OAUTH_TOKEN", PLACEHOLDER)]).collect()
            }
        }
    }

    fn headers(&self) -> Headers {
        let key = |key: &str| ("x-api-key".to_owned(), key.to_owned());
        match self {
            Self::Bearer(token) | Self::Subscription { token, .. } => vec![bearer(token)],
            Self::Key(value) | Self::SavedKey(value) => vec![key(value)],
            Self::HelperKey(value) => vec![key(value), bearer(value)],
            Self::Helper(_) => Vec::new(),
        }
    }
}

/// On macOS the login is in the keychain. A moved settings folder has an entry by another name.
fn keychain(service: &str, profile: &Profile) -> Option<String> {
    if !cfg!(target_os = "macos") || profile.own.host.var("CLAUDE_CONFIG_DIR").is_some() {
        return None;
    }
    let mut security = Command::new("/usr/bin/security");
    security.args(["find-generic-password", "-w", "-s", service]).stdin(Stdio::null());
    let output = security.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
