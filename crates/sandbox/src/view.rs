//! The file system as a step sees it: a policy laid over the defaults, with links resolved. Each
//! sandbox translates this one form.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Policy;
use crate::protected::Defaults;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    /// By real path, so a folder comes before what is in it. The longest path decides.
    pub rules: BTreeMap<PathBuf, Access>,
    /// The symbolic links on the way to those paths, and their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

impl View {
    pub fn new(defaults: &Defaults, policy: &Policy, user_home: &Path) -> Self {
        let mut view = Self::default();
        // Hiding the home folder, because it is the workspace, must not take its programs away.
        let hidden: Vec<PathBuf> = (policy.hide.iter())
            .filter(|path| !user_home.starts_with(path))
            .flat_map(|path| path.canonicalize())
            .collect();
        let programs = defaults.programs.iter().filter(|path| {
            path.canonicalize().is_ok_and(|real| !hidden.iter().any(|up| real.starts_with(up)))
        });
        view.set(Access::Read, defaults.read.iter().chain(programs));
        view.set(Access::Hidden, defaults.secrets.iter().chain(&policy.hide));
        // A link in a writable folder may be an earlier step's work, so it leads no grant anywhere.
        let writable: Vec<PathBuf> = policy.write.iter().flat_map(|it| it.canonicalize()).collect();
        let trusted = |path: &&PathBuf| {
            let mut alone = Self::default();
            alone.set(Access::Read, [path]);
            !alone.links.keys().any(|link| writable.iter().any(|folder| link.starts_with(folder)))
        };
        view.set(Access::Read, policy.read.iter().filter(trusted));
        view.set(Access::Write, policy.write.iter().filter(trusted));
        view
    }

    pub fn set(&mut self, access: Access, paths: impl IntoIterator<Item: AsRef<Path>>) {
        for path in paths {
            let Ok(real) = path.as_ref().canonicalize() else { continue };
            // Rules travel as JSON. Skipping is safe for a grant; a secret takes its folder along.
            match real.ancestors().find(|up| up.to_str().is_some()) {
                Some(named) if named == real || access == Access::Hidden => {
                    self.rules.insert(named.to_owned(), access);
                }
                _ => continue,
            }
            if access != Access::Hidden {
                self.note_links(path.as_ref());
            }
        }
    }

    /// `path` resolves, so its links hold no loop.
    fn note_links(&mut self, path: &Path) {
        let mut real = PathBuf::new();
        for part in path.components() {
            let next = real.join(part);
            if let Ok(target) = fs::read_link(&next) {
                self.note_links(&real.join(&target));
                real = next.canonicalize().unwrap_or_default();
                self.links.insert(next, target);
            } else if part == Component::ParentDir {
                real.pop();
            } else {
                real = next;
            }
        }
    }

    pub fn access(&self, real: &Path) -> Access {
        real.ancestors().find_map(|up| self.rules.get(up).copied()).unwrap_or(Access::Hidden)
    }

    /// The rules that differ from what their path would inherit, outermost first.
    pub fn changes(&self) -> impl Iterator<Item = (&Path, Access)> {
        let rules = self.rules.iter().map(|(path, access)| (path.as_path(), *access));
        rules.filter(|(path, access)| {
            path.parent().map_or(Access::Hidden, |up| self.access(up)) != *access
        })
    }
}
