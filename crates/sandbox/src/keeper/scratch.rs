//! A step's private `TMPDIR` and `HOME`. A keeper whose step used them retires, so the next step
//! never finds anything there.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::Confinement;

pub struct Scratch {
    path: PathBuf,
    confinement: Confinement,
    /// Each folder that a step could leave something in, and how many entries it began with.
    watched: Vec<(PathBuf, Option<usize>)>,
}

impl Scratch {
    pub fn new(confinement: Confinement) -> io::Result<Self> {
        let mut folders = Vec::new();
        let path = if confinement == Confinement::Bubblewrap {
            folders.push(PathBuf::from("/dev/shm"));
            PathBuf::from("/tmp")
        } else {
            // Short, because the path of a socket in it may hold only about 100 bytes.
            let mut builder = tempfile::Builder::new();
            builder.prefix("kapell-").permissions(Permissions::from_mode(0o700));
            builder.tempdir_in("/tmp")?.keep()
        };
        let mut scratch = Self { path, confinement, watched: Vec::new() };
        if let Some(home) = scratch.home() {
            fs::create_dir(&home)?;
            folders.push(home);
        }
        folders.push(scratch.path.clone());
        scratch.watched = folders.iter().map(|folder| (folder.clone(), count(folder))).collect();
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn home(&self) -> Option<PathBuf> {
        (self.confinement != Confinement::None).then(|| self.path.join(".home"))
    }

    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let home = self.home().map(|home| ("HOME", home));
        let all = home.into_iter().chain([("TMPDIR", self.path.clone())]);
        all.map(|(name, path)| (name.to_owned(), path.display().to_string()))
    }

    pub fn is_untouched(&self) -> bool {
        self.watched.iter().all(|(folder, at_first)| count(folder) == *at_first)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Bubblewrap's `/tmp` goes with its namespace, and the step's own tree may be mounted in it.
        if self.confinement != Confinement::Bubblewrap && fs::remove_dir_all(&self.path).is_err() {
            unlock(&self.path);
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

fn count(folder: &Path) -> Option<usize> {
    fs::read_dir(folder).ok().map(Iterator::count)
}

/// Go's module cache, for one, is made of read-only folders.
fn unlock(folder: &Path) {
    let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            unlock(&entry.path());
        }
    }
}
