//! What build tools need in a worktree, where the user's caches are read-only and their checkout is
//! hidden: caches of the run's own, and search paths that lead to the worktree.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::checkout::{Checkout, Site};
use super::error::{At, Result};
use super::lanes::Access;
use super::paths::{self, Rel};
use super::{Trees, disk};

pub const OFFLINE: &[(&str, &str)] = &[
    ("CARGO_NET_OFFLINE", "true"),
    ("UV_NO_SYNC", "1"),
    ("npm_config_offline", "true"),
    ("pnpm_config_verify_deps_before_run", "false"),
];

/// Variables that name a cache, each with its folder.
const CACHES: [(&str, &str); 5] = [
    ("XDG_CACHE_HOME", "xdg"),
    ("GOCACHE", "go"),
    ("npm_config_cache", "npm"),
    ("UV_CACHE_DIR", "uv"),
    ("GRADLE_USER_HOME", "gradle"),
];

/// Programs that a tool downloaded into the user's cache, and that steps go on reading there.
const DOWNLOADS: [(&str, &str); 2] =
    [("COREPACK_HOME", "node/corepack"), ("PLAYWRIGHT_BROWSERS_PATH", "ms-playwright")];

/// The parts of Cargo's home, each with how many levels of folders must take new entries.
const CARGO_HOME: [(&str, usize); 8] = [
    ("bin", 0),
    ("config", 0),
    ("config.toml", 0),
    ("git/checkouts", 2),
    ("git/db", 1),
    ("registry/cache", 2),
    ("registry/index", 8),
    ("registry/src", 2),
];

/// The entries of the run's toolchain homes that change what a tool does.
const SETTINGS: [(&str, &[&str]); 2] = [
    ("cargo", &["bin", "config", "config.toml"]),
    ("gradle", &["gradle.properties", "init.d", "init.gradle", "init.gradle.kts"]),
];

struct Provider<'a> {
    trees: &'a Trees,
    site: &'a Site,
    /// Steps write here, so kapell only ever renames something into it.
    caches: PathBuf,
    access: &'a mut Access,
}

pub fn provide(
    trees: &Trees,
    site: &Site,
    checkouts: &[&Checkout],
    access: &mut Access,
) -> Result<()> {
    let caches = trees.worktrees_dir().join("caches");
    fs::create_dir_all(&caches).at(&caches)?;
    access.write.push(caches.clone());
    let mut provider = Provider { trees, site, caches, access };
    for (name, dir) in CACHES {
        provider.set(name, &provider.caches.join(dir));
    }
    let files = || checkouts.iter().flat_map(|checkout| checkout.stamps.files.keys());
    let has = |name: &str| files().any(|path| paths::split(path).1 == name.as_bytes());
    if has("Cargo.toml") {
        provider.cargo()?;
    }
    if has("go.mod") {
        provider.go();
    }
    if has("pom.xml") {
        provider.maven()?;
    }
    provider.downloads();
    provider.search_paths();
    checkouts.iter().for_each(|checkout| provider.interpreters(checkout));
    Ok(())
}

/// Takes back the settings that steps wrote in the run's toolchain homes, which no diff carries.
pub fn reset_settings(trees: &Trees, site: &Site) -> Result<()> {
    let (caches, aside) = (trees.worktrees_dir().join("caches"), site.dir.join("setting"));
    let users_cargo = folder(trees, "CARGO_HOME", ".cargo");
    for (tool, names) in SETTINGS {
        let path = caches.join(tool);
        if path.is_symlink() {
            fs::remove_file(&path).and_then(|()| fs::create_dir(&path)).at(&path)?;
        }
        // It is held open, since a step of another lane could put a link in its place.
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Ok(home) = rustix::fs::open(&path, flags, Mode::empty()) else { continue };
        // Another lane may have been first.
        let check = |result: rustix::io::Result<()>| match result {
            Err(Errno::NOENT | Errno::EXIST) => Ok(()),
            result => result.map_err(std::io::Error::from).at(&path),
        };
        for &name in names {
            let users = users_cargo.as_ref().filter(|_| tool == "cargo").map(|it| it.join(name));
            let users = users.filter(|users| users.exists());
            if users.is_some() && fs::read_link(path.join(name)).ok() == users {
                continue;
            }
            disk::remove(&aside)?;
            check(rustix::fs::renameat(&home, name, rustix::fs::CWD, &aside))?;
            if let Some(users) = users {
                check(rustix::fs::symlinkat(&users, &home, name))?;
            }
        }
    }
    Ok(())
}

/// The folder that a variable names, or else its usual one in the user's home.
fn folder(trees: &Trees, name: &str, usual: &str) -> Option<PathBuf> {
    let named = trees.settings.vars.get(name).filter(|value| !value.is_empty());
    let usual = || Some(trees.user_home.as_ref()?.join(usual));
    named.map(PathBuf::from).or_else(usual).filter(|dir| dir.is_absolute())
}

