//! Finding the file that a command missed, among those that a snapshot leaves out.

use std::path::{Component, Path, PathBuf};

use kapell_base::secrets::is_likely_secret;

use super::checkout::Checkout;
use super::rules::Rules;
use super::{Trees, disk, paths};

/// A checkout, seen from the folder that a step starts in.
pub struct Absent<'a> {
    pub trees: &'a Trees,
    pub checkout: &'a Checkout,
    pub start: &'a Path,
}

impl Absent<'_> {
    /// The file that `word` names, from the workspace's root.
    pub fn named(&self, word: &str) -> Option<String> {
        let word = Path::new(word);
        if word.is_absolute() {
            return self.left_out(word.strip_prefix(&self.checkout.root).ok()?);
        }
        // It may start in any folder: a command changes its own, and an import starts at its file.
        let name: PathBuf =
            word.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let is_path = paths::bytes(word).iter().any(|byte| b"./".contains(byte));
        let mut dirs = self.dirs().filter(|dir| is_path || self.is_start(dir));
        name.file_name()?;
        dirs.find_map(|dir| self.left_out(&dir.join(&name)))
    }

    /// A `.env` file, and the variable of it that `is_missed`. Libraries skip one without a word.
    pub fn defining(&self, is_missed: &dyn Fn(&str) -> bool) -> Option<(String, String)> {
        const NAMES: [&str; 4] = [".env", ".env.test", ".env.local", ".env.test.local"];
        let users = &self.trees.sources.all[self.checkout.source].dir;
        self.dirs().flat_map(|dir| NAMES.map(|name| dir.join(name))).find_map(|path| {
            let file = self.left_out(&path)?;
            let text = paths::text(&disk::read_start(&users.join(&path), 1 << 16)?);
            let names =
                text.lines().filter_map(|line| line.split_once('=')?.0.split(' ').next_back());
            let mut names = names.filter(|name| name.len() > 2 && !name.starts_with('#'));
            Some((file, names.find(|name| is_missed(name))?.to_owned()))
        })
    }

    fn is_start(&self, dir: &Path) -> bool {
        self.checkout.root.join(dir) == self.start
    }

    /// The folders in the step's own, and then those above it.
    fn dirs(&self) -> impl Iterator<Item = &Path> {
        let all = || self.checkout.stamps.dirs.keys().map(|dir| paths::os(dir));
        let full = |dir: &Path| self.checkout.root.join(dir);
        let above = all().rev().filter(move |dir| self.start.starts_with(full(dir)));
        all().filter(move |dir| full(dir).starts_with(self.start)).chain(above)
    }

    fn left_out(&self, path: &Path) -> Option<String> {
        let Checkout { root, pinned, source, .. } = self.checkout;
        let source = &self.trees.sources.all[*source];
        let found = source.dir.join(path).symlink_metadata().ok()?;
        let bytes = paths::bytes(path);
        let mut rules = Rules::new(&source.dir, &pinned.pin.standing, &self.trees.compiled);
        let is_left_out =
            is_likely_secret(&paths::text(bytes)) || rules.ignores(bytes, found.is_dir());
        let is_absent = root.join(path).symlink_metadata().is_err();
        (is_left_out && is_absent).then(|| self.trees.shown(source, &[bytes.to_vec()]).concat())
    }
}
