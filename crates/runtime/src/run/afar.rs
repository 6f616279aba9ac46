//! A run that workers drive: sending it to them and following it, and its side on a worker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kapell_engine::core::{Key, Record};
use serde::{Deserialize, Serialize};

use super::{Needs, Resume, Run, open_trees};
use crate::Error;
use crate::catalog::{Bundle, Folders};
use crate::driver::Remote;
use crate::inspect::{Conclusion, Inspection};
use crate::journal::{Entry, Logged, RunStatus};
use crate::question::Answer;
use crate::replica::{Cluster, Replica};
use crate::trees::Layout;

const QUICKEST_LOOK: Duration = Duration::from_millis(20);
const SLOWEST_LOOK: Duration = Duration::from_millis(500);

/// All that the core starts from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Footing {
    pub workflow: Bundle,
    pub jobs: u32,
    pub records: Vec<(Key, Record)>,
}

/// What a worker lets runs do beyond the sandbox. A run's own flags are its sender's word, not the worker's.
#[derive(Debug, Clone, Copy, Default)]
pub struct Leave {
    pub no_sandbox: bool,
    pub host: bool,
}

impl Run {
    /// Sends it without following it. False if it is a local run.
    pub fn leave_to_workers(&self) -> Result<bool, Error> {
        self.machine.cluster.as_ref().map_or(Ok(false), |to| self.send(&**to).map(|()| true))
    }

    /// Puts an answer in the journal, so that it counts only if the run is sent. False if it comes too late.
    pub fn answer(&self, answer: Answer) -> bool {
        let mut book = self.book.open();
        let is_open = book.history.questions.contains_key(&answer.step);
        is_open.then(|| book.log(Entry::Answered(answer))).is_some()
    }

    /// Puts the run in the store, and asks for a worker.
    fn send(&self, cluster: &dyn Cluster) -> Result<(), Error> {
        let trees = open_trees(&self.machine, &self.folder, &self.manifest, &self.options)?;
        let text = format!("waiting for a worker of {}", cluster.address().temporal);
        self.book.log(Entry::Notice { step: "".into(), text });
        let mut replica = Replica::open(cluster, &self.folder)?;
        self.write_summary(RunStatus::Running)?;
        self.book.open().commit()?;
        // Only the first part has snapshots, and a later sender may have no checkout at all.
        let pushed = replica.push(Some(&trees).filter(|_| !replica.mark.is_sent()), true);
        // An answer that was refused must not be sent along with a later command.
        pushed.inspect_err(|_| drop(replica.take_back()))?;
        cluster.wake(&self.folder.id, replica.mark.worker.as_deref())
    }

    /// An interruption ends only the following.
    pub(super) fn send_and_follow(
        self,
        cluster: &dyn Cluster,
        interrupted: &AtomicBool,
        observer: &mut dyn FnMut(&Logged),
    ) -> Result<Conclusion, Error> {
        self.send(cluster)?;
        let (folder, news) = (self.folder.clone(), std::mem::take(&mut self.book.open().news));
        // The worker says for itself what it drives with.
        news.iter().filter(|it| !matches!(it.entry, Entry::Driving(_))).for_each(&mut *observer);
        let mut reader = Inspection::open(&folder)?.reader;
        drop(self);
        let (mut pause, mut is_cut_off) = (QUICKEST_LOOK, false);
        while !interrupted.load(Ordering::SeqCst) {
            let is_driven = folder.is_driven();
            pause = (pause + pause / 4).min(SLOWEST_LOOK);
            reader.read(|logged| {
                pause = QUICKEST_LOOK;
                observer(&logged);
            })?;
            if !is_driven {
                break;
            }
            std::thread::sleep(pause);
            match crate::replica::catch_up(cluster, &folder) {
                Err(Error::Unreachable(text)) if !std::mem::replace(&mut is_cut_off, true) => {
                    let entry = Entry::Notice { step: "".into(), text };
                    observer(&Logged { at: jiff::Timestamp::now(), entry });
                }
                Err(Error::Unreachable(_)) => {}
                caught_up => is_cut_off = caught_up.map(|()| false)?,
            }
        }
        Inspection::open(&folder)?.conclusion()
    }

    /// On a worker: takes the run up with this machine's folders, sandbox and back ends.
    pub fn settle_in(
        &mut self,
        layout: Layout,
        folders: Folders,
        leave: Leave,
    ) -> Result<Footing, Error> {
        (self.manifest.layout, self.manifest.folders) = (layout, folders);
        if self.options.no_sandbox && !leave.no_sandbox {
            return Err(refusal("runs with --no-sandbox", "--allow-no-sandbox"));
        }
        if Needs::of(&self.program, &self.manifest.inputs, &self.options).host && !leave.host {
            return Err(refusal("`host` steps", "--allow-host"));
        }
        self.amend(Resume::default())?;
        let mut book = self.book.open();
        book.commit()?;
        let records = book.history.records.clone().into_iter().collect();
        Ok(Footing { workflow: self.manifest.workflow.clone(), jobs: self.jobs(), records })
    }

    /// As [`Run::drive`], with the core in `remote`.
    pub fn drive_for(
        self,
        remote: Arc<dyn Remote>,
        interrupted: Arc<AtomicBool>,
    ) -> Result<Conclusion, Error> {
        self.drive_with(Some(remote), interrupted, &mut |_| {})
    }
}

fn refusal(what: &str, flag: &str) -> Error {
    Error::Input(format!("it takes no {what}, unless it is started with {flag}"))
}
