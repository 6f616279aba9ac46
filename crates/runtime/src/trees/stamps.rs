//! Finding what changed in a checkout without starting a process.
//!
//! Each file and folder has a stamp of its `stat`. A folder whose stamp is the same has the same
//! entries, so it is not listed again, and ignored build output is never looked at.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata, Permissions};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{AtFlags, Stat};

use super::disk;
use super::error::{At, Result};
use super::paths::{self, Rel};

const SECOND: i128 = 1_000_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub digest: u64,
    /// The time of the last change in nanoseconds, which unlike `mtime` no program can set.
    pub changed: i128,
}

impl Stamp {
    /// Matches nothing.
    pub const STALE: Self = Self { digest: 0, changed: 0 };

    /// A time to compare others with.
    pub fn at(changed: i128) -> Self {
        Self { changed, ..Self::STALE }
    }

    fn new(inode: u64, size: u64, mode: u32, times: [(i128, i128); 2]) -> Self {
        let [modified, changed] = times.map(|(seconds, nanos)| seconds * SECOND + nanos);
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        Self { digest: hasher.hash_one((inode, size, mode, modified, changed)), changed }
    }

    pub fn of(it: &Metadata) -> Self {
        let modified = (it.mtime().into(), it.mtime_nsec().into());
        let changed = (it.ctime().into(), it.ctime_nsec().into());
        Self::new(it.ino(), it.len(), it.mode(), [modified, changed])
    }

    #[allow(clippy::useless_conversion, reason = "the fields' types differ between systems")]
    fn of_stat(it: &Stat) -> Self {
        let modified = (it.st_mtime.into(), it.st_mtime_nsec.into());
        let changed = (it.st_ctime.into(), it.st_ctime_nsec.into());
        Self::new(it.st_ino.into(), it.st_size as u64, it.st_mode.into(), [modified, changed])
    }

    pub fn is_before(&self, other: Self) -> bool {
        self.changed < other.changed
    }

    /// Whether a write after `time` is sure to give another stamp. File systems round their times,
    /// to a kernel tick or, in old ones, to two seconds.
    pub fn is_settled_by(&self, time: jiff::Timestamp) -> bool {
        let margin = if self.changed % SECOND == 0 { 2 * SECOND } else { SECOND / 50 };
        self.changed + margin < time.as_nanosecond()
    }
}

#[derive(Debug)]
pub struct Stamps {
    root: PathBuf,
    /// A file on the same file system, written to read that system's clock.
    clock: PathBuf,
    pub files: BTreeMap<Rel, Stamp>,
    pub dirs: BTreeMap<Rel, Stamp>,
}

/// The known paths whose stamps differ.
#[derive(Debug, Default)]
pub struct Stale {
    pub written: Vec<Rel>,
    /// Files that are gone, or are no longer files.
    pub removed: Vec<Rel>,
    /// Folders whose entries may have changed.
    pub dirs: Vec<Rel>,
    pub gone_dirs: Vec<Rel>,
}

impl Stamps {
    pub fn new(root: &Path, clock: PathBuf) -> Self {
        Self { root: root.to_owned(), clock, files: BTreeMap::new(), dirs: BTreeMap::new() }
    }

    pub fn newest(&self) -> Option<Stamp> {
        self.files.values().copied().max_by_key(|stamp| stamp.changed)
    }

    pub fn stale(&self) -> Result<Stale> {
        let mut stale = Stale::default();
        let root = File::open(&self.root).at(&self.root)?;
        let is_gone = |gone: &[Rel], path: &[u8]| {
            paths::parents(path).any(|dir| gone.binary_search_by(|it| it[..].cmp(dir)).is_ok())
        };
        // Parents come first, so nothing is looked up through a folder that became a link.
        for (dir, stamp) in &self.dirs {
            if is_gone(&stale.gone_dirs, dir) {
                stale.gone_dirs.push(dir.clone());
            } else if differs(&root, dir, stamp) {
                let is_dir = self.usable(dir)?.is_some_and(|found| found.is_dir());
                if is_dir { &mut stale.dirs } else { &mut stale.gone_dirs }.push(dir.clone());
            }
        }
        let files: Vec<(&Rel, &Stamp)> = self.files.iter().collect();
        let gone = |path: &[u8]| !stale.gone_dirs.is_empty() && is_gone(&stale.gone_dirs, path);
        let differing = disk::in_parallel(files.chunks(2000), |chunk| {
            let chunk =
                chunk.iter().filter(|(path, stamp)| gone(path) || differs(&root, path, stamp));
            Ok(chunk.map(|(path, _)| *path).collect::<Vec<_>>())
        })?;
        for path in differing.into_iter().flatten() {
            let is_file = !gone(path) && self.usable(path)?.is_some_and(|found| is_file(&found));
            if is_file { &mut stale.written } else { &mut stale.removed }.push(path.clone());
        }
        Ok(stale)
    }

