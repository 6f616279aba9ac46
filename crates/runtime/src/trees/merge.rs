//! Merging and comparing heads. Both work on commits alone, with no files checked out.

use std::path::Path;

use super::error::{At, Error, Result};
use super::layout::Source;
use super::paths::{self, Rel};
use super::store::{self, Change, Store};
use super::{Heads, Trees, disk};

/// The status of a git too old to know an option.
const BAD_USAGE: i32 = 129;

/// Changed files, relative to the workspace.
#[derive(Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Files {
    pub added: Vec<String>,
    pub modified: Vec<String>,
    pub removed: Vec<String>,
}

impl Files {
    pub fn count(&self) -> usize {
        self.added.len() + self.modified.len() + self.removed.len()
    }
}

/// The merged tree, or the paths in conflict.
pub fn three_way(
    store: &Store,
    [base, ours, theirs]: [&str; 3],
) -> Result<std::result::Result<String, Vec<Rel>>> {
    // Stand-ins with no history make git use this base, whatever the real ancestors are.
    let base = store.commit(base, &[], "base")?;
    let (ours, theirs) = (store.commit(ours, &[&base], "a")?, store.commit(theirs, &[&base], "b")?);
    let args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", &ours, &theirs];
    let output = store.call(&args).run_accepting(&[0, 1, BAD_USAGE])?;
    if output.status.code() == Some(BAD_USAGE) {
        return Err(Error::NoGit);
    }
    let mut records = paths::records(&output.stdout);
    let tree = paths::text(records.next().unwrap_or_default());
    // Git moves a file that is in a folder's way to NAME~COMMIT.
    let original = |path: &[u8]| {
        let moved = [&ours, &theirs].map(|side| format!("~{side}"));
        moved.iter().find_map(|end| path.strip_suffix(end.as_bytes())).unwrap_or(path).to_vec()
    };
    Ok(if output.status.success() { Ok(tree) } else { Err(records.map(original).collect()) })
}

impl Trees {
    /// Adds to `ours` what changed from `base` to `theirs`.
    pub fn merge(&self, base: &Heads, ours: &Heads, theirs: &Heads, label: &str) -> Result<Heads> {
        let (mut merged, mut conflicts) = (ours.clone(), Vec::new());
        for (index, source) in self.differing(base, theirs) {
            let pinned = self.pinned(index)?;
            let [base, ours, theirs] = pinned.commits(source, [base, ours, theirs]);
            if ours == base || ours == theirs {
                merged.set(&source.key, theirs);
                continue;
            }
            match three_way(&pinned.store, [base, ours, theirs])? {
                Ok(tree) => {
                    let commit = pinned.store.commit(&tree, &[ours, theirs], label)?;
                    pinned.store.hold(&self.run, label, &commit)?;
                    merged.set(&source.key, &commit);
                }
                Err(paths) => conflicts.push(self.shown(source, &paths)),
            }
        }
        if conflicts.is_empty() {
            Ok(merged)
        } else {
            Err(Error::Conflict { paths: conflicts.concat() })
        }
    }

    /// Keeps another run's commits for as long as this run exists.
    pub fn hold(&self, heads: &Heads) -> Result<()> {
        for (index, source) in self.differing(&Heads::default(), heads) {
            let pinned = self.pinned(index)?;
            let [commit] = pinned.commits(source, [heads]);
            pinned.store.hold(&self.run, "inherited", commit)?;
        }
        Ok(())
    }

    /// Lists what changed from `from` to `to` among the work that was undone.
    pub fn put_aside(&self, from: &Heads, to: &Heads, label: &str) -> Result<()> {
        for (index, source) in self.differing(from, to) {
            let pinned = self.pinned(index)?;
            let [from, to] = pinned.commits(source, [from, to]);
            let commit = pinned.store.commit(to, &[from], label)?;
            pinned.store.hold(&self.run, &format!("undone-{label}"), &commit)?;
        }
        Ok(())
    }

    /// A unified diff for people and prompts, with paths relative to the workspace.
    pub fn diff(&self, from: &Heads, to: &Heads) -> Result<String> {
        Ok(paths::text(&self.patch(from, to, false)?))
    }

