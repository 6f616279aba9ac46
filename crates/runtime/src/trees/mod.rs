//! Snapshots of the user's files, the trees that steps work in, and the changes that they make.
//!
//! Each *source* (a git repository or a plain folder) gets a private repository in `KAPELL_HOME`.
//! A run pins one snapshot of it, and every kept change is a commit on top. [`Heads`] names those
//! commits; the caller journals it, and nothing here remembers which heads are current.
//! `docs/changes.md` describes the behaviour.

mod absent;
mod apply;
mod checkout;
mod copied;
mod dependencies;
mod disk;
mod edits;
mod error;
mod gc;
mod git;
mod import;
mod lanes;
mod layout;
mod lease;
mod leftovers;
mod merge;
mod neighbours;
mod origin;
mod parcel;
mod paths;
mod rules;
mod scope;
mod snapshot;
mod spare;
mod stamps;
mod store;
mod survey;
mod toolchains;
mod view;
mod walk;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use kapell_base::lock;
use serde::{Deserialize, Serialize};

pub use apply::is_applied;
pub use disk::remove as remove_folder;
pub(crate) use disk::{load as load_file, overlapped, replace as replace_file, save as save_file};
pub use edits::{Edit, Edits, Snapshot, Version, is_pushed};
use error::Result;
pub use error::{Error, Saved};
pub use gc::{forget_run, sweep};
use git::Git;
use layout::{Kind, Source, Sources};
pub use layout::{Layout, Repo};
pub use lease::Lease;
pub use merge::Files;
use origin::Origin;
pub use parcel::Parcel;
use snapshot::{Pin, Pinned};
use store::Store;
pub use view::View;

/// The commit of each source. One that is absent stands at the run's snapshot.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Heads(BTreeMap<String, String>);

impl Heads {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn get(&self, source: &str) -> Option<&str> {
        self.0.get(source).map(String::as_str)
    }

    fn set(&mut self, source: &str, commit: &str) {
        self.0.insert(source.to_owned(), commit.to_owned());
    }
}

#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Take snapshots of this commit instead of the files on disk.
    pub git_ref: Option<String>,
    /// More ignored files and folders to copy into worktrees, relative to the workspace or to each
    /// of its repositories.
    pub copy: Vec<String>,
    /// The user's environment, for finding git, its configuration and the toolchains' caches.
    pub vars: BTreeMap<String, String>,
    pub limits: Limits,
}

/// The most that one source, or one step's changes to it, may hold.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub files: usize,
    pub bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { files: 250_000, bytes: 4_000_000_000 }
    }
}

impl Limits {
    fn check(&self, dir: &Path, files: usize, bytes: u64) -> Result<()> {
        let limit = if files > self.files {
            format!("{} files", self.files)
        } else if bytes > self.bytes {
            format!("{} MB of files", self.bytes / 1_000_000)
        } else {
            return Ok(());
        };
        Err(Error::TooLarge { dir: dir.to_owned(), limit })
    }
}

/// The files of one run.
#[derive(Debug)]
pub struct Trees {
    home: PathBuf,
    user_home: Option<PathBuf>,
    run: String,
    run_folder: PathBuf,
    settings: Settings,
    git: Git,
    sources: Sources,
    /// By source.
    pins: Vec<Mutex<Option<Arc<Pinned>>>>,
    compiled: rules::Compiled,
    hidden: OnceLock<Vec<PathBuf>>,
    /// The latest view of each set of sources.
    views: Mutex<HashMap<String, Arc<view::Latest>>>,
    pool: Mutex<lanes::Pool>,
    /// Of what lies between the repositories, snapshots take only what kapell itself reads.
    is_sparing: AtomicBool,
}

impl Trees {
    /// Reads and writes nothing yet. `home` and `run_folder` are canonical.
    pub fn open(
        home: &Path,
        run_id: &str,
        run_folder: &Path,
        layout: Layout,
        settings: Settings,
    ) -> Result<Self> {
        let sources = Sources::of(&layout);
        Ok(Self {
            home: home.to_owned(),
            user_home: settings.vars.get("HOME").and_then(|it| Path::new(it).canonicalize().ok()),
            run: run_id.to_owned(),
            run_folder: run_folder.to_owned(),
            git: Git::find(&settings.vars)?,
            pins: sources.all.iter().map(|_| Mutex::default()).collect(),
            settings,
            sources,
            compiled: rules::Compiled::default(),
            hidden: OnceLock::new(),
            views: Mutex::default(),
            pool: Mutex::default(),
            is_sparing: AtomicBool::new(false),
        })
    }

