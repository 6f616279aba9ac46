//! A run that this process holds the lock of: begun or reopened, perhaps amended, then driven.

mod afar;
mod amend;
mod preflight;

use std::cell::LazyCell;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use kapell_engine::Program;
use kapell_engine::core::{Ending, Restored, State};
use kapell_engine::evaluate::Values;
use kapell_engine::evaluate::reachable;
use kapell_engine::program::Kind;
use kapell_engine::template::{Evaluator, Template, text_of};
use kapell_sandbox::{Confinement, Launcher};
use serde_json::{Map, Value};

pub use afar::{Footing, Leave};
pub use amend::Resume;
pub use preflight::Needs;

use crate::book::Book;
use crate::catalog::{Finder, Folders, Loaded};
use crate::driver::{CANCELLED, Core, Driver, Remote, Rest};
use crate::error::{Error, at};
use crate::execute::{Executor, Lanes, Sessions, conversation_folder};
use crate::folder::{Lock, RunFolder, Summary};
use crate::inspect::{Conclusion, Inspection, StepView};
use crate::journal::{Entry, History, Journal, Logged, Manifest, RunStatus};
use crate::machine::Machine;
use crate::options::Options;
use crate::replica::Replica;
use crate::trees::{self, Layout, Trees};

/// How many steps run at a time, unless `--jobs` or an `each` asks for more.
const JOBS: u32 = 8;

pub struct Begin {
    pub workflow: Loaded,
    pub inputs: Map<String, Value>,
    pub folders: Folders,
    pub layout: Layout,
    pub options: Options,
    /// An earlier run, whose conversations and snapshots this one takes over.
    pub continues: Option<RunFolder>,
}

pub struct Run {
    machine: Arc<Machine>,
    pub folder: RunFolder,
    book: Arc<Book>,
    started: jiff::Timestamp,
    manifest: Manifest,
    program: Arc<Program>,
    options: Options,
    _lock: Lock,
}

impl Run {
    /// Checks all that can be checked, and puts the run on record. After an error, nothing of it is left.
    pub fn begin(machine: Arc<Machine>, begin: Begin) -> Result<Self, Error> {
        let Begin { workflow, inputs, folders, layout, options, continues } = begin;
        let inputs = workflow.program.inputs().complete(inputs).map_err(Error::Input)?;
        let needs = Needs::of(&workflow.program, &inputs, &options);
        let driving = needs.verify(&machine, &options)?;
        let name = workflow.program.name.clone();
        let mut manifest = Manifest {
            name,
            workflow: workflow.bundle,
            inputs,
            folders,
            layout,
            sessions: Vec::new(),
        };
        let folder = RunFolder::create(&machine.home)?;
        let prepared = folder.lock().and_then(|lock| {
            let trees = open_trees(&machine, &folder, &manifest, &options)?;
            if let Some(earlier) = &continues {
                manifest.sessions = take_over(earlier, &folder, &trees)?;
            }
            if let Some(cluster) = &machine.cluster {
                trees.pin_for_workers(needs.snapshot)?;
                Replica::open(&**cluster, &folder)?.save()?;
            } else if needs.snapshot || options.git_ref.is_some() {
                trees.pin_all()?;
            }
            let book =
                Book::new(Journal::create(&folder.path)?, History::default(), machine.crash_at);
            book.log(Entry::Began(Box::new(manifest.clone())));
            book.log(Entry::Driving(Box::new(driving)));
            let started = book.open().history.began.as_ref().map(|(at, _)| *at).unwrap_or_default();
            let run = Self {
                machine: machine.clone(),
                folder: folder.clone(),
                book: Arc::new(book),
                started,
                manifest,
                program: workflow.program,
                options,
                _lock: lock,
            };
            run.write_summary(RunStatus::Running)?;
            run.book.open().commit()?;
            Ok(run)
        });
        prepared.inspect_err(|_| drop(crate::gc::remove(&machine.home, &folder)))
    }