impl<'a> Provider<'a> {
    fn var(&self, name: &str) -> Option<&'a str> {
        self.trees.settings.vars.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn set(&mut self, name: &str, value: &Path) {
        self.access.env.push((name.to_owned(), paths::text(paths::bytes(value))));
    }

    /// The run's cache of this name, which `fill` makes if it is not there yet.
    fn filled(&self, name: &str, fill: impl Fn(&Path) -> Result<()>) -> Result<PathBuf> {
        let (cache, staging) = (self.caches.join(name), self.site.dir.join(name));
        if cache.symlink_metadata().is_err() {
            disk::remove(&staging)?;
            fill(&staging)?;
            // This fails if another lane was first.
            let _ = fs::rename(&staging, &cache);
        }
        Ok(cache)
    }

    /// Maven writes beside what it reads, so it gets a local repository that links to the user's.
    fn maven(&mut self) -> Result<()> {
        let users = self.trees.user_home.as_ref().map(|home| home.join(".m2/repository"));
        let users = users.filter(|users| users.is_dir());
        let own = self.filled("maven", |staging| match &users {
            Some(users) => link_entries(users, staging, usize::MAX),
            None => Ok(()),
        })?;
        self.set("MAVEN_OPTS", Path::new(&format!("-Dmaven.repo.local={}", own.display())));
        self.access.read.extend(users);
        Ok(())
    }

    /// Cargo unpacks and downloads into its home, so it gets one that links to what the user has.
    fn cargo(&mut self) -> Result<()> {
        let Some(users) = folder(self.trees, "CARGO_HOME", ".cargo") else { return Ok(()) };
        let home = self.filled("cargo", |staging| {
            for folder in ["git", "registry"] {
                fs::create_dir_all(staging.join(folder)).at(staging)?;
            }
            let mut parts = CARGO_HOME.iter().filter(|(part, _)| users.join(part).exists());
            parts.try_for_each(|(part, levels)| {
                link_entries(&users.join(part), &staging.join(part), *levels)
            })
        })?;
        self.set("CARGO_HOME", &home);
        // In a folder shared with the checkout, Cargo could take the user's build for a fresh one.
        let config = fs::read_to_string(users.join("config.toml")).unwrap_or_default();
        let own =
            self.caches.join(format!("target-{}", paths::digest(paths::bytes(&self.site.dir))));
        for (key, name) in
            [("target-dir", "CARGO_TARGET_DIR"), ("build-dir", "CARGO_BUILD_BUILD_DIR")]
        {
            if config.contains(key) {
                self.set(name, &own);
            }
        }
        Ok(())
    }

    /// The user's module cache has the layout of a proxy, and serves as the first one.
    fn go(&mut self) {
        let first = |dir: PathBuf| Some(std::env::split_paths(&dir).next()?.join("pkg/mod"));
        let named = self.var("GOMODCACHE").map(PathBuf::from);
        let Some(users) = named.or_else(|| first(folder(self.trees, "GOPATH", "go")?)) else {
            return;
        };
        let downloads = users.join("cache/download");
        // Go verifies a downloaded toolchain online before it unpacks one, so use it where it lies.
        if downloads.join("golang.org/toolchain").exists() {
            self.set("GOMODCACHE", &users);
            self.access.read.push(users);
            return;
        }
        self.set("GOMODCACHE", &self.caches.join("go-modules"));
        // An address with an `@` holds a password.
        let others = self.var("GOPROXY").filter(|proxies| !proxies.contains('@'));
        let others = others.unwrap_or("https://proxy.golang.org,direct");
        self.access
            .env
            .push(("GOPROXY".into(), format!("file://{},{others}", downloads.display())));
        self.access.read.push(downloads);
    }

    fn downloads(&mut self) {
        let cache = folder(self.trees, "XDG_CACHE_HOME", ".cache");
        for (name, usual) in DOWNLOADS {
            let dir =
                self.var(name).map(PathBuf::from).or_else(|| Some(cache.as_ref()?.join(usual)));
            if let Some(dir) = dir.filter(|dir| dir.is_absolute() && dir.is_dir()) {
                self.set(name, &dir);
                self.access.read.push(dir);
            }
        }
    }

    /// The worktree's counterpart of a path in one of the user's checkouts.
    fn moved(&self, path: &Path) -> Option<PathBuf> {
        let source = self.trees.sources.all.iter().rev().find(|it| path.starts_with(&it.dir))?;
        let inner = paths::bytes(path.strip_prefix(&source.dir).ok()?);
        let moved = paths::under(&self.site.files, &paths::join(&source.place, inner));
        moved.exists().then_some(moved)
    }

