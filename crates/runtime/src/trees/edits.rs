//! A run's changes file by file, for building them onto a commit other than the snapshot.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::layout::Kind;
use super::snapshot::Pinned;
use super::{Heads, Trees, disk, paths};

const RECORD: &str = "pushed.json";

/// What a run changed in one git repository or plain folder.
#[derive(Debug)]
pub struct Edits {
    /// The user's checkout.
    pub dir: PathBuf,
    pub is_git: bool,
    /// The user's commit that the snapshot was taken on.
    pub taken_on: Option<String>,
    /// The snapshot differs from that commit.
    pub had_uncommitted: bool,
    /// Names this state of the run's work, for `since`.
    pub commit: String,
    pub files: Vec<Edit>,
}

#[derive(Debug)]
pub struct Edit {
    /// Inside the checkout.
    pub path: PathBuf,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

/// A file as it lay on disk: git's filters have not touched it.
#[derive(Debug)]
pub struct Version {
    /// As git writes it, such as `100644`.
    pub mode: String,
    pub content: Vec<u8>,
}

/// What a run's steps could read of one git repository.
#[derive(Debug)]
pub struct Snapshot {
    /// The user's checkout.
    pub dir: PathBuf,
    pub taken_on: Option<String>,
    pub commit: String,
    /// The folder of git objects that has `commit`.
    pub objects: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Record {
    heads: Heads,
}

/// Whether all of the work at these heads is on a remote.
pub fn is_pushed(run_folder: &Path, heads: &Heads) -> bool {
    matches!(disk::load(&run_folder.join(RECORD)), Ok(Some(Record { heads: it })) if it == *heads)
}

impl Trees {
    /// The changes up to `heads`. They start at the snapshot, or at the `commit` of earlier
    /// [`Edits`] where `since` gives one for a checkout.
    pub fn edits(
        &self,
        heads: &Heads,
        since: impl Fn(&Path) -> Option<String>,
    ) -> Result<Vec<Edits>> {
        let (start, mut all) = (Heads::default(), Vec::new());
        for (index, source) in self.differing(&start, heads) {
            let pinned = self.pinned(index)?;
            let (store, [snapshot, to]) = (&pinned.store, pinned.commits(source, [&start, heads]));
            let from = since(&source.dir).unwrap_or_else(|| snapshot.to_owned());
            let mut objects = store.objects()?;
            let mut read = |entry: Option<(String, String)>| {
                let version = |(mode, id): (String, String)| {
                    store.read(&mut objects, &id).map(|content| Version { mode, content })
                };
                entry.map(version).transpose()
            };
            let mut files = Vec::new();
            // Both lists hold the same paths in the same order.
            for (forth, back) in
                store.changes(&from, to)?.into_iter().zip(store.changes(to, &from)?)
            {
                let path = paths::os(&forth.path).to_owned();
                files.push(Edit { path, before: read(back.new)?, after: read(forth.new)? });
            }
            all.push(Edits {
                dir: source.dir.clone(),
                is_git: source.kind == Kind::Git,
                had_uncommitted: pinned.pin.head.as_deref() != Some(snapshot),
                taken_on: pinned.pin.head.clone(),
                commit: to.to_owned(),
                files,
            });
        }
        Ok(all)
    }

    pub fn snapshots(&self) -> Result<Vec<Snapshot>> {
        let mut all = Vec::new();
        for source in self.sources.all.iter().filter(|source| source.kind == Kind::Git) {
            let Some(Pinned { pin, store }) = self.load(&self.run_folder, source)? else {
                continue;
            };
            all.push(Snapshot {
                dir: source.dir.clone(),
                taken_on: pin.head,
                commit: pin.commit,
                objects: store.dir.join("objects"),
            });
        }
        Ok(all)
    }

    pub fn note_pushed(&self, heads: &Heads) -> Result<()> {
        disk::save(&self.run_folder.join(RECORD), &Record { heads: heads.clone() })
    }
}
