//! Which untracked paths are no part of a source: ignored ones, and tools' own folders.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use kapell_base::lock;
use serde::{Deserialize, Serialize};

use super::disk;
use super::paths::{self, Rel};

pub const GITIGNORE: &[u8] = b".gitignore";

/// The ignore rules of a source that its `.gitignore` files do not hold. Fixed for a run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Standing {
    pub excludes: String,
    /// Folders where the rules of those above stop, such as submodules.
    pub tops: Vec<String>,
    /// Folders with a tool's name that the repository tracks all the same.
    pub tracked: Vec<String>,
    /// What is copied into worktrees, and so is never a change.
    pub copied: Vec<String>,
}

/// Compiled rules by their text: compiling costs more than all the matching.
#[derive(Debug, Default)]
pub struct Compiled(Mutex<HashMap<Vec<u8>, Arc<Gitignore>>>);

impl Compiled {
    fn get(&self, text: &[u8]) -> Arc<Gitignore> {
        if let Some(rules) = lock(&self.0).get(text) {
            return Arc::clone(rules);
        }
        let mut builder = GitignoreBuilder::new(".");
        for line in paths::text(text).lines() {
            // Braces are plain characters to git, and it skips a pattern that it cannot read.
            let line = line.trim_start_matches('\u{feff}').replace('{', "[{]").replace('}', "[}]");
            let _ = builder.add_line(None, &line);
        }
        let rules = Arc::new(builder.build().unwrap_or_else(|_| Gitignore::empty()));
        lock(&self.0).insert(text.to_vec(), Arc::clone(&rules));
        rules
    }
}

/// The rules of the folder `root`, read as they are needed.
pub struct Rules<'a> {
    root: &'a Path,
    pub standing: Cow<'a, Standing>,
    compiled: &'a Compiled,
    by_dir: HashMap<Rel, Option<Arc<Gitignore>>>,
    excludes: Option<Arc<Gitignore>>,
}

impl<'a> Rules<'a> {
    pub fn new(root: &'a Path, standing: &'a Standing, compiled: &'a Compiled) -> Self {
        let standing = Cow::Borrowed(standing);
        Self { root, standing, compiled, by_dir: HashMap::new(), excludes: None }
    }

    /// Uses `text` as the `.gitignore` of `dir`, whatever the disk holds.
    pub fn assume(&mut self, dir: &[u8], text: Option<&[u8]>) {
        self.by_dir.insert(dir.to_vec(), text.map(|text| self.compiled.get(text)));
    }

    pub fn add_top(&mut self, dir: &[u8]) {
        self.standing.to_mut().tops.push(paths::text(dir));
    }

    /// Leaves `dir` to the repository's own rules, even if it has the name of a tool's folder.
    pub fn add_tracked(&mut self, dir: &[u8]) {
        if belongs_to_a_tool(self.root, dir) {
            self.standing.to_mut().tracked.push(paths::text(dir));
        }
    }

    fn is_top(&self, dir: &[u8]) -> bool {
        lists(&self.standing.tops, dir)
    }

    /// Whether a rule names `path` itself. The folders above it are the caller's concern.
    pub fn names(&mut self, path: &[u8], is_dir: bool) -> bool {
        if self.is_top(path) {
            return false;
        }
        if lists(&self.standing.copied, path)
            || is_dir && belongs_to_a_tool(self.root, path) && !lists(&self.standing.tracked, path)
        {
            return true;
        }
        let mut inner = path;
        for dir in paths::parents(path) {
            inner = paths::within(path, dir).unwrap_or(path);
            if !self.by_dir.contains_key(dir) {
                let file = self.root.join(paths::os(&paths::join(dir, GITIGNORE)));
                self.assume(dir, disk::read_start(&file, 1 << 20).as_deref());
            }
            let found = self.by_dir[dir].as_ref().map(|it| it.matched(paths::os(inner), is_dir));
            if let Some(found) = found.filter(|found| !found.is_none()) {
                return found.is_ignore();
            }
            if self.is_top(dir) {
                break;
            }
        }
        let (compiled, text) = (self.compiled, self.standing.excludes.as_bytes());
        let excludes = self.excludes.get_or_insert_with(|| compiled.get(text));
        excludes.matched(paths::os(inner), is_dir).is_ignore()
    }

    /// Whether `path` is ignored, by itself or with a folder above it.
    pub fn ignores(&mut self, path: &[u8], is_dir: bool) -> bool {
        for dir in paths::parents(path) {
            if dir.is_empty() || self.is_top(dir) {
                break;
            }
            if self.names(dir, true) {
                return true;
            }
        }
        self.names(path, is_dir)
    }
}

fn lists(list: &[String], path: &[u8]) -> bool {
    list.iter().any(|listed| listed.as_bytes() == path)
}

/// Folders that are not source, even in a project that has no `.gitignore`.
fn belongs_to_a_tool(root: &Path, path: &[u8]) -> bool {
    let (dir, name) = paths::split(path);
    let holds = |dir, file| root.join(paths::os(dir)).join(file).exists();
    match name {
        b"node_modules" | b"__pycache__" | b".pytest_cache" | b".mypy_cache" | b".ruff_cache"
        | b".hypothesis" | b".tox" | b".nox" | b".gradle" | b".venv" => true,
        _ if name == super::apply::STAGING.as_bytes() => true,
        b"venv" => holds(path, "pyvenv.cfg"),
        b"target" => holds(dir, "Cargo.toml") || holds(dir, "pom.xml"),
        _ => false,
    }
}

/// Git keeps this name for itself, in any case.
pub fn is_dot_git(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b".git")
}
