//! Writing a run's changes into the user's checkouts: all of them, or none.
//!
//! Every merge is worked out and every new file staged before the first one is touched. The rest is
//! renames, which are taken back if one fails. After a crash among them, applying again finishes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disk::{self, Lock};
use super::error::{At, Error, Result};
use super::import::Import;
use super::layout::Source;
use super::paths::{self, Rel};
use super::stamps::{self, Stamp};
use super::store::{Change, Store};
use super::{Files, Heads, Trees, git, merge};

const RECORD: &str = "applied.json";

/// In each source while it is written: new files, and the ones that they replace.
pub const STAGING: &str = ".kapell-apply";

#[derive(Serialize, Deserialize)]
struct Record {
    heads: Heads,
}

/// Whether exactly these heads of the run have been applied.
pub fn is_applied(run_folder: &Path, heads: &Heads) -> bool {
    matches!(disk::load(&run_folder.join(RECORD)), Ok(Some(Record { heads: it })) if it == *heads)
}

/// One file to write or remove.
struct Edit<'a> {
    root: &'a Path,
    path: Rel,
    /// What was there when the merge read it.
    seen: Option<Stamp>,
    new: Option<PathBuf>,
    old: PathBuf,
}

type Plan = std::result::Result<Vec<(Option<Stamp>, Change)>, Vec<Rel>>;

impl Trees {
    /// Merges `heads` with the files as they are now, and writes the result as uncommitted changes.
    /// Gives the files that it wrote.
    pub fn apply(&self, heads: &Heads) -> Result<Files> {
        let _alone = Lock::alone(&self.home.join("apply.lock"))?;
        let record = self.run_folder.join(RECORD);
        let earlier = disk::load(&record)?.map(|Record { heads }| heads).unwrap_or_default();
        let (mut plans, mut conflicts) = (Vec::new(), Vec::new());
        let start = Heads::default();
        for (index, source) in self.differing(&start, heads) {
            if !source.dir.is_dir() {
                return Err(Error::NoCheckout { dir: source.dir.clone() });
            }
            let pinned = self.pinned(index)?;
            let [wanted] = pinned.commits(source, [heads]);
            let mut plan = self.plan(source, &pinned.store, &pinned.pin.commit, wanted)?;
            // The run went on after an earlier apply, so only what it did since is missing.
            if let Some(applied) = earlier.get(&source.key).filter(|_| plan.is_err()) {
                plan = self.plan(source, &pinned.store, applied, wanted)?;
            }
            match plan {
                Ok(changes) => plans.push((source, pinned, changes)),
                Err(paths) => conflicts.extend(self.shown(source, &paths)),
            }
        }
        if !conflicts.is_empty() {
            return Err(Error::Conflict { paths: conflicts });
        }

        let (mut applied, mut edits) = (Files::default(), Vec::new());
        let staged = plans.iter().try_for_each(|(source, pinned, changes)| {
            changes.iter().for_each(|(_, change)| self.list(&mut applied, source, change));
            stage(&source.dir, &pinned.store, changes).map(|staged| edits.extend(staged))
        });
        let written = staged.and_then(|()| write(edits));
        for (source, ..) in &plans {
            let _ = disk::remove(&source.dir.join(STAGING));
        }
        written?;
        disk::save(&record, &Record { heads: heads.clone() })?;
        Ok(applied)
    }

    /// What to write so that the checkout gains the changes from `base` to `wanted`.
    fn plan(&self, source: &Source, store: &Store, base: &str, wanted: &str) -> Result<Plan> {
        let root = &source.dir;
        root.metadata().at(root)?;
        let changes = store.changes(base, wanted)?;
        let gone = changes.iter().filter(|change| change.new.is_none());
        let gone: BTreeSet<&Rel> = gone.map(|change| &change.path).collect();
        let (mut seen, mut conflicts) = (BTreeMap::new(), Vec::new());
        let mut objects = store.objects()?;
        let mut import = Import::on(store, base, "The checkout before an apply")?;
        for Change { path, new, is_added } in &changes {
            let file = root.join(paths::os(path));
            let obstacle = disk::obstacle(root, paths::split(path).0);
            let found = file.symlink_metadata().ok().filter(|_| obstacle.is_none());
            let is_free = match (&found, new) {
                _ if file.starts_with(&self.home) => false,
                (_, None) => true,
                (None, _) => obstacle.as_ref().is_none_or(|part| gone.contains(part)),
                (Some(found), _) if !stamps::is_file(found) => is_emptied(root, path, &gone),
                // The user's own file may be a secret, so it is compared here and never stored.
                (Some(_), Some((_, id))) => {
                    !is_added || content(&file)? == store.read(&mut objects, id)?
                }
            };
            if !is_free {
                conflicts.push(path.clone());
            } else if let Some(found) = found.filter(stamps::is_file) {
                seen.insert(path, Stamp::of(&found));
                import.take(root, path)?;
            } else if !is_added {
                import.remove(path);
            }
        }
        let present = import.finish()?.commit;
        match merge::three_way(store, [base, &present, wanted])? {
            Ok(tree) if conflicts.is_empty() => {
                store.hold(&self.run, "before-apply", &present)?;
                let edits = store.changes(&present, &tree)?.into_iter();
                Ok(Ok(edits.map(|change| (seen.get(&change.path).copied(), change)).collect()))
            }
            merged => {
                conflicts.extend(merged.err().unwrap_or_default());
                conflicts.sort();
                conflicts.dedup();
                Ok(Err(conflicts))
            }
        }
    }
}

