//! The choices that a user makes for a run. A run keeps them, and a resume may change some.

use std::fmt;
use std::str::FromStr;

use kapell_agents::Usage;
use serde::{Deserialize, Serialize};

use crate::stubs::Stubs;

/// Each job is a thread and a keeper.
pub const MOST_JOBS: u32 = 256;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub backend: Option<String>,
    pub model: Option<String>,
    pub jobs: Option<u32>,
    pub budget: Option<Budget>,
    /// How long one start or resume may last.
    pub timeout_seconds: Option<f64>,
    pub git_ref: Option<String>,
    pub no_sandbox: bool,
    /// Its text is a stranger's, so every driver, here or on a worker, must use bubblewrap.
    pub full_sandbox: bool,
    pub allow_host: bool,
    /// Skips the questions of `pause: true`, and never an `approve` step.
    pub auto: bool,
    pub stubs: Option<Stubs>,
}

impl Options {
    /// These options, with `earlier` ones where they say nothing.
    #[must_use]
    pub fn over(self, earlier: Self) -> Self {
        Self {
            backend: self.backend.or(earlier.backend),
            model: self.model.or(earlier.model),
            jobs: self.jobs.or(earlier.jobs),
            budget: self.budget.or(earlier.budget),
            timeout_seconds: self.timeout_seconds.or(earlier.timeout_seconds),
            git_ref: self.git_ref.or(earlier.git_ref),
            no_sandbox: self.no_sandbox || earlier.no_sandbox,
            full_sandbox: self.full_sandbox || earlier.full_sandbox,
            allow_host: self.allow_host || earlier.allow_host,
            auto: self.auto || earlier.auto,
            stubs: self.stubs.or(earlier.stubs),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Budget {
    Dollars(f64),
    Tokens(u64),
}

impl Budget {
    /// Why no further request may be made, if that is so. `unpriced` is its model, if that has no price.
    pub fn refusal(self, usage: &Usage, unpriced: Option<&str>) -> Option<String> {
        const CANNOT: &str = "so a budget in dollars cannot be kept; resume with one in tokens";
        let over = match (self, unpriced) {
            (Self::Tokens(most), _) => usage.tokens() >= most,
            (Self::Dollars(_), _) if usage.unpriced_tokens > 0 => {
                return Some(format!("the cost so far is unknown, {CANNOT}"));
            }
            (Self::Dollars(_), Some(model)) => {
                return Some(format!(
                    "the price of `{model}` is unknown, {CANNOT}, or give it under [prices] in config.toml"
                ));
            }
            (Self::Dollars(most), None) => usage.cost_usd.unwrap_or(0.0) >= most,
        };
        over.then(|| format!("the budget of {self} is spent; resume with a larger --budget"))
    }

    /// One to suggest once this one has refused: twice as much, in a unit that can be counted.
    #[must_use]
    pub fn raised(self, usage: &Usage) -> Self {
        const USUAL_TOKENS: u64 = 2_000_000;
        let twice = |tokens: u64| Self::Tokens(tokens.max(usage.tokens()).div_ceil(1000) * 2000);
        match (self, usage.cost_usd) {
            (Self::Dollars(most), Some(cost)) if cost >= most && usage.unpriced_tokens <= 0 => {
                Self::Dollars(if cost < 0.5 {
                    (cost * 200.0).ceil() / 100.0
                } else {
                    (cost * 2.0).ceil()
                })
            }
            (Self::Dollars(_), _) => twice(USUAL_TOKENS / 2),
            (Self::Tokens(most), _) => twice(most),
        }
    }

    /// As it is typed in a shell.
    pub fn argument(self) -> String {
        match self {
            Self::Dollars(_) => format!("'{self}'"),
            Self::Tokens(_) => self.to_string().replace(" tokens", ""),
        }
    }
}

impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase().replace('_', "");
        let amount = |digits: &str| {
            digits.trim().parse::<f64>().ok().filter(|amount| amount.is_finite() && *amount > 0.0)
        };
        let dollars =
            text.strip_prefix('$').or(text.strip_suffix('$')).or(text.strip_suffix("usd"));
        let count = text.trim_end_matches("tokens").trim();
        let scaled = [("k", 1e3), ("m", 1e6), ("", 1.0)]
            .into_iter()
            .find_map(|(unit, scale)| Some(amount(count.strip_suffix(unit)?)? * scale));
        match (dollars.and_then(amount), scaled) {
            (Some(dollars), _) => Ok(Self::Dollars(dollars)),
            // A bare small number is more likely dollars that lost their sign to the shell.
            (None, Some(tokens)) if tokens >= 100.0 => Ok(Self::Tokens(tokens as u64)),
            _ => Err(format!(
                "`{text}` is not a budget; write dollars as '$5' (with the quotes) or 5usd, or tokens as 500k or 2M"
            )),
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // One decimal looks wrong in a price, and more than two are the user's own.
            Self::Dollars(dollars) if dollars.fract() != 0.0 && (dollars * 10.0).fract() == 0.0 => {
                write!(f, "${dollars:.2}")
            }
            Self::Dollars(dollars) => write!(f, "${dollars}"),
            Self::Tokens(tokens) if tokens % 1_000_000 == 0 => {
                write!(f, "{}M tokens", tokens / 1_000_000)
            }
            Self::Tokens(tokens) if tokens % 1000 == 0 => write!(f, "{}k tokens", tokens / 1000),
            Self::Tokens(tokens) => write!(f, "{tokens} tokens"),
        }
    }
}
