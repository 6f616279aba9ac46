//! The surroundings of a command. Libraries get them as arguments and never read them themselves.

use std::collections::BTreeMap;
use std::fs::{DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use kapell_sandbox::Host;

use crate::Error;

#[derive(Debug, Clone)]
pub struct Env {
    /// The folder that the command runs in, canonical.
    pub dir: PathBuf,
    /// `KAPELL_HOME`: journals, transcripts, worktrees and the index cache.
    pub home: PathBuf,
    /// The user's home folder.
    pub user_home: PathBuf,
    /// The folder of the user's `config.toml` and their own rules.
    pub config: PathBuf,
    /// The kapell binary, which also serves as the keeper of each step's processes.
    pub program: PathBuf,
    pub vars: BTreeMap<String, String>,
}

impl Env {
    /// Reads this process's surroundings. `dir` stands for `-C`.
    pub fn of_process(dir: Option<&Path>) -> Result<Self, Error> {
        let dir = dir.unwrap_or(Path::new("."));
        let dir = dir.canonicalize().ok().filter(|dir| dir.is_dir()).ok_or_else(|| {
            Error::usage(format!("{} is not a folder", dir.display()))
                .hint("give -C a folder that exists")
        })?;
        let vars = Self::vars_of_process();
        let base = etcetera::choose_base_strategy()
            .map_err(|error| Error::usage(error).hint("set HOME"))?;
        let home = match vars.get("KAPELL_HOME").filter(|home| !home.is_empty()) {
            Some(home) => PathBuf::from(home),
            None => base.state_dir().unwrap_or_else(|| base.data_dir()).join("kapell"),
        };
        let home = private_folder(&home).map_err(|error| {
            Error::usage(format!("cannot create {}: {error}", home.display()))
                .hint("set KAPELL_HOME to a folder that you can write")
        })?;
        Ok(Self {
            dir,
            home,
            user_home: base.home_dir().to_owned(),
            config: base.config_dir().join("kapell"),
            program: std::env::current_exe().map_err(Error::failed)?,
            vars,
        })
    }

    pub fn vars_of_process() -> BTreeMap<String, String> {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    pub(crate) fn host(&self) -> Host {
        Host { vars: self.vars.clone(), user_home: self.user_home.clone() }
    }

    /// An environment variable that is set and not empty.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.vars.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

/// Journals hold tickets and source, so nobody else may read them.
fn private_folder(path: &Path) -> std::io::Result<PathBuf> {
    const PRIVATE: u32 = 0o700;
    DirBuilder::new().recursive(true).mode(PRIVATE).create(path)?;
    // An empty one was made for kapell. One that holds other things is not kapell's to close.
    if path.metadata()?.permissions().mode() & 0o077 != 0 && path.read_dir()?.next().is_none() {
        // A mounted volume may belong to someone else, who has chosen its mode.
        let _ = std::fs::set_permissions(path, Permissions::from_mode(PRIVATE));
    }
    path.canonicalize()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_that_was_made_by_hand_is_closed_unless_it_holds_other_things() {
        let top = tempfile::tempdir().unwrap();
        let empty = top.path().join("empty");
        std::fs::create_dir(&empty).unwrap();
        for (folder, mode) in [(&*empty, 0o700), (top.path(), 0o755)] {
            std::fs::set_permissions(folder, Permissions::from_mode(0o755)).unwrap();
            let home = private_folder(folder).unwrap();
            assert_eq!(home.metadata().unwrap().permissions().mode() & 0o777, mode);
        }
    }
}
