//! Why a turn gave no answer, and what the run should do about it.

use std::time::Duration;

use jiff::Timestamp;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub cause: Cause,
    pub message: String,
    /// Set when the turn finished but gave nothing usable, so that a repair can go on from it.
    pub token: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    NotInstalled,
    /// The settings or the sandbox do not let the client start.
    Setup,
    /// There is no login, or it was turned down.
    Login,
    NoCredit,
    UsageLimit {
        resets: Option<Timestamp>,
    },
    RateLimit {
        after: Option<Duration>,
    },
    /// The service is overloaded, broken or out of reach.
    Unavailable,
    Silent,
    /// The client ended without a result.
    Crashed,
    Truncated,
    Empty,
    Refused,
    NoStructuredAnswer,
    /// The request itself is wrong: an unknown model, or a prompt that is too long.
    Rejected,
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// A person or the clock must act first. This is not the step's failure.
    Pause {
        until: Option<Timestamp>,
    },
    Retry {
        after: Option<Duration>,
    },
    Fail,
}

impl Failure {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), token: None }
    }

    pub fn next(&self) -> Next {
        match self.cause {
            Cause::NotInstalled | Cause::Login | Cause::NoCredit => Next::Pause { until: None },
            Cause::UsageLimit { resets } => Next::Pause { until: resets },
            Cause::RateLimit { after } => Next::Retry { after },
            Cause::Unavailable | Cause::Silent | Cause::Crashed => Next::Retry { after: None },
            Cause::Setup
            | Cause::Truncated
            | Cause::Empty
            | Cause::Refused
            | Cause::NoStructuredAnswer
            | Cause::Rejected
            | Cause::Cancelled => Next::Fail,
        }
    }
}

impl From<kapell_sandbox::Error> for Failure {
    fn from(error: kapell_sandbox::Error) -> Self {
        let cause = match error {
            kapell_sandbox::Error::MissingProgram { .. } => Cause::NotInstalled,
            kapell_sandbox::Error::Cancelled => Cause::Cancelled,
            kapell_sandbox::Error::Keeper(_) => Cause::Crashed,
            _ => Cause::Setup,
        };
        Self::new(cause, error.to_string())
    }
}
