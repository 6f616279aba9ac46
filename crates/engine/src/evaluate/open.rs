//! Entering a block: its items, its bound or its inputs.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::Step;
use crate::compile::cycles;
use crate::core::{Item, Outcome};
use crate::limits::{MOST_ITEMS, MOST_KEY_BYTES, MOST_ROUNDS};
use crate::problem::unknown;
use crate::program::{Each, Kind};
use crate::shape::brief;
use crate::template::{Binding, Template, data};

type Opening = Result<(Outcome, Option<Value>), Box<dyn std::error::Error>>;

pub(crate) fn too_many_rounds() -> String {
    format!("a `loop` has at most {MOST_ROUNDS} rounds; use `each` to go through a list")
}

impl Step<'_> {
    /// The outcome and the value to record. The root has none to make: its inputs come with the run.
    pub fn open(&self) -> Opening {
        match &self.node.kind {
            Kind::Each(each) => self.open_each(each),
            Kind::Loop { bound, .. } => {
                let bound = self.count("loop", bound)?;
                if bound > MOST_ROUNDS {
                    return Err(too_many_rounds().into());
                }
                Ok((Outcome::Rounds { bound, allowed: bound }, None))
            }
            Kind::Block(_) | Kind::Action(_) => {
                let Some((workflow, with)) = self
                    .node
                    .workflow()
                    .and_then(|workflow| Some((workflow, workflow.with.as_ref()?)))
                else {
                    return Ok((Outcome::Opened, None));
                };
                let given = serde_json::from_value(self.evaluator.value(with, &self.scope)?)?;
                Ok((Outcome::Opened, Some(workflow.inputs.complete(given)?)))
            }
        }
    }

    fn count(&self, key: &str, template: &Template) -> Result<u32, Box<dyn std::error::Error>> {
        let value = self.evaluator.value(template, &self.scope)?;
        let count =
            value.as_u64().and_then(|count| u32::try_from(count).ok()).filter(|count| *count > 0);
        Ok(count.ok_or_else(|| {
            format!("`{key}` must be a whole number of at least 1, not {}", brief(&value))
        })?)
    }

    fn open_each(&self, each: &Each) -> Opening {
        let list = match self.evaluator.value(&each.list, &self.scope)? {
            Value::Array(list) if list.len() <= MOST_ITEMS => list,
            Value::Array(list) => {
                return Err(format!(
                    "`each` takes at most {MOST_ITEMS} items, not {}; group them with `| batch(N)`",
                    list.len()
                )
                .into());
            }
            // The list of a step that was skipped.
            Value::Null => Vec::new(),
            value => return Err(format!("`each` needs a list, not {}", brief(&value)).into()),
        };
        let mut scope = self.scope.clone();
        let mut positions: BTreeMap<Arc<str>, usize> = BTreeMap::new();
        let mut named = Vec::with_capacity(list.len());
        for (position, item) in list.iter().enumerate() {
            let Some(key) = &each.key else {
                named.push((Arc::from(position.to_string()), Vec::new()));
                continue;
            };
            scope.insert(Binding::Item(self.work.node), data(item));
            let key: Arc<str> = self.evaluator.text(key, &scope)?.into();
            if key.is_empty() || key.len() > MOST_KEY_BYTES {
                return Err(format!(
                    "the key of {} must have 1 to {MOST_KEY_BYTES} bytes",
                    brief(item)
                )
                .into());
            }
            if positions.insert(key.clone(), position).is_some() {
                return Err(format!("two items have the key `{key}`; keys must differ").into());
            }
            let after =
                each.after.as_ref().map(|after| self.evaluator.words(after, &scope)).transpose()?;
            named.push((key, after.unwrap_or_default()));
        }
        let mut graph = Vec::with_capacity(named.len());
        for (key, after) in &named {
            let find = |other: &String| {
                positions.get(&**other).copied().ok_or_else(|| {
                    format!(
                        "item `{key}` waits for an {}",
                        unknown("item", other, positions.keys())
                    )
                })
            };
            graph.push(after.iter().map(find).collect::<Result<Vec<_>, _>>()?);
        }
        if let Some(cycle) = cycles(&graph).first() {
            let keys: Vec<&str> =
                cycle.iter().chain(&cycle[..1]).map(|position| &*named[*position].0).collect();
            return Err(format!("these items wait for each other: {}", keys.join(" -> ")).into());
        }
        let items =
            named.into_iter().zip(graph).map(|((key, _), after)| Item { key, after }).collect();
        let jobs = each.jobs.as_ref().map(|jobs| self.count("jobs", jobs)).transpose()?;
        Ok((Outcome::Items { items, jobs }, Some(Value::Array(list))))
    }
}
