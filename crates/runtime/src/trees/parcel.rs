//! Carrying a run's snapshots and commits to another machine, as git packs.
//!
//! There, each checkout has a *stand-in* in `KAPELL_HOME`: a folder with its history and no files.
//! So nothing that a snapshot leaves out can arrive, and the rest of this module's parent needs no
//! second way of working.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::Ordering;

use kapell_base::paths::folded;
use kapell_engine::Hash;
use serde::{Deserialize, Serialize};

use super::error::At;
use super::git::Call;
use super::layout::{Kind, Layout, Repo, Source};
use super::origin::Origin;
use super::snapshot::{Pin, Pinned};
use super::store::{self, Store};
use super::{Heads, Trees, View, disk, paths};
use crate::Error;
use crate::replica::Depot;

/// Packs are held in memory on their way.
const MOST_PACK_BYTES: u64 = 2_000_000_000;
/// A history is sent whole again once it would take this many packs to put together.
const LONGEST_CHAIN: u32 = 50;

/// What is new in one source.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Parcel {
    /// The source's key in [`Heads`].
    source: String,
    /// In its first parcel.
    snapshot: Option<Snapshot>,
    pack: Option<Hash>,
    /// The commit of each ref.
    refs: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Snapshot {
    pin: Pin,
    is_git: bool,
    /// Where the history of `pin.head` is filed.
    shelf: String,
}

/// The history of a commit. Runs share it.
#[derive(Serialize, Deserialize)]
struct History {
    pack: Hash,
    /// An ancestor, whose own history the pack leaves out.
    base: Option<String>,
    chain: u32,
    shallow: String,
}

impl Layout {
    /// The same workspace, with its root at `root`.
    pub fn moved(&self, root: &Path) -> Self {
        let moved = |path: &PathBuf| folded(&root.join(paths::relative(&self.root, path)));
        let repo = |repo: &Repo| Repo {
            name: repo.name.clone(),
            dir: moved(&repo.dir),
            git_root: repo.git_root.as_ref().map(moved),
        };
        Self { root: root.to_owned(), repos: self.repos.iter().map(repo).collect() }
    }

    /// The same workspace, as `home` stands in for it.
    pub fn stand_in(&self, home: &Path) -> Self {
        let plain = self.root.components().filter(|part| matches!(part, Component::Normal(_)));
        self.moved(&stand_ins(home, self).join(plain.collect::<PathBuf>()))
    }
}

fn stand_ins(home: &Path, layout: &Layout) -> PathBuf {
    home.join("origins/v1").join(paths::digest(paths::bytes(&layout.root)))
}

impl Trees {
    /// Takes every snapshot that a worker may need, which it could not take itself. What lies
    /// between the repositories leaves the machine only if steps may work in it.
    pub fn pin_for_workers(&self, steps_work_in_it: bool) -> Result<(), Error> {
        self.is_sparing.store(!steps_work_in_it, Ordering::SeqCst);
        Ok(disk::in_parallel(0..self.sources.all.len(), |index| self.pinned(index)).map(drop)?)
    }

    /// All of the snapshots, with what lies between the repositories: a worker's workspace.
    pub fn workspace(&self) -> Result<View, Error> {
        let mut heads = Heads::default();
        for (index, source) in self.sources.all.iter().enumerate() {
            heads.set(&source.key, &self.pinned(index)?.pin.commit);
        }
        Ok(self.view(None, &heads)?)
    }

    /// Sends whatever the run holds that is in none of `sent`.
    pub fn pack(&self, depot: &Depot<'_>, sent: &[Parcel]) -> Result<Vec<Parcel>, Error> {
        let mut parcels = Vec::new();
        for (index, source) in self.sources.all.iter().enumerate() {
            let pinned = self.pinned(index)?;
            let sent: Vec<&Parcel> = sent.iter().filter(|it| it.source == source.key).collect();
            if sent.is_empty() {
                parcels.push(self.pack_snapshot(depot, source, &pinned)?);
            }
            let known: BTreeSet<&String> = sent.iter().flat_map(|it| it.refs.keys()).collect();
            let mut refs = BTreeMap::new();
            for entry in disk::entries(&store::run_refs(&pinned.store.dir, &self.run))? {
                let name = paths::text(paths::bytes(Path::new(&entry.file_name())));
                // Temporary files start with a dot.
                if !known.contains(&name) && !name.starts_with(['.', '_']) {
                    let commit = fs::read_to_string(entry.path()).at(&entry.path())?;
                    refs.insert(name, commit.trim().to_owned());
                }
            }
            if !refs.is_empty() {
                let latest = sent.last().into_iter().flat_map(|parcel| parcel.refs.values());
                let had = latest.chain([&pinned.pin.commit]);
                let pack = pack(pinned.store.call(PACK), &source.dir, refs.values(), had)?;
                let pack = Some(depot.put(pack)?);
                parcels.push(Parcel { source: source.key.clone(), snapshot: None, pack, refs });
            }
        }
        Ok(parcels)
    }

