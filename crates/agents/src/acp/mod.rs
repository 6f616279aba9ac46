//! Any agent that speaks the Agent Client Protocol. kapell knows only what the user's settings say
//! of it, and offers it a gateway for each key that the user has set.

pub mod aside;
pub mod session;
mod updates;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use kapell_sandbox::{Launch, Network};

use crate::files::{cannot_write, make_folder};
use crate::gateway::Gateway;
use crate::process::{self, strings};
use crate::service::{Line, PLACEHOLDER, Service, address, in_place_of_the_placeholder};
use crate::{
    Account, Answer, Backend, Billing, Cause, Failure, Settings, Stage, Turn, instructions,
};
use session::Session;

const NAME: &str = "acp";

/// The variable of a key, that of its service's address, and the usual address.
const KEYS: [(&str, &str, &str); 4] = [
    ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    ("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1"),
    ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"),
];

/// Where known agents look for a project's hooks, plugins and MCP servers.
#[rustfmt::skip]
const CODE_OF_PROJECTS: &[&str] = &[
    ".mcp.json", ".claude/settings.json", ".claude/settings.local.json", ".codex", ".opencode",
    "opencode.json", "opencode.jsonc", ".gemini", ".qwen", ".cursor/hooks.json", ".cursor/mcp.json",
    ".github/hooks", ".github/mcp.json", ".kiro", ".goose", ".augment/settings.json",
];

pub struct Acp(pub Settings);

impl Acp {
    fn program(&self) -> Result<PathBuf, Failure> {
        let remedy = "name your agent as `program`, with any `args`, under [backends.acp] in kapell's config.toml";
        match self.0.tuning(NAME).program {
            Some(_) => self.0.program(NAME, remedy),
            None => Err(Failure::new(Cause::NotInstalled, remedy)),
        }
    }

    /// The keys that are set: one for each service.
    fn keys(&self) -> Vec<(&'static str, &'static str, &'static str)> {
        let mut keys = KEYS.to_vec();
        keys.retain(|(key, ..)| self.0.var(key).is_some());
        keys.dedup_by_key(|(_, variable, _)| *variable);
        keys
    }

    fn routes(&self) -> Result<Vec<(&'static str, Service)>, Failure> {
        let routes = self.keys().into_iter().map(|(key, variable, usual)| {
            let mut base = self.0.var(variable).unwrap_or(usual).trim_end_matches('/');
            if variable == "ANTHROPIC_BASE_URL" {
                base = base.trim_end_matches("/v1");
            }
            let base = address(base, variable)?;
            let signer =
                in_place_of_the_placeholder(self.0.var(key).map(str::to_owned), Vec::new());
            Ok((variable, Service::new(NAME, &self.0, base, format!("check {key}"), signer)?))
        });
        routes.collect()
    }

    /// The user's files that the agent may read, by their paths in the home folder.
    fn files(&self) -> Result<Vec<PathBuf>, Failure> {
        let files = self.0.tuning(NAME).files.into_iter().map(|path| {
            let inner = path.strip_prefix("~").or(path.strip_prefix(&self.0.host.user_home)).ok();
            let inner =
                inner.filter(|it| kapell_base::paths::is_plain(it) && it.file_name().is_some());
            inner.map(Path::to_owned).ok_or_else(|| {
                let message =
                    format!("`files` has {}: give a path that starts with ~/", path.display());
                Failure::new(Cause::Setup, message)
            })
        });
        files.collect()
    }

    fn launch(&self, turn: &Turn) -> Result<Launch, Failure> {
        let (tuning, home) = (self.0.tuning(NAME), turn.conversation.folder.join(NAME));
        let (files, user_home) = (self.files()?, &self.0.host.user_home);
        // Only before the agent has had the folder: later, a path in it could lead anywhere.
        if !home.exists() {
            for file in &files {
                let link = home.join(file);
                link.parent().map(|folder| make_folder(folder.to_owned())).transpose()?;
                symlink(user_home.join(file), &link).map_err(cannot_write(&link))?;
            }
        }
        let home = make_folder(home)?;
        let mut launch =
            Launch { args: tuning.args, ..process::launch(&self.program()?, turn, &home) };
        launch.policy.read.extend(files.iter().map(|file| user_home.join(file)));
        match &mut launch.policy.network {
            Network::Allow(addresses) => addresses.extend(tuning.allow),
            network @ Network::Closed if !tuning.allow.is_empty() => {
                *network = Network::Allow(tuning.allow);
            }
            _ => {}
        }
        launch.env.extend(strings(self.keys().into_iter().map(|(key, ..)| (key, PLACEHOLDER))));
        // Claude Code, behind its adapter, would put the file in place of an `@path`.
        let home = home.display().to_string();
        launch.env.extend(strings([("HOME", &*home), ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1")]));
        launch.env.extend(tuning.env);
        Ok(launch)
    }
}

impl Backend for Acp {
    fn name(&self) -> &'static str {
        NAME
    }

    fn verify(&self) -> Result<Account, Failure> {
        self.program()?;
        self.files()?;
        let billing = if self.routes()?.is_empty() { Billing::Unknown } else { Billing::ApiKey };
        Ok(Account { billing, model: self.0.model(NAME, None) })
    }

    fn turn(&self, turn: &Turn, stage: &Stage) -> Result<Answer, Failure> {
        let mut launch = self.launch(turn)?;
        let has_code = |folder: &Path| CODE_OF_PROJECTS.iter().any(|it| folder.join(it).exists());
        // An agent that starts in the project reads the project's instructions itself.
        let mut files = instructions::users_of_any_client(&self.0.host);
        if let Some(directions) = aside::stand(&mut launch, turn, has_code)? {
            files.extend(instructions::projects_files(&turn.cwd).into_iter().chain([directions]));
        }
        let line = Line::new(stage, &self.0);
        let gateway = Gateway::new(&line, turn, self.routes()?);
        let session = Session {
            turn,
            line: &line,
            gateway: &gateway,
            instructions: Some(instructions::system_prompt(turn, files)),
            model: self.0.model(NAME, turn.model.as_deref()),
        };
        session.run(stage, launch, &self.0)
    }
}
