//! Finds the credential that Claude Code itself would use. kapell only ever reads it: a refresh
//! token works once, so renewal is left to the user's own client, which holds the locks for that.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use jiff::Timestamp;
use kapell_sandbox::{Cancel, Launch, Launcher};
use serde_json::Value;

use super::profile::{Profile, read_json};
use crate::gateway::{Credentials, is_header};
use crate::{Billing, Cause, Failure};

const PLACEHOLDER: &str = "kapell-adds-the-credential";

#[derive(Clone)]
pub enum Login {
    /// `ANTHROPIC_AUTH_TOKEN`
    Bearer(String),
    Key(String),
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
        let var = |name| profile.host.var(name).map(|value| value.trim().to_owned());
        let named = (var("ANTHROPIC_AUTH_TOKEN").map(Self::Bearer))
            .or(var("ANTHROPIC_API_KEY").map(Self::Key))
            .or(text(&profile.settings["apiKeyHelper"]).map(Self::Helper))
            .or(var("CLAUDE_CODE_OAUTH_TOKEN").map(|token| Self::Subscription {
                token,
                plan: None,
                expired: false,
            }));
        named.map_or_else(|| Self::stored(profile), Ok)?.sendable()
    }

    /// As `find`, but has the client renew an expired login first.
    pub fn current(program: &Path, profile: &Profile) -> Result<Self, Failure> {
        static RENEWAL: Mutex<()> = Mutex::new(());
        let _one_at_a_time = RENEWAL.lock();
        let usable = || {
            let login = Self::find(profile)?;
            Ok::<_, Failure>(
                (!matches!(login, Self::Subscription { expired: true, .. })).then_some(login),
            )
        };
        if let Some(login) = usable()? {
            return Ok(login);
        }
        // Not under a keeper, and beyond Ctrl-C: to kill it between getting the new token and
        // saving it would log the user out. It reads no project and ends by itself.
        let mut client = Command::new(program);
        client.args(["auth", "status"]).current_dir("/").process_group(0);
        client
            .env_clear()
            .envs(&profile.host.vars)
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let _ = client.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
        let advice =
            "the Claude login has expired and could not be renewed: run `claude auth login`";
        usable()?.ok_or_else(|| Failure::new(Cause::Login, advice))
    }

    fn stored(profile: &Profile) -> Result<Self, Failure> {
        let store = match keychain("Claude Code-credentials", profile) {
            Some(saved) => serde_json::from_str(&saved).unwrap_or_default(),
            None => read_json(&profile.folder.join(".credentials.json"))?,
        };
        let account = &store["claudeAiOauth"];
        if let Some(token) = text(&account["accessToken"]) {
            let in_a_minute = Timestamp::now().as_millisecond() + 60_000;
            let expired = account["expiresAt"].as_i64().is_some_and(|at| at < in_a_minute);
            let plan = text(&account["subscriptionType"]);
            return Ok(Self::Subscription { token, plan, expired });
        }
        // Logging in with a Console account saves a key instead.
        let moved = profile.host.var("CLAUDE_CONFIG_DIR").is_some();
        let state =
            if moved { &profile.folder } else { &profile.host.user_home }.join(".claude.json");
        let key = keychain("Claude Code", profile).or(text(&read_json(&state)?["primaryApiKey"]));
        let advice =
            "Claude Code is not logged in: run `claude auth login`, or set ANTHROPIC_API_KEY";
        key.map(Self::Key).ok_or_else(|| Failure::new(Cause::Login, advice))
    }

    /// Runs the helper, if that is the login. It is the user's own command, so it runs unconfined.
    pub fn resolve(
        self,
        profile: &Profile,
        launcher: &Launcher,
        cancel: &Cancel,
    ) -> Result<Self, Failure> {
        let Self::Helper(script) = self else { return Ok(self) };
        let (program, args) = ("/bin/sh".into(), vec!["-c".into(), script]);
        let (cwd, env) = (profile.folder.clone(), profile.host.vars.clone().into_iter().collect());
        let launch = Launch { program, args, cwd, env, host: true, ..Launch::default() };
        let output = launcher.output(&launch, b"", 1 << 20, cancel)?;
        let key = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        match output.exit.code {
            _ if output.exit.cancelled => Err(Failure::new(Cause::Cancelled, "cancelled")),
            0 if !key.is_empty() => Self::HelperKey(key).sendable(),
            code => {
                let message =
                    format!("your apiKeyHelper gave no key (status {code}): run it to see why");
                Err(Failure::new(Cause::Login, message))
            }
        }
    }

    /// A key that was pasted with a stray character would otherwise look like a network fault.
    fn sendable(self) -> Result<Self, Failure> {
        if self.headers().iter().all(is_header) {
            return Ok(self);
        }
        let message =
            format!("the credential holds a character that cannot be sent: {}", self.remedy());
        Err(Failure::new(Cause::Login, message))
    }

    pub fn billing(&self) -> Billing {
        match self {
            Self::Bearer(_) => Billing::Gateway,
            Self::Key(_) | Self::Helper(_) | Self::HelperKey(_) => Billing::ApiKey,
            Self::Subscription { .. } => Billing::Subscription,
        }
    }

    /// What to do when the service turns it down.
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Bearer(_) => "check ANTHROPIC_AUTH_TOKEN",
            Self::Key(_) => "check ANTHROPIC_API_KEY, or run `claude auth login`",
            Self::Helper(_) | Self::HelperKey(_) => "check the key that your apiKeyHelper prints",
            Self::Subscription { .. } => {
                "run `claude auth login`, or renew CLAUDE_CODE_OAUTH_TOKEN"
            }
        }
    }

    /// Makes the client behave as it does with this kind of login.
    pub fn placeholders(&self) -> Vec<(&'static str, &str)> {
        match self {
            Self::Bearer(_) => vec![("ANTHROPIC_AUTH_TOKEN", PLACEHOLDER)],
            Self::Key(_) | Self::Helper(_) | Self::HelperKey(_) => {
                vec![("ANTHROPIC_API_KEY", PLACEHOLDER)]
            }
            Self::Subscription { plan, .. } => {
                let plan = plan.as_deref().map(|plan| ("CLAUDE_CODE_SUBSCRIPTION_TYPE", plan));
                plan.into_iter().chain([("CLAUDE_CODE_OAUTH_TOKEN", PLACEHOLDER)]).collect()
            }
        }
    }

    pub fn credentials(self, program: PathBuf, profile: &Profile) -> Credentials {
        let profile = profile.clone();
        Box::new(move || {
            let renewed = matches!(self, Self::Subscription { .. })
                .then(|| Self::current(&program, &profile));
            let mut headers = renewed.and_then(Result::ok).as_ref().unwrap_or(&self).headers();
            for (name, value) in profile.custom_headers() {
                headers.retain(|(known, _)| *known != name);
                headers.push((name, value));
            }
            headers
        })
    }

    fn headers(&self) -> Vec<(String, String)> {
        let key = |key: &str| ("x-api-key".to_owned(), key.to_owned());
        let bearer = |token: &str| ("authorization".to_owned(), format!("Bearer {token}"));
        match self {
            Self::Bearer(token) | Self::Subscription { token, .. } => vec![bearer(token)],
            Self::Key(value) => vec![key(value)],
            Self::HelperKey(value) => vec![key(value), bearer(value)],
            Self::Helper(_) => Vec::new(),
        }
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// On macOS the login is in the keychain. A moved settings folder has an entry by another name.
fn keychain(service: &str, profile: &Profile) -> Option<String> {
    if !cfg!(target_os = "macos") || profile.host.var("CLAUDE_CONFIG_DIR").is_some() {
        return None;
    }
    let mut security = Command::new("/usr/bin/security");
    security.args(["find-generic-password", "-w", "-s", service]).stdin(Stdio::null());
    let output = security.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
