//! Taking a run up again: with new options, a new try at what failed, or an edited workflow.

use kapell_engine::core::{Amendment, Key, Outcome, Phase, Record, is_within};
use serde_json::Map;

use super::{Needs, Run};
use crate::Error;
use crate::catalog::{Finder, Loaded};
use crate::folder::RunFolder;
use crate::inspect::Inspection;
use crate::journal::{Change, Effects, Entry, Recorded, RunStatus};
use crate::options::Options;

#[derive(Default)]
pub struct Resume {
    pub options: Options,
    /// Try again what failed, if the run had come to its end. A run that was cut short only goes on.
    pub retry: bool,
    /// Read the workflow again.
    pub reload: bool,
    /// Do this step again, and what waits for it.
    pub from: Option<String>,
}

impl Run {
    /// Logs it all for one commit, so that a crash leaves either the old run or the amended one.
    pub fn amend(&mut self, resume: Resume) -> Result<(), Error> {
        if resume.options.git_ref.is_some() && resume.options.git_ref != self.options.git_ref {
            return Err(Error::Input(
                "a run keeps the files that it began with; start a new one to use another --ref"
                    .to_owned(),
            ));
        }
        let earlier =
            self.book.open().history.driving.as_ref().and_then(|it| it.default_backend.clone());
        // A move to a back end that is not ready would only strand the run there.
        let moves = resume.options.backend.is_some() && resume.options.backend != earlier;
        if moves {
            // It was a model of the earlier back end.
            self.options.model = None;
        }
        self.options = resume.options.over(std::mem::take(&mut self.options));
        let was_over = self.ending().is_some_and(RunStatus::is_over);
        let state = self.restore()?.state;
        let mut amendments = Vec::new();
        if resume.reload || resume.from.is_some() || resume.retry && was_over {
            amendments.extend(state.retry());
            amendments.extend(self.conflicted_items(&amendments));
        }
        if let Some(step) = &resume.from {
            let steps = self
                .program
                .nodes()
                .filter(|(_, node)| !node.id.is_empty())
                .map(|(node, _)| self.program.path(node));
            amendments.extend(
                state
                    .redo(step)
                    .ok_or_else(|| Error::Input(kapell_engine::unknown("step", step, steps)))?,
            );
        }
        let finder = Finder { folders: &self.manifest.folders, library: &self.machine.library };
        if resume.reload {
            let edited = finder.compile(
                finder.read(&self.manifest.workflow.root.path, true).map_err(Error::Input)?,
                Vec::new(),
            )?;
            amendments.extend(state.reload(&edited.program));
            amendments.extend(self.adopt(edited)?);
        } else if resume.retry && finder.has_changed(&self.manifest.workflow) {
            let text = "the workflow has been edited since the run began; this uses the stored one, and `resume --reload` uses the edit".to_owned();
            self.book.log(Entry::Notice { step: "".into(), text });
        }
        let driving = Needs::of(&self.program, &self.manifest.inputs, &self.options).survey(
            &self.machine,
            &self.options,
            earlier.as_deref(),
            moves,
        )?;
        self.log_amendments(amendments);
        self.book.log(Entry::Driving(Box::new(driving)));
        self.restore().map(drop)
    }

    /// Makes a run that has just begun, and that continues `earlier`, start from that run's changes.
    pub fn build_on(&self, earlier: &RunFolder) -> Result<(), Error> {
        let after = Inspection::open(earlier)?.history.heads();
        super::open_trees(&self.machine, &self.folder, &self.manifest, &self.options)?
            .hold(&after)?;
        let change = Some(Change { lane: "".into(), before: Default::default(), after });
        let mut book = self.book.open();
        let value = Some(book.journal.put(&self.manifest.inputs));
        book.log(Entry::Recorded(Box::new(Recorded {
            key: Key { step: "".into(), phase: Phase::Enter },
            record: Record { outcome: Outcome::Opened, value },
            error: None,
            effects: Some(Box::new(Effects { change, ..Effects::default() })),
        })));
        Ok(book.commit()?)
    }

    /// An item whose merge conflicted would only conflict again, so all of its work is given up.
    fn conflicted_items(&self, retried: &[Amendment]) -> Vec<Amendment> {
        let book = self.book.open();
        let conflicted = book.history.effects().into_iter().filter(|(key, effects)| {
            effects.conflicted && retried.contains(&Amendment::Forget(Key::clone(key)))
        });
        let inside = |item: &Key| {
            let is_inside = |key: &&Key| is_within(&key.step, &item.step);
            book.history
                .records
                .keys()
                .filter(is_inside)
                .cloned()
                .map(Amendment::Forget)
                .collect::<Vec<_>>()
        };
        conflicted.flat_map(|(item, _)| inside(item)).collect()
    }

    /// Goes on with the edited workflow. Inputs keep their values, and new ones take their defaults.
    fn adopt(&mut self, edited: Loaded) -> Result<Option<Amendment>, Error> {
        let mut given: Map<_, _> = self.manifest.inputs.as_object().cloned().unwrap_or_default();
        given.retain(|name, _| edited.program.inputs().get(name).is_ok());
        let inputs = edited.program.inputs().complete(given).map_err(|fault| {
            Error::Input(format!("{fault}; give it a default, or start a new run"))
        })?;
        let mut book = self.book.open();
        let record = Record { outcome: Outcome::Opened, value: Some(book.journal.put(&inputs)) };
        book.log(Entry::Reloaded { workflow: edited.bundle.clone(), inputs: inputs.clone() });
        (self.program, self.manifest.workflow, self.manifest.inputs) =
            (edited.program, edited.bundle, inputs);
        Ok(Some(Amendment::Replace(Key { step: "".into(), phase: Phase::Enter }, record)))
    }

    fn log_amendments(&self, amendments: Vec<Amendment>) {
        let mut book = self.book.open();
        let mut keys = std::collections::BTreeSet::new();
        for amendment in amendments {
            match amendment {
                Amendment::Forget(key) if book.history.records.contains_key(&key) => {
                    _ = keys.insert(key)
                }
                Amendment::Forget(_) => {}
                Amendment::Replace(key, record) => book.log(Entry::Recorded(Box::new(Recorded {
                    key,
                    record,
                    error: None,
                    effects: None,
                }))),
            }
        }
        if !keys.is_empty() {
            book.log(Entry::Forgot { keys: keys.into_iter().collect() });
        }
    }
}