    /// What is at `path`, after giving back any access that a step took away from its owner.
    pub fn usable(&self, path: &[u8]) -> Result<Option<Metadata>> {
        let path = paths::under(&self.root, path);
        let found = disk::if_present(fs::symlink_metadata(&path)).at(&path)?;
        if let Some(found) = found.as_ref().filter(|found| !found.is_symlink()) {
            let needed = if found.is_dir() { 0o700 } else { 0o400 };
            if found.mode() & needed != needed {
                fs::set_permissions(&path, Permissions::from_mode(found.mode() | needed))
                    .at(&path)?;
            }
        }
        Ok(found)
    }

    /// Takes the present state of these files, of the folders above them and of `dirs` as the known
    /// one. Nothing else may be writing the checkout.
    pub fn renew<'a>(
        &mut self,
        files: impl IntoIterator<Item = &'a Rel>,
        dirs: impl IntoIterator<Item = &'a Rel>,
    ) -> Result<()> {
        let files: Vec<&Rel> = files.into_iter().collect();
        let mut folders: BTreeMap<&[u8], bool> = BTreeMap::new();
        let dirs = dirs.into_iter().map(Vec::as_slice);
        for dir in files.iter().map(|path| paths::split(path).0).chain(dirs) {
            if !folders.contains_key(dir) {
                folders
                    .extend(std::iter::once(dir).chain(paths::parents(dir)).map(|it| (it, false)));
            }
        }
        let root = &self.root;
        let look = |path: &[u8]| fs::symlink_metadata(paths::under(root, path)).ok();
        let mut newest = 0;
        let mut note = |known: &mut BTreeMap<Rel, Stamp>, path: &[u8], found: Option<Stamp>| {
            newest = newest.max(found.map_or(0, |stamp| stamp.changed));
            match found {
                Some(stamp) => known.insert(path.to_vec(), stamp),
                None => known.remove(path),
            };
        };
        for dir in folders.keys().copied().collect::<Vec<_>>() {
            let is_reached = dir.is_empty() || folders[paths::split(dir).0];
            let found = look(dir).filter(|found| is_reached && found.is_dir());
            folders.insert(dir, found.is_some());
            note(&mut self.dirs, dir, found.as_ref().map(Stamp::of));
        }
        let stamps = disk::in_parallel(files.chunks(2000), |chunk| {
            let stamp = |path: &&Rel| {
                let found = look(path).filter(|it| folders[paths::split(path).0] && is_file(it));
                found.as_ref().map(Stamp::of)
            };
            Ok(chunk.iter().map(stamp).collect::<Vec<_>>())
        })?;
        for (path, found) in files.iter().zip(stamps.into_iter().flatten()) {
            note(&mut self.files, path, found);
        }
        self.wait_until_after(newest).map(drop)
    }

    /// A stamp that every change so far is before, and no later one.
    pub fn now(&self) -> Result<Stamp> {
        self.wait_until_after(self.wait_until_after(0)?.changed)
    }

    /// A write in the same tick of the clock as a stamp could leave that stamp as it is. Waiting the
    /// tick out here, once, spares every later check from doubting it.
    fn wait_until_after(&self, newest: i128) -> Result<Stamp> {
        let mut options = File::options();
        let clock =
            options.write(true).create(true).truncate(false).open(&self.clock).at(&self.clock)?;
        // Linux 6.13 and later give a finer time to a file whose time was just read.
        let mut pause = Duration::ZERO;
        loop {
            clock.write_all_at(b".", 0).at(&self.clock)?;
            let now = Stamp::of(&clock.metadata().at(&self.clock)?);
            // A stamp from far ahead means that the clock was set back, and no write will match it.
            if now.changed > newest || newest - now.changed > 2 * SECOND {
                return Ok(now);
            }
            std::thread::sleep(std::mem::replace(&mut pause, Duration::from_millis(1)));
        }
    }
}

pub fn is_file(found: &Metadata) -> bool {
    found.is_file() || found.is_symlink()
}

fn differs(root: &File, path: &[u8], stamp: &Stamp) -> bool {
    let path = if path.is_empty() { b"." } else { path };
    !rustix::fs::statat(root, path, AtFlags::SYMLINK_NOFOLLOW)
        .is_ok_and(|found| Stamp::of_stat(&found) == *stamp)
}