    fn pack_snapshot(
        &self,
        depot: &Depot<'_>,
        source: &Source,
        Pinned { pin, store }: &Pinned,
    ) -> Result<Parcel, Error> {
        let origin = Origin::at(&self.git, &source.dir).filter(|_| source.kind == Kind::Git);
        let mut call = store.call(PACK);
        if let Some((origin, head)) = origin.as_ref().zip(pin.head.as_ref()) {
            send_history(depot, origin, &source.id, head)?;
            let borrowed = std::env::join_paths(origin.object_dirs()).unwrap_or_default();
            call = call.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", borrowed);
        }
        let is_committed = pin.head.as_ref() == Some(&pin.commit);
        let own = (!is_committed).then(|| pack(call, &source.dir, [&pin.commit], &pin.head));
        let snapshot =
            Snapshot { pin: pin.clone(), is_git: origin.is_some(), shelf: source.id.clone() };
        Ok(Parcel {
            source: source.key.clone(),
            snapshot: Some(snapshot),
            pack: own.transpose()?.map(|pack| depot.put(pack)).transpose()?,
            refs: BTreeMap::new(),
        })
    }

    /// Opens a run's trees at `layout`, and brings in those of `parcels` that are missing.
    /// `original` is the workspace as the run's sender had it.
    pub fn unpack(
        open: impl Fn() -> Result<Self, super::Error>,
        depot: &Depot<'_>,
        original: &Layout,
        parcels: &[Parcel],
    ) -> Result<Self, Error> {
        let Self { git, home, .. } = open()?;
        let (top, stand_in) = (stand_ins(&home, original), original.stand_in(&home));
        let dir_of = |parcel: &Parcel| folded(&stand_in.root.join(&parcel.source));
        let mut dirs =
            stand_in.repos.iter().flat_map(|repo| [Some(&repo.dir), repo.git_root.as_ref()]);
        if dirs.any(|dir| dir.is_some_and(|dir| !dir.starts_with(&top)))
            || parcels.iter().any(|parcel| !parcel.is_sound() || !dir_of(parcel).starts_with(&top))
        {
            return Err(depot.damaged("a snapshot has a bad name"));
        }
        let _alone = disk::Lock::alone(&top.join("lock"))?;
        for parcel in parcels {
            let Some(Snapshot { pin, is_git, .. }) = &parcel.snapshot else { continue };
            let git_dir = dir_of(parcel).join(".git");
            fs::create_dir_all(dir_of(parcel)).at(&git_dir)?;
            if *is_git && !git_dir.join("HEAD").exists() {
                let format = if pin.commit.len() == 64 { "sha256" } else { "sha1" };
                fs::create_dir_all(&git_dir).at(&git_dir)?;
                let init = ["init", "-q", "--bare", "--template=", "--object-format", format];
                git.private(&git_dir, &init).run()?;
            }
        }
        // Which folders are repositories decides what the sources are.
        let trees = open()?;
        for parcel in parcels {
            let index = trees.sources.all.iter().position(|source| source.key == parcel.source);
            let index = index.ok_or_else(|| {
                let (source, root) = (&parcel.source, trees.sources.workspace.dir.display());
                Error::Input(format!("the run has a repository at {source}, and {root} has not"))
            })?;
            match &parcel.snapshot {
                Some(snapshot) => {
                    trees.unpack_snapshot(depot, index, parcel, snapshot, &dir_of(parcel))?
                }
                None => trees.unpack_commits(depot, index, parcel)?,
            }
        }
        Ok(trees)
    }

    fn unpack_snapshot(
        &self,
        depot: &Depot<'_>,
        index: usize,
        parcel: &Parcel,
        Snapshot { pin, shelf, .. }: &Snapshot,
        stand_in: &Path,
    ) -> Result<(), Error> {
        let source = &self.sources.all[index];
        if self.load(&self.run_folder, source)?.is_some() {
            return Ok(());
        }
        let store = Store::open(&self.git, &self.home, &source.id, Some(&pin.commit))?;
        if let Some((origin, head)) = Origin::at(&self.git, stand_in).zip(pin.head.as_ref()) {
            let base = fetch_history(depot, &origin, shelf, head)?;
            let commit =
                origin.commit(head)?.ok_or_else(|| depot.damaged("a commit is missing"))?;
            let mut objects = store.objects()?;
            if objects.get(&commit.tree()).is_none() {
                let earlier = base.map(|base| origin.commit(&base)).transpose()?.flatten();
                let had = earlier.map(|it| it.tree()).filter(|tree| objects.get(tree).is_some());
                let files = pack(origin.call(PACK), stand_in, [&commit.tree()], &had)?;
                store.call(INDEX).feed(&files)?;
            }
            store.adopt(&commit)?;
        }
        if let Some(pack) = parcel.pack {
            store.call(INDEX).feed(&depot.get(pack)?)?;
        }
        store.fold_packs()?;
        Ok(self.save(source, Pinned { pin: pin.clone(), store }).map(drop)?)
    }

