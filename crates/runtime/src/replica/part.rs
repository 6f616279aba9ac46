//! One addition to a run in the store: rows of its journal, and what they depend on. A stored format.

use std::collections::BTreeMap;
use std::path::Path;

use kapell_base::paths::is_plain;
use kapell_engine::Hash;
use serde::{Deserialize, Serialize};

use super::Depot;
use crate::error::{Error, at};
use crate::folder::{RunFolder, Summary};
use crate::journal::Row;
use crate::trees::Parcel;

/// A longer row travels by its hash, so that a part stays quick to fetch.
const LONGEST_ROW: usize = 64 << 10;

/// Files of the run's folder, by their paths in it.
pub type Files = BTreeMap<String, Hash>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Part {
    pub rows: Vec<Line>,
    pub files: Files,
    pub parcels: Vec<Parcel>,
    /// When it has changed.
    pub summary: Option<Summary>,
    /// False once the run has ended or waits, and no worker has it or is wanted.
    pub is_driven: bool,
    /// The one that wrote this, and so has the run's worktrees.
    pub worker: Option<String>,
    /// Makes two writers' parts differ, even when they say the same.
    pub written: jiff::Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Line {
    is_value: bool,
    sha256: Hash,
    /// Absent if it is an object of its own.
    json: Option<String>,
}

impl Line {
    pub fn send(depot: &Depot<'_>, Row { is_value, hash, json }: Row) -> Result<Self, Error> {
        let json = match json.len() > LONGEST_ROW {
            true => depot.put(json.into_bytes()).map(|_| None)?,
            false => Some(json),
        };
        Ok(Self { is_value, sha256: hash, json })
    }

    pub fn fetch(self, depot: &Depot<'_>) -> Result<Row, Error> {
        let json = match self.json {
            Some(json) => json,
            None => String::from_utf8_lossy(&depot.get(self.sha256)?).into_owned(),
        };
        let row = Some(Row::new(self.is_value, json)).filter(|row| row.hash == self.sha256);
        row.ok_or_else(|| depot.damaged("a row does not match its checksum"))
    }
}

/// Sends the files under `dir` that `sent` does not hold as they are.
pub fn send_files(
    depot: &Depot<'_>,
    folder: &RunFolder,
    dir: &Path,
    sent: &Files,
) -> Result<Files, Error> {
    let mut files = Files::new();
    if dir.is_symlink() {
        return Ok(files);
    }
    // Links are left out: an agent made these files, and they are read outside its sandbox.
    for entry in ignore::WalkBuilder::new(dir).standard_filters(false).build().flatten() {
        let name = entry.path().strip_prefix(&folder.path).ok().and_then(Path::to_str);
        let name = name.filter(|_| entry.file_type().is_some_and(|kind| kind.is_file()));
        let Some((name, bytes)) = name.zip(crate::trees::read_plain(entry.path())) else {
            continue;
        };
        if sent.get(name) != Some(&Hash::of(&bytes)) {
            files.insert(name.to_owned(), depot.put(bytes)?);
        }
    }
    Ok(files)
}

pub fn fetch_file(
    depot: &Depot<'_>,
    folder: &RunFolder,
    name: &str,
    hash: Hash,
) -> Result<(), Error> {
    if !is_plain(Path::new(name)) || !name.starts_with("agents/") && !name.starts_with("review/") {
        return Err(depot.damaged("a file has a bad name"));
    }
    let path = folder.path.join(name);
    if crate::trees::read_plain(&path).is_some_and(|bytes| Hash::of(bytes) == hash) {
        return Ok(());
    }
    let bytes = depot.get(hash)?;
    let dirs = path.ancestors().skip(1).take_while(|dir| *dir != folder.path);
    // An earlier turn on this machine may have left a link on the way.
    for dir in dirs.collect::<Vec<_>>().into_iter().rev().filter(|dir| dir.is_symlink()) {
        std::fs::remove_file(dir).map_err(at(dir))?;
    }
    Ok(crate::trees::replace_file(&path, &bytes)?)
}
