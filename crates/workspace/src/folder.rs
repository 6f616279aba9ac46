//! Where the files of `.repo-orchestrator` are, and the one way to read and write them.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use kapell_base::files;
use kapell_base::secrets::is_possible_secret;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

const HOME: &str = ".repo-orchestrator";
pub(crate) const LEDGER: &str = ".repo-orchestrator/kapell.json";
pub(crate) const CONFIG: &str = ".repo-orchestrator/config.json";
pub(crate) const REGISTRY: &str = ".repo-orchestrator/registry.json";

pub(crate) fn context(name: &str) -> String {
    format!(".repo-orchestrator/context/{name}.md")
}

pub(crate) fn notes(name: &str) -> String {
    format!(".repo-orchestrator/skills/{name}.md")
}

pub(crate) fn summary(name: &str) -> String {
    format!(".repo-orchestrator/graphs/{name}/summary.json")
}

pub(crate) fn agent(name: &str) -> String {
    format!(".claude/agents/repo-{name}.md")
}

/// A workspace's root. Files are named by their path from it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Folder<'a>(pub &'a Path);

impl<'a> Folder<'a> {
    pub fn path(self, file: &str) -> PathBuf {
        self.0.join(file)
    }

    /// Waits for other writers. The lock is on the folder, so it leaves no file behind.
    pub fn lock(self) -> Result<Writer<'a>, Error> {
        let home = self.make(HOME.as_ref())?;
        let lock = File::open(&home).map_err(Error::io(&home))?;
        lock.lock().map_err(Error::io(&home))?;
        Ok(Writer { folder: self, _lock: lock })
    }

    /// Creates a folder, unless a link would take it out of the workspace.
    fn make(self, folder: &Path) -> Result<PathBuf, Error> {
        let path = self.0.join(folder);
        let real = path.ancestors().find_map(|above| above.canonicalize().ok());
        if !real.is_some_and(|real| real.starts_with(self.0)) {
            return Err(Error::Outside { path });
        }
        fs::create_dir_all(&path).map_err(Error::io(&path))?;
        Ok(path)
    }

    /// The text of a file, or `None` if it is absent.
    pub fn read(self, file: &str) -> Result<Option<String>, Error> {
        let path = self.path(file);
        let real = match path.canonicalize() {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            other => other.map_err(Error::io(&path))?,
        };
        // These files reach prompts, and a cloned workspace could link one to a private key.
        let inside = real.strip_prefix(self.0).ok().and_then(Path::to_str);
        if inside.is_none_or(|inside| inside != file && is_possible_secret(inside)) {
            return Err(Error::Outside { path });
        }
        match kapell_base::text::read(&real) {
            Ok(text) => Ok(Some(text)),
            Err(error) if error.raw_os_error().is_some() => Err(Error::io(&path)(error)),
            Err(error) => Err(Error::broken(&path, error.to_string())),
        }
    }

    pub fn read_json<T: DeserializeOwned>(self, file: &str) -> Result<Option<T>, Error> {
        let Some(text) = self.read(file)? else { return Ok(None) };
        serde_json::from_str(&text).map_err(|error| {
            let message = error.to_string();
            let problem = message.rsplit_once(" at line ").map_or(&*message, |(head, _)| head);
            Error::Broken {
                path: self.path(file),
                line: Some(error.line() as u64),
                problem: problem.to_owned(),
            }
        })
    }
}

/// The right to write, held from the first read of an update to its last write.
pub(crate) struct Writer<'a> {
    folder: Folder<'a>,
    _lock: File,
}

impl Writer<'_> {
    /// Replaces a file whole: a reader, or a crash, sees the old text or the new.
    pub fn write(&self, file: &str, text: &str) -> Result<(), Error> {
        self.folder.make(Path::new(file).parent().unwrap_or(Path::new("")))?;
        let path = self.folder.path(file);
        files::replace_users(&path, kapell_base::text::saved_like(&path, text).as_bytes())
            .map_err(Error::io(&path))
    }

    pub fn write_json(&self, file: &str, value: &impl Serialize) -> Result<(), Error> {
        let text = serde_json::to_string_pretty(value).expect("plain data") + "\n";
        if self.folder.read(file).ok().flatten().as_ref() == Some(&text) {
            return Ok(());
        }
        self.write(file, &text)
    }

    /// Writes a file that is absent, and says whether it was.
    pub fn create(&self, file: &str, text: impl FnOnce() -> String) -> Result<bool, Error> {
        let absent = self.folder.path(file).symlink_metadata().is_err();
        if absent {
            self.write(file, &text())?;
        }
        Ok(absent)
    }

    /// Gives a file a new name that nothing has yet, and returns it.
    pub fn set_aside(&self, file: &str) -> Result<String, Error> {
        let mut names = (1..).map(|number| format!("{file}.broken-{number}"));
        let name = names.find(|name| !self.folder.path(name).exists()).expect("endless");
        let path = self.folder.path(file);
        fs::rename(&path, self.folder.path(&name)).map_err(Error::io(&path))?;
        Ok(name)
    }

    pub fn remove(&self, file: &str) -> Result<(), Error> {
        let path = self.folder.path(file);
        if path.symlink_metadata().is_ok() {
            let parent = self.folder.make(Path::new(file).parent().unwrap_or(Path::new("")))?;
            fs::remove_file(&path).map_err(Error::io(&path))?;
            // This only succeeds if nothing else is in it.
            let _ = fs::remove_dir(parent);
        }
        Ok(())
    }
}
