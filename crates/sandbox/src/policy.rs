//! What a step may touch, and the machine that it runs on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

/// What a step gets besides the system's folders and toolchains. Everything else is closed to it.
///
/// The longest path decides, so a `read` or `write` path may lie inside a hidden one. A path that
/// does not exist is skipped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Closed even where it lies in a system folder or on `PATH`.
    pub hide: Vec<PathBuf>,
    pub network: Network,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Network {
    /// Only servers that the step itself starts on loopback.
    #[default]
    Closed,
    /// Also these, through the proxy: `host` (ports 80 and 443), `host:port`, `*.domain` or a URL.
    Allow(Vec<String>),
    Open,
}

/// The user's surroundings, as the binary found them.
#[derive(Clone, Default)]
pub struct Host {
    /// The whole environment. Steps get only the allowed part.
    pub vars: BTreeMap<String, String>,
    pub user_home: PathBuf,
}

impl Host {
    /// A variable's value, unless it is empty.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.vars.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The folders on `PATH`. Relative ones are left out: a repository could fill them.
    pub fn path(&self) -> impl Iterator<Item = &Path> {
        let path = self.var("PATH").unwrap_or(DEFAULT_PATH);
        path.split(':').map(Path::new).filter(|folder| folder.is_absolute())
    }

    pub fn which(&self, program: &str) -> Option<PathBuf> {
        self.path().map(|folder| folder.join(program)).find(|file| is_program(file))
    }
}

/// The values are left out, since some are secrets.
impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Host").field("user_home", &self.user_home).finish_non_exhaustive()
    }
}

pub(crate) const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub(crate) fn is_program(file: &Path) -> bool {
    access(file, Access::EXEC_OK).is_ok() && file.is_file()
}
