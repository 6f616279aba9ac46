//! Removing a run.

use std::path::Path;

use crate::error::Error;
use crate::folder::RunFolder;
use crate::trees;

/// The caller holds the run's lock.
pub fn remove(home: &Path, folder: &RunFolder) -> Result<(), Error> {
    trees::forget_run(home, &folder.id)?;
    Ok(trees::remove_folder(&folder.path)?)
}

/// The same for several, side by side: freeing a synced file can wait for the disk.
pub fn remove_all(home: &Path, runs: &[&RunFolder]) -> Result<(), Error> {
    trees::overlapped(runs, |run| Ok(remove(home, run)))?.into_iter().collect()
}
