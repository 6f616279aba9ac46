//! Finds the provider and the credential that Codex itself would use. kapell only reads them.

use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use super::{NAME, headers, home};
use crate::files::read_json;
use crate::json::{list, pairs, text, word};
use crate::renewal::{is_expiring, printed, renewed, users_command};
use crate::service::{Headers, Service, Signer, address, bearer, sendable};
use crate::{Billing, Cause, Failure, Settings};

const LOG_IN: &str = "run `codex login`";

/// The providers that Codex knows without a table.
const LOCAL: [(&str, &str); 2] =
    [("ollama", "http://localhost:11434/v1"), ("lmstudio", "http://localhost:1234/v1")];

pub enum Login {
    None,
    /// With the remedy for a bad one.
    Key(String, String),
    /// A command that prints a token.
    Command(Vec<String>),
    ChatGpt {
        headers: Headers,
        expired: bool,
    },
}

impl Login {
    pub fn service(
        program: &Path,
        config: &Value,
        settings: &Settings,
    ) -> Result<(Billing, Service), Failure> {
        let id = config["model_provider"].as_str().unwrap_or("openai");
        let provider = &config["model_providers"][id];
        let login = match id == "openai" || provider["requires_openai_auth"] == true {
            true => Self::of_openai(settings)?,
            false => Self::of_provider(provider, settings)?,
        };
        let mut base =
            address(&login.base(id, config, settings)?, "the `base_url` of Codex's provider")?;
        for (name, value) in pairs(&provider["query_params"]) {
            base.query_pairs_mut().append_pair(&name, &value);
        }
        let (billing, remedy) = match &login {
            Self::None => (Billing::Keyless, format!("give Codex's provider `{id}` an `env_key`")),
            Self::Key(key, remedy) => {
                sendable(&[bearer(key)], remedy)?;
                (Billing::ApiKey, remedy.clone())
            }
            Self::Command(_) => (Billing::Gateway, format!("check the `auth` command of `{id}`")),
            Self::ChatGpt { .. } => (Billing::Subscription, LOG_IN.to_owned()),
        };
        let (program, own, more) =
            (program.to_owned(), settings.clone(), headers(provider, &settings.host));
        let signer: Signer = Box::new(move |unsigned| {
            let secret = match &login {
                Self::None => Vec::new(),
                Self::Key(key, _) => vec![bearer(key)],
                Self::Command(words) => vec![bearer(&printed(words, &own.host, unsigned.again)?)],
                Self::ChatGpt { .. } => current(&program, &own)?,
            };
            Ok([secret, more.clone()].concat())
        });
        Ok((billing, Service::new(NAME, settings, base, remedy, signer)?))
    }

    fn base(&self, id: &str, config: &Value, settings: &Settings) -> Result<String, Failure> {
        let local = LOCAL.iter().find(|(name, _)| *name == id);
        let local = local.map(|(_, base)| settings.var("CODEX_OSS_BASE_URL").unwrap_or(base));
        let chosen = match id {
            "openai" => word(&config["openai_base_url"]),
            _ => word(&config["model_providers"][id]["base_url"]).or(local.map(str::to_owned)),
        };
        match (chosen, self) {
            (Some(base), _) => Ok(base),
            (None, Self::ChatGpt { .. }) => {
                let base = config["chatgpt_base_url"]
                    .as_str()
                    .unwrap_or("https://chatgpt.com/backend-api");
                Ok(format!("{}/codex", base.trim_end_matches('/')))
            }
            (None, _) if id == "openai" => {
                Ok(settings.var("OPENAI_BASE_URL").unwrap_or("https://api.openai.com/v1").into())
            }
            (None, _) => {
                let message =
                    format!("give Codex's provider `{id}` a `base_url` in its config.toml");
                Err(Failure::new(Cause::Setup, message))
            }
        }
    }

    fn of_openai(settings: &Settings) -> Result<Self, Failure> {
        let named = |name| Some(Self::Key(settings.var(name)?.to_owned(), format!("check {name}")));
        if let Some(key) = named("CODEX_API_KEY") {
            return Ok(key);
        }
        let saved = read_json(&home(&settings.host).join("auth.json"))?;
        let key = word(&saved["OPENAI_API_KEY"]).filter(|_| saved["auth_mode"] != "chatgpt");
        let of_chatgpt = word(&saved["tokens"]["access_token"]).map(|token| {
            let account =
                word(&saved["tokens"]["account_id"]).map(|id| ("chatgpt-account-id".into(), id));
            let headers = [bearer(&token)].into_iter().chain(account).collect();
            Self::ChatGpt { headers, expired: is_expiring(expiry(&token)) }
        });
        let login = key.map(|key| Self::Key(key, LOG_IN.into())).or(of_chatgpt);
        login.or_else(|| named("OPENAI_API_KEY")).ok_or_else(|| {
            let advice = "Codex has no login in its auth.json: run `codex login` (with \
                cli_auth_credentials_store = \"file\"), or set CODEX_API_KEY";
            Failure::new(Cause::Login, advice)
        })
    }

    fn of_provider(provider: &Value, settings: &Settings) -> Result<Self, Failure> {
        if let Some(name) = word(&provider["env_key"]) {
            let key = settings.var(&name).map(|key| Self::Key(key.into(), format!("check {name}")));
            let advice = format!("Codex's provider needs a key: set {name}");
            return key.ok_or_else(|| Failure::new(Cause::Login, advice));
        }
        let command = word(&provider["auth"]["command"]).map(|program| {
            let args = list(&provider["auth"]["args"]).map(|arg| text(arg).to_owned());
            Self::Command([program].into_iter().chain(args).collect())
        });
        let token = word(&provider["experimental_bearer_token"]);
        let token = token.map(|key| Self::Key(key, "check `experimental_bearer_token`".into()));
        Ok(token.or(command).unwrap_or(Self::None))
    }
}

/// The saved login's headers, once Codex has renewed it if it had expired.
fn current(program: &Path, settings: &Settings) -> Result<Headers, Failure> {
    let usable = || match Login::of_openai(settings)? {
        Login::ChatGpt { headers, expired } => Ok((!expired).then_some(headers)),
        _ => Err(Failure::new(Cause::Login, format!("Codex has been logged out: {LOG_IN}"))),
    };
    // `codex login status` renews nothing.
    let mut client = users_command(program, &settings.host);
    client.args(["debug", "models"]);
    renewed(&settings.shared.join("codex.lock"), client, usable, LOG_IN)
}

/// The token is a JWT.
fn expiry(token: &str) -> Option<i64> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()
}
