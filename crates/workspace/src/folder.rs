//! Where the files of `.repo-orchestrator` are, and the one way to read them.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::Error;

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

/// A workspace's root. Files are named by their path from it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Folder<'a>(pub &'a Path);

impl Folder<'_> {
    pub fn path(self, file: &str) -> PathBuf {
        self.0.join(file)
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
        if inside.is_none_or(|inside| inside != file && kapell_index::is_secret(inside)) {
            return Err(Error::Outside { path });
        }
        let text = String::from_utf8(fs::read(&real).map_err(Error::io(&path))?)
            .map_err(|_| Error::broken(&path, "the file is not UTF-8; save it as UTF-8"))?;
        Ok(Some(text))
    }

    pub fn read_json<T: DeserializeOwned>(self, file: &str) -> Result<Option<T>, Error> {
        let Some(text) = self.read(file)? else { return Ok(None) };
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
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
