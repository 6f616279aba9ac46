//! A run's folder under `KAPELL_HOME`: its lock, its inbox, and the summary that `runs` lists.

use std::fs::{self, File, TryLockError};
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kapell_agents::Usage;
use kapell_base::files;
use kapell_engine::Hash;
use serde::{Deserialize, Serialize};

use crate::error::{Error, at};
use crate::inspect::Inspection;
use crate::journal::{History, RunStatus};
use crate::question::Answer;
use crate::replica::Mark;
use crate::versioned;

const ID_LENGTH: usize = 10;
const SUMMARY: &str = "summary.json";

#[derive(Debug, Clone)]
pub struct RunFolder {
    pub id: String,
    pub path: PathBuf,
}

/// Enough to list a run without opening its journal, which alone is the truth.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub run: String,
    pub workflow: String,
    /// The start of its first text input.
    pub title: String,
    pub workspace: PathBuf,
    pub status: RunStatus,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub usage: Usage,
}

impl Summary {
    pub(crate) fn of(run: &str, history: &History, status: RunStatus) -> Option<Self> {
        const TITLE_LENGTH: usize = 80;
        let (started, manifest) = history.began.as_ref()?;
        let texts = manifest
            .inputs
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(_, value)| value.as_str());
        let title =
            texts.flat_map(str::lines).find(|line| !line.trim().is_empty()).unwrap_or_default();
        Some(Self {
            run: run.to_owned(),
            workflow: manifest.name.clone(),
            title: title.trim().chars().take(TITLE_LENGTH).collect(),
            workspace: manifest.layout.root.clone(),
            status,
            started: *started,
            ended: history.end.as_ref().map(|end| end.at),
            usage: history.usage,
        })
    }
}

/// What other processes tell the driver.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "message", rename_all = "lowercase")]
pub enum Message {
    Answer(Answer),
    Cancel { by: String },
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

    pub(crate) fn stored_summary(&self) -> Option<Summary> {
        let file = fs::read(self.path.join(SUMMARY)).ok()?;
        versioned::decode(&file).ok()
    }

    pub fn summary(&self) -> Option<Summary> {
        match self.stored_summary() {
            Some(summary) if summary.status != RunStatus::Running || self.is_driven() => {
                Some(summary)
            }
            // Its driver died, so the summary is behind, or was lost with the power.
            stale => Inspection::open(self)
                .ok()
                .and_then(|run| Summary::of(&self.id, &run.history, run.status))
                .or(stale.map(|stale| Summary { status: RunStatus::Interrupted, ..stale })),
        }
    }

    pub fn write_summary(&self, summary: &Summary) -> Result<(), Error> {
        let path = self.path.join(SUMMARY);
        let write = || files::replace(&path, &versioned::encode(summary)?);
        write().map_err(at(&path))
    }

    /// Leaves a message for the driver. The file is gone once the message is in the journal.
    pub fn post(&self, message: &Message) -> Result<PathBuf, Error> {
        let name = format!("{}-{}.json", Timestamp::now().as_nanosecond(), std::process::id());
        let path = self.path.join("inbox").join(name);
        let write = || files::replace_durably(&path, &versioned::encode(message)?);
        write().map_err(at(&path))?;
        Ok(path)
    }

    /// Oldest first.
    pub fn inbox(&self) -> Vec<(PathBuf, Message)> {
        let entries = fs::read_dir(self.path.join("inbox")).into_iter().flatten().flatten();
        let read = |path: PathBuf| {
            // Any other file is a message that is still being written.
            path.extension().filter(|extension| *extension == "json")?;
            Some((path.clone(), versioned::decode(&fs::read(path).ok()?).ok()?))
        };
        let mut messages: Vec<_> = entries.filter_map(|entry| read(entry.path())).collect();
        messages.sort_by(|(a, _), (b, _)| a.cmp(b));
        messages
    }
}