/// A file's bytes, or a link's target.
fn content(file: &Path) -> Result<Vec<u8>> {
    fs::read_link(file).map(|it| paths::bytes(&it).to_vec()).or_else(|_| fs::read(file)).at(file)
}

/// Whether `dir` is a folder that holds nothing but files in `gone`.
fn is_emptied(root: &Path, dir: &[u8], gone: &BTreeSet<&Rel>) -> bool {
    let Ok(entries) = fs::read_dir(root.join(paths::os(dir))) else { return false };
    entries.flatten().all(|entry| {
        let path = paths::join(dir, paths::bytes(entry.file_name().as_ref()));
        let is_dir = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_dir { is_emptied(root, &path, gone) } else { gone.contains(&path) }
    })
}

fn stage<'a>(
    root: &'a Path,
    store: &Store,
    changes: &[(Option<Stamp>, Change)],
) -> Result<Vec<Edit<'a>>> {
    let staging = root.join(STAGING);
    disk::remove(&staging)?;
    fs::create_dir(&staging).at(root)?;
    let mut objects = store.objects()?;
    let (mut edits, mut files) = (Vec::new(), Vec::new());
    for (number, (seen, Change { path, new, .. })) in changes.iter().enumerate() {
        let staged = staging.join(format!("{number}.new"));
        if let Some((mode, id)) = new {
            let present = root.join(paths::os(path)).symlink_metadata().ok();
            let present = present.filter(|it| it.is_file()).map(|it| it.permissions().mode());
            create(&staged, mode, &store.read(&mut objects, id)?, present).at(&staged)?;
            files.extend((mode != git::LINK).then(|| staged.clone()));
        }
        let (new, old) = (new.is_some().then_some(staged), staging.join(format!("{number}.old")));
        edits.push(Edit { root, path: path.clone(), seen: *seen, new, old });
    }
    disk::overlapped(files, |file| sync(&file).at(&file))?;
    Ok(edits)
}

fn sync(path: &Path) -> std::io::Result<()> {
    File::open(path)?.sync_all()
}

/// A replaced file keeps its permissions, apart from whether it is a program.
fn create(path: &Path, mode: &str, content: &[u8], present: Option<u32>) -> std::io::Result<()> {
    if mode == git::LINK {
        return std::os::unix::fs::symlink(paths::os(content), path);
    }
    let is_program = mode == git::PROGRAM;
    let mut options = File::options();
    options.write(true).create_new(true).mode(if is_program { 0o777 } else { 0o666 });
    let mut file = options.open(path)?;
    file.write_all(content)?;
    if let Some(present) = present {
        file.set_permissions(Permissions::from_mode(match (is_program, present & 0o100 != 0) {
            (true, false) => present | (present & 0o444) >> 2,
            (false, true) => present & !0o111,
            _ => present,
        }))?;
    }
    Ok(())
}

fn write(mut edits: Vec<Edit>) -> Result<()> {
    for edit in &edits {
        let is_reached = disk::obstacle(edit.root, paths::split(&edit.path).0).is_none();
        let found = edit.file().symlink_metadata().ok().filter(|_| is_reached);
        if found.filter(stamps::is_file).as_ref().map(Stamp::of) != edit.seen {
            return Err(Error::Unsteady { path: edit.file() });
        }
    }
    // Removals first: they make room where a file becomes a folder, or a folder a file.
    edits.sort_by_key(|edit| edit.new.is_some());
    for (number, edit) in edits.iter().enumerate() {
        if let Err(error) = edit.make() {
            edits[..=number].iter().rev().for_each(Edit::take_back);
            return Err(error);
        }
    }
    // Once the run counts as applied, `gc` may remove the only other copy.
    let folders =
        edits.iter().flat_map(|it| paths::parents(&it.path).map(|dir| paths::under(it.root, dir)));
    // A folder that the run emptied is gone.
    disk::overlapped(folders.collect::<BTreeSet<_>>(), |folder| Ok(sync(&folder).ok())).map(drop)
}

impl Edit<'_> {
    fn file(&self) -> PathBuf {
        self.root.join(paths::os(&self.path))
    }

    fn make(&self) -> Result<()> {
        let file = self.file();
        let Some(new) = &self.new else {
            fs::rename(&file, &self.old).at(&file)?;
            self.remove_empty_folders();
            return Ok(());
        };
        disk::real_folder(self.root, paths::split(&self.path).0)?;
        if self.seen.is_some() {
            // With a link the file is never missing, but not every file system has them.
            fs::hard_link(&file, &self.old).or_else(|_| fs::rename(&file, &self.old)).at(&file)?;
        } else {
            let _ = fs::remove_dir(&file);
        }
        fs::rename(new, &file).at(&file)
    }

    fn take_back(&self) {
        if self.old.symlink_metadata().is_ok() {
            let _ = disk::real_folder(self.root, paths::split(&self.path).0);
            let _ = fs::rename(&self.old, self.file());
        } else if self.seen.is_none() {
            if self.new.as_ref().is_some_and(|new| new.symlink_metadata().is_err()) {
                let _ = fs::remove_file(self.file());
            }
            self.remove_empty_folders();
        }
    }

    fn remove_empty_folders(&self) {
        let folders = paths::parents(&self.path).take_while(|dir| !dir.is_empty());
        let _ = folders.map(|dir| self.root.join(paths::os(dir))).try_for_each(fs::remove_dir);
    }
}
