//! Lines of commits. A run has one, and each item that writes forks its own and merges it back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kapell_base::lock;
use kapell_engine::core::{Outcome, Record};
use kapell_engine::evaluate::Given;

use super::{Break, Job};
use crate::journal::{Effects, History};
use crate::trees::{self, Heads};

#[derive(Default)]
pub struct Lanes {
    heads: BTreeMap<Arc<str>, Heads>,
    /// Where each step that changed something began, and its turn among them.
    starts: BTreeMap<Arc<str>, (usize, Heads)>,
    pub(super) frozen: BTreeSet<String>,
}

impl Lanes {
    pub fn of(history: &History) -> Self {
        let mut lanes = Self::default();
        history.effects().into_iter().for_each(|(key, effects)| lanes.note(&key.step, effects));
        lanes
    }

    fn note(&mut self, step: &Arc<str>, effects: &Effects) {
        if let Some(change) = &effects.change {
            self.heads.insert(change.lane.clone(), change.after.clone());
            self.starts.insert(step.clone(), (self.starts.len(), change.before.clone()));
        }
        self.frozen.retain(|path| !effects.thawed.contains(path));
        self.frozen.extend(effects.frozen.iter().cloned());
    }

    /// A lane forks when it is first used, so an item sees all that had merged by then.
    fn heads(&mut self, lanes: &[Arc<str>]) -> Heads {
        let main = self.heads.get("").cloned().unwrap_or_default();
        lanes
            .iter()
            .fold(main, |outer, lane| self.heads.entry(lane.clone()).or_insert(outer).clone())
    }
}

fn innermost(lanes: &[Arc<str>]) -> Arc<str> {
    lanes.last().cloned().unwrap_or_default()
}

impl Job<'_> {
    pub(super) fn lane(&self) -> Arc<str> {
        innermost(&self.step.work.lanes)
    }

    pub(super) fn heads(&self) -> Heads {
        lock(&self.executor.lanes).heads(&self.step.work.lanes)
    }

    /// Where the lane stood before the first change inside this block.
    pub(super) fn start_of_parts(&self) -> Option<Heads> {
        let lanes = lock(&self.executor.lanes);
        let starts = self.step.work.parts.iter().filter_map(|part| lanes.starts.get(&part.step));
        starts.min_by_key(|(turn, _)| *turn).map(|(_, before)| before.clone())
    }

    /// For a loop with `undo`: takes back all that a round did if it missed, and gives the span that stays.
    pub(super) fn end_round(
        &self,
        outcome: &Outcome,
        span: Option<(Heads, Heads)>,
    ) -> Result<Option<(Heads, Heads)>, Break> {
        let (trees, name, missed) = (&self.executor.trees, self.name(), *outcome != Outcome::Done);
        // A round is not entered, so it begins when its loop does, or when the one before it ends.
        let of_loop = name.rsplit_once('[').map_or(&*name, |(of_loop, _)| of_loop);
        if missed {
            trees.take_back(&self.lane(), of_loop)?;
        }
        trees.begin(of_loop)?;
        match span {
            Some((before, after)) if missed => {
                trees.put_aside(&before, &after, &name)?;
                Ok(Some((before.clone(), before)))
            }
            span => Ok(span),
        }
    }

    /// Moves the lane over `span`, or merges it if this is the item that owns it, and records the work.
    pub(super) fn settle(
        &self,
        mut outcome: Outcome,
        mut given: Given,
        span: Option<(Heads, Heads)>,
        mut effects: Effects,
    ) -> Result<Record, Break> {
        let (name, work) = (self.name(), self.step.work);
        let owned = work.lanes.split_last().filter(|(lane, _)| **lane == name);
        if owned.is_some() {
            self.executor.trees.release(&name);
        }
        // Held until the record is written: the journal's order must be the order of the merges.
        let mut lanes = lock(&self.executor.lanes);
        let change = |lane, before, after| Some(crate::journal::Change { lane, before, after });
        match (span, owned) {
            (Some((before, after)), None) => effects.change = change(self.lane(), before, after),
            (Some((base, theirs)), Some((_, outer))) if outcome == Outcome::Done => {
                let ours = lanes.heads(outer);
                match self.executor.trees.merge(&base, &ours, &theirs, &name) {
                    Ok(merged) => effects.change = change(innermost(outer), ours, merged),
                    Err(conflict @ trees::Error::Conflict { .. }) => {
                        given = given.failed(format!(
                            "{conflict}; `kapell resume` does this item again on top of the others"
                        ));
                        (outcome, effects.conflicted) = (Outcome::Failed, true);
                    }
                    Err(error) => return Err(error.into()),
                }
            }
            _ => {}
        }
        if outcome != Outcome::Done {
            effects.frozen.clear();
        }
        lanes.note(&name, &effects);
        self.executor.sessions.note(&effects);
        let error = given.error.clone();
        Ok(self.record(outcome, Some(given.into_value()), error, effects))
    }
}
