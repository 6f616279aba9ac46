//! What steps leave in a worktree that no diff carries: ignored files, empty folders and modes.
//!
//! It stays for later steps, as a build's output must. It goes when the work that made it is undone,
//! and before a `clean` command, whose verdict must hold for the diff alone. Whose work a file is
//! shows in the time of its last change, which no program can set.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::checkout::{self, Checkout, Site};
use super::error::{At, Result};
use super::paths::{self, Rel};
use super::stamps::{Stamp, Stamps};
use super::survey::Survey;
use super::{Trees, dependencies, disk};

/// A time that a checkout remembers, through a crash too.
#[derive(Clone, Copy)]
pub enum Mark {
    /// What was left since then is to be taken back before the next lease.
    Doubted,
    /// When the last `clean` command began and ended, or else when the checkout was made.
    CleanBegan,
    CleanEnded,
}

impl Mark {
    fn file(self, trees: &Trees, site: &Site, source: usize) -> PathBuf {
        let name = match self {
            Self::Doubted => "doubted",
            Self::CleanBegan => "clean-began",
            Self::CleanEnded => "clean-ended",
        };
        checkout::git_dir(&site.dir, &trees.sources.all[source]).join(name)
    }

    pub fn get(self, trees: &Trees, site: &Site, source: usize) -> Option<Stamp> {
        read_time(&self.file(trees, site, source))
    }

    pub fn set(self, trees: &Trees, site: &Site, source: usize, time: Stamp) -> Result<()> {
        write_time(&self.file(trees, site, source), time)
    }

    pub fn clear(self, trees: &Trees, site: &Site, source: usize) -> Result<()> {
        disk::remove(&self.file(trees, site, source))
    }
}

/// A file that a crash cut short gives an earlier time, so more is taken back and never less.
fn read_time(file: &Path) -> Option<Stamp> {
    Some(Stamp::at(fs::read_to_string(file).ok()?.parse().unwrap_or_default()))
}

fn write_time(file: &Path, time: Stamp) -> Result<()> {
    fs::write(file, time.changed.to_string()).at(file)
}

impl Trees {
    /// Notes when work begins that may be undone.
    pub fn begin(&self, name: &str) -> Result<()> {
        let (dir, file) = (self.worktrees_dir(), self.beginning(name));
        fs::create_dir_all(&dir).at(&dir)?;
        write_time(&file, Stamps::new(&dir, dir.join("clock")).now()?)
    }

    fn beginning(&self, name: &str) -> PathBuf {
        self.worktrees_dir().join(format!("began-{}", paths::digest(name.as_bytes())))
    }

    /// What that work left in `site` will be gone when a step next works there.
    pub(super) fn doubt(&self, site: &Site, name: &str) -> Result<()> {
        let began = read_time(&self.beginning(name)).unwrap_or(Stamp::STALE);
        for (index, source) in self.sources.all.iter().enumerate() {
            let earlier = Mark::Doubted.get(self, site, index);
            if checkout::git_dir(&site.dir, source).exists()
                && earlier.is_none_or(|earlier| began.is_before(earlier))
            {
                Mark::Doubted.set(self, site, index, began)?;
            }
        }
        Ok(())
    }
}

/// Removes what was left from `since` on, and says whether there was anything.
pub fn take_back(
    trees: &Trees,
    site: &Site,
    checkout: &mut Checkout,
    since: Stamp,
) -> Result<bool> {
    let removed = sweep(trees, checkout, since, false)?;
    let restored = dependencies::restore(trees, site, checkout, since, |_| true)?;
    Mark::Doubted.clear(trees, site, checkout.source)?;
    Ok(removed || restored)
}

/// Leaves the commit, the dependencies, and what earlier `clean` commands put in build caches.
pub fn clean(trees: &Trees, site: &Site, checkout: &mut Checkout) -> Result<()> {
    let source = checkout.source;
    let time = |mark: Mark| mark.get(trees, site, source).unwrap_or(Stamp::STALE);
    sweep(trees, checkout, time(Mark::CleanEnded), true)?;
    // Such as a database's file that `copy` names, which the last tests wrote to.
    let is_data = |original: &Path| !dependencies::is_installed(original);
    dependencies::restore(trees, site, checkout, time(Mark::CleanBegan), is_data)?;
    Mark::CleanBegan.set(trees, site, source, checkout.stamps.now()?)
}

