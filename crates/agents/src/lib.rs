//! Coding-agent back ends behind one event vocabulary.
//!
//! A back end takes one [`Turn`] of a conversation, reports [`Event`]s as they happen, and ends in
//! an [`Answer`] or a [`Failure`]. Checking the answer's type and repairing it are the caller's.
//!
//! Every request for a model, whoever makes it, goes down one `service::Line`. That is where the
//! credential is added, tokens are counted, the budget is kept and failures get their cause.

mod acp;
mod claude;
mod client;
mod codex;
mod direct;
mod event;
mod failure;
mod files;
#[cfg(test)]
mod fuzz;
mod gateway;
mod instructions;
mod json;
mod limits;
pub mod mcp;
mod models;
mod opencode;
mod parse;
mod price;
mod process;
mod renewal;
mod service;
mod settings;
mod token;
mod toolbox;
mod turn;
mod wire;

use std::fmt;
use std::sync::Arc;

use kapell_sandbox::{Cancel, Launcher};

pub use event::{Event, Usage};
pub use failure::{Cause, Failure, Next};
pub use models::offered;
pub use price::Price;
pub use service::{Hold, hold, http_client, retry_after};
pub use settings::{Api, Choices, Settings, Tuning};
pub use turn::{Answer, Conversation, HostTool, Tool, Turn};

/// What [`find`] knows, in order of preference.
pub const NAMES: &[&str] = &["claude", "codex", "opencode", "acp", "anthropic", "openai"];

/// The parts of a conversation's folder that another machine needs to go on with it. The others
/// are made anew, are of no use elsewhere, or may hold a login, as the home of an ACP agent may.
pub const PORTABLE_PARTS: [&str; 3] = ["claude", "history", "opencode"];

pub fn find(name: &str, settings: &Settings) -> Option<Box<dyn Backend>> {
    let settings = settings.clone();
    Some(match name {
        "claude" => Box::new(claude::Claude(settings)),
        "codex" => Box::new(codex::Codex(settings)),
        "opencode" => Box::new(opencode::Opencode(settings)),
        "acp" => Box::new(acp::Acp(settings)),
        "anthropic" => Box::new(direct::Direct(direct::Provider::Anthropic, settings)),
        "openai" => Box::new(direct::Direct(direct::Provider::OpenAi, settings)),
        _ => return None,
    })
}

/// What a back end's client says of itself. It also shows an installation that is broken.
pub fn version(name: &str, settings: &Settings) -> Result<Option<String>, Failure> {
    // An agent of the user's choosing may take any argument as the order to start.
    if !["claude", "codex", "opencode"].contains(&name) {
        return Ok(None);
    }
    let program = settings.program(name, "install it")?;
    let said = renewal::users_command(&program, &settings.host).arg("--version").output().ok();
    let said = said.filter(|said| said.status.success()).ok_or_else(|| {
        let message = format!("`{} --version` fails: install it again", program.display());
        Failure::new(Cause::Setup, message)
    })?;
    let said = String::from_utf8_lossy(&said.stdout);
    let is_number = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit());
    Ok(said.split_whitespace().find(is_number).map(|number| format!("version {number}")))
}

pub trait Backend: Send + Sync {
    fn name(&self) -> &'static str;

    /// Whether it is installed and has a login. It asks no server, so a bad key shows only later.
    fn verify(&self) -> Result<Account, Failure>;

    /// Goes on from the conversation's token without changing what that token names, so an attempt
    /// that dies leaves no trace in the next.
    fn turn(&self, turn: &Turn, stage: &Stage) -> Result<Answer, Failure>;
}

/// What a turn runs on.
pub struct Stage<'a> {
    pub launcher: &'a Launcher,
    pub cancel: &'a Cancel,
    pub watcher: Arc<dyn Watcher>,
}

/// The run, as a turn sees it. It is called from several threads.
pub trait Watcher: Send + Sync {
    fn report(&self, event: Event);

    /// Asked before each request. `unpriced` names the model, if its price is unknown.
    fn may_spend(&self, unpriced: Option<&str>) -> Result<(), String>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    pub billing: Billing,
    /// The model that the user's own settings choose.
    pub model: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Billing {
    Subscription,
    ApiKey,
    /// A token for a service that stands between the user and the model.
    Gateway,
    /// By the name of the cloud's service.
    Cloud(&'static str),
    Keyless,
    /// An agent that kapell knows only through a protocol.
    Unknown,
}

impl fmt::Display for Billing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Subscription => "subscription",
            Self::ApiKey => "API key",
            Self::Gateway => "gateway token",
            Self::Cloud(name) => name,
            Self::Keyless => "no key",
            Self::Unknown => "the agent's own login",
        })
    }
}
