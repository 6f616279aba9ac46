//! Claude Code, driven over its stream-json protocol. `docs/back-ends.md` lists the flags that this
//! relies on, each with its test.

mod command;
mod control;
mod login;
mod offline;
mod profile;
mod session;
mod stream;
mod verdict;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use kapell_sandbox::{Cancel, Launcher, Network};

use crate::gateway::{ModelGateway, Upstream};
use crate::{Account, Answer, Backend, Cause, Event, Failure, Settings, Turn};
use login::Login;
use profile::Profile;

pub struct Claude {
    settings: Settings,
    /// Shared by turns, so that they share connections.
    upstream: OnceLock<Result<Upstream, Failure>>,
}

impl Claude {
    pub fn new(settings: Settings) -> Self {
        Self { settings, upstream: OnceLock::new() }
    }

    fn program(&self) -> Result<PathBuf, Failure> {
        let Settings { host, program, .. } = &self.settings;
        let name = program.clone().unwrap_or_else(|| "claude".into());
        let found = match name.parent() == Some("".as_ref()) {
            true => host.which(&name.to_string_lossy()),
            false => name.canonicalize().ok(),
        };
        found.ok_or_else(|| {
            let remedy = "install Claude Code (npm install -g @anthropic-ai/claude-code)";
            Failure::new(Cause::NotInstalled, format!("{} was not found: {remedy}", name.display()))
        })
    }
}

impl Backend for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn verify(&self) -> Result<Account, Failure> {
        self.program()?;
        let profile = Profile::read(&self.settings.host)?;
        profile.address()?;
        Ok(Account { billing: Login::find(&profile)?.billing(), model: profile.model() })
    }

    fn turn(
        &self,
        turn: &Turn,
        launcher: &Launcher,
        cancel: &Cancel,
        report: &mut dyn FnMut(Event),
    ) -> Result<Answer, Failure> {
        let program = self.program()?;
        let profile = Profile::read(&self.settings.host)?;
        let login = Login::current(&program, &profile)?.resolve(&profile, launcher, cancel)?;
        let silence = self.settings.silence;
        let upstream = || Upstream::new(profile.address()?, &profile.host, silence);
        let mut launch = command::launch(&program, turn, &profile, &login)?;
        let gateway = Arc::new(ModelGateway {
            upstream: self.upstream.get_or_init(upstream).clone()?,
            variable: "ANTHROPIC_BASE_URL",
            paths: &["/v1/messages", "/v1/messages/count_tokens"],
            permits: if turn.policy.network == Network::Open { |_| true } else { offline::permits },
            credentials: login.clone().credentials(program, &profile),
            seen: Mutex::default(),
        });
        launch.gateway = Some(gateway.clone());
        let opening = control::opening(turn, command::system_prompt(turn, &profile));
        let session = session::Session { turn, gateway: &gateway, silence };
        let ending = session.run(launcher, &launch, opening, cancel, report)?;
        let seen = gateway.seen().clone();
        verdict::judge(ending, turn, &seen, login.remedy())
    }
}