    pub fn open(machine: Arc<Machine>, folder: RunFolder) -> Result<Self, Error> {
        let lock = folder.lock()?;
        let (journal, history, repair) = Journal::open(&folder.path)?;
        let (started, manifest) =
            history.began.clone().ok_or_else(|| Error::NeverBegan { id: folder.id.clone() })?;
        let options =
            history.driving.as_ref().map(|driving| driving.options.clone()).unwrap_or_default();
        let program = Finder { folders: &manifest.folders, library: &machine.library }
            .restore(&manifest.workflow)?
            .program;
        let book = Arc::new(Book::new(journal, history, machine.crash_at));
        if let Some(text) = repair {
            book.log(Entry::Notice { step: "".into(), text });
        }
        Ok(Self { machine, folder, book, started, manifest, program, options, _lock: lock })
    }

    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    /// How its last driver left it, unless that one was killed.
    pub fn ending(&self) -> Option<RunStatus> {
        self.book.open().history.end.as_ref().map(|end| end.status)
    }

    pub fn steps(&self) -> Result<Vec<StepView>, Error> {
        crate::inspect::steps(&self.program, &self.book.open().history, RunStatus::Interrupted)
    }

    /// The steps that have a `description` and that the inputs do not rule out, in file order:
    /// each one's path without keys, and that text.
    pub fn described_steps(&self) -> Vec<(String, String)> {
        let mut described = Vec::new();
        let reached = LazyCell::new(|| reachable(&self.program, &self.manifest.inputs));
        let mut open = vec![Program::ROOT];
        while let Some(id) = open.pop() {
            let node = &self.program[id];
            let text = node.description.clone().filter(|_| !node.id.is_empty());
            let text = text.filter(|_| reached.contains(&id));
            described.extend(text.map(|text| (self.program.path(id), text)));
            open.extend(node.children().iter().rev());
        }
        described
    }

    /// Makes what has been logged durable, and leaves the run for another process to drive.
    pub fn hand_over(self) -> Result<(), Error> {
        Ok(self.book.open().commit()?)
    }

    /// Goes on until the run ends, waits or is interrupted. `observer` sees each entry once it is durable.
    pub fn drive(
        self,
        interrupted: Arc<AtomicBool>,
        observer: &mut dyn FnMut(&Logged),
    ) -> Result<Conclusion, Error> {
        match self.machine.cluster.clone() {
            Some(cluster) => self.send_and_follow(&*cluster, &interrupted, observer),
            None => self.drive_with(None, interrupted, observer),
        }
    }

    fn drive_with(
        self,
        remote: Option<Arc<dyn Remote>>,
        interrupted: Arc<AtomicBool>,
        observer: &mut dyn FnMut(&Logged),
    ) -> Result<Conclusion, Error> {
        let processes = self.folder.process_lock()?;
        let (core, commands) = match remote.clone() {
            Some(remote) => Core::there(remote)?,
            None => self.restore().map(|it| (Core::Here(Box::new(it.state)), it.commands))?,
        };
        let executor = Arc::new(self.executor(processes, remote)?);
        self.write_summary(RunStatus::Running)?;
        let rest = Driver::new(executor.clone(), core, self.jobs(), interrupted, observer)
            .drive(commands)?;
        if executor.remote.is_some() && matches!(rest, Rest::Interrupted) {
            // It is this worker that was interrupted, and not the run.
            return Err(Error::Overtaken { id: self.folder.id });
        }

        let (status, message, value) = self.judge(&rest)?;
        let mut book = self.book.open();
        book.log(Entry::Ended { status, message, value });
        book.commit()?;
        std::mem::take(&mut book.news).iter().for_each(observer);
        drop(book);
        self.write_summary(status)?;
        if status == RunStatus::Done {
            executor.trees.remove_worktrees()?;
        }
        let value = value.map(|value| self.book.get(value)).transpose()?;
        Ok(Conclusion::of(
            &self.folder,
            &self.book.open().history,
            status,
            value.as_ref().map(|value| &value.json),
        ))
    }

    /// The core as the records leave it. Records that no longer count are given up for good.
    fn restore(&self) -> Result<Restored, Error> {
        let mut book = self.book.open();
        let restored =
            State::restore(self.program.clone(), self.jobs(), book.history.records.clone())?;
        if !restored.stale.is_empty() {
            book.log(Entry::Forgot { keys: restored.stale.clone() });
        }
        Ok(restored)
    }