    pub fn files(&self, from: &Heads, to: &Heads) -> Result<Files> {
        let mut files = Files::default();
        for (index, source) in self.differing(from, to) {
            let pinned = self.pinned(index)?;
            let [from, to] = pinned.commits(source, [from, to]);
            pinned.store.changes(from, to)?.iter().for_each(|it| self.list(&mut files, source, it));
        }
        Ok(files)
    }

    pub(super) fn list(&self, files: &mut Files, source: &Source, change: &Change) {
        let list = match (&change.new, change.is_added) {
            (None, _) => &mut files.removed,
            (_, true) => &mut files.added,
            (_, false) => &mut files.modified,
        };
        list.extend(self.shown(source, std::slice::from_ref(&change.path)));
    }

    /// The work that was refused or undone, oldest first: its name, and the heads before and after.
    pub fn set_aside(&self) -> Result<Vec<(String, Heads, Heads)>> {
        let mut found = Vec::new();
        for source in &self.sources.all {
            let Some(pinned) = self.load(&self.run_folder, source)? else { continue };
            for entry in disk::entries(&store::run_refs(&pinned.store.dir, &self.run))? {
                let (name, file) = (entry.file_name().display().to_string(), entry.path());
                if let Some((fate @ ("refused" | "undone"), _)) = name.split_once('-') {
                    let commit = std::fs::read_to_string(&file).at(&file)?;
                    // A ref's name cannot spell a step's, but the commit's message does.
                    let stored = pinned.store.read(&mut pinned.store.objects()?, commit.trim())?;
                    let stored = paths::text(&stored);
                    let step = stored.split_once("\n\n").map_or("", |(_, message)| message.trim());
                    let name = format!("{step} ({fate})");
                    let at = |commit: String| Heads([(source.key.clone(), commit)].into());
                    let (from, to) = (at(format!("{}^", commit.trim())), at(commit.trim().into()));
                    found.push((
                        entry.metadata().and_then(|it| it.modified()).ok(),
                        (name, from, to),
                    ));
                }
            }
        }
        found.sort_by_key(|(time, _)| *time);
        Ok(found.into_iter().map(|(_, work)| work).collect())
    }

    /// The diff byte for byte. With `binary` it holds binary files too, as `git apply` takes them.
    pub fn patch(&self, from: &Heads, to: &Heads, binary: bool) -> Result<Vec<u8>> {
        let form = if binary { "--binary" } else { "--patch" };
        let mut diff = Vec::new();
        let root = &self.sources.workspace.dir;
        for (index, source) in self.differing(from, to) {
            let pinned = self.pinned(index)?;
            let [from, to] = pinned.commits(source, [from, to]);
            let call = |way: &Path| {
                let prefix = |flag: &[u8]| [flag, paths::bytes(&way.join(""))].concat();
                (pinned.store.call(&["diff-tree", "-r", "--no-renames", form]))
                    .arg(paths::os(&prefix(b"--src-prefix=a/")))
                    .arg(paths::os(&prefix(b"--dst-prefix=b/")))
            };
            let mut rest = call(&paths::relative(root, &source.dir)).arg(from).arg(to);
            // The workspace is a folder of this source, so its files lose the way to it.
            if let Some(inner) = root.strip_prefix(&source.dir).ok().filter(|_| source.key != ".") {
                let with = |start: &[u8]| [start, paths::bytes(&inner.join(""))].concat();
                let within = call(Path::new("")).arg(paths::os(&with(b"--relative=")));
                diff.extend(within.arg(from).arg(to).run()?);
                rest = rest.arg("--").arg(paths::os(&with(b":(exclude,literal)")));
            }
            diff.extend(rest.run()?);
        }
        Ok(diff)
    }

    pub(super) fn differing<'a>(
        &'a self,
        from: &'a Heads,
        to: &'a Heads,
    ) -> impl Iterator<Item = (usize, &'a Source)> {
        self.sources.all.iter().enumerate().filter(|(_, it)| from.get(&it.key) != to.get(&it.key))
    }

    /// Paths of a source as the user would name them, from the workspace's root.
    pub(super) fn shown(&self, source: &Source, files: &[Rel]) -> Vec<String> {
        let show = |path: &Rel| {
            let full = source.dir.join(paths::os(path));
            paths::text(paths::bytes(&paths::relative(&self.sources.workspace.dir, &full)))
        };
        files.iter().map(show).collect()
    }
}