fn sweep(trees: &Trees, checkout: &mut Checkout, since: Stamp, all: bool) -> Result<bool> {
    let mut survey = Survey::whole(trees, checkout, false)?;
    let mut sweep = Sweep { trees, checkout, since, removed: false };
    for path in &survey.ignored {
        sweep.entry(path, all)?;
    }
    let removed = sweep.removed;

    let Checkout { stamps, pinned, .. } = &*checkout;
    let is_new = |stamp: &Stamp| !stamp.is_before(since);
    // Written again from the commit, they lose any mode and time that a diff does not hold.
    let written = stamps.files.iter().filter(|(_, stamp)| is_new(stamp));
    survey.stale.written.extend(written.map(|(path, _)| path.clone()));
    let is_bare = |dir: &&Rel| {
        let start = [dir, &b"/"[..]].concat();
        let first = stamps.files.range(start.clone()..).next();
        !dir.is_empty() && !first.is_some_and(|(path, _)| path.starts_with(&start))
    };
    let bare = stamps.dirs.keys().filter(is_bare).filter(|dir| {
        let found = fs::symlink_metadata(checkout.root.join(paths::os(dir)));
        let is_users = pinned.pin.empty_dirs.iter().any(|empty| empty.as_bytes() == *dir);
        !is_users && (all || found.is_ok_and(|found| is_new(&Stamp::of(&found))))
    });
    survey.added_dirs.extend(bare.cloned());
    survey.added_dirs.sort();
    checkout.undo(&survey)?;
    checkout.make_empty_dirs()?;
    Ok(removed)
}

struct Sweep<'a> {
    trees: &'a Trees,
    checkout: &'a Checkout,
    since: Stamp,
    removed: bool,
}

impl Sweep<'_> {
    /// Removes the files under `path` that are new, or with `all` every one that is in no cache.
    fn entry(&mut self, path: &[u8], all: bool) -> Result<()> {
        let Checkout { root, stamps, pinned, source, .. } = self.checkout;
        if self.trees.sources.all[*source].nested.iter().any(|nested| nested == path) {
            return Ok(());
        }
        let Some(found) = stamps.usable(path)? else { return Ok(()) };
        let full = root.join(paths::os(path));
        if pinned.pin.standing.copied.iter().any(|copied| copied.as_bytes() == path) {
            let mut caches = dependencies::SCRATCH.iter().filter(|_| found.is_dir());
            return caches.try_for_each(|it| self.entry(&paths::join(path, it.as_bytes()), false));
        }
        let is_new = !Stamp::of(&found).is_before(self.since);
        if !found.is_dir() {
            return if is_new || all { self.remove(&full) } else { Ok(()) };
        }
        // An installer does not notice that a part is missing.
        if dependencies::is_installed(&full) {
            let is_edited = is_new || dependencies::is_edited(&full, &full, self.since);
            return if is_edited { self.remove(&full) } else { Ok(()) };
        }
        let all = all && !is_cache(&full);
        for entry in disk::entries(&full)? {
            self.entry(&paths::join(path, entry.file_name().as_bytes()), all)?;
        }
        if all || is_new {
            // One that still holds something stays.
            let _ = fs::remove_dir(&full);
        }
        Ok(())
    }

    fn remove(&mut self, path: &Path) -> Result<()> {
        self.removed = true;
        disk::remove(path)
    }
}

/// A folder whose tool checks what it holds against the sources, and builds only what differs.
/// Loose object files are no such thing: a Makefile need not list the headers that they rest on.
fn is_cache(dir: &Path) -> bool {
    const MARKERS: [&str; 3] = ["CACHEDIR.TAG", "CMakeCache.txt", "build.ninja"];
    let beside = |endings: &[&str]| {
        let names = disk::entries(dir.parent().unwrap_or(dir)).unwrap_or_default();
        let names: Vec<_> = names.iter().map(fs::DirEntry::file_name).collect();
        endings.iter().any(|end| names.iter().any(|it| it.as_bytes().ends_with(end.as_bytes())))
    };
    let is_named = match paths::split(paths::bytes(dir)).1 {
        b"__pycache__" | b".gradle" | b".dart_tool" | b".tox" | b".nox" | b".turbo" | b".nx"
        | b".zig-cache" | b".stack-work" | b"dist-newstyle" => true,
        b"target" => beside(&["Cargo.toml", "pom.xml", ".sbt"]),
        b"build" => beside(&[".gradle", ".gradle.kts"]),
        b"bin" | b"obj" => beside(&[".csproj", ".fsproj"]),
        b"_build" | b"deps" => beside(&["mix.exs", "dune-project"]),
        b".build" => beside(&["Package.swift"]),
        _ => false,
    };
    is_named || MARKERS.iter().any(|marker| dir.join(marker).exists())
}
