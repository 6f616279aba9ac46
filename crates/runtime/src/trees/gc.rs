//! Removing what runs no longer need. Anything in use is left for the next time.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::disk::{self, Lock};
use super::error::{At, Result};
use super::git::Git;
use super::snapshot::{self, Last};
use super::store::{self, Store};
use super::{paths, spare, view};

/// Marks a repository that may hold objects which no ref reaches.
const GARBAGE: &str = "has-garbage";

fn folders(dir: &Path) -> Result<Vec<PathBuf>> {
    Ok(disk::entries(dir)?.iter().map(fs::DirEntry::path).filter(|path| path.is_dir()).collect())
}

fn is_older(lock: &Path, age: Duration) -> bool {
    let used = lock.metadata().and_then(|found| found.modified()).ok();
    used.is_none_or(|used| used.elapsed().is_ok_and(|elapsed| elapsed >= age))
}

/// Drops the refs of a run. Its snapshots and work go with the next [`sweep`].
pub fn forget_run(home: &Path, run_id: &str) -> Result<()> {
    for dir in folders(&store::all_in(home))? {
        let refs = store::run_refs(&dir, run_id);
        if !run_id.is_empty() && refs.exists() {
            fs::write(dir.join(GARBAGE), "").at(&dir)?;
            disk::remove(&refs)?;
        }
    }
    Ok(())
}

/// Removes the views and spares that nothing has used for `unused_for`, likewise the private repositories that
/// no run refers to, and from the others the objects of forgotten runs. `vars` must hold `PATH`.
pub fn sweep(home: &Path, unused_for: Duration, vars: &BTreeMap<String, String>) -> Result<()> {
    for folder in folders(&view::all_in(home))? {
        let Some(_choosing) = Lock::try_alone(&folder.with_extension("lock"))? else { continue };
        for copy in folders(&folder)? {
            let lock = copy.with_extension("lock");
            if is_older(&lock, unused_for) && Lock::try_alone(&lock)?.is_some() {
                disk::remove(&copy)?;
            }
        }
        if folders(&folder)?.is_empty() {
            disk::remove(&folder)?;
        }
    }
    for dir in folders(&store::all_in(home))? {
        let lock_file = store::lock_file(&dir);
        let is_unused = is_older(&lock_file, unused_for);
        let Some(lock) = Lock::try_alone(&lock_file)? else { continue };
        let runs = folders(&dir.join("refs/runs"))?;
        if is_unused {
            // A run must never find half of one.
            let doomed = spare::of(&dir).with_extension("old");
            disk::remove(&doomed)?;
            disk::if_present(fs::rename(spare::of(&dir), &doomed)).at(&dir)?;
            disk::remove(&doomed)?;
        }
        if is_unused && runs.is_empty() {
            // Without this file, whatever a crash leaves of the rest is not trusted.
            disk::remove(&dir.join(Last::FILE))?;
            disk::remove(&dir)?;
        } else if dir.join(GARBAGE).exists() {
            prune(&Store::locked(&Git::find(vars)?, dir, lock), &runs)?;
        }
    }
    Ok(())
}

fn prune(store: &Store, runs: &[PathBuf]) -> Result<()> {
    let last = store.dir.join("refs/last");
    let mut snapshots = String::new();
    disk::remove(&last)?;
    if let Some(Last { commit, .. }) = Last::load(&store.dir) {
        snapshots = format!("{commit}\n");
        disk::replace(&last, snapshots.as_bytes())?;
    }
    for run in runs {
        for file in disk::entries(run)?.iter().map(fs::DirEntry::path) {
            let name = paths::split(paths::bytes(&file)).1;
            if name.starts_with(snapshot::LABEL.as_bytes()) {
                snapshots += &fs::read_to_string(&file).at(&file)?;
            }
        }
    }
    // History before a snapshot is in the user's repository, so git must not look for it here.
    let shallow = store.dir.join("shallow");
    disk::replace(&shallow, snapshots.as_bytes())?;
    let repack = ["repack", "-a", "-d", "-F", "-q", "-n", "--no-write-bitmap-index"];
    for args in [&repack[..], &["prune", "--expire=now"]] {
        store.call(args).env("GIT_CONFIG_PARAMETERS", "'pack.compression'='-1'").run()?;
    }
    disk::remove(&store.dir.join(GARBAGE))
}
