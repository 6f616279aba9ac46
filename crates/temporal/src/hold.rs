//! One worker's time with one run: taking it from the store, driving it, and keeping the store up to date.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kapell_engine::core::{Event, Orders};
use kapell_runtime::folder::RunFolder;
use kapell_runtime::inspect::Inspection;
use kapell_runtime::journal::RunStatus;
use kapell_runtime::replica::{Cluster, Letter, Replica};
use kapell_runtime::trees::{self, Trees};
use kapell_runtime::{Error, Footing, Remote, Run};

use crate::link::Link;
use crate::workflow::Report;
use crate::{Connection, Site};

/// How far a transcript in the store may lag.
const COPY_EVERY: Duration = Duration::from_secs(1);
/// For mail whose announcement was lost, and for having been overtaken.
const LOOK_EVERY: Duration = Duration::from_secs(5);
/// After this, Temporal is asked whether the workflow is still there.
const LONG_SILENCE: Duration = Duration::from_secs(15);

struct Hold {
    cluster: Connection,
    folder: RunFolder,
    trees: Trees,
    link: Arc<Link>,
}

/// Each letter that the driver has been given, with its file in the driver's inbox.
type Delivered = Vec<(Letter, PathBuf)>;

/// Takes the run and sees it through. `ready` is called before the first orders are awaited.
/// An error means that it has not been taken, and should be tried again.
pub fn hold(
    site: &Site,
    id: &str,
    link: &Arc<Link>,
    ready: impl FnOnce(Footing),
) -> Result<Report, Error> {
    let folder = RunFolder::named(&site.home, id);
    let folder = folder.ok_or_else(|| Error::Input(format!("{id:?} is no run's id")))?;
    if !seize(site, &folder)? {
        return Ok(Report::Rested);
    }
    (site.say)(&format!("run {id} taken"));
    match drive(site, &folder, link, ready) {
        Ok(status) => {
            (site.say)(&format!("run {id} {status}"));
            (site.rested)(&folder);
            // Its worktrees are gone, and the store has all else.
            if status == RunStatus::Done {
                kapell_runtime::gc::remove(&site.home, &folder)?;
            }
            Ok(Report::Rested)
        }
        Err(Error::Overtaken { .. }) => {
            (site.say)(&format!("run {id} left to another worker"));
            Ok(Report::Gone)
        }
        Err(error @ (Error::Unreachable(_) | Error::Lingering { .. })) => Err(error),
        // It would only happen again, with nobody told.
        Err(error) => {
            (site.say)(&format!("run {id} waiting: {error}"));
            let message = format!("the worker {} cannot go on: {error}", site.name);
            Replica::open(&site.cluster, &folder)?.give_up(message).map(|()| Report::Rested)
        }
    }
}

/// False if the run wants no worker.
fn seize(site: &Site, folder: &RunFolder) -> Result<bool, Error> {
    let mut replica = Replica::open(&site.cluster, folder)?;
    loop {
        replica.pull()?;
        let Some(status) = replica.mark.summary.as_ref().map(|summary| summary.status) else {
            let (id, store) = (&folder.id, &site.cluster.address().store);
            return Err(Error::Cluster(format!(
                "run {id} is not in {store}; give workers and senders the same --store"
            )));
        };
        let letters = replica.letters()?;
        if !replica.mark.is_driven && (letters.is_empty() || status.is_over()) {
            // One that came too late must not reach a later resume.
            letters.iter().try_for_each(|letter| replica.discard(letter))?;
            if status == RunStatus::Done {
                kapell_runtime::gc::remove(&site.home, folder)?;
            }
            return Ok(false);
        }
        if replica.seize(&site.name)? {
            return Ok(true);
        }
    }
}

