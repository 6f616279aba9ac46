//! opencode, driven through the Agent Client Protocol. It gets settings of kapell's making, with
//! one provider, whose address is the gateway's.

mod profile;

use std::path::{Path, PathBuf};

use kapell_sandbox::Launch;
use serde_json::{Map, Value, json};

use crate::acp::aside;
use crate::acp::session::Session;
use crate::gateway::Gateway;
use crate::json::{entries, merge, only};
use crate::process::{self, strings};
use crate::service::{Line, PLACEHOLDER};
use crate::{Account, Answer, Backend, Failure, Settings, Stage, Tool, Turn, files, instructions};
use profile::{Profile, Provider};

pub use profile::config;

const NAME: &str = "opencode";
const ADDRESS_VARIABLE: &str = "KAPELL_GATEWAY";

#[rustfmt::skip]
const SWITCHES: &[&str] = &[
    "OPENCODE_PURE", "OPENCODE_DISABLE_PROJECT_CONFIG", "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    "OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_DISABLE_EXTERNAL_SKILLS",
    "OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER",
];

pub struct Opencode(pub Settings);

impl Opencode {
    fn program(&self) -> Result<PathBuf, Failure> {
        self.0.program(NAME, "install opencode (npm install -g opencode-ai)")
    }
}

impl Backend for Opencode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn verify(&self) -> Result<Account, Failure> {
        self.program()?;
        let Provider { billing, model, .. } = Profile::read(&self.0)?.provider(None)?;
        Ok(Account { billing, model })
    }

    fn turn(&self, turn: &Turn, stage: &Stage) -> Result<Answer, Failure> {
        let (program, profile) = (self.program()?, Profile::read(&self.0)?);
        let provider = profile.provider(turn.model.as_deref())?;
        let (data, given) = (turn.part(NAME)?, turn.part("opencode-settings")?);
        let mut launch =
            Launch { args: vec!["acp".into()], ..process::launch(&program, turn, &data) };
        let directions = aside::stand(&mut launch, turn, has_plugins)?;
        let files =
            profile.instructions().into_iter().chain(instructions::projects_files(&turn.cwd));
        let system = instructions::system_prompt(turn, files.chain(directions));
        write_settings(&given.join(NAME), &settings(turn, &profile, &provider, &system))?;

        launch.env.extend(strings(SWITCHES.iter().map(|name| (*name, "1"))));
        let folders =
            [("XDG_CONFIG_HOME", &given), ("XDG_DATA_HOME", &data), ("XDG_STATE_HOME", &data)];
        launch.env.extend(folders.map(|(name, path)| (name.into(), path.display().to_string())));
        launch.policy.read.push(given);
        profile.share_downloads(&mut launch);

        let mut priced = self.0.clone();
        if let Some((model, price)) = provider.model.as_ref().and_then(|it| profile.price(it)) {
            priced.choices.prices.entry(model).or_insert(price);
        }
        let line = Line::new(stage, &priced);
        if turn.grants(Tool::WebSearch) && !turn.grants(Tool::Web) {
            line.notice("opencode's web search needs an open network, so this step has none");
        }
        let gateway = Gateway::new(&line, turn, vec![(ADDRESS_VARIABLE, provider.service)]);
        let session = Session {
            turn,
            line: &line,
            gateway: &gateway,
            instructions: None,
            model: provider.model,
        };
        session.run(stage, launch, &self.0)
    }
}

/// opencode loads these whatever its switches say.
fn has_plugins(folder: &Path) -> bool {
    let own = folder.join(".opencode");
    let mut settings = [folder, &own]
        .into_iter()
        .flat_map(|it| ["json", "jsonc"].map(|kind| it.join(NAME).with_extension(kind)));
    let names_one = |file: PathBuf| match files::read_json(&file) {
        Ok(config) => entries(&config).any(|(key, _)| key.starts_with("plugin")),
        Err(_) => true,
    };
    ["plugin", "plugins"].iter().any(|name| own.join(name).exists()) || settings.any(names_one)
}

fn settings(turn: &Turn, profile: &Profile, provider: &Provider, system: &str) -> String {
    let mut entry = provider.entry.clone();
    entry["options"]["apiKey"] = json!(PLACEHOLDER);
    entry["options"]["baseURL"] = json!("\0");
    let mut settings = only(&profile.config, &["compaction", "tool_output"]);
    merge(
        &mut settings,
        json!({
            "model": provider.model,
            "enabled_providers": [provider.id],
            "provider": { &provider.id: entry },
            "default_agent": "kapell",
            "agent": {
                "kapell": { "mode": "primary", "prompt": system.replace('\0', ""), "permission": permission(turn, &profile.config["permission"]) },
                "title": { "disable": true },
            },
            "share": "disabled",
            "autoupdate": false,
            "snapshot": false,
            // Both run programs of the project's choosing.
            "lsp": false,
            "formatter": false,
        }),
    );
    // opencode expands these two anywhere in the file's text, and a role must stay as it is.
    let text =
        settings.to_string().replace("{env:", r"\u007benv:").replace("{file:", r"\u007bfile:");
    text.replace(r#""baseURL":"\u0000""#, &format!(r#""baseURL":"{{env:{ADDRESS_VARIABLE}}}""#))
}

/// The last rule that matches decides. What the user has forbidden stays forbidden.
fn permission(turn: &Turn, users: &Value) -> Value {
    let mut permission = json!({ "*": "deny", "external_directory": "allow", "kapell_*": "allow" });
    let granted = turn.granted_tools().into_iter().flat_map(|tool| names(tool, turn));
    for name in granted.filter(|name| users[name] != "deny") {
        let of_role = turn.shell_rules.iter().filter(|_| *name == "bash");
        let of_role =
            of_role.map(|(glob, allowed)| (glob, if *allowed { "allow" } else { "deny" }));
        let denied = entries(&users[name]).filter(|(glob, rule)| *rule == "deny" && *glob != "*");
        let mut rules = Map::from_iter([("*".to_owned(), json!("allow"))]);
        for (glob, rule) in of_role.chain(denied.map(|(glob, _)| (glob, "deny"))) {
            rules.shift_remove(glob);
            rules.insert(glob.clone(), json!(rule));
        }
        // Some tools take no patterns.
        let is_plain = rules.len() == 1;
        permission[name] = if is_plain { rules["*"].clone() } else { rules.into() };
    }
    permission
}

fn names(tool: Tool, turn: &Turn) -> &'static [&'static str] {
    match tool {
        Tool::Read => &["read"],
        Tool::Search => &["grep", "glob", "list"],
        Tool::Edit => &["edit"],
        Tool::Shell => &["bash"],
        Tool::Web => &["webfetch"],
        Tool::WebSearch if turn.grants(Tool::Web) => &["websearch"],
        Tool::WebSearch => &[],
    }
}

/// With what tells opencode that it need not install its plugin library there, or write anything.
fn write_settings(folder: &Path, settings: &str) -> Result<(), Failure> {
    let lock: Value =
        json!({ "packages": { "": { "dependencies": { "@opencode-ai/plugin": "*" } } } });
    files::make_folder(folder.join("node_modules"))?;
    files::write(&folder.join("package-lock.json"), &lock.to_string())?;
    files::write(&folder.join(".gitignore"), "")?;
    files::write(&folder.join("opencode.json"), settings)
}
