//! The files that `copy` names, and whether they still hold what a run's steps could read in them.
//!
//! They are in no snapshot, and may be secrets, so a run keeps only their hashes.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::dependencies::{SCRATCH, is_installed};
use super::error::Result;
use super::layout::Source;
use super::snapshot::Pin;
use super::{Trees, disk, paths};

const FOLDER: &str = "copied";
const MOST_HASHED: u64 = 8 << 20;

#[derive(Serialize, Deserialize)]
struct Record {
    files: Vec<Seen>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Seen {
    path: PathBuf,
    /// How much of its start was hashed. A file that has only grown still holds all that was read.
    bytes: u64,
    hash: String,
}

impl Trees {
    /// Every file that `copy` names or that lies in a folder it names, as the checkouts have them now.
    pub fn copied(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for source in &self.sources.all {
            if let Some(pinned) = self.load(&self.run_folder, source)? {
                files.extend(self.copied_of(source, &pinned.pin)?);
            }
        }
        Ok(files)
    }

    /// Those that a worktree got, and that no longer hold what they held then.
    pub fn copied_and_changed(&self) -> Result<Vec<PathBuf>> {
        let mut changed = BTreeSet::new();
        let records = disk::entries(&self.run_folder.join(FOLDER))?.into_iter().map(|it| it.path());
        for record in records.filter(|path| path.extension().is_some_and(|it| it == "json")) {
            for seen in disk::load::<Record>(&record)?.into_iter().flat_map(|it| it.files) {
                if self.see(&seen.path, seen.bytes).is_none_or(|now| now.hash != seen.hash) {
                    changed.insert(seen.path);
                }
            }
        }
        Ok(changed.into_iter().collect())
    }

    /// Each state has a record of its own, since worktrees are filled at different times, and at once.
    pub(super) fn note_copied(&self, source: &Source, pin: &Pin) -> Result<()> {
        let files = self.copied_of(source, pin)?;
        let files = files.iter().filter(|file| file.to_str().is_some());
        let files = files.filter_map(|file| self.see(file, MOST_HASHED));
        let files: Vec<Seen> = files.filter(|seen| seen.bytes > 0).collect();
        let name = paths::digest(format!("{files:?}").as_bytes());
        let record = self.run_folder.join(FOLDER).join(format!("{name}.json"));
        if files.is_empty() || record.exists() {
            return Ok(());
        }
        disk::save(&record, &Record { files })
    }

    fn see(&self, path: &Path, most: u64) -> Option<Seen> {
        // The run's id is a salt.
        let mut content = self.run.clone().into_bytes();
        let file = path.is_file().then(|| File::open(path))?.ok()?;
        let bytes = file.take(most).read_to_end(&mut content).ok()? as u64;
        Some(Seen { path: path.to_owned(), bytes, hash: paths::digest(&content) })
    }

    fn copied_of(&self, source: &Source, pin: &Pin) -> Result<Vec<PathBuf>> {
        let mut open: Vec<_> = pin.standing.copied.iter().map(|it| source.dir.join(it)).collect();
        let is_passed_over = |dir: &Path| {
            // A `vendor` that is partly tracked is listed by its entries.
            let mut near = dir.ancestors().take(2).filter(|it| *it != source.dir);
            near.any(is_installed)
                || dir == self.home
                || SCRATCH.iter().chain(&[".git"]).any(|name| dir.ends_with(name))
        };
        let mut files = Vec::new();
        while let Some(path) = open.pop() {
            if path.is_file() {
                files.push(path);
            } else if path.is_dir() && !path.is_symlink() && !is_passed_over(&path) {
                open.extend(disk::entries(&path)?.iter().map(|entry| entry.path()));
            }
        }
        files.sort();
        Ok(files)
    }
}
