//! Bad input, with the code that scripts can match on.

use std::fmt::Display;

use kapell_runtime::library::CallError;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {reason}")]
pub struct Refusal {
    pub code: &'static str,
    pub reason: String,
    pub hint: &'static str,
}

impl Refusal {
    pub fn new(code: &'static str, reason: impl Display, hint: &'static str) -> Self {
        Self { code, reason: reason.to_string(), hint }
    }

    /// As a step's error, when it comes to light during a run.
    pub fn failure(self) -> CallError {
        CallError::new(format!("{self}; {}", self.hint))
    }
}
