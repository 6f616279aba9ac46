//! A run that lives in a shared store, and the copy of it that each machine keeps in a run folder.
//!
//! In the store, a run is a numbered series of [`Part`]s. A part can be created and never replaced,
//! so whoever writes the next number owns the run, and a writer that was overtaken finds its number
//! taken. Everything that reads a run works on the copy, as it does on a local run.

mod depot;
mod inbox;
mod index;
mod part;

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use depot::{Depot, Listed};
pub use inbox::Letter;
pub use index::refresh;
use part::{Files, Line, Part};

use crate::error::{Error, at};
use crate::execute::portable_parts;
use crate::folder::{RunFolder, Summary};
use crate::journal::{Entry, Logged, Row, RunStatus, rows};
use crate::trees::{self, Layout, Parcel, Trees};

const MARK: &str = "replica.json";

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    /// `HOST:PORT`.
    pub temporal: String,
    pub namespace: String,
    /// A URL.
    pub store: String,
}

/// A Temporal server and a store. Each call blocks.
pub trait Cluster: Send + Sync {
    fn address(&self) -> &Address;

    fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Error>;
    fn put(&self, key: &str, bytes: Vec<u8>) -> Result<(), Error>;
    /// False if the key is taken.
    fn create(&self, key: &str, bytes: Vec<u8>) -> Result<bool, Error>;
    fn delete(&self, key: &str) -> Result<(), Error>;
    /// The first `most` objects under `folder`, by name.
    fn list(&self, folder: &str, most: usize) -> Result<Vec<Listed>, Error>;

    /// Fails within seconds unless both can be used.
    fn reach(&self) -> Result<(), Error>;
    /// Has a worker look at the run: the one that holds it, or else any, but `worker` first.
    fn wake(&self, run: &str, worker: Option<&str>) -> Result<(), Error>;
    /// Whether Temporal is seeing the run through.
    fn is_awake(&self, run: &str) -> Result<bool, Error>;
}

/// How far a copy has come, and what the parts so far add up to besides the journal.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Mark {
    pub address: Address,
    parts: u64,
    /// The journal may hold more, which have not been sent.
    rows: i64,
    pub is_driven: bool,
    pub worker: Option<String>,
    files: Files,
    parcels: Vec<Parcel>,
    pub summary: Option<Summary>,
    index_is_behind: bool,
    /// The tag of the run's entry in the index, when that was last read.
    listed: Option<String>,
}

impl Mark {
    /// Whether the store has the run, as far as this copy knows.
    pub fn is_sent(&self) -> bool {
        self.parts > 0
    }

    /// `None` for a local run.
    pub fn of(folder: &RunFolder) -> Result<Option<Self>, Error> {
        Ok(trees::load_file(&folder.path.join(MARK))?)
    }
}

/// A copy, which no other process updates while this value lives.
pub struct Replica<'a> {
    folder: &'a RunFolder,
    depot: Depot<'a>,
    pub mark: Mark,
    _lock: File,
}

impl<'a> Replica<'a> {
    pub fn open(cluster: &'a dyn Cluster, folder: &'a RunFolder) -> Result<Self, Error> {
        let path = folder.path.join("replica.lock");
        let lock = std::fs::create_dir_all(&folder.path).and_then(|()| File::create(&path));
        let lock = lock.and_then(|file| file.lock().map(|()| file)).map_err(at(&path))?;
        let fresh = || Mark { address: cluster.address().clone(), ..Mark::default() };
        let mark = Mark::of(folder)?.unwrap_or_else(fresh);
        Ok(Self { folder, depot: Depot { cluster, run: &folder.id }, mark, _lock: lock })
    }

    /// The folder for a run that the store has, if it has one with exactly this id.
    pub fn find(cluster: &dyn Cluster, home: &Path, id: &str) -> Result<Option<RunFolder>, Error> {
        let Some(folder) = RunFolder::named(home, id) else { return Ok(None) };
        let depot = Depot { cluster, run: id };
        if depot.read::<serde::de::IgnoredAny>(&part_key(&depot, 1))?.is_none() {
            return Ok(None);
        }
        Replica::open(cluster, &folder)?.pull()?;
        Ok(Some(folder))
    }

