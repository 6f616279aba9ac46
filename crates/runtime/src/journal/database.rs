//! The SQLite file: rows in order, each with the hash of its text.

use std::path::Path;
use std::time::Duration;

use kapell_engine::Hash;
use rusqlite::{Connection, OpenFlags, params};
use rusqlite_migration::{M, Migrations};

use super::{Fault, Row};

/// The version of the journal format is the number of these.
const MIGRATIONS: &[M<'static>] = &[M::up(
    "CREATE TABLE log (seq INTEGER PRIMARY KEY, is_value INTEGER NOT NULL, sha256 BLOB NOT NULL, json TEXT NOT NULL) STRICT",
)];
pub const VERSION: usize = MIGRATIONS.len();

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Database(Connection);

impl Database {
    pub fn create(path: &Path) -> Result<Self, Fault> {
        let mut database = Self(Connection::open(path)?);
        database.0.busy_timeout(PATIENCE)?;
        // Nothing is lost if an empty file is, so it is set up without syncs. The first commit syncs it all.
        database.0.pragma_update(None, "synchronous", "OFF")?;
        database.0.pragma_update(None, "journal_mode", "WAL")?;
        database.prepare_to_write()?;
        std::fs::File::open(path)?.sync_all()?;
        Ok(database)
    }

    pub fn open(path: &Path) -> Result<Self, Fault> {
        let connection = Connection::open_with_flags(
            path,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        connection.busy_timeout(PATIENCE)?;
        match connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))?
            as usize
        {
            version if version > VERSION => Err(Fault::Newer(version)),
            _ => Ok(Self(connection)),
        }
    }

    pub fn prepare_to_write(&mut self) -> Result<(), Fault> {
        Migrations::from_slice(MIGRATIONS).to_latest(&mut self.0).map_err(|error| match error {
            rusqlite_migration::Error::RusqliteError { err, .. } => err.into(),
            error => Fault::Damaged(error.to_string()),
        })?;
        self.0.pragma_update(None, "synchronous", "FULL")?;
        // A short log is overwritten in place, and that syncs faster than a growing one.
        self.0.pragma_update(None, "wal_autocheckpoint", 128)?;
        Ok(())
    }

    /// Stores `rows` from `first` on, all or none.
    pub fn append(&mut self, first: i64, rows: &[Row]) -> Result<(), Fault> {
        let transaction = self.0.transaction()?;
        {
            let mut insert = transaction.prepare_cached("INSERT INTO log VALUES (?, ?, ?, ?)")?;
            for (seq, row) in (first..).zip(rows) {
                insert.execute(params![seq, row.is_value, row.hash.0, row.json])?;
            }
        }
        Ok(transaction.commit()?)
    }

    pub fn cut_after(&self, last: i64) -> Result<(), Fault> {
        Ok(self.0.execute("DELETE FROM log WHERE seq > ?", [last]).map(drop)?)
    }

    /// Visits the rows from `first` to `last`, and checks each.
    pub fn scan(
        &self,
        first: i64,
        last: i64,
        mut visit: impl FnMut(i64, Row) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut select = self.0.prepare_cached(
            "SELECT seq, is_value, sha256, json FROM log WHERE seq BETWEEN ? AND ? ORDER BY seq",
        )?;
        let mut rows = select.query([first, last])?;
        let mut seq = first;
        while let Some(found) = rows.next()? {
            let row = Row::new(found.get(1)?, found.get(3)?);
            if found.get::<_, i64>(0)? != seq || Hash(found.get(2)?) != row.hash {
                return Err(Fault::Damaged(format!("row {seq} does not match its checksum")));
            }
            visit(seq, row)?;
            seq += 1;
        }
        Ok(())
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{
            DatabaseBusy, DatabaseLocked, DiskFull, OutOfMemory, PermissionDenied, ReadOnly,
            SystemIoFailure,
        };
        match error.sqlite_error_code() {
            Some(
                DiskFull | SystemIoFailure | ReadOnly | PermissionDenied | OutOfMemory
                | DatabaseBusy | DatabaseLocked,
            ) => Self::Disk(error.to_string()),
            _ => Self::Damaged(error.to_string()),
        }
    }
}
