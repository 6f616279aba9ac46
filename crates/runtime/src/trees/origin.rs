//! Reading the user's repository. Nothing here writes to it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::error::Result;
use super::git::{self, Call, Git, Object, Objects};
use super::paths::{self, Rel};

pub struct Origin<'a> {
    git: &'a Git,
    pub dir: PathBuf,
    git_dir: PathBuf,
}

/// The git folder of the checkout whose top is `dir`.
pub fn git_dir(dir: &Path) -> Option<PathBuf> {
    let dot_git = dir.join(".git");
    let found = match fs::read(&dot_git) {
        Ok(pointer) => dir.join(paths::os(pointer.strip_prefix(b"gitdir:")?.trim_ascii())),
        Err(_) => dot_git,
    };
    found.join("HEAD").is_file().then_some(found)
}

impl<'a> Origin<'a> {
    pub fn at(git: &'a Git, dir: &Path) -> Option<Self> {
        Some(Self { git, dir: dir.to_owned(), git_dir: git_dir(dir)? })
    }

    pub fn call(&self, args: &[&str]) -> Call {
        self.git.reading(&self.git_dir, &self.dir, args)
    }

    /// The git folder that all worktrees of the repository share.
    pub fn common_dir(&self) -> PathBuf {
        let way = fs::read(self.git_dir.join("commondir")).unwrap_or_default();
        let dir = self.git_dir.join(paths::os(way.trim_ascii()));
        dir.canonicalize().unwrap_or(dir)
    }

    /// Its object folder, and those that it borrows from in turn.
    pub fn object_dirs(&self) -> Vec<PathBuf> {
        let mut dirs = Vec::new();
        let mut next = vec![self.common_dir().join("objects")];
        while let Some(dir) = next.pop() {
            let Ok(dir) = dir.canonicalize() else { continue };
            // Steps may read what is listed, so a line that names some other folder does not count.
            if dirs.contains(&dir) || !dir.ends_with("objects") {
                continue;
            }
            let listed = fs::read_to_string(dir.join("info/alternates")).unwrap_or_default();
            next.extend(listed.lines().map(|line| dir.join(line)));
            dirs.push(dir);
        }
        dirs
    }

    /// `None` if there is no such commit, as with `HEAD` before the first one.
    pub fn commit(&self, name: &str) -> Result<Option<Object>> {
        let mut objects = Objects::new(self.call(Objects::ARGS))?;
        let found = objects.get(&format!("{name}^{{commit}}"));
        objects.finish()?;
        Ok(found)
    }

    /// The paths in the index, each with whether it is a submodule.
    pub fn tracked(&self) -> Result<Vec<(Rel, bool)>> {
        let listing = self.call(&["ls-files", "-z", "--stage"]).run()?;
        let entry = |record: &[u8]| {
            let tab = record.iter().position(|&byte| byte == b'\t')?;
            Some((record[tab + 1..].to_vec(), record.starts_with(git::SUBMODULE.as_bytes())))
        };
        Ok(paths::records(&listing).filter_map(entry).collect())
    }

    /// Its branches and tags, in the form of a `packed-refs` file.
    pub fn refs(&self) -> Result<Vec<u8>> {
        let format = "--format=%(objectname) %(refname)";
        self.call(&["for-each-ref", format, "refs/heads", "refs/remotes", "refs/tags"]).run()
    }
}

/// The ignore rules that no `.gitignore` holds: the user's global ones, then the repository's own.
pub fn excludes(
    git: &Git,
    origin: Option<&Origin>,
    vars: &BTreeMap<String, String>,
) -> Result<String> {
    let var = |name: &str| vars.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let config = var("XDG_CONFIG_HOME").or_else(|| Some(var("HOME")?.join(".config")));
    let common = origin.map(Origin::common_dir);
    let configs = [
        var("GIT_CONFIG_GLOBAL"),
        var("HOME").map(|home| home.join(".gitconfig")),
        config.as_ref().map(|config| config.join("git/config")),
        common.as_ref().map(|common| common.join("config")),
        Some(var("GIT_CONFIG_SYSTEM").unwrap_or_else(|| "/etc/gitconfig".into())),
    ];
    // Most people never set it, and then there is no process to wait for.
    let may_name_one =
        configs.iter().flatten().filter_map(|file| fs::read(file).ok()).any(|text| {
            let text = paths::text(&text).to_lowercase();
            text.contains("excludesfile") || text.contains("[include")
        });
    let args = ["config", "--includes", "--path", "--get", "core.excludesFile"];
    let named = match origin {
        _ if !may_name_one => Vec::new(),
        Some(origin) => origin.call(&args).run_accepting(&[0, 1])?.stdout,
        None => {
            git.reading(Path::new("/dev/null"), Path::new("/"), &args)
                .run_accepting(&[0, 1])?
                .stdout
        }
    };
    let global = match paths::os(named.trim_ascii()) {
        named if named.as_os_str().is_empty() => config.map(|config| config.join("git/ignore")),
        named => Some(origin.map_or_else(|| named.to_owned(), |origin| origin.dir.join(named))),
    };
    let files = [global, common.map(|common| common.join("info/exclude"))];
    let texts = files.into_iter().flatten().filter_map(|file| fs::read(file).ok());
    Ok(texts.map(|text| paths::text(&text) + "\n").collect())
}
