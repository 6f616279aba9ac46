//! One source at one commit, inside a view or a worktree.
//!
//! Its `.git` leads to a small git folder that is there for steps alone: it borrows the private
//! repository's objects and the user's history. The engine uses only the index from it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::{self, Lock};
use super::error::{At, Result};
use super::git::Call;
use super::import::Import;
use super::layout::Source;
use super::origin::Origin;
use super::paths::{self, Rel};
use super::rules::GITIGNORE;
use super::snapshot::Pinned;
use super::stamps::{self, Stamp, Stamps};
use super::store::{self, Change};
use super::survey::Survey;
use super::{Trees, spare, toolchains};

/// A folder with checkouts: a view, or the worktree of a lane.
#[derive(Debug, Clone)]
pub struct Site {
    pub dir: PathBuf,
    /// Where the sources lie, each at its place.
    pub files: PathBuf,
    /// Whether ignored files may stay.
    pub keeps_output: bool,
    /// Held by whoever changes the site, and by the git that does it for them.
    pub lock: Arc<Lock>,
}

impl Site {
    pub fn new(dir: PathBuf, keeps_output: bool, lock: Lock) -> Self {
        Self { files: dir.join("w"), dir, keeps_output, lock: Arc::new(lock) }
    }
}

pub fn git_dir(site: &Path, source: &Source) -> PathBuf {
    site.join("git").join(&source.id)
}

/// What git needs to read, beyond the files, to work in a checkout.
pub fn git_reads(trees: &Trees, site: &Path, source: &Source, pinned: &Pinned) -> Vec<PathBuf> {
    [git_dir(site, source)].into_iter().chain(object_dirs(trees, source, pinned)).collect()
}

fn history<'a>(trees: &'a Trees, source: &Source, pinned: &Pinned) -> Option<Origin<'a>> {
    pinned.pin.head.as_ref().and_then(|_| Origin::at(&trees.git, &source.dir))
}

fn object_dirs(trees: &Trees, source: &Source, pinned: &Pinned) -> Vec<PathBuf> {
    let borrowed = history(trees, source, pinned).map(|origin| origin.object_dirs());
    [pinned.store.dir.join("objects")].into_iter().chain(borrowed.unwrap_or_default()).collect()
}

#[derive(Debug)]
pub struct Checkout {
    pub source: usize,
    pub pinned: Arc<Pinned>,
    pub root: PathBuf,
    pub commit: String,
    pub stamps: Stamps,
    /// No earlier process or step had it.
    pub is_new: bool,
    /// The newest of its files when git had just written them all. `None` if it cannot be a spare.
    filled: Option<Stamp>,
    site: Site,
    git_dir: PathBuf,
    /// Of the `.git` file.
    pointer: Stamp,
}

/// What a step left in a checkout, as a commit that is on no ref yet.
pub struct Work {
    survey: Survey,
    commit: String,
    pub changes: Vec<Change>,
}

impl Checkout {
    /// Brings the source to `commit`, from whatever an earlier process left at the site.
    pub fn open(trees: &Trees, site: &Site, index: usize, commit: &str) -> Result<Self> {
        let (source, pinned) = (&trees.sources.all[index], trees.pinned(index)?);
        let (root, git_dir) =
            (paths::under(&site.files, &source.place), git_dir(&site.dir, source));
        let is_new = !git_dir.exists();
        // A source with others inside it cannot be moved alone.
        let is_movable = is_new && site.keeps_output && source.nested.is_empty();
        if is_movable && disk::obstacle(&site.files, &source.place).is_none() {
            spare::take(&pinned.store.dir, &root, &git_dir)?;
        }
        let mut checkout = Self {
            source: index,
            stamps: Stamps::new(&root, git_dir.join("clock")),
            commit: commit.to_owned(),
            site: site.clone(),
            pointer: Stamp::STALE,
            is_new,
            filled: None,
            pinned,
            root,
            git_dir,
        };
        checkout.write_git_dir(trees)?;
        checkout.mend(trees)?;
        if checkout.read_tree().is_err() {
            // A crash can leave the index locked or torn.
            disk::remove(&checkout.git_dir.join("index.lock"))?;
            disk::remove(&checkout.git_dir.join("index"))?;
            if is_movable {
                // Only that index told which of a spare's files must go.
                disk::remove(&checkout.root)?;
                checkout.mend(trees)?;
            }
            checkout.read_tree()?;
        }
        let files =
            if is_new { checkout.files_on_disk(source)? } else { checkout.files_in_git()? };
        checkout.stamps.renew(&files, [&Rel::new()])?;
        if !is_new {
            toolchains::forget_compiled(&checkout, files.iter())?;
            checkout.sweep(trees)?;
        }
        checkout.make_empty_dirs()?;
        checkout.filled = checkout.stamps.newest().filter(|_| is_movable);
        Ok(checkout)
    }

