//! What tokens cost.

use serde::Deserialize;

use crate::Usage;

/// In dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// Without one, cached tokens cost what others do.
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

impl Price {
    /// The list price, for a prompt of so many tokens.
    pub(crate) fn listed(model: &str, prompt: u64) -> Option<Self> {
        // Clouds put a region and a maker before the name, and a date or a version after it.
        let model = model.rsplit("anthropic.").next()?.rsplit('/').next()?;
        let is_release = |rest: &str| {
            let rest = rest.strip_prefix(['-', '@']).unwrap_or_default();
            rest.starts_with("v1") || rest.starts_with("20") && rest.len() >= 8
        };
        include_str!("prices.txt").lines().rev().find_map(|row| {
            let mut columns = row.split_whitespace();
            model.strip_prefix(columns.next()?).filter(|it| it.is_empty() || is_release(it))?;
            let mut number = || columns.next()?.parse::<f64>().ok();
            let (input, output) = (number()?, number()?);
            let price = Self { input, output, cache_read: number(), cache_write: number() };
            number().is_none_or(|above| prompt as f64 > above).then_some(price)
        })
    }

    pub fn is_sound(&self) -> bool {
        self.rates().iter().all(|rate| rate.is_finite() && *rate >= 0.0)
    }

    pub(crate) fn of(&self, usage: Usage) -> f64 {
        let tokens = [usage.input, usage.output, usage.cache_read, usage.cache_write];
        tokens.iter().zip(self.rates()).map(|(count, rate)| *count as f64 * rate / 1e6).sum()
    }

    fn rates(&self) -> [f64; 4] {
        let cached = |rate: Option<f64>| rate.unwrap_or(self.input);
        [self.input, self.output, cached(self.cache_read), cached(self.cache_write)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_belongs_to_one_model_and_its_releases() {
        for (model, prompt, input) in [
            ("claude-sonnet-4-5-20250929", 0, Some(3.0)),
            ("eu.anthropic.claude-opus-4-6-v1", 0, Some(5.0)),
            ("claude-opus-4-5@20251101", 0, Some(5.0)),
            ("openai/gpt-5-2025-08-07", 0, Some(1.25)),
            ("claude-haiku-5-5", 100_000, Some(0.1)),
            ("claude-haiku-5-5", 100_001, Some(0.5)),
            ("claude-opus-5-9", 0, None),
            ("gpt-5-pro", 0, None),
            ("#", 0, None),
        ] {
            assert_eq!(Price::listed(model, prompt).map(|price| price.input), input, "{model}");
        }
    }
}
