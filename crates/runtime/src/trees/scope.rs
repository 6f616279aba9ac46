//! The paths that a step's `write` lets it keep.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::error::{Error, Result};

pub struct Scope {
    /// Each entry as a plain name, so that `app/[id]/page.tsx` means that file too.
    names: Vec<PathBuf>,
    /// The entries that start with `=`. Each is one file, and neither a glob nor a folder.
    files: Vec<PathBuf>,
    inside: GlobSet,
    /// Only an entry that starts with `..` reaches beyond the step's folder.
    beyond: GlobSet,
    /// The entries that start with `!`, which win over the others.
    except: Option<Box<Self>>,
}

impl Scope {
    /// Entries are relative to `dir`. Absolute ones must lie in it.
    pub fn new(entries: &[String], dir: &Path) -> Result<Self> {
        let bad = |pattern: &str, reason: String| Error::BadScope {
            key: "write",
            pattern: pattern.to_owned(),
            reason,
        };
        let (mut names, mut files) = (Vec::new(), Vec::new());
        let (mut inside, mut beyond) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        let mut except = Vec::new();
        for entry in entries.iter().filter(|entry| !entry.trim().is_empty()) {
            if let Some(entry) = entry.strip_prefix('!') {
                except.push(entry.trim_start_matches('!').to_owned());
                continue;
            }
            let file = entry.strip_prefix('=');
            let path = Path::new(file.unwrap_or(entry.trim()));
            let path = path.strip_prefix(dir).unwrap_or(path);
            if path.is_absolute() {
                return Err(bad(entry, "give a path relative to the step's folder".to_owned()));
            }
            let name: PathBuf = path.iter().filter(|part| *part != ".").collect();
            if file.is_some() {
                files.push(name);
                continue;
            }
            // What is no valid glob may still be a file's name.
            if let Ok(glob) =
                GlobBuilder::new(&name.to_string_lossy()).literal_separator(true).build()
                && entry.contains(['*', '?', '[', '{'])
            {
                if name.starts_with("..") { &mut beyond } else { &mut inside }.add(glob);
            }
            names.push(name);
        }
        let build = |set: GlobSetBuilder| {
            set.build().map_err(|error| bad(&entries.join(" "), error.to_string()))
        };
        let except =
            (!except.is_empty()).then(|| Self::new(&except, dir).map(Box::new)).transpose()?;
        Ok(Self { names, files, inside: build(inside)?, beyond: build(beyond)?, except })
    }

    pub fn names(&self) -> impl Iterator<Item = &PathBuf> {
        self.names.iter().chain(&self.files)
    }

    /// An entry that matches a folder covers everything in it.
    pub fn covers(&self, path: &Path) -> bool {
        if self.except.as_ref().is_some_and(|except| except.covers(path)) {
            return false;
        }
        if self.files.iter().any(|file| file == path) {
            return true;
        }
        let depth = |path: &Path| path.iter().take_while(|part| *part == "..").count();
        let globs = if depth(path) > 0 { &self.beyond } else { &self.inside };
        path.ancestors().filter(|above| depth(above) == depth(path)).any(|above| {
            self.names.iter().any(|name| name == above)
                || above.file_name().is_some() && globs.is_match(above)
        })
    }
}