    /// Offers its files to the next run.
    pub fn retire(self) -> Result<()> {
        self.filled.map_or(Ok(()), |filled| spare::leave(&self, filled, &self.git_dir))
    }

    pub fn make_empty_dirs(&mut self) -> Result<()> {
        let pin = &self.pinned.pin;
        let empty: Vec<Rel> = pin.empty_dirs.iter().map(|dir| dir.clone().into_bytes()).collect();
        for dir in &empty {
            // An earlier step may have put a file there.
            let _ = disk::real_folder(&self.root, dir);
        }
        self.stamps.renew([], &empty)
    }

    fn write_git_dir(&self, trees: &Trees) -> Result<()> {
        let (source, pinned) = (&trees.sources.all[self.source], &*self.pinned);
        for folder in ["refs", "info", "objects/info"] {
            fs::create_dir_all(self.git_dir.join(folder)).at(&self.git_dir)?;
        }
        let write = |name: &str, content: &[u8]| {
            let file = self.git_dir.join(name);
            if fs::read(&file).unwrap_or_default() == content {
                return Ok(());
            }
            if content.is_empty() {
                disk::remove(&file)
            } else {
                fs::write(&file, content).at(&file)
            }
        };
        let borrowed = object_dirs(trees, source, pinned);
        let borrowed: Vec<&[u8]> = borrowed.iter().map(|dir| paths::bytes(dir)).collect();
        write("objects/info/alternates", &borrowed.join(&b'\n'))?;
        write("config", (pinned.store.format() + "\tbare = false\n").as_bytes())?;
        write("info/attributes", store::VERBATIM.as_bytes())?;
        let standing = &pinned.pin.standing;
        let copied: String = standing.copied.iter().map(|path| format!("/{path}\n")).collect();
        write("info/exclude", (standing.excludes.clone() + &copied).as_bytes())?;
        if let Some(origin) = history(trees, source, pinned) {
            write("shallow", &fs::read(origin.common_dir().join("shallow")).unwrap_or_default())?;
            write("packed-refs", &origin.refs()?)?;
        }
        Ok(())
    }

    fn files_in_git(&self) -> Result<Vec<Rel>> {
        let listing = self.with_index(&["ls-files", "-z"]).run()?;
        Ok(paths::records(&listing).map(<[u8]>::to_vec).collect())
    }

    /// In a new checkout these are the commit's files, found without a process.
    fn files_on_disk(&self, source: &Source) -> Result<Vec<Rel>> {
        let (mut files, mut dirs) = (Vec::new(), vec![Rel::new()]);
        while let Some(dir) = dirs.pop() {
            for entry in disk::entries(&paths::under(&self.root, &dir))? {
                let path = paths::join(&dir, paths::bytes(entry.file_name().as_ref()));
                if path != b".git" && !source.nested.contains(&path) {
                    let is_dir = entry.file_type().at(&self.root)?.is_dir();
                    if is_dir { &mut dirs } else { &mut files }.push(path);
                }
            }
        }
        Ok(files)
    }

    /// Restores the checkout's folder and its `.git`, which a step can replace like anything else.
    pub fn mend(&mut self, trees: &Trees) -> Result<()> {
        let place = &trees.sources.all[self.source].place;
        if let Some(part) = disk::obstacle(&self.site.files, place) {
            disk::remove(&paths::under(&self.site.files, &part))?;
        }
        let pointer = self.root.join(".git");
        if fs::symlink_metadata(&pointer).is_ok_and(|found| Stamp::of(&found) == self.pointer) {
            return Ok(());
        }
        fs::create_dir_all(&self.root).at(&self.root)?;
        self.stamps.usable(b"")?;
        disk::remove(&pointer)?;
        fs::write(&pointer, [b"gitdir: ", paths::bytes(&self.git_dir), b"\n"].concat())
            .at(&pointer)?;
        self.pointer = Stamp::of(&fs::symlink_metadata(&pointer).at(&pointer)?);
        Ok(())
    }

    fn with_index(&self, args: &[&str]) -> Call {
        let call = self.pinned.store.call(args).env("GIT_WORK_TREE", &self.root);
        call.env("GIT_INDEX_FILE", self.git_dir.join("index"))
    }

    /// Makes the files, the index and `HEAD` those of the commit.
    fn read_tree(&self) -> Result<()> {
        let lock = self.site.lock.handle().at(&self.site.dir)?;
        self.with_index(&["read-tree", "--reset", "-u", &self.commit]).stdin(lock).run()?;
        self.write_head()
    }

    fn write_head(&self) -> Result<()> {
        let head = self.git_dir.join("HEAD");
        fs::write(&head, format!("{}\n", self.commit)).at(&head)
    }

