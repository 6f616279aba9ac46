//! Reading a journal, also while its driver writes it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kapell_engine::Hash;
use serde_json::Value;

use super::database::Database;
use super::{DATABASE, Fault, History, JournalError, Logged};

pub struct Reader {
    pub(super) folder: PathBuf,
    pub(super) database: Database,
    /// The row of each value.
    pub(super) values: HashMap<Hash, i64>,
    /// How many rows have been read or written.
    pub(super) rows: i64,
}

impl Reader {
    pub fn open(folder: &Path) -> Result<Self, JournalError> {
        Ok(Self::on(
            folder,
            Database::open(&folder.join(DATABASE)).map_err(|fault| fault.at(folder))?,
        ))
    }

    pub(super) fn on(folder: &Path, database: Database) -> Self {
        Self { folder: folder.to_owned(), database, values: HashMap::new(), rows: 0 }
    }

    /// Visits the entries that were added since the last call.
    pub fn read(&mut self, mut visit: impl FnMut(Logged)) -> Result<(), JournalError> {
        let scanned = self.database.scan(self.rows + 1, i64::MAX, |seq, row| {
            match row.is_value {
                true => _ = self.values.insert(row.hash, seq),
                false => visit(serde_json::from_str(&row.json)?),
            }
            self.rows = seq;
            Ok(())
        });
        scanned.map_err(|fault| fault.at(&self.folder))
    }

    pub fn history(&mut self) -> Result<History, JournalError> {
        let mut history = History::default();
        self.read(|logged| history.add(&logged))?;
        Ok(history)
    }

    /// A value that an entry read so far names.
    pub fn value(&self, hash: Hash) -> Result<Value, JournalError> {
        self.json(hash)
            .and_then(|json| Ok(serde_json::from_str(&json)?))
            .map_err(|fault| fault.at(&self.folder))
    }

    pub(super) fn json(&self, hash: Hash) -> Result<String, Fault> {
        let mut json = None;
        if let Some(&seq) = self.values.get(&hash) {
            self.database.scan(seq, seq, |_, row| {
                json = Some(row.json);
                Ok(())
            })?;
        }
        json.ok_or_else(|| Fault::Damaged(format!("the value {hash:.12} is missing")))
    }
}