    pub fn save(&self) -> Result<(), Error> {
        Ok(trees::save_file(&self.folder.path.join(MARK), &self.mark)?)
    }

    /// Reads only the parts that are new. Rows that were never sent give way to them.
    pub fn pull(&mut self) -> Result<(), Error> {
        let mut parts = Vec::new();
        while let Some(part) = self.depot.read::<Part>(&self.next_key(parts.len()))? {
            parts.push(part);
        }
        if parts.is_empty() {
            return Ok(());
        }
        let lines = parts.iter_mut().flat_map(|part| std::mem::take(&mut part.rows));
        let new: Vec<Row> = lines.map(|line| line.fetch(&self.depot)).collect::<Result<_, _>>()?;
        for (name, hash) in parts.iter().flat_map(|part| &part.files) {
            // A copy that is here already may hold this person's edits.
            if name.starts_with("review/") && !self.folder.path.join(name).exists() {
                part::fetch_file(&self.depot, self.folder, name, *hash)?;
            }
        }
        rows::replace_after(&self.folder.path, self.mark.rows, &new)?;
        self.mark.rows += new.len() as i64;
        parts.into_iter().for_each(|part| self.note(part));
        self.mark.summary.iter().try_for_each(|summary| self.folder.write_summary(summary))?;
        self.save()
    }

    /// Sends the journal's new rows, with the commits, conversations and documents that they name.
    pub fn push(&mut self, trees: Option<&Trees>, is_driven: bool) -> Result<(), Error> {
        let new = rows::after(&self.folder.path, self.mark.rows)?;
        if new.is_empty() && is_driven == self.mark.is_driven {
            return self.enter();
        }
        let summary =
            self.folder.stored_summary().filter(|it| self.mark.summary.as_ref() != Some(it));
        let mut part = Part { summary, is_driven, ..self.empty_part() };
        let entries = new.iter().filter(|row| !row.is_value);
        let entries = entries.filter_map(|row| serde_json::from_str::<Logged>(&row.json).ok());
        let mut dirs: Vec<PathBuf> = entries.flat_map(|it| self.dirs_of(it.entry)).collect();
        dirs.sort();
        dirs.dedup();
        for dir in dirs {
            part.files.extend(part::send_files(&self.depot, self.folder, &dir, &self.mark.files)?);
        }
        if let Some(trees) = trees {
            part.parcels = trees.pack(&self.depot, &self.mark.parcels)?;
        }
        let lines = new.into_iter().map(|row| Line::send(&self.depot, row));
        part.rows = lines.collect::<Result<_, _>>()?;
        self.mark.index_is_behind |= part.summary.is_some();
        match self.add(part)? {
            true => self.enter(),
            false => Err(Error::Overtaken { id: self.folder.id.clone() }),
        }
    }

    /// Leaves the run waiting for a resume, or cancelled if that was asked for, when no driver can.
    pub fn give_up(&mut self, cause: String) -> Result<(), Error> {
        let (at, cancel) = (jiff::Timestamp::now(), self.cancellation()?);
        let (status, message) = match &cancel {
            Some((_, by)) => (RunStatus::Cancelled, format!("{}{by}", crate::driver::CANCELLED)),
            None => (RunStatus::Waiting, cause),
        };
        let entry = Entry::Ended { status, message: Some(message), value: None };
        let row = Row::new(false, serde_json::json!(Logged { at, entry }).to_string());
        rows::replace_after(&self.folder.path, self.mark.rows, &[row])?;
        if let Some(summary) = self.mark.summary.clone() {
            self.folder.write_summary(&Summary { status, ended: Some(at), ..summary })?;
        }
        self.push(None, false)?;
        cancel.map_or(Ok(()), |(letter, _)| self.discard(&letter))
    }

    fn enter(&mut self) -> Result<(), Error> {
        if let Some(summary) = self.mark.summary.as_ref().filter(|_| self.mark.index_is_behind) {
            index::enter(&self.depot, summary)?;
            self.mark.index_is_behind = false;
            self.save()?;
        }
        Ok(())
    }

    /// Gives up what this copy has added to a run that the store has.
    pub fn take_back(&self) -> Result<(), Error> {
        let Some(summary) = &self.mark.summary else { return Ok(()) };
        rows::replace_after(&self.folder.path, self.mark.rows, &[])?;
        self.folder.write_summary(summary)
    }

