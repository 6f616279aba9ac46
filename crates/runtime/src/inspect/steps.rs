//! Where each step of a run stands, and what it waits for.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use kapell_agents::Usage;
use kapell_engine::Program;
use kapell_engine::core::{Key, Outcome, Phase, Seen, State, Status};
use kapell_engine::program::NodeId;
use serde::Serialize;

use crate::Error;
use crate::journal::{History, RunStatus};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct StepView {
    pub step: Arc<str>,
    pub kind: &'static str,
    /// How many blocks lie around it.
    pub depth: usize,
    /// The block around it; "" is the run.
    pub parent: Arc<str>,
    pub waits_for: Vec<Arc<str>>,
    pub status: Progress,
    pub started: Option<Timestamp>,
    pub seconds: Option<f64>,
    pub usage: Option<Usage>,
    pub model: Option<String>,
    pub error: Option<String>,
    #[serde(skip)]
    pub value: Option<kapell_engine::Hash>,
    #[serde(skip)]
    pub node: NodeId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Progress {
    Pending,
    Running,
    Waiting,
    #[serde(untagged)]
    Finished(Status),
}

impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Every step that exists so far, in file order.
pub fn steps(
    program: &Arc<Program>,
    history: &History,
    run: RunStatus,
) -> Result<Vec<StepView>, Error> {
    let state = State::restore(program.clone(), 1, history.records.clone())?.state;
    let steps = state.steps();
    let tree = Tree::of(program, &steps);
    let statuses = tree.statuses(history, run);
    let views = steps.iter().enumerate().skip(1).map(|(index, (step, node, seen))| {
        let (times, status) = (history.times.get(step), statuses[index]);
        let until = times
            .and_then(|times| times.finished)
            .or((status == Progress::Running).then(Timestamp::now));
        StepView {
            step: step.clone(),
            kind: program[*node].keyword(),
            depth: program.lineage(*node).count() - 2,
            parent: steps[tree.places[index].0].0.clone(),
            waits_for: tree.waits(index, history).map(|on| steps[on].0.clone()).collect(),
            status,
            started: times.map(|times| times.started),
            seconds: times
                .zip(until)
                .map(|(times, until)| until.duration_since(times.started).as_secs_f64()),
            usage: history.usage_by_step.get(step).copied(),
            model: history.models.get(step).cloned(),
            error: history.errors.get(step).cloned(),
            value: seen.and_then(|seen| seen.value),
            node: *node,
        }
    });
    Ok(views.collect())
}

/// How the steps of [`State::steps`] lie in each other. A step is named by its index there.
struct Tree<'a> {
    program: &'a Program,
    steps: &'a [(Arc<str>, NodeId, Option<Seen>)],
    /// Each step's block, and its position in it.
    places: Vec<(usize, usize)>,
    children: Vec<Vec<usize>>,
}

impl<'a> Tree<'a> {
    fn of(program: &'a Program, steps: &'a [(Arc<str>, NodeId, Option<Seen>)]) -> Self {
        let mut children = vec![Vec::new(); steps.len()];
        // A block comes before its steps, so the latest step of a node is the one around us.
        let mut latest = BTreeMap::new();
        let places = steps.iter().enumerate().map(|(index, (_, node, _))| {
            latest.insert(*node, index);
            let Some(&block) = program[*node].parent.and_then(|block| latest.get(&block)) else {
                return (0, 0);
            };
            children[block].push(index);
            (block, children[block].len() - 1)
        });
        let places = places.collect();
        Self { program, steps, places, children }
    }

    /// A block stands as its steps do. One that is open, but whose turn has not come, is pending.
    fn statuses(&self, history: &History, run: RunStatus) -> Vec<Progress> {
        let is_live = run == RunStatus::Running;
        let mut statuses = vec![Progress::Pending; self.steps.len()];
        for (index, (step, _, seen)) in self.steps.iter().enumerate().rev() {
            let inside = || self.children[index].iter().map(|child| statuses[*child]);
            let waits = history.questions.contains_key(step)
                || history.pauses.iter().any(|pause| pause.step == *step)
                || inside().any(|status| status == Progress::Waiting);
            let has_begun = history.times.contains_key(step)
                || inside().any(|status| status != Progress::Pending);
            statuses[index] = match seen {
                Some(seen) => Progress::Finished(seen.status),
                None if waits && !inside().any(|status| status == Progress::Running) => {
                    Progress::Waiting
                }
                None if is_live && has_begun => Progress::Running,
                None => Progress::Pending,
            };
        }
        statuses
    }

    fn waits(&self, index: usize, history: &History) -> impl Iterator<Item = usize> {
        let (block, position) = self.places[index];
        let key = Key { step: self.steps[block].0.clone(), phase: Phase::Enter };
        let repeats = match history.records.get(&key).map(|record| &record.outcome) {
            Some(Outcome::Items { items, .. }) => {
                items.get(position).map(|item| item.after.clone()).unwrap_or_default()
            }
            Some(Outcome::Rounds { .. }) => position.checked_sub(1).into_iter().collect(),
            _ => Vec::new(),
        };
        let named = self.program[self.steps[index].1].waits.iter().filter_map(move |wait| {
            let on = &self.program[wait.on];
            let mut around = std::iter::successors(Some(block), |&block| {
                (block != 0).then(|| self.places[block].0)
            });
            let block = around.find(|&block| Some(self.steps[block].1) == on.parent)?;
            self.children[block].get(on.position).copied()
        });
        let repeats = repeats.into_iter();
        repeats.filter_map(move |other| self.children[block].get(other).copied()).chain(named)
    }
}
