//! Finding the files of a source as they are on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering;

use kapell_base::secrets::{is_likely_secret, is_secret_folder};

use super::error::{At, Result};
use super::layout::{Kind, Source};
use super::origin::{self, Origin};
use super::paths::{self, Rel};
use super::rules::{self, Rules, Standing};
use super::stamps::Stamp;
use super::{Trees, dependencies, disk};

/// What kapell itself reads at a workspace's root.
const OWN_FILES: [&str; 3] = [".repo-orchestrator", ".kapell", "kapell.toml"];

pub struct Walked {
    pub files: BTreeMap<Rel, Stamp>,
    pub tracked: BTreeSet<Rel>,
    /// Git keeps no empty folder, but a test may count on one.
    pub empty_dirs: Vec<String>,
    pub standing: Standing,
}

struct Walk<'a> {
    trees: &'a Trees,
    source: &'a Source,
    rules: Rules<'a>,
    tracked: BTreeSet<Rel>,
    submodules: BTreeSet<Rel>,
    files: BTreeMap<Rel, Stamp>,
    bytes: u64,
    empty_dirs: Vec<String>,
    dependencies: Vec<String>,
    /// KAPELL_HOME and the user's home, where they lie in the source.
    home: Option<Rel>,
    user_home: Option<Rel>,
}

pub fn walk(trees: &Trees, source: &Source, origin: Option<&Origin>) -> Result<Walked> {
    let excludes = origin::excludes(&trees.git, origin, &trees.settings.vars)?;
    let standing = Standing { excludes, ..Standing::default() };
    let inside = |path: &Path| Some(paths::bytes(path.strip_prefix(&source.dir).ok()?).to_vec());
    let mut walk = Walk {
        trees,
        source,
        rules: Rules::new(&source.dir, &standing, &trees.compiled),
        tracked: BTreeSet::new(),
        submodules: BTreeSet::new(),
        files: BTreeMap::new(),
        bytes: 0,
        empty_dirs: Vec::new(),
        dependencies: Vec::new(),
        home: inside(&trees.home),
        user_home: trees.user_home.as_deref().and_then(inside),
    };
    if let Some(origin) = origin {
        walk.track(origin, b"")?;
    }
    // In a repository of dotfiles, the rest of the home folder is nobody's project.
    walk.folder(b"", walk.user_home.is_some() && !source.wanted.contains(&Rel::new()))?;

    let Walk { rules, files, tracked, empty_dirs, dependencies: mut wanted, .. } = walk;
    wanted.extend(dependencies::named(trees, source)?);
    let mut copied = Vec::new();
    while let Some(path) = wanted.pop() {
        let start = format!("{path}/").into_bytes();
        if files.range(start.clone()..).next().is_some_and(|(file, _)| file.starts_with(&start)) {
            // Part of the folder is source, as with `vendor/.gitkeep`, so only the rest is copied.
            let names =
                disk::entries(&source.dir.join(&path))?.into_iter().map(|it| it.file_name());
            let names = names.filter(|name| !rules::is_dot_git(name.as_bytes()));
            wanted.extend(names.map(|name| format!("{path}/{}", name.display())));
        } else if !files.contains_key(path.as_bytes()) {
            copied.push(path);
        }
    }
    copied.sort();
    copied.dedup();
    let standing = Standing { copied, ..rules.standing.into_owned() };
    Ok(Walked { files, tracked, empty_dirs, standing })
}

