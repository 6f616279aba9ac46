//! What every back end reports while it works.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::weight;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Started {
        model: String,
    },
    Text {
        text: String,
    },
    ToolCall {
        id: String,
        name: String,
        input: Value,
    },
    ToolResult {
        id: String,
        text: String,
        failed: bool,
    },
    /// What was used since the last such event, whether or not the turn will succeed.
    Usage(Usage),
    /// Something for the person watching, such as a retry or a refused address.
    Notice {
        text: String,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Tokens sent, apart from those read from the cache or written to it.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// At list prices. Absent where none is known, which does not mean free.
    pub cost_usd: Option<f64>,
    /// The tokens that `cost_usd` leaves out. Negative in an event that prices earlier ones.
    #[serde(skip_serializing_if = "is_zero")]
    pub unpriced_tokens: i64,
}

fn is_zero(count: &i64) -> bool {
    *count == 0
}

impl Event {
    /// About the memory that it takes.
    pub(crate) fn weight(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Started { model: text } | Self::Text { text } | Self::Notice { text } => {
                    text.len()
                }
                Self::ToolCall { id, name, input } => id.len() + name.len() + weight(input),
                Self::ToolResult { id, text, .. } => id.len() + text.len(),
                Self::Usage(_) => 0,
            }
    }
}

/// A cost that a client reports. One below zero would give the budget back.
pub(crate) fn dollars(value: &Value) -> Option<f64> {
    value.as_f64().filter(|cost| (0.0..1e9).contains(cost))
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input + self.output + self.cache_read + self.cache_write
    }

    pub(crate) fn of([input, output, cache_read, cache_write]: [&Value; 4]) -> Self {
        // No reply has more, and sums of these cannot overflow.
        let count = |value: &Value| value.as_u64().unwrap_or(0).min(u32::MAX.into());
        Self {
            input: count(input),
            output: count(output),
            cache_read: count(cache_read),
            cache_write: count(cache_write),
            ..Self::default()
        }
    }

    /// With this cost, or marked as having none that is known.
    pub(crate) fn costing(self, cost_usd: Option<f64>) -> Self {
        let unpriced_tokens = if cost_usd.is_some() { 0 } else { self.tokens() as i64 };
        Self { cost_usd, unpriced_tokens, ..self }
    }

    /// What `self` holds beyond the tokens of `counted`.
    pub(crate) fn beyond(self, counted: Self) -> Self {
        Self {
            input: self.input.saturating_sub(counted.input),
            output: self.output.saturating_sub(counted.output),
            cache_read: self.cache_read.saturating_sub(counted.cache_read),
            cache_write: self.cache_write.saturating_sub(counted.cache_write),
            ..Self::default()
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input += other.input;
        self.output += other.output;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.unpriced_tokens += other.unpriced_tokens;
        self.cost_usd = self.cost_usd.into_iter().chain(other.cost_usd).reduce(|a, b| a + b);
    }
}
