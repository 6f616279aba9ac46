//! Names a client's session, with what must not change for a fork of it to be of use.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Turn;
use crate::files::fingerprint;

#[derive(Serialize, Deserialize)]
pub struct Token {
    pub id: String,
    /// What the client fixes when a session begins. If that changes, it starts from the record.
    fixed: String,
    instructions: String,
    /// The session's cost so far, as the client last gave it.
    pub cost: f64,
}

impl Token {
    pub fn new(fixed: &str, instructions: &str) -> Self {
        let (fixed, instructions) = (fingerprint(fixed), fingerprint(instructions));
        Self { id: String::new(), fixed, instructions, cost: 0.0 }
    }

    /// The turn's token, if that session can go on as this one.
    pub fn earlier(&self, turn: &Turn) -> Option<Self> {
        let earlier = serde_json::from_str::<Self>(turn.conversation.token.as_ref()?).ok()?;
        (earlier.fixed == self.fixed).then_some(earlier)
    }

    /// What an agent must be told first, if its instructions have changed.
    pub fn news(&self, earlier: &Self, instructions: &str) -> String {
        if self.instructions == earlier.instructions {
            return String::new();
        }
        format!("These replace your earlier instructions.\n\n{}", fenced(instructions))
    }
}

/// For instructions that must travel in a message.
pub fn fenced(instructions: &str) -> String {
    format!("<instructions>\n{instructions}\n</instructions>\n\n")
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
