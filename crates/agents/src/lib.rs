//! Coding-agent back ends behind one event vocabulary.
//!
//! A back end takes one [`Turn`] of a conversation, reports [`Event`]s as they happen, and ends in
//! an [`Answer`] or a [`Failure`]. Checking the answer's type, repair and retries are the caller's.

mod claude;
mod event;
mod failure;
mod gateway;
mod instructions;
mod turn;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use kapell_sandbox::{Cancel, Host, Launcher};

pub use event::{Event, Usage};
pub use failure::{Cause, Failure, Next};
pub use gateway::http_client;
pub use turn::{Answer, Conversation, HostTool, Tool, Turn};

/// What [`find`] knows, in order of preference.
pub const NAMES: &[&str] = &["claude"];

pub fn find(name: &str, settings: &Settings) -> Option<Box<dyn Backend>> {
    match name {
        "claude" => Some(Box::new(claude::Claude::new(settings.clone()))),
        _ => None,
    }
}

pub trait Backend: Send + Sync {
    fn name(&self) -> &'static str;

    /// Whether it is installed and has a login. It asks no server, so a bad key shows only later.
    fn verify(&self) -> Result<Account, Failure>;

    /// Goes on from the conversation's token without changing what that token names, so an attempt
    /// that dies leaves no trace in the next.
    fn turn(
        &self,
        turn: &Turn,
        launcher: &Launcher,
        cancel: &Cancel,
        report: &mut dyn FnMut(Event),
    ) -> Result<Answer, Failure>;
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub host: Host,
    /// The client to run, instead of the one on `PATH`.
    pub program: Option<PathBuf>,
    /// How long a model or client may say nothing, while no tool runs, before it is given up.
    pub silence: Duration,
}

impl Settings {
    pub fn new(host: Host) -> Self {
        Self { host, program: None, silence: Duration::from_secs(120) }
    }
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
}

impl fmt::Display for Billing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Subscription => "subscription",
            Self::ApiKey => "API key",
            Self::Gateway => "gateway token",
        })
    }
}
