//! The one error that front ends see: what failed, and what to do next.

use std::fmt::Display;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bad usage or input. Nothing was started.
    Usage,
    Failed,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The next step, where the message does not already give it.
    pub hint: Option<String>,
}

impl Error {
    pub fn usage(message: impl Display) -> Self {
        Self { kind: ErrorKind::Usage, message: message.to_string(), hint: None }
    }

    pub fn failed(message: impl Display) -> Self {
        Self { kind: ErrorKind::Failed, message: message.to_string(), hint: None }
    }

    #[must_use]
    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }
}
