//! A journal's rows as they are, for keeping a copy of it on another machine.

use std::path::Path;

use super::database::Database;
use super::{COPY, DATABASE, Fault, JournalError, Row};

/// The committed rows after the first `count`.
pub fn after(folder: &Path, count: i64) -> Result<Vec<Row>, JournalError> {
    let mut rows = Vec::new();
    let mut read = || {
        Database::open(&folder.join(DATABASE))?.scan(count + 1, i64::MAX, |_, row| {
            rows.push(row);
            Ok(())
        })
    };
    read().map_err(|fault| fault.at(folder))?;
    Ok(rows)
}

/// Keeps the first `count` rows, and puts `rows` in the place of any others.
pub fn replace_after(folder: &Path, count: i64, rows: &[Row]) -> Result<(), JournalError> {
    let write = || -> Result<(), Fault> {
        // The next driver writes the second copy anew. Left here, it would bring the others back.
        std::fs::write(folder.join(COPY), "")?;
        let path = folder.join(DATABASE);
        let mut database =
            if count == 0 { Database::create(&path) } else { Database::open(&path) }?;
        database.prepare_to_write()?;
        database.cut_after(count)?;
        database.append(count + 1, rows)
    };
    write().map_err(|fault| fault.at(folder))
}
