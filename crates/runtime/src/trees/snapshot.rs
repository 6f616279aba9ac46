//! Taking the snapshot of a source, and pinning it for a run.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use kapell_base::secrets::is_private_key;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::git::{self, Entry, Object, Objects};
use super::import::{Import, Imported};
use super::layout::{Kind, Source};
use super::origin::Origin;
use super::paths::{self, Rel};
use super::rules::Standing;
use super::stamps::Stamp;
use super::store::Store;
use super::walk::{self, Walked};
use super::{Heads, Trees, disk, neighbours};

/// Starts the name of the ref that holds a run's snapshot. No step's label gives an underscore.
pub const LABEL: &str = "_snapshot";

/// What a run knows of a source. It is saved once and never changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pin {
    pub commit: String,
    /// The user's commit that it was taken on. The same as `commit` if the files were as committed.
    pub head: Option<String>,
    pub empty_dirs: Vec<String>,
    pub standing: Standing,
    /// The sources that its build reaches, by key.
    pub neighbours: Vec<String>,
}

#[derive(Debug)]
pub struct Pinned {
    pub pin: Pin,
    pub store: Store,
}

impl Pinned {
    pub fn commits<'a, const N: usize>(
        &'a self,
        source: &Source,
        at: [&'a Heads; N],
    ) -> [&'a str; N] {
        at.map(|heads| heads.get(&source.key).unwrap_or(&self.pin.commit))
    }
}

pub fn take(trees: &Trees, source: &Source) -> Result<Pinned> {
    let origin = Origin::at(&trees.git, &source.dir).filter(|_| source.kind == Kind::Git);
    let name = trees.settings.git_ref.as_deref().filter(|_| source.kind != Kind::Loose);
    let name = name.map(|name| pinned_or(trees, source, name)).transpose()?;
    let name = name.as_deref();
    let started = jiff::Timestamp::now();
    let (head, walked) = match &origin {
        None => (None, walk::walk(trees, source, None)?),
        Some(origin) => {
            (origin.commit(name.unwrap_or("HEAD"))?, walk::walk(trees, source, Some(origin))?)
        }
    };
    let store = Store::open(&trees.git, &trees.home, &source.id, head.as_ref().map(|it| &*it.id))?;
    if let Some(head) = &head {
        store.adopt(head)?;
    }
    let neighbours = neighbours::of(trees, source, &walked);
    let (imported, empty_dirs) = match (name, &origin, &head) {
        (None, ..) => {
            (on_disk(&store, source, head.as_ref(), &walked, started)?, walked.empty_dirs)
        }
        (Some(_), Some(origin), Some(head)) => {
            let mut import =
                Import::after(&store, Some(&head.id), None, "Submodules and LFS files")?;
            committed(trees, &mut import, source, origin, &head.id, b"")?;
            (import.finish()?, Vec::new())
        }
        (Some(name), ..) => {
            return Err(Error::NoSuchRef { name: name.to_owned(), dir: source.dir.clone() });
        }
    };
    let commit = match &head {
        Some(head) if head.tree() == imported.tree => head.id.clone(),
        _ => imported.commit,
    };
    let head = head.map(|head| head.id);
    let pin = Pin { commit, head, empty_dirs, standing: walked.standing, neighbours };
    Ok(Pinned { pin, store })
}

/// What a ref means for a source. For a submodule that is the commit which its superproject has there.
fn pinned_or(trees: &Trees, source: &Source, name: &str) -> Result<String> {
    let is_around = |it: &&Source| it.kind == Kind::Git && it.dir != source.dir;
    let around = trees.sources.all.iter().filter(is_around);
    let nearest = around.rev().find_map(|it| Some((it, source.dir.strip_prefix(&it.dir).ok()?)));
    let Some((outer, inner)) = nearest else { return Ok(name.to_owned()) };
    let Some(origin) = Origin::at(&trees.git, &outer.dir) else { return Ok(name.to_owned()) };
    let Some(commit) = origin.commit(&pinned_or(trees, outer, name)?)? else {
        return Ok(name.to_owned());
    };
    let path = inner.to_string_lossy();
    let entries = Entry::parse_all(&origin.call(&["ls-tree", "-z", &commit.id, &path]).run()?);
    let pin = entries.into_iter().find(|entry| entry.mode == git::SUBMODULE);
    Ok(pin.map_or_else(|| name.to_owned(), |entry| entry.id))
}

/// The last snapshot of a source, with the stamps of its files, so that the next reads only what
/// has changed since.
#[derive(Default)]
pub struct Last {
    pub commit: String,
    tree: String,
    head: String,
    files: BTreeMap<Rel, u64>,
}

impl Last {
    pub const FILE: &str = "last-snapshot";
    const END: &[u8] = b"end of version 1";

    /// `None` if it is missing or cut short, which only makes the next snapshot slower.
    pub fn load(store: &Path) -> Option<Self> {
        let content = fs::read(store.join(Self::FILE)).ok()?;
        let mut records = content.strip_suffix(Self::END)?.split(|&byte| byte == 0);
        let mut word = || records.next().map(paths::text);
        let (commit, tree, head) = (word()?, word()?, word()?);
        let file = |record: &[u8]| {
            let (stamp, path) = record.split_at_checked(16)?;
            Some((path.to_vec(), u64::from_str_radix(std::str::from_utf8(stamp).ok()?, 16).ok()?))
        };
        Some(Self { commit, tree, head, files: records.filter_map(file).collect() })
    }

