//! A session file on disk.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use kapell_engine::{Found, Hash};
use kapell_jobs::tasks::Session;
use kapell_runtime::catalog::read_text;
use kapell_runtime::json::{self, Document};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Env, Error, files};

#[derive(Clone, Serialize, Deserialize)]
pub struct SessionFile(PathBuf);

impl std::fmt::Display for SessionFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.display().fmt(f)
    }
}

impl SessionFile {
    /// Links are resolved, so that each file has one name and one lock.
    pub fn at(env: &Env, path: &Path) -> Result<Self, Error> {
        let path = env.dir.join(path);
        let resolve = |above: &Path| {
            let (real, rest) = (above.canonicalize().ok()?, path.strip_prefix(above).ok()?);
            Some(real.components().chain(rest.components()).collect::<PathBuf>())
        };
        match path.ancestors().find_map(resolve) {
            Some(real) if !real.is_dir() => Ok(Self(real)),
            _ => Err(Error::usage(format!("{} is a folder", path.display()))
                .hint("name the session's file")),
        }
    }

    /// Its path from `root`, if it lies there.
    pub fn within(&self, root: &Path) -> Option<&str> {
        self.0.strip_prefix(root.canonicalize().ok()?).ok()?.to_str()
    }

    /// Held by the one run that may write the file. It lies in `KAPELL_HOME`, and leaves the workspace clean.
    pub fn lock(&self, env: &Env) -> Result<File, Error> {
        let folder = env.home.join("sessions");
        let path = folder.join(format!("{:.16}.lock", Hash::of(self.to_string())));
        let file = fs::create_dir_all(&folder).and_then(|()| File::create(&path));
        let file = file
            .map_err(|error| Error::failed(format!("cannot write {}: {error}", path.display())))?;
        file.try_lock().map_err(|_| {
            Error::usage(format!("another run is working on {self}"))
                .hint("wait for it, or name another file with --session")
        })?;
        Ok(file)
    }

    pub fn read(&self) -> Result<Session, Error> {
        Session::of(&Document::parse(&self.found()?).map_err(Error::usage)?).map_err(Error::usage)
    }

    /// It also refuses a graph that cannot run.
    pub fn read_sound(&self) -> Result<Session, Error> {
        Session::parse(&self.found()?).map_err(Error::usage)
    }

    pub fn read_or_new(&self) -> Result<Session, Error> {
        if !self.0.exists() || self.found()?.text.trim().is_empty() {
            Ok(Session::default())
        } else {
            self.read()
        }
    }

    pub fn value(&self) -> Result<Value, Error> {
        Ok(Document::parse(&self.found()?).map_err(Error::usage)?.value)
    }

    pub fn write(&self, session: &Session) -> Result<(), Error> {
        let old = kapell_base::text::read(&self.0).unwrap_or_default();
        let new = json::update(&old, &session.to_value(jiff::Timestamp::now()));
        files::replace(&self.0, &kapell_base::text::saved_like(&self.0, &new))
    }

    /// Keeps a copy beside it, before a new plan takes its place.
    pub fn set_aside(&self) -> Result<(), Error> {
        let text = kapell_base::text::read(&self.0).map_err(Error::failed)?;
        let copy = self.0.with_extension(format!("{:.8}.json", Hash::of(&text)));
        files::replace(&copy, &kapell_base::text::saved_like(&self.0, &text))?;
        fs::metadata(&self.0)
            .and_then(|it| fs::set_permissions(copy, it.permissions()))
            .map_err(Error::failed)
    }

    fn found(&self) -> Result<Found, Error> {
        if !self.0.exists() {
            return Err(Error::usage(format!("there is no session file {self}"))
                .hint("make one with `kapell tasks decompose TEXT`, or name it with --session"));
        }
        read_text(&self.0, &self.to_string()).map_err(Error::usage)
    }
}