    fn unpack_commits(
        &self,
        depot: &Depot<'_>,
        index: usize,
        parcel: &Parcel,
    ) -> Result<(), Error> {
        let store = &self.pinned(index)?.store;
        let file = |name: &String| store::run_refs(&store.dir, &self.run).join(name);
        if let Some(pack) = parcel.pack.filter(|_| !parcel.refs.keys().all(|it| file(it).exists()))
        {
            store.call(INDEX).feed(&depot.get(pack)?)?;
            for (name, commit) in &parcel.refs {
                disk::replace_durably(&file(name), format!("{commit}\n").as_bytes())?;
            }
            store.fold_packs()?;
        }
        Ok(())
    }
}

impl Parcel {
    /// Its names become file names and git's input.
    fn is_sound(&self) -> bool {
        let pins = self.snapshot.iter().map(|snapshot| &snapshot.pin);
        let commits = pins.flat_map(|pin| pin.head.iter().chain([&pin.commit]));
        let is_plain =
            |name: &String| name.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
        self.refs.keys().chain(self.refs.values()).chain(commits).all(is_plain)
    }
}

const PACK: &[&str] = &[
    "pack-objects",
    "--revs",
    "--stdout",
    "-q",
    "--delta-base-offset",
    "--compression=1",
    "--missing=allow-any",
];
const INDEX: &[&str] = &["index-pack", "--stdin"];

/// The objects that `wanted` reach and `had` do not.
fn pack<'a>(
    call: Call,
    dir: &Path,
    wanted: impl IntoIterator<Item = &'a String>,
    had: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<u8>, Error> {
    let mut git = call.start()?;
    wanted.into_iter().for_each(|name| git.write(format!("{name}\n").as_bytes()));
    had.into_iter().for_each(|name| git.write(format!("^{name}\n").as_bytes()));
    // An empty line ends the list.
    git.write(b"\n");
    git.flush();
    let mut pack = Vec::new();
    if git.take_output().take(MOST_PACK_BYTES).read_to_end(&mut pack).at(dir)? as u64
        == MOST_PACK_BYTES
    {
        return Err(Error::Input(format!(
            "{} holds more than 2 GB with its history, too much to send to workers; start the run from a shallow clone",
            dir.display()
        )));
    }
    git.finish()?;
    Ok(pack)
}

fn send_history(
    depot: &Depot<'_>,
    origin: &Origin<'_>,
    shelf: &str,
    head: &String,
) -> Result<(), Error> {
    if depot.history::<History>(shelf, head)?.is_some() {
        return Ok(());
    }
    let filed = depot.histories(shelf)?;
    let ancestors = paths::text(&origin.call(&["rev-list", "--max-count=10000", head]).run()?);
    let mut base = ancestors.lines().find(|commit| filed.contains(*commit)).map(str::to_owned);
    let earlier = base.as_ref().map(|base| depot.history::<History>(shelf, base)).transpose()?;
    let chain = earlier.flatten().map_or(0, |earlier| (earlier.chain + 1) % LONGEST_CHAIN);
    base.take_if(|_| chain == 0);
    let pack = depot.put_shared(pack(origin.call(PACK), &origin.dir, [head], &base)?)?;
    let shallow = fs::read_to_string(origin.common_dir().join("shallow")).unwrap_or_default();
    depot.file_history(shelf, head, &History { pack, base, chain, shallow })
}

/// Gives the ancestor that `head` was filed on top of.
fn fetch_history(
    depot: &Depot<'_>,
    origin: &Origin<'_>,
    shelf: &str,
    head: &str,
) -> Result<Option<String>, Error> {
    let filed = depot.history::<History>(shelf, head)?;
    let History { pack, base, shallow, .. } =
        filed.ok_or_else(|| depot.damaged(&format!("the history of {head} is missing")))?;
    // A commit alone proves nothing: it may have come in the pack of a shallow clone.
    let mark = origin.common_dir().join("fetched").join(paths::digest(head.as_bytes()));
    if !mark.exists() {
        base.as_ref().map(|base| fetch_history(depot, origin, shelf, base)).transpose()?;
        let file = origin.common_dir().join("shallow");
        let known = fs::read_to_string(&file).unwrap_or_default();
        let edges: BTreeSet<&str> = known.lines().chain(shallow.lines()).collect();
        if !edges.is_empty() {
            disk::replace_durably(&file, (Vec::from_iter(edges).join("\n") + "\n").as_bytes())?;
        }
        origin.call(INDEX).feed(&depot.get_shared(pack)?)?;
        disk::replace_durably(&mark, b"")?;
    }
    Ok(base)
}
