//! Sorting what a step did to a checkout into changes, build output and hidden files.

use std::os::unix::ffi::OsStrExt;

use super::checkout::Checkout;
use super::error::{At, Result};
use super::paths::{self, Rel};
use super::rules::{self, GITIGNORE, Rules};
use super::stamps::{Stale, Stamp};
use super::{Trees, disk};

#[derive(Debug, Default)]
pub struct Survey {
    pub stale: Stale,
    pub added: Vec<Rel>,
    /// Parents come first.
    pub added_dirs: Vec<Rel>,
    /// What only the step's own ignore rules would keep out of a diff, and nested git folders.
    /// Left in place, they could change the outcome of tests unseen.
    pub hidden: Vec<Rel>,
    /// The ignored files and folders among the entries of the folders that were listed.
    pub ignored: Vec<Rel>,
}

impl Survey {
    /// The files that may differ from the commit, those that are gone first.
    pub fn files(&self) -> impl Iterator<Item = &Rel> {
        self.stale.removed.iter().chain(&self.stale.written).chain(&self.added)
    }

    pub fn dirs(&self) -> impl Iterator<Item = &Rel> {
        self.stale.dirs.iter().chain(&self.stale.gone_dirs).chain(&self.added_dirs)
    }

    /// The same as [`Self::of`], but it lists every folder.
    pub fn whole(trees: &Trees, checkout: &mut Checkout, strict: bool) -> Result<Self> {
        checkout.stamps.dirs.values_mut().for_each(|stamp| *stamp = Stamp::STALE);
        Self::of(trees, checkout, strict)
    }

    /// With `strict`, ignored files count as added too.
    pub fn of(trees: &Trees, checkout: &Checkout, strict: bool) -> Result<Self> {
        let Checkout { root, stamps, pinned, .. } = checkout;
        let mut survey = Self { stale: stamps.stale()?, ..Self::default() };
        let is_rules = |path: &&Rel| paths::split(path).1 == GITIGNORE;
        let edited: Vec<Rel> = survey.files().filter(is_rules).cloned().collect();
        if !edited.is_empty() {
            // A rule that is gone can uncover files in folders that did not change.
            let gone = &survey.stale.gone_dirs;
            survey.stale.dirs =
                stamps.dirs.keys().filter(|it| !gone.contains(it)).cloned().collect();
        }
        if survey.stale.dirs.is_empty() {
            return Ok(survey);
        }

        let mut now = Rules::new(root, &pinned.pin.standing, &trees.compiled);
        let mut ignored = Vec::new();
        let mut queue = survey.stale.dirs.clone();
        while let Some(dir) = queue.pop() {
            for entry in disk::entries(&paths::under(root, &dir))? {
                let name = entry.file_name();
                let path = paths::join(&dir, name.as_bytes());
                let kind = entry.file_type().at(root)?;
                let known = if kind.is_dir() { &stamps.dirs } else { &stamps.files };
                if known.contains_key(&path)
                    || path == b".git"
                    || trees.sources.all[checkout.source].nested.contains(&path)
                {
                    continue;
                }
                let is_storable = kind.is_dir() || kind.is_file() || kind.is_symlink();
                if rules::is_dot_git(name.as_bytes()) || !is_storable {
                    survey.hidden.push(path);
                } else if !strict && now.ignores(&path, kind.is_dir()) {
                    ignored.push((path, kind.is_dir()));
                } else if stamps.usable(&path)?.is_some_and(|found| found.is_dir()) {
                    survey.added_dirs.push(path.clone());
                    queue.push(path);
                } else {
                    survey.added.push(path);
                }
            }
        }
        survey.added.sort();
        survey.added_dirs.sort();

        let mut before = Rules::new(root, &pinned.pin.standing, &trees.compiled);
        for dir in ignored.iter().flat_map(|(path, _)| paths::parents(path)) {
            if !stamps.files.contains_key(&paths::join(dir, GITIGNORE)) {
                before.assume(dir, None);
            }
        }
        for path in edited.iter().filter(|_| !ignored.is_empty()) {
            let call = pinned.store.call(&["cat-file", "blob"]);
            let name = [checkout.commit.as_bytes(), b":", path].concat();
            before.assume(paths::split(path).0, Some(&call.arg(paths::os(&name)).run()?));
        }
        for (path, is_dir) in ignored {
            let was_ignored = before.ignores(&path, is_dir);
            if was_ignored { &mut survey.ignored } else { &mut survey.hidden }.push(path);
        }
        Ok(survey)
    }
}
