//! What a journal's entries add up to. The driver and `show` both derive their state from this.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use kapell_agents::{Event, Usage};
use kapell_engine::Hash;
use kapell_engine::core::{Key, Phase, Records};

use super::{Driving, Effects, Entry, Logged, Manifest, Pause, Recorded, RunStatus, Session};
use crate::question::{Answer, Question};
use crate::trees::Heads;

#[derive(Default)]
pub struct History {
    pub began: Option<(Timestamp, Manifest)>,
    /// The latest driver's.
    pub driving: Option<Driving>,
    pub records: Records,
    /// With their order.
    effects: BTreeMap<Key, (u64, Effects)>,
    entries: u64,
    pub errors: BTreeMap<Arc<str>, String>,
    pub times: BTreeMap<Arc<str>, StepTimes>,
    /// Everything that was spent, on forgotten work too.
    pub usage: Usage,
    pub usage_by_step: BTreeMap<Arc<str>, Usage>,
    /// The model of each agent step's last turn.
    pub models: BTreeMap<Arc<str>, String>,
    pub questions: BTreeMap<Arc<str>, Question>,
    /// Each is used once.
    pub answers: BTreeMap<Arc<str>, Answer>,
    /// Each start of a `host` command, by its step.
    acts: BTreeMap<Arc<str>, Vec<Act>>,
    pub pauses: Vec<Pause>,
    /// How the latest driver left, unless it is still there or was killed.
    pub end: Option<End>,
}

struct Act {
    sha256: Option<Hash>,
    /// No record stands for it: its driver left first, or a resume gave the record up.
    is_lost: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct StepTimes {
    pub started: Timestamp,
    pub finished: Option<Timestamp>,
}

#[derive(Debug, Clone)]
pub struct End {
    pub at: Timestamp,
    pub status: RunStatus,
    pub message: Option<String>,
    pub value: Option<Hash>,
}

impl History {
    pub fn add(&mut self, Logged { at, entry }: &Logged) {
        self.entries += 1;
        match entry {
            Entry::Began(manifest) => self.began = Some((*at, Manifest::clone(manifest))),
            Entry::Reloaded { workflow, inputs } => {
                if let Some((_, manifest)) = &mut self.began {
                    (manifest.workflow, manifest.inputs) = (workflow.clone(), inputs.clone());
                }
            }
            Entry::Driving(driving) => {
                (self.driving, self.end) = (Some(Driving::clone(driving)), None);
                self.pauses.clear();
                for (step, acts) in &mut self.acts {
                    let key = Key { step: step.clone(), phase: Phase::Enter };
                    let is_lost = !self.records.contains_key(&key);
                    acts.iter_mut().for_each(|act| act.is_lost |= is_lost);
                }
                self.times.retain(|_, times| times.finished.is_some());
            }
            Entry::Started { step, .. } => {
                _ = self.times.insert(step.clone(), StepTimes { started: *at, finished: None })
            }
            Entry::Agent { step, detail: Event::Usage(usage) } => {
                self.usage += *usage;
                *self.usage_by_step.entry(step.clone()).or_default() += *usage;
            }
            Entry::Agent { step, detail: Event::Started { model } } if !model.is_empty() => {
                self.models.insert(step.clone(), model.clone());
            }
            Entry::Acting { step, sha256 } => {
                self.acts
                    .entry(step.clone())
                    .or_default()
                    .push(Act { sha256: *sha256, is_lost: false });
                self.answers.remove(step);
                self.questions.remove(step);
            }
            Entry::Asked(question) => {
                self.answers.remove(&question.step);
                self.questions.insert(question.step.clone(), question.clone());
            }
            Entry::Answered(answer) => {
                self.questions.remove(&answer.step);
                self.answers.insert(answer.step.clone(), answer.clone());
            }
            Entry::Paused(pause) => self.pauses.push(pause.clone()),
            Entry::Recorded(recorded) => self.record(*at, recorded),
            Entry::Forgot { keys } => keys.iter().for_each(|key| self.forget(key)),
            Entry::Ended { status, message, value } => {
                self.end =
                    Some(End { at: *at, status: *status, message: message.clone(), value: *value });
                self.questions.retain(|_, _| !status.is_over());
            }
            Entry::Prompted { .. }
            | Entry::Printed { .. }
            | Entry::Agent { .. }
            | Entry::Notice { .. } => {}
        }
    }

    fn record(&mut self, at: Timestamp, Recorded { key, record, error, effects }: &Recorded) {
        self.records.insert(key.clone(), record.clone());
        self.effects.extend(
            effects.as_deref().map(|effects| (key.clone(), (self.entries, effects.clone()))),
        );
        self.errors.extend(error.clone().map(|error| (key.step.clone(), error)));
        self.answers.remove(&key.step);
        self.questions.remove(&key.step);
        if let Some(times) = self.times.get_mut(&key.step).filter(|_| key.phase == Phase::Enter) {
            times.finished = Some(at);
        }
    }

    fn forget(&mut self, key: &Key) {
        self.records.remove(key);
        self.effects.remove(key);
        self.errors.remove(&key.step);
        self.times.remove(&key.step);
        self.acts.get_mut(&key.step).into_iter().flatten().for_each(|act| act.is_lost = true);
    }

    /// How often this step, or this same command under another name, has been started in vain.
    pub fn earlier_acts(&self, step: &str, sha256: Hash) -> usize {
        let acts = self.acts.iter().flat_map(|(by, acts)| acts.iter().map(move |act| (by, act)));
        acts.filter(|(by, act)| ***by == *step || act.is_lost && act.sha256 == Some(sha256)).count()
    }

    /// The effects that still count, oldest first.
    pub fn effects(&self) -> Vec<(&Key, &Effects)> {
        let mut effects: Vec<_> = self.effects.iter().collect();
        effects.sort_by_key(|(_, (order, _))| *order);
        effects.into_iter().map(|(key, (_, effects))| (key, effects)).collect()
    }

    /// Where the run's main line of commits stands.
    pub fn heads(&self) -> Heads {
        let changes = self.effects().into_iter().filter_map(|(_, effects)| effects.change.as_ref());
        changes
            .rev()
            .find(|change| change.lane.is_empty())
            .map(|change| change.after.clone())
            .unwrap_or_default()
    }

    pub fn sessions(&self) -> BTreeMap<String, Session> {
        let inherited = self.began.iter().flat_map(|(_, manifest)| &manifest.sessions);
        let own = self.effects().into_iter().filter_map(|(_, effects)| effects.session.as_ref());
        inherited.chain(own).map(|session| (session.name.clone(), session.clone())).collect()
    }
}
