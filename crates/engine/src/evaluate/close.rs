//! Leaving a block: its value, and whether it succeeded.

use serde_json::{Map, Value, json};

use super::{Given, Step, Values, keyed, stored};
use crate::core::{Outcome, Part, Status};
use crate::program::{Closing, Kind, Workflow};
use crate::template::{TemplateError, text_of};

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
        given.diff = diff;
        // What went wrong inside comes before a template that then could not be rendered.
        if let Some((status, error)) = self.trouble(values)? {
            (given.status, given.error) = (status, Some(error));
        }
        let mut missed = false;
        match &self.node.kind {
            Kind::Block(block) if given.status == Status::Done => {
                if let Closing::Round { until, .. } = &block.closing {
                    match until
                        .as_ref()
                        .map_or(Ok(false), |until| self.evaluator.holds(until, &self.scope))
                    {
                        Ok(met) => missed = !met,
                        Err(error) => given = given.failed(error),
                    }
                }
            }
            Kind::Loop { body, .. } if self.work.missed => {
                if let Some(until) = self.program[*body].until() {
                    let rounds = if parts.len() == 1 {
                        "1 round".to_owned()
                    } else {
                        format!("{} rounds", parts.len())
                    };
                    given = given.failed(format!("`{}` was not met in {rounds}", until.source()));
                }
            }
            _ => {}
        }
        let given = self.expected(given);
        Ok((if missed { Outcome::Missed } else { given.outcome() }, given))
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
