//! The files of a finished run's worktree, kept so that the next run writes only what differs.
//!
//! Each private repository has at most one spare. It holds git's index and the files that git wrote
//! and no step has touched, so nothing passes from one run to another.

use std::fs::{self, DirEntry};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::checkout::Checkout;
use super::disk;
use super::error::{At, Result};
use super::paths;
use super::stamps::Stamp;

const FILES: &str = "files";

pub fn of(store: &Path) -> PathBuf {
    store.join("spare")
}

/// Gives a new checkout the spare's files and index, if there is one. Of two runs, one gets it.
pub fn take(store: &Path, root: &Path, git_dir: &Path) -> Result<()> {
    for folder in [root, git_dir].into_iter().filter_map(Path::parent) {
        fs::create_dir_all(folder).at(folder)?;
    }
    if fs::rename(of(store), git_dir).is_ok() && fs::rename(git_dir.join(FILES), root).is_err() {
        disk::remove(git_dir)?;
    }
    Ok(())
}

/// Makes the checkout its repository's spare, unless that has one. The checkout is spoilt.
pub fn leave(checkout: &Checkout, filled: Stamp, git_dir: &Path) -> Result<()> {
    let (spare, staged) = (of(&checkout.pinned.store.dir), git_dir.with_extension("spare"));
    if spare.exists() {
        return Ok(());
    }
    fs::create_dir(&staged).at(&staged)?;
    let usual = traits(&staged);
    // A step can replace any folder of its worktree by a link, which must not be followed.
    let root = &checkout.root;
    if root.canonicalize().at(root)? != *root || traits(root) != usual {
        return Ok(());
    }
    let is_untouched = |path: &[u8], entry: &DirEntry| {
        entry.metadata().is_ok_and(|found| match checkout.stamps.files.get(path) {
            Some(&known) => Stamp::of(&found) == known && !filled.is_before(known),
            None => checkout.stamps.dirs.contains_key(path) && traits(&entry.path()) == usual,
        })
    };
    prune(root, b"", &is_untouched)?;
    fs::rename(root, staged.join(FILES)).at(root)?;
    fs::rename(git_dir.join("index"), staged.join("index")).at(git_dir)?;
    fs::rename(&staged, &spare).at(&spare)
}

/// A folder's times change with its entries, so they cannot show that its mode or attributes did.
fn traits(folder: &Path) -> (Option<u32>, Option<usize>) {
    let attributes = rustix::fs::llistxattr(folder, &mut [0u8; 1024][..]).ok();
    (folder.symlink_metadata().ok().map(|found| found.mode()), attributes)
}

/// Removes what is not wanted, and the folders that this empties. Gives whether anything is left.
fn prune(root: &Path, dir: &[u8], wants: &impl Fn(&[u8], &DirEntry) -> bool) -> Result<bool> {
    let mut has_any = false;
    for entry in disk::entries(&paths::under(root, dir))? {
        let path = paths::join(dir, paths::bytes(entry.file_name().as_ref()));
        let is_dir = entry.file_type().at(root)?.is_dir();
        if wants(&path, &entry) && (!is_dir || prune(root, &path, wants)?) {
            has_any = true;
        } else {
            disk::remove(&entry.path())?;
        }
    }
    Ok(has_any)
}
