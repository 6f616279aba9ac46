//! File operations that must survive a crash, a second process, or what a step left behind.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use kapell_base::files;
use kapell_base::lock;
use rustix::fs::{Mode, OFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{At, Error, Result};
use super::paths::{self, Rel};
use crate::versioned;

pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    files::replace(path, content).at(path)
}

pub fn replace_durably(path: &Path, content: &[u8]) -> Result<()> {
    files::replace_durably(path, content).at(path)
}

pub fn ensure(path: &Path, content: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|found| found == content) { Ok(()) } else { replace(path, content) }
}

pub fn save<T: Serialize>(path: &Path, value: &T) -> Result<()> {
    replace_durably(path, &versioned::encode(value).at(path)?)
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let content = if_present(fs::read(path)).at(path)?;
    let damaged = |reason| Error::Damaged { path: path.to_owned(), reason };
    content.map(|content| versioned::decode(&content).map_err(damaged)).transpose()
}

pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// The entries of a folder; none if it is missing.
pub fn entries(dir: &Path) -> Result<Vec<fs::DirEntry>> {
    if_present(fs::read_dir(dir)).at(dir)?.into_iter().flatten().collect::<io::Result<_>>().at(dir)
}

/// Opens a file without following a link or waiting on a pipe.
pub fn open_plain(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// At most `limit` bytes from the start of a file that is no link.
pub fn read_start(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    io::Read::read_to_end(&mut io::Read::take(open_plain(path).ok()?, limit), &mut content).ok()?;
    Some(content)
}

/// Removes whatever is at `path`, with the read-only folders that some toolchains leave.
pub fn remove(path: &Path) -> Result<()> {
    let Some(found) = if_present(fs::symlink_metadata(path)).at(path)? else { return Ok(()) };
    if !found.is_dir() {
        return fs::remove_file(path).at(path);
    }
    if fs::remove_dir_all(path).is_ok() {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(0o700)).at(path)?;
    entries(path)?.iter().try_for_each(|entry| remove(&entry.path()))?;
    fs::remove_dir(path).at(path)
}

/// The first folder on the way from `root` to `dir`, itself included, that is a link or a file.
pub fn obstacle(root: &Path, dir: &[u8]) -> Option<Rel> {
    let mut way: Vec<&[u8]> = std::iter::once(dir).chain(paths::parents(dir)).collect();
    way.pop();
    way.into_iter()
        .rev()
        .find(|part| fs::symlink_metadata(root.join(paths::os(part))).is_ok_and(|it| !it.is_dir()))
        .map(<[u8]>::to_vec)
}

/// Creates `dir` under `root`, and refuses if that would lead through a link.
pub fn real_folder(root: &Path, dir: &[u8]) -> Result<PathBuf> {
    if let Some(part) = obstacle(root, dir) {
        return Err(Error::NotAFolder { path: paths::under(root, &part) });
    }
    let path = paths::under(root, dir);
    if !path.is_dir() {
        fs::create_dir_all(&path).at(&path)?;
    }
    Ok(path)
}

/// A lock on a file, between threads and processes alike. The kernel frees it if we die.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    fn open(path: &Path) -> Result<Self> {
        fs::create_dir_all(path.parent().unwrap_or(path)).at(path)?;
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false).open(path).map(Self).at(path)
    }

    pub fn alone(path: &Path) -> Result<Self> {
        let lock = Self::open(path)?;
        lock.0.lock().at(path)?;
        Ok(lock)
    }

    pub fn try_alone(path: &Path) -> Result<Option<Self>> {
        let lock = Self::open(path)?;
        Ok(lock.0.try_lock().is_ok().then_some(lock))
    }

    /// Also notes the time, which tells `gc` when the guarded thing was last used.
    pub fn shared(path: &Path) -> Result<Self> {
        let lock = Self::open(path)?;
        lock.0.lock_shared().at(path)?;
        lock.0.set_modified(std::time::SystemTime::now()).at(path)?;
        Ok(lock)
    }

    /// A handle for a child process, which then holds the lock even if it outlives us.
    pub fn handle(&self) -> io::Result<File> {
        self.0.try_clone()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while another thread is between fork and exec.
        let _ = self.0.unlock();
    }
}

/// Maps `items` on a few threads, keeping their order. A single item starts none.
pub fn in_parallel<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let threads = || std::thread::available_parallelism().map_or(2, |cores| cores.get() + 1);
    on_threads(threads, items, work)
}

/// The same for work that mostly waits for the disk, which serves many requests in the time of one.
pub fn overlapped<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    on_threads(|| 16, items, work)
}

fn on_threads<T: Send, R: Send>(
    threads: impl FnOnce() -> usize,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let items: Vec<T> = items.into_iter().collect();
    if items.len() <= 1 {
        return items.into_iter().map(work).collect();
    }
    let threads = threads().min(items.len());
    let queue = Mutex::new(items.into_iter().enumerate());
    let done = Mutex::new(Vec::new());
    let drain = || {
        while let Some((index, item)) = { || lock(&queue).next() }() {
            let result = work(item);
            lock(&done).push((index, result));
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(drain);
        }
        drain();
    });
    let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