    /// Makes the run `worker`'s, by writing its next part. False if someone else wrote it first.
    pub fn seize(&mut self, worker: &str) -> Result<bool, Error> {
        self.take_back()?;
        self.add(Part { is_driven: true, worker: Some(worker.to_owned()), ..self.empty_part() })
    }

    pub fn is_overtaken(&self) -> Result<bool, Error> {
        Ok(self.depot.read::<serde::de::IgnoredAny>(&self.next_key(0))?.is_some())
    }

    /// Only those who go on with a conversation need its files.
    pub fn fetch_files(&self) -> Result<(), Error> {
        let mut files = self.mark.files.iter();
        files.try_for_each(|(name, hash)| part::fetch_file(&self.depot, self.folder, name, *hash))
    }

    /// See [`Trees::unpack`].
    pub fn fetch_trees(
        &self,
        original: &Layout,
        open: impl Fn() -> Result<Trees, trees::Error>,
    ) -> Result<Trees, Error> {
        Trees::unpack(open, &self.depot, original, &self.mark.parcels)
    }

    /// Removes the run from the store, for everyone. Its first part goes last, so a crash can be made good.
    pub fn erase(self) -> Result<(), Error> {
        self.mark.summary.iter().try_for_each(|summary| index::leave(&self.depot, summary))?;
        for folder in ["objects", "inbox", "parts"].map(|name| self.depot.own(name)) {
            for Listed { name, .. } in self.depot.list(&folder, usize::MAX)?.iter().rev() {
                self.depot.delete(&format!("{folder}/{name}"))?;
            }
        }
        Ok(())
    }

    fn dirs_of(&self, entry: Entry) -> Vec<PathBuf> {
        let sessions = match entry {
            Entry::Asked(_) | Entry::Answered(_) => return vec![self.folder.path.join("review")],
            Entry::Began(manifest) => manifest.sessions,
            Entry::Recorded(it) => Vec::from_iter(it.effects.and_then(|effects| effects.session)),
            _ => Vec::new(),
        };
        sessions.iter().flat_map(|it| portable_parts(&self.folder.path, it)).collect()
    }

    fn empty_part(&self) -> Part {
        Part { written: jiff::Timestamp::now(), ..Part::default() }
    }

    fn add(&mut self, part: Part) -> Result<bool, Error> {
        self.verify_presence()?;
        let is_added = self.depot.create(&self.next_key(0), &part)?;
        if is_added {
            self.mark.rows += part.rows.len() as i64;
            self.note(part);
            self.save()?;
        }
        Ok(is_added)
    }

    /// A folder whose disk is not mounted takes writes, and they would be lost.
    fn verify_presence(&self) -> Result<(), Error> {
        let latest = part_key(&self.depot, self.mark.parts);
        if self.mark.is_sent() && self.depot.read::<serde::de::IgnoredAny>(&latest)?.is_none() {
            let (id, store) = (&self.folder.id, &self.mark.address.store);
            return Err(Error::Unreachable(format!(
                "run {id} is no longer in {store}; if that is mounted, someone has removed the run, and `kapell gc {id} --force` removes this copy"
            )));
        }
        Ok(())
    }

    fn note(&mut self, Part { files, parcels, summary, is_driven, worker, .. }: Part) {
        let mark = &mut self.mark;
        mark.parts += 1;
        mark.files.extend(files);
        mark.parcels.extend(parcels);
        mark.is_driven = is_driven;
        mark.summary = summary.or(mark.summary.take());
        mark.worker = worker.or(mark.worker.take());
    }

    fn next_key(&self, skipped: usize) -> String {
        part_key(&self.depot, self.mark.parts + 1 + skipped as u64)
    }
}

/// Brings a copy up to date, unless a process here is about to add to the run.
pub fn catch_up(cluster: &dyn Cluster, folder: &RunFolder) -> Result<(), Error> {
    let mut replica = Replica::open(cluster, folder)?;
    if folder.is_locked() { Ok(()) } else { replica.pull() }
}

fn part_key(depot: &Depot<'_>, number: u64) -> String {
    depot.own(&format!("parts/{number:010}"))
}