fn drive(
    site: &Site,
    folder: &RunFolder,
    link: &Arc<Link>,
    ready: impl FnOnce(Footing),
) -> Result<RunStatus, Error> {
    let original = Inspection::open(folder)?.manifest()?.layout.clone();
    let layout = original.stand_in(&site.home);
    let settings = trees::Settings { vars: site.vars.clone(), ..<_>::default() };
    let open =
        || Trees::open(&site.home, &folder.id, &folder.path, layout.clone(), settings.clone());
    let replica = Replica::open(&site.cluster, folder)?;
    replica.fetch_files()?;
    let trees = replica.fetch_trees(&original, open)?;
    drop(replica);
    trees::remove_folder(&folder.path.join("inbox"))?;

    let workspace = trees.workspace()?;
    let (machine, folders) = (site.equip)(&workspace.dir).map_err(Error::Input)?;
    let mut run = Run::open(machine, folder.clone())?;
    let footing = run.settle_in(layout, folders, site.leave)?;
    let (cluster, folder, link) = (site.cluster.clone(), folder.clone(), link.clone());
    let hold = Arc::new(Hold { cluster, folder, trees, link });
    // Before anything starts, so that a cancelled run does no more work.
    let mut delivered = Delivered::new();
    hold.fetch_mail(&mut delivered)?;
    hold.keep()?;
    ready(footing);

    let ended = std::thread::scope(|scope| {
        scope.spawn(|| hold.attend(&mut delivered));
        let _ends_the_thread = Ending(&hold.link);
        run.drive_for(hold.clone(), hold.link.interrupted.clone())
    });
    // Steps that finished while it was stopping are not lost either.
    let kept = || hold.clear_mail(&mut delivered).and_then(|()| hold.push(ended.is_err()));
    persist(kept, || site.is_stopping())?;
    if ended.is_err() && hold.is_dropped() {
        return Err(Error::Cluster("its workflow in Temporal was ended".to_owned()));
    }
    ended.map(|conclusion| conclusion.status)
}

struct Ending<'a>(&'a Link);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.interrupt();
    }
}

/// A store that is away pauses the run.
fn persist(
    mut call: impl FnMut() -> Result<(), Error>,
    stop: impl Fn() -> bool,
) -> Result<(), Error> {
    loop {
        match call() {
            Err(Error::Unreachable(_)) if !stop() => std::thread::sleep(COPY_EVERY),
            called => return called,
        }
    }
}

impl Hold {
    fn replica(&self) -> Result<Replica<'_>, Error> {
        Replica::open(&self.cluster, &self.folder)
    }

    fn push(&self, is_driven: bool) -> Result<(), Error> {
        self.replica()?.push(Some(&self.trees), is_driven)
    }

    /// Runs beside the driver, which may be waiting for Temporal.
    fn attend(&self, delivered: &mut Delivered) {
        let mut looked = Instant::now();
        while !self.link.is_interrupted() {
            let pause = if delivered.is_empty() { COPY_EVERY } else { COPY_EVERY / 20 };
            let mut attended = Ok(());
            if self.link.await_mail(pause) || looked.elapsed() > LOOK_EVERY {
                looked = Instant::now();
                attended = self.check_standing().and_then(|()| self.fetch_mail(delivered));
            }
            let attended = attended.and_then(|()| self.clear_mail(delivered));
            // Any other error is met again by the driver, which can report it.
            if let Err(Error::Overtaken { .. }) = attended.and_then(|()| self.push(true)) {
                self.link.interrupt();
            }
        }
    }

    fn is_dropped(&self) -> bool {
        self.link.silence() > LONG_SILENCE
            && self.cluster.is_awake(&self.folder.id).is_ok_and(|is_awake| !is_awake)
    }

    fn check_standing(&self) -> Result<(), Error> {
        if self.is_dropped() || self.replica()?.is_overtaken()? {
            Err(self.overtaken())
        } else {
            Ok(())
        }
    }

    fn fetch_mail(&self, delivered: &mut Delivered) -> Result<(), Error> {
        let replica = self.replica()?;
        for letter in replica.letters()? {
            if delivered.iter().all(|(known, _)| *known != letter) {
                delivered.extend(replica.deliver(&letter)?.map(|file| (letter, file)));
            }
        }
        Ok(())
    }

    /// A letter leaves the store only once the journal there has it.
    fn clear_mail(&self, delivered: &mut Delivered) -> Result<(), Error> {
        while let Some(index) = delivered.iter().position(|(_, file)| !file.exists()) {
            self.push(true)?;
            self.replica()?.discard(&delivered[index].0)?;
            delivered.remove(index);
        }
        Ok(())
    }

    fn overtaken(&self) -> Error {
        Error::Overtaken { id: self.folder.id.clone() }
    }
}

impl Remote for Hold {
    fn keep(&self) -> Result<(), Error> {
        persist(|| self.push(true), || self.link.is_interrupted())
    }

    fn consult(&self, events: Vec<Event>) -> Result<Orders, Error> {
        self.link.consult(events).ok_or_else(|| self.overtaken())
    }
}
