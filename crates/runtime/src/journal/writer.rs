//! Writing a journal. Only the holder of the run's lock does.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kapell_engine::Hash;
use kapell_engine::evaluate::Stored;
use serde_json::Value;

use super::database::Database;
use super::{COPY, DATABASE, Fault, History, JournalError, Logged, Reader, Row, copy};

/// Values read lately are kept parsed, up to this many bytes of JSON.
const CACHE_BYTES: usize = 32 << 20;
const RESERVE: &str = "journal.reserve";

pub struct Journal {
    reader: Reader,
    /// Dropped at its first failure; the next driver writes it anew.
    copy: Option<File>,
    pending: Vec<Row>,
    cache: HashMap<Hash, Arc<Stored>>,
    cached_bytes: usize,
    reserve: Option<PathBuf>,
    /// Set when a commit needed the reserve.
    pub is_disk_full: bool,
}

impl Journal {
    pub fn create(folder: &Path) -> Result<Self, JournalError> {
        let database =
            Database::create(&folder.join(DATABASE)).map_err(|fault| fault.at(folder))?;
        Ok(Self::on(Reader::on(folder, database)))
    }

    /// Opens the journal, and rebuilds it if need be. The note says so.
    pub fn open(folder: &Path) -> Result<(Self, History, Option<String>), JournalError> {
        let copied = copy::rows(&folder.join(COPY)).flatten().count() as i64;
        let read = || Reader::open(folder).and_then(|mut reader| Ok((reader.history()?, reader)));
        let damage = match read() {
            Ok((history, reader)) if reader.rows >= copied => {
                return Ok((Self::go_on(reader, copied)?, history, None));
            }
            Ok((_, reader)) => format!("{} of its rows are missing", copied - reader.rows),
            Err(JournalError::Damaged { cause, .. }) => cause,
            Err(error) => return Err(error),
        };
        if copied == 0 || copy::rows(&folder.join(COPY)).any(|row| row.is_err()) {
            return Err(JournalError::BeyondRepair { folder: folder.to_owned(), cause: damage });
        }
        rebuild(folder).map_err(|fault| fault.at(folder))?;
        let (history, reader) = read()?;
        let note = format!(
            "the journal was damaged ({damage}), and has been rebuilt from its second copy"
        );
        Ok((Self::go_on(reader, copied)?, history, Some(note)))
    }

    fn go_on(mut reader: Reader, copied: i64) -> Result<Self, JournalError> {
        reader.database.prepare_to_write().map_err(|fault| fault.at(&reader.folder))?;
        let path = reader.folder.join(COPY);
        let whole = |file: &File| {
            let mut last = [0];
            let end = file.metadata().map_or(0, |file| file.len()).saturating_sub(1);
            std::os::unix::fs::FileExt::read_exact_at(file, &mut last, end).is_ok()
                && last == *b"\n"
        };
        if copied != reader.rows
            || !File::open(&path).is_ok_and(|file| whole(&file))
            || copy::rows(&path).any(|row| row.is_err())
        {
            let rewritten = File::create(&path).map_err(Fault::from);
            rewritten
                .and_then(|file| {
                    reader.database.scan(1, reader.rows, |_, row| Ok(copy::append(&file, &[row])?))
                })
                .map_err(|fault| fault.at(&reader.folder))?;
        }
        Ok(Self::on(reader))
    }

    fn on(reader: Reader) -> Self {
        let copy = File::options().append(true).create(true).open(reader.folder.join(COPY)).ok();
        let reserve = reserve(&reader.folder);
        Self {
            reader,
            copy,
            pending: Vec::new(),
            cache: HashMap::new(),
            cached_bytes: 0,
            reserve,
            is_disk_full: false,
        }
    }

    pub fn append(&mut self, logged: &Logged) {
        self.pending
            .push(Row::new(false, serde_json::to_string(logged).expect("an entry is plain data")));
    }

    pub fn put(&mut self, value: &Value) -> Hash {
        let row = Row::new(true, value.to_string());
        let hash = row.hash;
        self.reader.values.entry(hash).or_insert_with(|| {
            self.pending.push(row);
            self.reader.rows + self.pending.len() as i64
        });
        hash
    }

    pub fn get(&mut self, hash: Hash) -> Result<Arc<Stored>, JournalError> {
        if let Some(stored) = self.cache.get(&hash) {
            return Ok(stored.clone());
        }
        let pending = self
            .reader
            .values
            .get(&hash)
            .and_then(|seq| usize::try_from(seq - self.reader.rows - 1).ok());
        let json = pending
            .map_or_else(|| self.reader.json(hash), |index| Ok(self.pending[index].json.clone()));
        let parsed = json.and_then(|json| Ok((serde_json::from_str(&json)?, json.len())));
        let (value, bytes) = parsed.map_err(|fault| fault.at(&self.reader.folder))?;
        if self.cached_bytes > CACHE_BYTES {
            self.cache.clear();
            self.cached_bytes = 0;
        }
        self.cached_bytes += bytes;
        Ok(self.cache.entry(hash).or_insert(Arc::new(Stored::new(value))).clone())
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Makes everything so far durable. After an error it is all still pending.
    pub fn commit(&mut self) -> Result<(), JournalError> {
        let first = self.reader.rows + 1;
        let mut stored = self.reader.database.append(first, &self.pending);
        if matches!(stored, Err(Fault::Disk(_))) && self.release_reserve() {
            self.is_disk_full = true;
            stored = self.reader.database.append(first, &self.pending);
        }
        stored.map_err(|fault| fault.at(&self.reader.folder))?;
        self.copy.take_if(|file| copy::append(file, &self.pending).is_err());
        self.reader.rows += self.pending.len() as i64;
        self.pending.clear();
        Ok(())
    }

    fn release_reserve(&mut self) -> bool {
        self.reserve.take().is_some_and(|reserve| fs::remove_file(reserve).is_ok())
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.release_reserve();
    }
}

/// Sets space aside, so that work which ends as the disk fills up can still be recorded.
fn reserve(folder: &Path) -> Option<PathBuf> {
    const MOST: u64 = 16 << 20;
    let free =
        rustix::fs::statvfs(folder).map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    let path = folder.join(RESERVE);
    let file = File::create(&path).ok()?;
    let _ =
        rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, MOST.min(free / 4));
    Some(path)
}

/// Puts the damaged files aside, and makes a database of the copy. A crash in here only means doing it again.
fn rebuild(folder: &Path) -> Result<(), Fault> {
    let aside = tempfile::Builder::new().prefix("damaged-").tempdir_in(folder)?.keep();
    for ending in ["", "-wal", "-shm"] {
        let name = format!("{DATABASE}{ending}");
        if folder.join(&name).exists() {
            fs::rename(folder.join(&name), aside.join(&name))?;
        }
    }
    let rows: Vec<Row> = copy::rows(&folder.join(COPY)).flatten().collect();
    Database::create(&folder.join(DATABASE))?.append(1, &rows)
}