    /// Removes every file that is neither in the commit nor ignored.
    fn sweep(&mut self, trees: &Trees) -> Result<()> {
        let survey = Survey::whole(trees, self, !self.site.keeps_output)?;
        self.undo(&survey)
    }

    /// The checkout must be as its commit has it.
    pub fn move_to(&mut self, trees: &Trees, commit: &str) -> Result<()> {
        let changes = self.pinned.store.changes(&self.commit, commit)?;
        commit.clone_into(&mut self.commit);
        self.read_tree()?;
        let files = || changes.iter().map(|change| &change.path);
        toolchains::forget_compiled(self, files())?;
        self.stamps.renew(files(), [])?;
        if changes.iter().any(|change| paths::split(&change.path).1 == GITIGNORE) {
            self.sweep(trees)?;
        }
        Ok(())
    }

    /// `named` are files that count even if they are ignored.
    pub fn work(&self, trees: &Trees, named: &[Rel], message: &str) -> Result<Work> {
        let mut survey = Survey::of(trees, self, false)?;
        for path in named {
            let is_file = disk::obstacle(&self.root, paths::split(path).0).is_none()
                && self.stamps.usable(path)?.is_some_and(|found| stamps::is_file(&found));
            if is_file && !self.stamps.files.contains_key(path) && !survey.added.contains(path) {
                survey.hidden.retain(|hidden| hidden != path);
                survey.added.push(path.clone());
            }
        }
        if survey.files().next().is_none() {
            return Ok(Work { survey, commit: String::new(), changes: Vec::new() });
        }
        let written = || survey.stale.written.iter().chain(&survey.added);
        let size = |path: &Rel| fs::symlink_metadata(self.root.join(paths::os(path))).ok();
        let bytes = written().filter_map(size).map(|found| found.len()).sum();
        trees.settings.limits.check(&self.root, survey.added.len(), bytes)?;

        let store = &self.pinned.store;
        let mut import = Import::on(store, &self.commit, message)?;
        survey.stale.removed.iter().for_each(|path| import.remove(path));
        written().try_for_each(|path| import.take(&self.root, path))?;
        let commit = import.finish()?.commit;
        Ok(Work { changes: store.changes(&self.commit, &commit)?, commit, survey })
    }

    /// Puts the work on a ref of the run, and gives its commit. `None` if nothing changed.
    pub fn save(&self, trees: &Trees, work: &Work, label: &str) -> Result<Option<String>> {
        if work.changes.is_empty() {
            return Ok(None);
        }
        self.pinned.store.hold(&trees.run, label, &work.commit)?;
        Ok(Some(work.commit.clone()))
    }

    /// Makes the work the checkout's commit.
    pub fn accept(&mut self, work: &Work) -> Result<()> {
        self.remove(&work.survey.hidden)?;
        if !work.changes.is_empty() {
            self.commit.clone_from(&work.commit);
            let mut entries = Vec::new();
            for Change { path, new, .. } in &work.changes {
                let none = ("0".to_owned(), "0".repeat(work.commit.len()));
                let (mode, id) = new.as_ref().unwrap_or(&none);
                entries.extend([format!("{mode} {id}\t").as_bytes(), path, b"\0"].concat());
            }
            self.with_index(&["update-index", "-z", "--index-info"]).feed(&entries)?;
            self.write_head()?;
        }
        self.renew(&work.survey)
    }

    pub fn reject(&mut self, work: &Work) -> Result<()> {
        // Files that were written again as they were need no restoring, and empty folders may stay.
        if work.changes.is_empty() { self.accept(work) } else { self.undo(&work.survey) }
    }

    pub fn undo(&mut self, survey: &Survey) -> Result<()> {
        let Survey { stale, added, added_dirs, hidden, .. } = survey;
        // Git's own check of the index is coarser than the stamps, so it must find these missing.
        self.remove(hidden.iter().chain(added).chain(&stale.written))?;
        for dir in added_dirs.iter().rev() {
            // One that holds build output stays.
            let _ = fs::remove_dir(self.root.join(paths::os(dir)));
        }
        if !stale.written.is_empty() || !stale.removed.is_empty() {
            self.read_tree()?;
        }
        self.renew(survey)
    }

    fn remove<'a>(&self, files: impl IntoIterator<Item = &'a Rel>) -> Result<()> {
        files.into_iter().try_for_each(|path| disk::remove(&self.root.join(paths::os(path))))
    }

    fn renew(&mut self, survey: &Survey) -> Result<()> {
        if survey.files().chain(survey.dirs()).next().is_none() {
            return Ok(());
        }
        toolchains::forget_compiled(self, survey.files())?;
        self.stamps.renew(survey.files(), survey.dirs())
    }
}
