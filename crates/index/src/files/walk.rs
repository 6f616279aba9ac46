//! Lists a source's files, with everything whose change would alter the list.

use std::fs;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use kapell_base::secrets::is_env_file;

use super::{Clock, Stamp, indexable, role};
use crate::Source;

const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];
const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub(crate) struct Listing {
    /// Sorted by path.
    pub files: Vec<(String, Stamp)>,
    /// Folders and ignore files. While these stay the same, so do the paths in `files`.
    pub watched: Vec<(String, Stamp)>,
}

/// Follows no link. `nested` are the folders of other sources.
pub(crate) fn walk(source: &Source, nested: &[&Path]) -> Listing {
    let mut walk = Walk {
        source,
        nested,
        clock: Clock::now(),
        ignores: Vec::new(),
        found: Listing::default(),
    };
    if let Some(git) = source.git.as_ref().filter(|git| git.dir() == source.dir) {
        walk.add_ignores(&git.root, [git.root.join(".git/info/exclude")]);
        let above: Vec<_> = git.prefix.ancestors().skip(1).collect();
        for folder in above.iter().rev().map(|folder| git.root.join(folder)) {
            walk.add_ignores(&folder, IGNORE_FILES.map(|name| folder.join(name)));
        }
        // A project inside an ignored folder is not part of the repository around it.
        let ignores =
            |rules: &Gitignore| rules.matched_path_or_any_parents(&source.dir, true).is_ignore();
        if !above.is_empty() && walk.ignores.iter().any(ignores) {
            walk.ignores.clear();
        }
    }
    walk.folder("", 0);
    walk.found.files.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    walk.found
}

struct Walk<'a> {
    source: &'a Source,
    nested: &'a [&'a Path],
    clock: Clock,
    /// Outermost first.
    ignores: Vec<Gitignore>,
    found: Listing,
}

impl Walk<'_> {
    /// `prefix` is empty, or ends in a slash.
    fn folder(&mut self, prefix: &str, depth: usize) {
        let folder = self.source.dir.join(prefix);
        self.found.watched.push((prefix.to_owned(), self.clock.stamp(&folder)));
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let entries: Vec<_> = entries
            .filter_map(|entry| {
                Some((entry.file_name().into_string().ok()?, entry.file_type().ok()?))
            })
            .collect();
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        // Another project's checkout, or a Python environment under any name.
        if depth > 0 && (has(".git") || has("pyvenv.cfg") || has("CACHEDIR.TAG")) {
            return;
        }
        let outer = self.ignores.len();
        let own = IGNORE_FILES.into_iter().filter(|name| has(name));
        self.add_ignores(&folder, own.map(|name| folder.join(name)));
        for (name, kind) in &entries {
            let (path, full) = (format!("{prefix}{name}"), folder.join(name));
            if kind.is_dir() {
                let wanted = !self.source.top_only
                    && depth < MAX_DEPTH
                    && !role::is_skipped_folder(&path)
                    && !self.nested.contains(&&*full);
                if wanted && !self.is_ignored(&full, true) {
                    self.folder(&format!("{path}/"), depth + 1);
                }
            } else if kind.is_file()
                && (indexable(&path) || is_env_file(&path))
                && !self.is_ignored(&full, false)
            {
                self.found.files.push((path, self.clock.stamp(&full)));
            }
        }
        self.ignores.truncate(outer);
    }

    fn add_ignores(&mut self, folder: &Path, files: impl IntoIterator<Item = PathBuf>) {
        for file in files {
            self.found.watched.push((file.to_string_lossy().into(), self.clock.stamp(&file)));
            if file.is_file() {
                let mut builder = GitignoreBuilder::new(folder);
                // Like git, keep the lines that do parse.
                let _ = builder.add(file);
                self.ignores.extend(builder.build());
            }
        }
    }

    fn is_ignored(&self, path: &Path, is_dir: bool) -> bool {
        let mut verdicts = self.ignores.iter().rev().map(|rules| rules.matched(path, is_dir));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
