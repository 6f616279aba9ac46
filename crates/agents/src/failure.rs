//! Why a turn gave no answer, and what the run should do about it.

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
    /// What answers at the address is not a model's API. A sign-in page of a network does this too.
    Address,
    /// The run's budget allows no further request.
    Budget,
    UsageLimit {
        resets: Option<Timestamp>,
    },
    /// It has lasted, or will last, too long for a turn to wait it out.
    RateLimit {
        until: Timestamp,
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
    /// The conversation does not fit the model.
    TooLong,
    /// The agent or the model sent more than kapell takes.
    TooLarge,
    /// The request itself is wrong, as with an unknown model.
    Rejected,
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// A person or the clock must act first. This is not the step's failure.
    Pause {
        until: Option<Timestamp>,
    },
    Retry,
    Fail,
}

impl Failure {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), token: None }
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(Cause::Cancelled, "cancelled")
    }

    pub(crate) fn truncated() -> Self {
        let message = "the answer was cut off at the model's output limit: ask for less";
        Self::new(Cause::Truncated, message)
    }

    pub(crate) fn refused() -> Self {
        let message = "the model refused: reword the request, or choose another model";
        Self::new(Cause::Refused, message)
    }

    pub fn next(&self) -> Next {
        match self.cause {
            Cause::NotInstalled
            | Cause::Login
            | Cause::NoCredit
            | Cause::Address
            | Cause::Budget => Next::Pause { until: None },
            Cause::UsageLimit { resets } => Next::Pause { until: resets },
            Cause::RateLimit { until } => Next::Pause { until: Some(until) },
            Cause::Unavailable | Cause::Silent | Cause::Crashed => Next::Retry,
            Cause::Setup
            | Cause::Truncated
            | Cause::Empty
            | Cause::Refused
            | Cause::NoStructuredAnswer
            | Cause::TooLong
            | Cause::TooLarge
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
