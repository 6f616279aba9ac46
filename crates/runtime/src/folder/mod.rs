//! A run's folder under `KAPELL_HOME`, and the locks on it.

mod inbox;
mod summary;

use std::fs::{self, File, TryLockError};
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kapell_engine::Hash;

use crate::error::{Error, at};
use crate::replica::Mark;
pub use inbox::Message;
pub use summary::Summary;

const ID_LENGTH: usize = 10;

#[derive(Debug, Clone)]
pub struct RunFolder {
    pub id: String,
    pub path: PathBuf,
}

/// Held by the run's one driver. The kernel frees it when that process dies.
pub struct Lock(#[expect(dead_code, reason = "held for the lock on it")] File);

impl RunFolder {
    pub fn create(home: &Path) -> Result<Self, Error> {
        let runs = home.join("runs");
        fs::create_dir_all(&runs).map_err(at(&runs))?;
        loop {
            // The seed is random, so that machines which share a store do not agree by chance.
            let unique = std::hash::RandomState::new().hash_one(Instant::now());
            let id = format!("{:.ID_LENGTH$}", Hash::of(unique.to_le_bytes()));
            let path = runs.join(&id);
            match fs::create_dir(&path) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                created => {
                    return created
                        .and_then(|()| File::open(&runs)?.sync_all())
                        .map_err(at(&path))
                        .map(|()| Self { id, path });
                }
            }
        }
    }

    /// Where the run with this id is, or would be. `None` if it is no id.
    pub fn named(home: &Path, id: &str) -> Option<Self> {
        let is_id = id.len() == ID_LENGTH && id.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_id.then(|| Self { id: id.to_owned(), path: home.join("runs").join(id) })
    }

    pub fn all(home: &Path) -> Vec<Self> {
        let entries = fs::read_dir(home.join("runs")).into_iter().flatten().flatten();
        entries
            .filter_map(|entry| {
                Some(Self { id: entry.file_name().into_string().ok()?, path: entry.path() })
            })
            .collect()
    }

    pub fn lock(&self) -> Result<Lock, Error> {
        // A look at the lock holds it for an instant.
        self.take("lock", Duration::from_millis(200))?
            .map(Lock)
            .ok_or_else(|| Error::Busy { id: self.id.clone() })
    }

    /// The lock that keepers hold until their process trees are dead, so that no step runs beside its earlier self.
    pub fn process_lock(&self) -> Result<File, Error> {
        self.take("processes.lock", Duration::from_secs(10))?
            .ok_or_else(|| Error::Lingering { id: self.id.clone() })
    }

    fn take(&self, name: &str, patience: Duration) -> Result<Option<File>, Error> {
        let path = self.path.join(name);
        let file = File::options().append(true).create(true).open(&path).map_err(at(&path))?;
        let began = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(file)),
                Err(TryLockError::WouldBlock) if began.elapsed() < patience => {
                    std::thread::sleep(Duration::from_millis(5))
                }
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(at(&path)(error)),
            }
        }
    }

    /// By a process here, or by a worker when its copy was last brought up to date.
    pub fn is_driven(&self) -> bool {
        self.is_locked() || Mark::of(self).is_ok_and(|mark| mark.is_some_and(|mark| mark.is_driven))
    }

    pub fn is_locked(&self) -> bool {
        File::open(self.path.join("lock"))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
