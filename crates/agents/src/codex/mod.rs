//! Codex, driven through its app server. It gets a private home and a provider that is the gateway.

mod databases;
mod login;
pub(crate) mod thread;

use std::path::{Path, PathBuf};

use kapell_sandbox::{Host, Launch};
use serde_json::{Value, json};

use crate::files::{chosen_folder, read_toml};
use crate::gateway::Gateway;
use crate::json::{merge, only, pairs, text, word};
use crate::process::{self, strings};
use crate::service::{Headers, Line, PLACEHOLDER, bearer, lower_case};
use crate::toolbox::Toolbox;
use crate::{Account, Answer, Backend, Failure, Settings, Stage, Tool, Turn, instructions};
use login::Login;

const NAME: &str = "codex";
const KEY_VARIABLE: &str = "KAPELL_PLACEHOLDER";

#[rustfmt::skip]
const CARRIED_SETTINGS: &[&str] = &[
    "model_reasoning_effort", "model_reasoning_summary", "model_verbosity", "model_context_window",
    "model_auto_compact_token_limit", "service_tier", "tool_output_token_limit",
];

/// These run other code, reach other services, or keep a turn from ending.
#[rustfmt::skip]
const FEATURES_OFF: &[&str] = &[
    "plugins", "hooks", "apps", "shell_snapshot", "multi_agent", "goals", "image_generation",
    "enable_request_compression", "unbounded_connection_retries",
];

pub struct Codex(pub Settings);

fn home(host: &Host) -> PathBuf {
    chosen_folder(host, "CODEX_HOME", ".codex")
}

/// The user's `config.toml`, with the profile that it chooses laid over it.
pub fn config(host: &Host) -> Result<Value, Failure> {
    let mut config = read_toml(&home(host).join("config.toml"))?;
    let profile = config["profiles"][text(&config["profile"])].clone();
    merge(&mut config, profile);
    Ok(config)
}

/// The headers that the table of a provider or an MCP server asks for.
pub fn headers(table: &Value, host: &Host) -> Headers {
    let named = pairs(&table["env_http_headers"]).into_iter();
    let named = named.filter_map(|(header, name)| Some((header, host.var(&name)?.to_owned())));
    let token = host.var(text(&table["bearer_token_env_var"])).map(bearer);
    lower_case(pairs(&table["http_headers"]).into_iter().chain(named).chain(token).collect())
}

impl Codex {
    fn program(&self) -> Result<PathBuf, Failure> {
        self.0.program(NAME, "install Codex (npm install -g @openai/codex)")
    }

    fn instructions(&self, turn: &Turn, config: &Value) -> String {
        let users = ["AGENTS.override.md", "AGENTS.md"].map(|name| home(&self.0.host).join(name));
        let files = instructions::users_first(users, &self.0.host.user_home).into_iter();
        // Codex reads none from a project that it is told not to trust.
        let files = files.chain(instructions::projects_files(&turn.cwd));
        instructions::system_prompt(
            turn,
            word(&config["developer_instructions"]).into_iter().chain(files),
        )
    }
}

impl Backend for Codex {
    fn name(&self) -> &'static str {
        NAME
    }

    fn verify(&self) -> Result<Account, Failure> {
        let (program, config) = (self.program()?, config(&self.0.host)?);
        let (billing, _) = Login::service(&program, &config, &self.0)?;
        Ok(Account { billing, model: self.0.model(NAME, None).or(word(&config["model"])) })
    }

    fn turn(&self, turn: &Turn, stage: &Stage) -> Result<Answer, Failure> {
        let (program, config) = (self.program()?, config(&self.0.host)?);
        let (_, service) = Login::service(&program, &config, &self.0)?;
        let folder = turn.part(NAME)?;
        let mut args = vec!["app-server".to_owned()];
        args.extend(
            FEATURES_OFF.iter().map(|feature| format!("--config=features.{feature}=false")),
        );
        let quiet = ["analytics.enabled", "check_for_update_on_startup", "skills.bundled.enabled"];
        args.extend(quiet.map(|key| format!("--config={key}=false")));
        let mut launch =
            Launch { args, ..process::launch(&native(&program).unwrap_or(program), turn, &folder) };
        let folder = folder.display().to_string();
        launch.env.extend(strings([("CODEX_HOME", &*folder), (KEY_VARIABLE, PLACEHOLDER)]));
        let _databases =
            databases::provide(&mut launch, &turn.conversation.folder, &self.0.shared, stage)?;

        let line = Line::new(stage, &self.0);
        let gateway = Gateway::new(&line, turn, vec![("", service)]);
        // Codex reads through its shell. A role without one gets kapell's tools for that.
        let stand_ins: &[Tool] =
            if turn.grants(Tool::Shell) { &[] } else { &[Tool::Read, Tool::Search] };
        let toolbox = Toolbox::new(turn, stand_ins, stage.launcher, &line.stop)?;
        let instructions = self.instructions(turn, &config);
        process::converse(stage.launcher, launch, (&line, &gateway), &self.0, |client| {
            let params = json!({
                "cwd": turn.cwd,
                "model": self.0.model(NAME, turn.model.as_deref()).or(word(&config["model"])),
                "modelProvider": "kapell",
                // kapell's sandbox holds the limits, and Codex's own cannot start inside Landlock.
                "approvalPolicy": "never",
                "sandbox": "danger-full-access",
                "config": overrides(turn, &config, &gateway),
            });
            thread::run(client, params, &instructions, (turn, &toolbox, &line))
        })?
    }
}

/// The program that npm's launcher would start. Going around it saves a Node.js for each agent.
fn native(launcher: &Path) -> Option<PathBuf> {
    let script =
        launcher.canonicalize().ok().filter(|it| it.ends_with("@openai/codex/bin/codex.js"))?;
    let package = script.ancestors().nth(2)?;
    let inside =
        |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|it| it.path());
    // Its platform's package lies in it after a global installation, and beside it otherwise.
    let scopes = [package.join("node_modules/@openai"), package.parent()?.to_owned()];
    let targets = scopes.into_iter().flat_map(inside).flat_map(|it| inside(it.join("vendor")));
    let found: Vec<_> = targets.map(|it| it.join("bin/codex")).filter(|it| it.is_file()).collect();
    <[PathBuf; 1]>::try_from(found).ok().map(|[only]| only)
}

fn overrides(turn: &Turn, users: &Value, gateway: &Gateway) -> Value {
    // Given full access, Codex would trust the project, and run its hooks and MCP servers.
    let distrusted = instructions::project_folders(&turn.cwd).into_iter();
    let distrusted =
        distrusted.map(|it| (it.to_string_lossy(), json!({ "trust_level": "untrusted" })));
    let mut config = json!({
        "model_providers.kapell": {
            "name": "kapell",
            "base_url": gateway.route_address(0),
            "env_key": KEY_VARIABLE,
            "wire_api": "responses",
            "supports_standalone_web_search": true,
            // The gateway retries and watches. The client is left with replies that break off.
            "request_max_retries": 0,
            "stream_max_retries": 3,
            "stream_idle_timeout_ms": 3_600_000,
        },
        "projects": distrusted.collect::<Value>(),
        "web_search": if turn.grants(Tool::WebSearch) { "live" } else { "disabled" },
        "features.shell_tool": turn.grants(Tool::Shell),
        "agents.enabled": false,
        // A login shell's profile would replace the step's `PATH`.
        "allow_login_shell": false,
    });
    merge(&mut config, only(users, CARRIED_SETTINGS));
    config
}
