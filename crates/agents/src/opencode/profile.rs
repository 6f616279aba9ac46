//! The user's own opencode settings and keys. A repository's are never read.

use std::path::{Path, PathBuf};

use kapell_sandbox::{Host, Launch};
use serde_json::{Value, json};

use super::NAME;
use crate::files::{self, chosen_folder, parse_json, read_json};
use crate::json::{entries, expand, list, merge, only, pairs, text, word};
use crate::service::{Service, address, bearer, in_place_of_the_placeholder, lower_case, sendable};
use crate::{Billing, Cause, Failure, Price, Settings, instructions};

const LOG_IN: &str = "run `opencode auth login`";

/// The providers whose address is in their own library and not in opencode's catalogue, and the
/// common ones for when there is no catalogue yet: each with its key's variable.
const PROVIDERS: &[(&str, &str, &str)] = &[
    ("anthropic", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1"),
    ("openai", "OPENAI_API_KEY", "https://api.openai.com/v1"),
    ("opencode", "OPENCODE_API_KEY", "https://opencode.ai/zen/v1"),
    ("openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
    ("google", "GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta"),
    ("groq", "GROQ_API_KEY", "https://api.groq.com/openai/v1"),
    ("mistral", "MISTRAL_API_KEY", "https://api.mistral.ai/v1"),
    ("xai", "XAI_API_KEY", "https://api.x.ai/v1"),
    ("cerebras", "CEREBRAS_API_KEY", "https://api.cerebras.ai/v1"),
    ("togetherai", "TOGETHER_API_KEY", "https://api.together.xyz/v1"),
];

pub struct Profile<'a> {
    own: &'a Settings,
    pub config: Value,
    logins: Value,
}

pub struct Provider {
    pub id: String,
    /// As `provider/model`. Without one, opencode chooses.
    pub model: Option<String>,
    /// The user's table for it, without secrets.
    pub entry: Value,
    pub billing: Billing,
    pub service: Service,
}

fn folder(host: &Host, variable: &str, usual: &str) -> PathBuf {
    chosen_folder(host, variable, usual).join(NAME)
}

fn config_folder(host: &Host) -> PathBuf {
    folder(host, "XDG_CONFIG_HOME", ".config")
}

/// A path as the user's settings give it.
fn resolve(path: &str, from: &Path, host: &Host) -> PathBuf {
    kapell_base::paths::expanded(path.as_ref(), &host.user_home, from)
}

pub fn config(host: &Host) -> Result<Value, Failure> {
    let folders =
        [config_folder(host)].into_iter().chain(host.var("OPENCODE_CONFIG_DIR").map(PathBuf::from));
    let names = ["config.json", "opencode.json", "opencode.jsonc"];
    let paths = folders.flat_map(|folder| names.map(|name| folder.join(name)));
    let mut config = json!({});
    let mut add = |mut layer: Value, from: &Path| {
        expand(&mut layer, "{env:", &|name| host.var(name).unwrap_or_default().to_owned());
        expand(&mut layer, "{file:", &|it| {
            files::read(&resolve(it, from, host)).unwrap_or_default()
        });
        merge(&mut config, layer);
    };
    for path in paths.chain(host.var("OPENCODE_CONFIG").map(PathBuf::from)) {
        add(read_json(&path)?, path.parent().unwrap_or(&path));
    }
    if let Some(content) = host.var("OPENCODE_CONFIG_CONTENT") {
        add(parse_json(content, "OPENCODE_CONFIG_CONTENT")?, &host.user_home);
    }
    Ok(config)
}

impl<'a> Profile<'a> {
    pub fn read(own: &'a Settings) -> Result<Self, Failure> {
        let logins =
            read_json(&folder(&own.host, "XDG_DATA_HOME", ".local/share").join("auth.json"))?;
        Ok(Self { own, config: config(&own.host)?, logins })
    }

    /// The provider of the model that is asked for, or of the user's usual one.
    pub fn provider(&self, asked: Option<&str>) -> Result<Provider, Failure> {
        let usual =
            self.own.model(NAME, None).or(word(&self.config["model"])).or_else(|| self.recent());
        let provider_of = |model: &str| Some(model.split_once('/')?.0.to_owned());
        let id = [asked, usual.as_deref()].into_iter().flatten().find_map(provider_of);
        let id = id.or_else(|| self.first_provider()).ok_or_else(|| {
            Failure::new(Cause::Login, format!("opencode has no provider: {LOG_IN}"))
        })?;
        let model = asked.or(usual.as_deref());
        let model =
            model.map(|it| if it.contains('/') { it.to_owned() } else { format!("{id}/{it}") });

        let (table, built_in) =
            (&self.config["provider"][&id], PROVIDERS.iter().find(|it| it.0 == id));
        let users_base = word(&table["options"]["baseURL"]).or(word(&table["api"]));
        let is_known = built_in.is_some() || users_base.is_some() && table["npm"].is_string();
        let listed =
            if is_known { Value::Null } else { read_json(&self.catalogue())?[&id].clone() };
        let base =
            users_base.clone().or_else(|| self.usual_base(&id, &listed)).ok_or_else(|| {
                let message =
                    format!("give opencode's provider `{id}` an `options.baseURL` in its settings");
                Failure::new(Cause::Setup, message)
            })?;
        let variables = list(&table["env"]).chain(list(&listed["env"])).map(text);
        let mut variables = variables.chain(built_in.map(|it| it.1));
        let key = word(&table["options"]["apiKey"]).or(word(&self.logins[&id]["key"]));
        let key = key.or_else(|| variables.find_map(|name| self.own.var(name)).map(str::to_owned));
        let remedy = format!("check opencode's key for `{id}`, or {LOG_IN}");
        match &key {
            Some(key) => sendable(&[bearer(key)], &remedy)?,
            None if users_base.is_some() => {}
            None => return Err(self.no_key(&id)),
        }

        let billing = if key.is_some() { Billing::ApiKey } else { Billing::Keyless };
        let signer =
            in_place_of_the_placeholder(key, lower_case(pairs(&table["options"]["headers"])));
        let base = address(&base, "the `baseURL` of opencode's provider")?;
        let service = Service::new(NAME, self.own, base, remedy, signer)?;
        Ok(Provider { entry: without_secrets(table), id, model, billing, service })
    }

    /// What the user's settings or opencode's catalogue say a model costs, by its name at the API.
    pub fn price(&self, model: &str) -> Option<(String, Price)> {
        let (id, name) = model.split_once('/')?;
        let own = &self.config["provider"][id]["models"][name];
        let cost = match &own["cost"] {
            // The catalogue takes a while to read, and kapell's own prices know of long prompts.
            Value::Null if Price::listed(name, 0).is_some() => return None,
            Value::Null => read_json(&self.catalogue()).ok()?[id]["models"][name]["cost"].clone(),
            cost => cost.clone(),
        };
        let rates = only(&cost, &["input", "output", "cache_read", "cache_write"]);
        let price = serde_json::from_value(rates).ok().filter(Price::is_sound)?;
        Some((word(&own["id"]).unwrap_or(name.to_owned()), price))
    }

    fn usual_base(&self, id: &str, listed: &Value) -> Option<String> {
        let moved = ["anthropic", "openai"]
            .contains(&id)
            .then(|| format!("{}_BASE_URL", id.to_uppercase()));
        if let Some(base) = moved.and_then(|name| self.own.var(&name)) {
            // Claude Code's variable has no version at its end.
            let base = base.trim_end_matches('/');
            let lacks_version = id == "anthropic" && !base.ends_with("/v1");
            return Some(format!("{base}{}", if lacks_version { "/v1" } else { "" }));
        }
        let built_in = PROVIDERS.iter().find(|it| it.0 == id).map(|it| it.2.to_owned());
        built_in.or(word(&listed["api"]).filter(|base| !base.contains("${")))
    }

    fn no_key(&self, id: &str) -> Failure {
        let message = match text(&self.logins[id]["type"]) {
            "oauth" => format!(
                "opencode's login to `{id}` is a browser login, which cannot be kept from the agent: \
                 {LOG_IN} with an API key, or use --backend claude or codex for a subscription"
            ),
            _ => format!("opencode has no key for `{id}`: {LOG_IN}"),
        };
        Failure::new(Cause::Login, message)
    }

    /// The model that the user last chose in opencode itself.
    fn recent(&self) -> Option<String> {
        let file = folder(&self.own.host, "XDG_STATE_HOME", ".local/state").join("model.json");
        let last = read_json(&file).ok()?["recent"][0].clone();
        Some(format!("{}/{}", word(&last["providerID"])?, word(&last["modelID"])?))
    }

    fn first_provider(&self) -> Option<String> {
        let named = entries(&self.config["provider"]).chain(entries(&self.logins));
        let keyed = PROVIDERS.iter().filter(|it| self.own.var(it.1).is_some());
        let mut ids = named.map(|(id, _)| id.as_str()).chain(keyed.map(|it| it.0));
        let has = |key: &str, id: &str| list(&self.config[key]).any(|listed| listed == id);
        let is_enabled = |id: &&str| {
            !has("disabled_providers", id)
                && (self.config["enabled_providers"].is_null() || has("enabled_providers", id))
        };
        ids.find(is_enabled).map(str::to_owned)
    }

    fn cache(&self) -> PathBuf {
        folder(&self.own.host, "XDG_CACHE_HOME", ".cache")
    }

    fn catalogue(&self) -> PathBuf {
        self.cache().join("models.json")
    }

    /// opencode fetches its catalogue of models and its ripgrep, and cannot do so in the sandbox.
    pub fn share_downloads(&self, launch: &mut Launch) {
        let (catalogue, programs) = (self.catalogue(), self.cache().join("bin"));
        if catalogue.is_file() {
            launch.env.push(("OPENCODE_MODELS_PATH".into(), catalogue.display().to_string()));
            launch.policy.read.push(catalogue);
        }
        if programs.join("rg").is_file() {
            let own = launch.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| &**path);
            let path = own.or(self.own.host.var("PATH")).unwrap_or("/usr/bin:/bin");
            launch.env.push(("PATH".into(), format!("{path}:{}", programs.display())));
            launch.policy.read.push(programs.join("rg"));
        }
    }

    pub fn instructions(&self) -> Vec<String> {
        let (host, folder) = (&self.own.host, config_folder(&self.own.host));
        let usual = [folder.join("AGENTS.md"), host.user_home.join(".claude/CLAUDE.md")];
        let listed =
            list(&self.config["instructions"]).map(|path| resolve(text(path), &folder, host));
        let listed = listed.flat_map(|path| instructions::users_file(&path, &host.user_home));
        instructions::users_first(usual, &host.user_home).into_iter().chain(listed).collect()
    }
}

fn without_secrets(table: &Value) -> Value {
    let mut entry = only(table, &["npm", "name", "whitelist", "blacklist"]);
    entry["options"] = only(&table["options"], &["setCacheKey", "includeUsage"]);
    // The gateway watches for silence, and may hold a request for a rate limit.
    entry["options"]["timeout"] = json!(false);
    let models = entries(&table["models"]).map(|(name, model)| {
        let kept = entries(model).filter(|(key, _)| *key != "headers");
        (name, kept.map(|(key, value)| (key, value.clone())).collect::<Value>())
    });
    entry["models"] = models.collect();
    entry
}
