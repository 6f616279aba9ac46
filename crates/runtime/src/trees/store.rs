//! The private repository of a source, shared by every run.
//!
//! It holds its own copy of every file in a snapshot and borrows nothing, so a `git gc` in the
//! user's repository cannot reach a run's work. Only a snapshot's ancestors are missing from it.

use std::fs;
use std::path::{Path, PathBuf};

use super::disk::{self, Lock};
use super::error::{At, Error, Result};
use super::git::{Call, Git, Object, Objects};
use super::paths::{self, Rel};

/// Files are stored and restored byte for byte, whatever `.gitattributes` asks for.
pub const VERBATIM: &str = "* -text -filter -ident -working-tree-encoding";

/// Packs are not compressed until `gc`: that would be most of the cost of a first snapshot.
const CONFIG: &str = "\tbare = true
\tlogAllRefUpdates = false
\tprotectNTFS = false
\tquotePath = false
\tfsync = objects,pack-metadata
[pack]
\tcompression = 0
[fastimport]
\tunpackLimit = 0
[checkout]
\tworkers = 0
\tthresholdForParallelism = 1000
[gc]
\tauto = 0
[user]
\tname = kapell
\temail = kapell@localhost
";

const MOST_PACKS: usize = 40;

#[derive(Debug)]
pub struct Store {
    pub git: Git,
    pub dir: PathBuf,
    sha256: bool,
    /// Shared while a run uses the repository; `gc` holds it alone.
    _lock: Lock,
}

/// A path whose content differs between two commits.
#[derive(Debug)]
pub struct Change {
    pub path: Rel,
    /// The mode and object that it has afterwards, if it is still there.
    pub new: Option<(String, String)>,
    pub is_added: bool,
}

pub fn all_in(home: &Path) -> PathBuf {
    home.join("repos/v1")
}

pub fn lock_file(dir: &Path) -> PathBuf {
    dir.with_extension("lock")
}

pub fn run_refs(dir: &Path, run: &str) -> PathBuf {
    dir.join("refs/runs").join(run)
}

impl Store {
    /// `sample` is any object name of the source, which shows the hash function that it uses.
    pub fn open(git: &Git, home: &Path, source: &str, sample: Option<&str>) -> Result<Self> {
        let sha256 = sample.is_some_and(|id| id.len() == 64);
        let dir = all_in(home).join(format!("{source}-{}", if sha256 { 256 } else { 1 }));
        let store = Self::locked(git, dir.clone(), Lock::shared(&lock_file(&dir))?);
        for folder in ["objects/pack", "refs"] {
            fs::create_dir_all(dir.join(folder)).at(&dir)?;
        }
        // Checked on every use, which costs less than syncing them once.
        disk::ensure(&dir.join("config"), (store.format() + CONFIG).as_bytes())?;
        disk::ensure(
            &dir.join("info/attributes"),
            format!("{VERBATIM} !diff !merge\n").as_bytes(),
        )?;
        disk::ensure(&dir.join("HEAD"), b"ref: refs/heads/none\n")?;
        Ok(store)
    }

    pub fn locked(git: &Git, dir: PathBuf, lock: Lock) -> Self {
        let sha256 = paths::bytes(&dir).ends_with(b"-256");
        Self { git: git.clone(), dir, sha256, _lock: lock }
    }

    /// The start of a configuration for this repository's objects. It ends in the `core` section.
    pub fn format(&self) -> String {
        match self.sha256 {
            true => {
                "[extensions]\n\tobjectFormat = sha256\n[core]\n\trepositoryFormatVersion = 1\n"
            }
            false => "[core]\n\trepositoryFormatVersion = 0\n",
        }
        .to_owned()
    }

    pub fn call(&self, args: &[&str]) -> Call {
        self.git.private(&self.dir, args)
    }

    pub fn objects(&self) -> Result<Objects> {
        Objects::new(self.call(Objects::ARGS))
    }

    pub fn read(&self, objects: &mut Objects, id: &str) -> Result<Vec<u8>> {
        let missing = || Error::Damaged { path: self.dir.clone(), reason: format!("no {id}") };
        Ok(objects.get(id).ok_or_else(missing)?.content)
    }

    /// Copies in one of the user's commits, without its files or parents, to be a parent here.
    pub fn adopt(&self, commit: &Object) -> Result<()> {
        let (folder, name) = commit.id.split_at(2);
        if !self.dir.join("objects").join(folder).join(name).exists() {
            let args = ["hash-object", "-w", "-t", "commit", "--literally", "--stdin"];
            self.call(&args).feed(&commit.content)?;
        }
        Ok(())
    }

    /// Puts `commit` on a ref of the run, durably. Refs are never packed, so a file is a ref.
    pub fn hold(&self, run: &str, label: &str, commit: &str) -> Result<()> {
        let plain = |it: char| if it.is_ascii_alphanumeric() { it } else { '-' };
        self.hold_as(run, &label.chars().take(80).map(plain).collect::<String>(), commit)
    }

    pub fn hold_as(&self, run: &str, name: &str, commit: &str) -> Result<()> {
        let file = run_refs(&self.dir, run).join(format!("{name}-{commit:.12}"));
        disk::replace_durably(&file, format!("{commit}\n").as_bytes())
    }

    pub fn changes(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        let raw = self.call(&["diff-tree", "-r", "-z", "--no-renames", from, to]).run()?;
        let records: Vec<&[u8]> = paths::records(&raw).collect();
        let change = |pair: &[&[u8]]| {
            let fields = paths::text(pair[0]);
            let [_, mode, _, id, status] = *fields.split(' ').collect::<Vec<_>>() else {
                return None;
            };
            let new = (status != "D").then(|| (mode.to_owned(), id.to_owned()));
            Some(Change { path: pair[1].to_vec(), new, is_added: status == "A" })
        };
        Ok(records.chunks_exact(2).filter_map(change).collect())
    }

    pub fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let mut call = self.call(&["commit-tree", "-m", message, &format!("{tree}^{{tree}}")]);
        for parent in parents {
            call = call.arg("-p").arg(parent);
        }
        call.line()
    }

    /// Every import adds a pack, and every later command opens them all.
    pub fn fold_packs(&self) -> Result<()> {
        let files = disk::entries(&self.dir.join("objects/pack"))?;
        let is_pack = |file: &&fs::DirEntry| file.path().extension().is_some_and(|it| it == "pack");
        if files.iter().filter(is_pack).count() > MOST_PACKS
            && let Some(_alone) = Lock::try_alone(&self.dir.join("fold.lock"))?
        {
            // The packs stay valid if this fails, and the next import tries again.
            let args = ["repack", "-d", "-q", "-n", "--geometric=2", "--no-write-bitmap-index"];
            let _ = self.call(&args).run();
        }
        Ok(())
    }
}