    fn save(&self, store: &Path) -> Result<()> {
        let mut content = format!("{}\0{}\0{}\0", self.commit, self.tree, self.head).into_bytes();
        for (path, stamp) in &self.files {
            content.extend([format!("{stamp:016x}").as_bytes(), path, b"\0"].concat());
        }
        content.extend(Self::END);
        disk::replace(&store.join(Self::FILE), &content)
    }
}

fn on_disk(
    store: &Store,
    source: &Source,
    head: Option<&Object>,
    walked: &Walked,
    started: jiff::Timestamp,
) -> Result<Imported> {
    let last = Last::load(&store.dir).unwrap_or_default();
    let parent = head.map(|head| head.id.as_str());
    // Whether a file is tracked is part of its stamp: that decides whether it may hold a key.
    let mark = |path: &Rel, stamp: &Stamp| stamp.digest ^ u64::from(walked.tracked.contains(path));
    let mut files = BTreeMap::new();
    let mut changed = Vec::new();
    for (path, stamp) in &walked.files {
        let mark = mark(path, stamp);
        if last.files.get(path) != Some(&mark) {
            if !walked.tracked.contains(path)
                && holds_private_key(&source.dir.join(paths::os(path)))
            {
                continue;
            }
            changed.push(path);
        }
        files.insert(path.clone(), if stamp.is_settled_by(started) { mark } else { 0 });
    }
    let removed: Vec<&Rel> = last.files.keys().filter(|path| !files.contains_key(*path)).collect();
    let same_head = !last.commit.is_empty() && last.head == parent.unwrap_or_default();
    if same_head && changed.is_empty() && removed.is_empty() {
        return Ok(Imported { commit: last.commit, tree: last.tree });
    }

    let tree = Some(last.tree.as_str()).filter(|tree| !tree.is_empty());
    let message = if head.is_some() { "Uncommitted changes" } else { "Snapshot" };
    let mut import = Import::after(store, parent, tree, message)?;
    removed.iter().for_each(|path| import.remove(path));
    changed.iter().try_for_each(|path| import.take(&source.dir, path))?;
    let Imported { mut commit, tree } = import.finish()?;
    // The same files keep the same commit, so that a cached view still fits.
    if same_head && tree == last.tree {
        commit = last.commit;
    }
    let next = Last { commit, tree, head: parent.unwrap_or_default().to_owned(), files };
    next.save(&store.dir)?;
    Ok(Imported { commit: next.commit, tree: next.tree })
}

/// Adds the files of `commit` under `dir`, with the submodules and LFS files that are at hand.
fn committed(
    trees: &Trees,
    import: &mut Import,
    source: &Source,
    origin: &Origin,
    commit: &str,
    dir: &[u8],
) -> Result<()> {
    let entries = Entry::parse_all(&origin.call(&["ls-tree", "-r", "-z", commit]).run()?);
    let mut objects = Objects::new(origin.call(Objects::ARGS))?;
    let lfs = origin.common_dir().join("lfs/objects");
    let mut bytes = 0;
    for Entry { mode, id, path: inner } in &entries {
        let path = paths::join(dir, inner);
        if source.nested.iter().any(|nested| paths::within(&path, nested).is_some()) {
            // That source fills the folder itself.
            continue;
        } else if mode == git::SUBMODULE {
            if let Some(submodule) = Origin::at(&trees.git, &origin.dir.join(paths::os(inner))) {
                committed(trees, import, source, &submodule, id, &path)?;
            }
            continue;
        }
        let content = objects.get(id).map(|object| object.content).ok_or_else(|| Error::Git {
            command: "cat-file".to_owned(),
            dir: origin.dir.clone(),
            message: format!(
                "this clone has not fetched {} at {commit}; check that commit out once to fetch it",
                paths::text(inner)
            ),
        })?;
        let large = lfs_path(&content).map(|name| lfs.join(name));
        match large.and_then(|file| Some((file.metadata().ok()?.len(), file))) {
            Some((size, file)) => import.copy(&path, mode, &file, size)?,
            None => import.add(&path, mode, &content),
        }
        bytes += content.len() as u64;
        trees.settings.limits.check(&origin.dir, entries.len(), bytes)?;
    }
    objects.finish()
}

/// Where LFS keeps the file that `content` points to.
fn lfs_path(content: &[u8]) -> Option<String> {
    let pointer = std::str::from_utf8(content.strip_prefix(b"version https://git-lfs")?).ok()?;
    let id = pointer.lines().find_map(|line| line.strip_prefix("oid sha256:"))?;
    let is_name = id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_name.then(|| format!("{}/{}/{id}", &id[..2], &id[2..4]))
}

fn holds_private_key(file: &Path) -> bool {
    disk::read_start(file, 1 << 16).is_some_and(|start| is_private_key(&paths::text(&start)))
}