    fn executor(
        &self,
        processes: std::fs::File,
        remote: Option<Arc<dyn Remote>>,
    ) -> Result<Executor, Error> {
        let book = self.book.open();
        let driving = book.history.driving.as_ref();
        // No step was expected to start a process. If one does, it must not be unconfined by accident.
        let confinement =
            driving.and_then(|driving| driving.sandbox).unwrap_or(Confinement::Bubblewrap);
        let machine = self.machine.clone();
        Ok(Executor {
            launcher: Launcher::new(
                machine.program.clone(),
                confinement,
                machine.host.clone(),
                Some(processes),
            ),
            trees: open_trees(&machine, &self.folder, &self.manifest, &self.options)?,
            backend: driving
                .and_then(|driving| driving.default_backend.clone())
                .unwrap_or_default(),
            lanes: Mutex::new(Lanes::of(&book.history)),
            sessions: Sessions::new(book.history.sessions()),
            evaluator: Evaluator::new(&self.program),
            folder: self.folder.clone(),
            started: self.started,
            manifest: self.manifest.clone(),
            program: self.program.clone(),
            options: self.options.clone(),
            book: self.book.clone(),
            machine,
            remote,
        })
    }

    fn judge(
        &self,
        rest: &Rest,
    ) -> Result<(RunStatus, Option<String>, Option<kapell_engine::Hash>), Error> {
        let error_of = |value: Option<_>| {
            value
                .map(|value| self.book.get(value).map(|value| text_of(value.json["error"].clone())))
                .transpose()
        };
        Ok(match rest {
            Rest::Waiting => (RunStatus::Waiting, None, None),
            Rest::Interrupted => (RunStatus::Interrupted, None, None),
            Rest::DiskFull => {
                let message = format!(
                    "the disk that holds {} is full; finished work is on record, so free some space and resume",
                    self.machine.home.display()
                );
                (RunStatus::Waiting, Some(message), None)
            }
            Rest::Ended(end) => {
                let (status, message) = match (end.ending, error_of(end.value)?) {
                    (Ending::Done, _) => (RunStatus::Done, None),
                    (Ending::Stopped(stop), _) => (RunStatus::Stopped, error_of(stop)?),
                    (Ending::Halted, Some(reason)) if reason.starts_with(CANCELLED) => {
                        (RunStatus::Cancelled, Some(reason))
                    }
                    (Ending::Halted | Ending::Failed, error) => (RunStatus::Failed, error),
                };
                (status, message, end.value)
            }
        })
    }

    fn jobs(&self) -> u32 {
        let asked = self.program.nodes().filter_map(|(_, node)| match &node.kind {
            Kind::Each(each) => match each.jobs.as_ref()? {
                Template::Literal(jobs) => u32::try_from(jobs.as_u64()?).ok(),
                _ => None,
            },
            _ => None,
        });
        self.options
            .jobs
            .unwrap_or_else(|| asked.fold(JOBS, u32::max))
            .clamp(1, crate::options::MOST_JOBS)
    }

    fn write_summary(&self, status: RunStatus) -> Result<(), Error> {
        Summary::of(&self.folder.id, &self.book.open().history, status)
            .map_or(Ok(()), |summary| self.folder.write_summary(&summary))
    }
}

pub fn open_trees(
    machine: &Machine,
    folder: &RunFolder,
    manifest: &Manifest,
    options: &Options,
) -> Result<Trees, trees::Error> {
    let settings = machine.tree_settings(options);
    Trees::open(&machine.home, &folder.id, &folder.path, manifest.layout.clone(), settings)
}

/// Copies an earlier run's conversations, so that it stays as it was and can be removed.
fn take_over(
    earlier: &RunFolder,
    folder: &RunFolder,
    trees: &Trees,
) -> Result<Vec<crate::journal::Session>, Error> {
    trees.inherit(&earlier.path)?;
    let sessions: Vec<_> = Inspection::open(earlier)?.history.sessions().into_values().collect();
    for session in &sessions {
        let (from, to) = (
            conversation_folder(&earlier.path, &session.name),
            conversation_folder(&folder.path, &session.name),
        );
        // Links are left out: an agent made these files, and they are read outside its sandbox.
        for entry in ignore::WalkBuilder::new(&from).standard_filters(false).build().flatten() {
            let target = to.join(entry.path().strip_prefix(&from).unwrap_or(entry.path()));
            match entry.file_type() {
                Some(kind) if kind.is_dir() => {
                    std::fs::create_dir_all(&target).map_err(at(&target))?
                }
                Some(kind) if kind.is_file() => {
                    _ = std::fs::copy(entry.path(), &target).map_err(at(&target))?
                }
                _ => {}
            }
        }
    }
    Ok(sessions)
}