    /// The user's shell may have a virtual environment active, in the checkout or outside it.
    fn search_paths(&mut self) {
        let list = |name| std::env::split_paths(self.var(name).unwrap_or_default());
        let path: Vec<PathBuf> = list("PATH").map(|dir| self.moved(&dir).unwrap_or(dir)).collect();
        let path = Some(path).filter(|path| !list("PATH").eq(path.iter().cloned()));

        let active = self.var("VIRTUAL_ENV").or(self.var("CONDA_PREFIX")).map(Path::new);
        let copy = active.and_then(|dir| self.moved(dir));
        // One that is not copied still names the checkout, so the worktree must come before it.
        let editable = active.filter(|_| copy.is_none()).map(editable_installs).unwrap_or_default();
        let modules = list("PYTHONPATH").chain(editable).filter_map(|dir| self.moved(&dir));
        let modules = Some(modules.collect::<Vec<_>>()).filter(|modules| !modules.is_empty());

        let copy = copy.map(|dir| vec![dir]);
        for (name, dirs) in [("PATH", path), ("PYTHONPATH", modules), ("VIRTUAL_ENV", copy)] {
            if let Some(Ok(joined)) = dirs.map(std::env::join_paths) {
                self.set(name, Path::new(&joined));
            }
        }
    }

    /// A virtual environment runs on the Python that made it, wherever that is installed.
    fn interpreters(&mut self, checkout: &Checkout) {
        let source = &self.trees.sources.all[checkout.source];
        for path in &checkout.pinned.pin.standing.copied {
            let python = source.dir.join(path).join("bin/python").canonicalize().ok();
            let prefix = python.as_deref().and_then(|python| python.parent()?.parent());
            // Its standard library proves it to be a Python, and not some other folder of the user's.
            if let Some(prefix) =
                prefix.filter(|it| pythons(it).any(|lib| lib.join("os.py").exists()))
            {
                self.access.read.extend(pythons(prefix).chain(python.clone()));
                let libraries = disk::entries(&prefix.join("lib")).unwrap_or_default();
                let libraries = libraries.iter().map(fs::DirEntry::path);
                let is_pythons =
                    |file: &PathBuf| paths::split(paths::bytes(file)).1.starts_with(b"libpython");
                self.access.read.extend(libraries.filter(is_pythons));
            }
        }
    }
}

/// The `lib/python3.N` folders of an installation.
fn pythons(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = disk::entries(&prefix.join("lib")).unwrap_or_default().into_iter();
    let is_one = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b"python");
    entries.filter(is_one).map(|entry| entry.path())
}

/// The folders that `pip install -e` and its like have added to a virtual environment.
pub fn editable_installs(venv: &Path) -> Vec<PathBuf> {
    let entries = pythons(venv).flat_map(|lib| disk::entries(&lib.join("site-packages")));
    let mut dirs = Vec::new();
    for file in entries.flatten().map(|entry| entry.path()) {
        let name = paths::split(paths::bytes(&file)).1;
        let text = || fs::read_to_string(&file).unwrap_or_default();
        if name.ends_with(b".pth") {
            dirs.extend(text().lines().map(PathBuf::from));
        } else if name.starts_with(b"__editable__") && name.ends_with(b"_finder.py") {
            // Setuptools maps each package's name to its folder.
            let text = text();
            let mapping = text.lines().filter(|line| line.starts_with("MAPPING"));
            let packages = mapping.flat_map(|line| line.split('\''));
            dirs.extend(packages.filter_map(|dir| Path::new(dir).parent()).map(Path::to_owned));
        }
    }
    dirs.retain(|dir| dir.is_absolute());
    dirs
}

/// Makes real folders for `levels` levels, and links for everything in them.
fn link_entries(from: &Path, to: &Path, levels: usize) -> Result<()> {
    if levels == 0 || !from.is_dir() {
        return std::os::unix::fs::symlink(from, to).at(to);
    }
    fs::create_dir(to).at(to)?;
    // Maven notes the mirror of each file here, and would fetch it again without the user's settings.
    let is_wanted = |entry: &&fs::DirEntry| entry.file_name() != "_remote.repositories";
    disk::entries(from)?.iter().filter(is_wanted).try_for_each(|entry| {
        let is_dir = entry.file_type().is_ok_and(|kind| kind.is_dir());
        link_entries(
            &entry.path(),
            &to.join(entry.file_name()),
            if is_dir { levels - 1 } else { 0 },
        )
    })
}

/// Python trusts a compiled file if its source has the same size and the same time in whole
/// seconds, so a quick small edit would go unnoticed and the old code be tested.
pub fn forget_compiled<'a>(
    checkout: &Checkout,
    files: impl Iterator<Item = &'a Rel>,
) -> Result<()> {
    let sources = files.filter(|path| path.ends_with(b".py"));
    let mut caches: Vec<Rel> =
        sources.map(|path| paths::join(paths::split(path).0, b"__pycache__")).collect();
    caches.dedup();
    for cache in caches {
        let is_tracked = checkout.stamps.dirs.contains_key(&cache);
        if !is_tracked && disk::obstacle(&checkout.root, &cache).is_none() {
            disk::remove(&paths::under(&checkout.root, &cache))?;
        }
    }
    Ok(())
}