    /// Takes the snapshot of every repository now, instead of at its first use.
    pub fn pin_all(&self) -> Result<()> {
        let all = self.sources.all.iter().enumerate();
        let repositories = all.filter(|(_, source)| source.kind != Kind::Loose);
        disk::in_parallel(repositories, |(index, _)| self.pinned(index)).map(drop)
    }

    /// Adopts the snapshots of the run in `other_folder`, for the sources that have none yet.
    pub fn inherit(&self, other_folder: &Path) -> Result<()> {
        for (source, cell) in self.sources.all.iter().zip(&self.pins) {
            let mut cell = lock(cell);
            if !pin_file(&self.run_folder, source).exists()
                && let Some(pinned) = self.load(other_folder, source)?
            {
                *cell = Some(self.save(source, pinned)?);
            }
        }
        Ok(())
    }

    /// The user's checkouts, which steps must not see.
    pub fn hidden(&self) -> &[PathBuf] {
        self.hidden.get_or_init(|| self.checkouts())
    }

    fn checkouts(&self) -> Vec<PathBuf> {
        // Toolchains live in the home folder, so it is never hidden whole.
        let holds_home = |dir: &Path| self.user_home.as_ref().is_some_and(|it| it.starts_with(dir));
        let mut hidden = Vec::new();
        for source in &self.sources.all {
            if holds_home(&source.dir) {
                hidden.extend(source.wanted.iter().map(|dir| paths::under(&source.dir, dir)));
            }
            hidden.push(source.dir.clone());
            // The main checkout of a linked worktree.
            let common = Origin::at(&self.git, &source.dir).map(|origin| origin.common_dir());
            hidden.extend(
                common.filter(|it| it.ends_with(".git")).and_then(|it| Some(it.parent()?.into())),
            );
        }
        hidden.retain(|dir| !holds_home(dir));
        hidden.sort();
        hidden.dedup_by(|inner, outer| inner.starts_with(outer));
        hidden
    }

    fn pinned(&self, index: usize) -> Result<Arc<Pinned>> {
        let source = &self.sources.all[index];
        let mut cell = lock(&self.pins[index]);
        let pinned = match cell.take() {
            Some(pinned) => pinned,
            None => match self.load(&self.run_folder, source)? {
                Some(pinned) => Arc::new(pinned),
                None => self.save(source, snapshot::take(self, source)?)?,
            },
        };
        Ok(Arc::clone(cell.insert(pinned)))
    }

    fn load(&self, run_folder: &Path, source: &Source) -> Result<Option<Pinned>> {
        let Some(pin) = disk::load::<Pin>(&pin_file(run_folder, source))? else { return Ok(None) };
        let store = Store::open(&self.git, &self.home, &source.id, Some(&pin.commit))?;
        Ok(Some(Pinned { pin, store }))
    }

    fn save(&self, source: &Source, pinned: Pinned) -> Result<Arc<Pinned>> {
        pinned.store.hold_as(&self.run, snapshot::LABEL, &pinned.pin.commit)?;
        disk::save(&pin_file(&self.run_folder, source), &pinned.pin)?;
        Ok(Arc::new(pinned))
    }

    /// Where each of `sources` stands, after taking the snapshots that are still missing.
    fn commits(&self, sources: &[usize], heads: &Heads) -> Result<Vec<String>> {
        let missing = sources.iter().filter(|&&index| lock(&self.pins[index]).is_none());
        disk::in_parallel(missing, |&index| self.pinned(index))?;
        let commit = |&index: &usize| match heads.get(&self.sources.all[index].key) {
            Some(commit) => Ok(commit.to_owned()),
            None => Ok(self.pinned(index)?.pin.commit.clone()),
        };
        sources.iter().map(commit).collect()
    }
}

/// The content of a plain file. A link is not followed.
pub(crate) fn read_plain(path: &Path) -> Option<Vec<u8>> {
    disk::read_start(path, u64::MAX)
}

fn pin_file(run_folder: &Path, source: &Source) -> PathBuf {
    run_folder.join("snapshots").join(format!("{}.json", source.id))
}
