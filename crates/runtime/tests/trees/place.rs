//! A scratch workspace, and ways to look at it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use kapell_runtime::trees::{Heads, Layout, Repo, Settings, Trees};
use kapell_testkit::Scratch;

pub struct Place {
    scratch: Scratch,
    pub layout: Layout,
    pub settings: Settings,
}

impl std::ops::Deref for Place {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl Place {
    pub fn plain(files: &[(&str, &str)]) -> Self {
        let scratch = Scratch::new("kapell");
        for (path, content) in files {
            scratch.write(path, content);
        }
        let git = scratch.sealed("git");
        let text = |text: &std::ffi::OsStr| text.to_str().unwrap().to_owned();
        let vars = git.get_envs().map(|(name, value)| (text(name), text(value.unwrap()))).collect();
        let layout = Layout { root: scratch.dir.clone(), repos: Vec::new() };
        Self { scratch, layout, settings: Settings { vars, ..Settings::default() } }
    }

    pub fn in_git(files: &[(&str, &str)]) -> Self {
        let mut place = Self::plain(&[]);
        place.repo(".", files);
        place.name("work", ".", Some("."));
        place
    }

    /// `api` and `web` are repositories, beside a loose `compose.yml`.
    pub fn of_two() -> Self {
        let mut place = Self::plain(&[("compose.yml", "services\n")]);
        for name in ["api", "web"] {
            place.repo(name, &[("main.txt", LINES)]);
            place.name(name, name, Some(name));
        }
        place
    }

    pub fn name(&mut self, name: &str, dir: &str, git_root: Option<&str>) {
        let full = |path: &str| self.scratch.dir.join(path).canonicalize().unwrap();
        let repo = Repo { name: name.to_owned(), dir: full(dir), git_root: git_root.map(full) };
        self.layout.repos.push(repo);
    }

    pub fn folder(&self, run: &str) -> PathBuf {
        self.home.join("runs").join(run)
    }

    pub fn run(&self, run: &str) -> Trees {
        let (layout, settings) = (self.layout.clone(), self.settings.clone());
        Trees::open(&self.home, run, &self.folder(run), layout, settings).unwrap()
    }

    pub fn sh(&self, dir: &Path, script: &str) -> String {
        let mut shell = self.sealed("sh");
        let output = shell.current_dir(dir).args(["-ec", script]).output().unwrap();
        kapell_testkit::Ran::from(output).exits(0).stdout
    }

    /// Runs `script` as a step of the main lane that may write anything.
    pub fn step(&self, trees: &Trees, heads: &Heads, script: &str) -> Heads {
        let lease = trees.lease_alone("main", None, heads).unwrap();
        self.sh(&lease.dir, script);
        lease.keep(&globs(&["**"]), "step").unwrap()
    }
}

pub const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

pub fn globs(globs: &[&str]) -> Vec<String> {
    globs.iter().map(|&glob| glob.to_owned()).collect()
}

pub fn read(path: PathBuf) -> String {
    fs::read_to_string(path).unwrap()
}

fn each(top: &Path, dir: &Path, with_git: bool, found: &mut BTreeMap<String, PathBuf>) {
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let path = entry.path();
        if entry.file_name() == ".git" && !with_git {
        } else if entry.file_type().unwrap().is_dir() {
            each(top, &path, with_git, found);
        } else {
            found.insert(path.strip_prefix(top).unwrap().display().to_string(), path);
        }
    }
}

/// Every file outside `.git`, with its content. A program's ends in `*`, and a link's is its target.
pub fn contents(dir: &Path) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    each(dir, dir, false, &mut found);
    let content = |path: PathBuf| match fs::read_link(&path) {
        Ok(target) => format!("-> {}", target.display()),
        Err(_) if path.metadata().unwrap().mode() & 0o100 != 0 => read(path) + "*",
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned(),
    };
    found.into_iter().map(|(name, path)| (name, content(path))).collect()
}

pub fn names(dir: &Path) -> Vec<String> {
    contents(dir).into_keys().collect()
}

/// Changes with any write under `dir`, in `.git` too.
pub fn fingerprint(dir: &Path) -> Vec<(String, i64, i64)> {
    let mut found = BTreeMap::new();
    each(dir, dir, true, &mut found);
    let found = found.into_iter().map(|(name, path)| (name, path.symlink_metadata().unwrap()));
    found.map(|(name, found)| (name, found.ctime(), found.ctime_nsec())).collect()
}