impl Walk<'_> {
    fn track(&mut self, origin: &Origin, dir: &[u8]) -> Result<()> {
        for (path, is_submodule) in origin.tracked()? {
            let path = paths::join(dir, &path);
            if is_submodule {
                self.submodules.insert(path.clone());
            }
            self.tracked.insert(path);
        }
        Ok(())
    }

    fn tracks_within(&self, dir: &[u8]) -> bool {
        let start = [dir, b"/"].concat();
        self.tracked.range(start.clone()..).next().is_some_and(|path| path.starts_with(&start))
    }

    /// A terminal opens in the home folder, so being there does not offer its documents to an agent.
    fn is_private(&self, dir: &[u8], name: &[u8]) -> bool {
        self.user_home.as_deref() == Some(dir)
            && (self.source.kind != Kind::Git || name[0] == b'.' || name == b"Library")
    }

    fn is_spared(&self, name: &[u8]) -> bool {
        self.source.kind == Kind::Loose
            && self.trees.is_sparing.load(Ordering::SeqCst)
            && !OWN_FILES.iter().any(|own| own.as_bytes() == name)
    }

    /// In an ignored folder, only tracked files count.
    fn folder(&mut self, dir: &[u8], ignored: bool) -> Result<()> {
        let entries = match disk::entries(&paths::under(&self.source.dir, dir)) {
            // Such as a database's volume, which belongs to a container's user.
            Err(super::Error::Io { source, .. })
                if source.kind() == ErrorKind::PermissionDenied
                    && !dir.is_empty()
                    && !self.tracks_within(dir) =>
            {
                return Ok(());
            }
            entries => entries?,
        };
        if entries.is_empty() && !dir.is_empty() {
            self.empty_dirs.push(paths::text(dir));
        }
        for entry in entries {
            let name = entry.file_name();
            let (name, path) = (name.as_bytes(), paths::join(dir, name.as_bytes()));
            if rules::is_dot_git(name)
                || self.source.nested.contains(&path)
                || self.home.as_ref() == Some(&path)
                || dir.is_empty() && self.is_spared(name)
            {
                continue;
            }
            if entry.file_type().at(&self.source.dir)?.is_dir() {
                let is_secret = self.is_private(dir, name) || is_secret_folder(&paths::text(name));
                self.subfolder(&path, ignored || is_secret, &entry.path())?;
            } else if self.tracked.contains(&path)
                || !(ignored
                    || self.is_private(dir, name)
                    || is_likely_secret(&paths::text(&path))
                    || self.rules.names(&path, false))
            {
                self.file(path, &entry)?;
            }
        }
        Ok(())
    }

    fn subfolder(&mut self, path: &[u8], in_ignored: bool, full: &Path) -> Result<()> {
        let is_submodule = self.submodules.contains(path);
        if self.tracks_within(path) {
            self.rules.add_tracked(path);
        }
        let mut ignored = !is_submodule && (in_ignored || self.rules.names(path, true));
        if ignored && self.source.wanted.iter().any(|wanted| wanted == path) {
            self.rules.add_top(path);
            ignored = false;
        }
        if ignored {
            if dependencies::is_installed(full) {
                self.dependencies.push(paths::text(path));
            }
            let leads_on = self.source.wanted.iter().any(|it| paths::within(it, path).is_some());
            if !leads_on && !self.tracks_within(path) {
                return Ok(());
            }
        } else if full.join("pyvenv.cfg").exists() && !self.tracks_within(path) {
            self.dependencies.push(paths::text(path));
            return Ok(());
        } else if let Some(nested) = Origin::at(&self.trees.git, full) {
            // A repository that the workspace leaves out, or a second worktree of this one.
            let is_apart = self.source.kind == Kind::Loose || full.join(".git").is_file();
            if is_apart && !is_submodule && !self.tracks_within(path) {
                return Ok(());
            }
            self.rules.add_top(path);
            self.track(&nested, path)?;
        }
        self.folder(path, ignored)
    }

    fn file(&mut self, path: Rel, entry: &fs::DirEntry) -> Result<()> {
        let Some(found) = disk::if_present(entry.metadata()).at(&self.source.dir)? else {
            return Ok(());
        };
        if found.is_file() || found.is_symlink() {
            self.bytes += found.len();
            self.files.insert(path, Stamp::of(&found));
        }
        self.trees.settings.limits.check(&self.source.dir, self.files.len(), self.bytes)
    }
}
