//! Leaving a block: its value, and whether it succeeded.

use serde_json::{Map, Value, json};

use super::{Given, Step, Values, keyed, stored};
use crate::core::{Outcome, Part, Status};
use crate::limits::DEEPEST_BLOCK;
use crate::program::{Closing, Kind, Workflow};
use crate::template::{Template, TemplateError, data, text_of};

fn depth(value: &Value) -> usize {
    let inside = match value {
        Value::Array(items) => items.iter().map(depth).max(),
        Value::Object(fields) => fields.values().map(depth).max(),
        _ => return 0,
    };
    inside.unwrap_or(0) + 1
}

impl Step<'_> {
    /// `diff` is what the block changed. The root gives `result` and `report`.
    pub fn close<V: Values>(&self, values: &V, diff: String) -> Result<(Outcome, Given), V::Error> {
        let parts = &self.work.parts;
        let value =
            |part: &Part| stored(self.program, part, values).map(|stored| stored.json.clone());
        let mut given = match (&self.node.kind, self.node.workflow()) {
            (_, Some(workflow)) => self.conclude(workflow),
            (Kind::Each(_), _) => {
                let items = parts.iter().map(|part| keyed(self.program, part, values));
                Given::done([("items", items.collect::<Result<Value, _>>()?)].into_iter().collect())
            }
            (Kind::Loop { .. }, _) => {
                let rounds = parts
                    .iter()
                    .filter(|part| part.seen.value.is_some())
                    .map(value)
                    .collect::<Result<Vec<_>, _>>()?;
                let mut given = Given::done(rounds.last().cloned().unwrap_or_else(|| json!({})));
                given.fields.insert("rounds".to_owned(), rounds.into());
                given
            }
            _ => Given::done(
                parts
                    .iter()
                    .map(|part| Ok((&*part.name, value(part)?)))
                    .collect::<Result<_, _>>()?,
            ),
        };
        if given.fields.values().any(|field| depth(field) > DEEPEST_BLOCK) {
            let excess = format!(
                "with its steps, its value is nested more than {DEEPEST_BLOCK} deep; move some of them into a `use`"
            );
            given = Given::failure(self.node, excess);
        }
        given.diff = diff;
        // What went wrong inside comes before a template that then could not be rendered.
        if let Some((status, error)) = self.trouble(values)? {
            (given.status, given.error) = (status, Some(error));
        }
        let mut miss = None;
        match &self.node.kind {
            Kind::Block(block) if given.status == Status::Done => {
                if let Closing::Round { until, stalled, .. } = &block.closing {
                    match self.judge_round(until.as_ref(), stalled.as_ref(), &mut given) {
                        Ok(outcome) => miss = outcome,
                        Err(error) => given = given.failed(error),
                    }
                }
            }
            Kind::Loop { body, .. } if self.work.missed => {
                if let Some(until) = self.program[*body].until() {
                    let (rounds, until) = (parts.len(), until.source());
                    let stalled = given.fields.get("stalled").and_then(Value::as_str);
                    let stalled = stalled
                        .map(|reason| format!("it stopped improving in round {rounds}: {reason}"));
                    let error = match (self.unmet(&given), stalled) {
                        (Some(unmet), Some(stalled)) => format!("{unmet}; {stalled}"),
                        (Some(error), None) | (None, Some(error)) => error,
                        (None, None) if rounds == 1 => format!("`{until}` was not met in 1 round"),
                        (None, None) => format!("`{until}` was not met in {rounds} rounds"),
                    };
                    given = given.failed(error);
                }
            }
            _ => {}
        }
        let given = self.expected(given);
        Ok((miss.unwrap_or_else(|| given.outcome()), given))
    }

    /// How the round missed `until`, if it did. One that stalled gets the reason as its `stalled`.
    fn judge_round(
        &self,
        until: Option<&Template>,
        stalled: Option<&Template>,
        given: &mut Given,
    ) -> Result<Option<Outcome>, TemplateError> {
        if until.map_or(Ok(false), |until| self.evaluator.holds(until, &self.scope))? {
            return Ok(None);
        }
        let Some(stalled) = stalled else { return Ok(Some(Outcome::Missed)) };
        let reason = match self.evaluator.value(stalled, &self.scope)? {
            value if !data(&value).is_true() => return Ok(Some(Outcome::Missed)),
            Value::String(reason) => reason,
            _ => format!("`{}`", stalled.source()),
        };
        given.fields.insert("stalled".to_owned(), reason.into());
        Ok(Some(Outcome::Stalled))
    }

    fn conclude(&self, workflow: &Workflow) -> Given {
        let result = workflow
            .result
            .as_ref()
            .map(|result| self.evaluator.value(result, &self.scope))
            .transpose();
        let report = workflow
            .report
            .as_ref()
            .map(|report| self.evaluator.text(report, &self.scope))
            .transpose();
        let error = [result.as_ref().err(), report.as_ref().err()]
            .into_iter()
            .flatten()
            .next()
            .map(TemplateError::to_string);
        let mut given = match (result.unwrap_or_default(), self.node.parent) {
            (result, None) => Given::done([("result", result)].into_iter().collect()),
            (Some(result), Some(_)) => Given::done(result),
            (None, Some(_)) => Given::done(Map::new().into()),
        };
        given.fields.entry("report").or_insert(report.unwrap_or_default().into());
        error.into_iter().fold(given, Given::failed)
    }

    /// How the block ends, and why, if a halt or one of its parts spoils it.
    fn trouble<V: Values>(&self, values: &V) -> Result<Option<(Status, String)>, V::Error> {
        if let Some(reason) = self.work.halt {
            return Ok(Some((Status::Failed, text_of(values.get(reason)?.json.clone()))));
        }
        let parts = &self.work.parts;
        let failed: Vec<&Part> =
            parts.iter().filter(|part| part.failed && part.seen.status == Status::Failed).collect();
        let cut_short = parts.iter().any(|part| part.seen.status == Status::Cancelled);
        let is_root = self.node.parent.is_none();
        let cause = failed.first().copied().or(parts.iter().find(|part| part.failed));
        let Some(cause) = cause else { return Ok(None) };
        let error = text_of(stored(self.program, cause, values)?.json["error"].clone());
        let mut error = if error.starts_with(&*cause.step) {
            error
        } else {
            format!("{}: {error}", cause.step)
        };
        if failed.len() > 1 {
            error.push_str(&format!("\n({} steps failed here)", failed.len()));
        }
        Ok(Some((if cut_short && !is_root { Status::Cancelled } else { Status::Failed }, error)))
    }
}
