//! Where workflows, prompts, roles and skills are found, and the copy of them that a run keeps.

mod opencode;
mod shelves;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kapell_engine::{Catalog, Found, Program, Resource, Signature, compile};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;
use crate::library::Library;
use crate::role::Role;

/// Marks the path of a file inside the binary.
pub const BUILT_IN: &str = "built-in:";
const TEXT_ENDINGS: [&str; 4] = ["md", "txt", "j2", "jinja"];

/// The folders that are searched. A run keeps them, so that a reload looks in the same places.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Folders {
    /// What relative paths start from.
    pub dir: PathBuf,
    /// The workspace. Its files are not trusted to reach outside it.
    pub project: PathBuf,
    pub user_home: PathBuf,
    /// kapell's own folder of settings.
    pub config: PathBuf,
    /// More folders of the user's own skills.
    #[serde(default)]
    pub skills: Vec<PathBuf>,
}

/// A workflow with every file that it names, as they were when the run began.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Bundle {
    pub root: Found,
    pub lookups: Vec<Lookup>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Lookup {
    pub resource: Resource,
    pub name: String,
    pub from: String,
    pub found: Found,
}

#[derive(Clone)]
pub struct Loaded {
    pub bundle: Bundle,
    pub program: Arc<Program>,
}

pub struct Finder<'a> {
    pub folders: &'a Folders,
    pub library: &'a Library,
}

impl Bundle {
    pub fn files(&self) -> BTreeMap<&str, &str> {
        let found = self.lookups.iter().map(|lookup| &lookup.found).chain([&self.root]);
        found.map(|found| (&*found.path, &*found.text)).collect()
    }
}

impl Finder<'_> {
    /// Reads and checks a workflow, given as a file or by name.
    pub fn load(&self, target: &str) -> Result<Loaded, Error> {
        let by_name = !is_path(target)
            && (self.is_built_in(target) || !self.folders.dir.join(target).is_file());
        let root = if by_name {
            self.find(Resource::Workflow, target, "").map_err(|unknown| {
                let files = ["yaml", "yml", "md"].map(|extension| format!("{target}.{extension}"));
                match files.iter().find(|file| self.folders.dir.join(file).is_file()) {
                    Some(file) => {
                        format!("unknown workflow `{target}`; did you mean the file {file}?")
                    }
                    None => unknown,
                }
            })
        } else {
            self.read(target, true)
        };
        self.compile(root.map_err(Error::Input)?, Vec::new())
    }

    /// Checks the stored copy again, which reads no file.
    pub fn restore(&self, bundle: &Bundle) -> Result<Loaded, Error> {
        self.compile(bundle.root.clone(), bundle.lookups.clone())
    }

    pub fn compile(&self, root: Found, known: Vec<Lookup>) -> Result<Loaded, Error> {
        let known = known
            .into_iter()
            .map(|lookup| ((lookup.resource, lookup.name, lookup.from), lookup.found));
        let recorder = Recorder { finder: self, lookups: RefCell::new(known.collect()) };
        let program = Arc::new(compile(&root, &recorder)?);
        let lookups = recorder.lookups.into_inner().into_iter();
        let lookups = lookups
            .map(|((resource, name, from), found)| Lookup { resource, name, from, found })
            .collect();
        Ok(Loaded { bundle: Bundle { root, lookups }, program })
    }

    /// Whether a file of `bundle` reads differently now.
    pub fn has_changed(&self, bundle: &Bundle) -> bool {
        bundle
            .files()
            .iter()
            .any(|(path, text)| self.read(path, true).is_ok_and(|now| *now.text != **text))
    }

    pub fn is_built_in(&self, name: &str) -> bool {
        self.library.files.contains_key(&format!("{name}.yaml"))
    }

    pub fn find(&self, resource: Resource, name: &str, from: &str) -> Result<Found, String> {
        let found = match resource {
            Resource::Text
                if !Path::new(name)
                    .extension()
                    .is_some_and(|ending| TEXT_ENDINGS.iter().any(|known| ending == *known)) =>
            {
                return Err(format!(
                    "{name} is not a text file; its name must end in .{}",
                    TEXT_ENDINGS.join(", .")
                ));
            }
            Resource::Text => self.read(&beside(from, name), self.is_trusted(from))?,
            Resource::Workflow if is_path(name) => {
                self.read(&beside(from, name), self.is_trusted(from))?
            }
            _ => self.by_name(resource, name, from)?,
        };
        if resource != Resource::Role {
            return Ok(found);
        }
        let own = if Role::parse(&found)?.fallback { self.own_role(name)? } else { None };
        let role = self.with_prompt(own.unwrap_or(found))?;
        Role::parse(&role).map(|_| role)
    }

    fn is_trusted(&self, path: &str) -> bool {
        let real = self.folders.dir.join(path).canonicalize();
        path.starts_with(BUILT_IN)
            || real.is_ok_and(|real| !real.starts_with(&self.folders.project))
    }

    pub fn read(&self, path: &str, trusted: bool) -> Result<Found, String> {
        if let Some(inside) = path.strip_prefix(BUILT_IN) {
            let text =
                self.library.files.get(inside).ok_or_else(|| format!("there is no {path}"))?;
            return Ok(Found { path: path.into(), text: (*text).into() });
        }
        let cannot = |error: std::io::Error| format!("cannot read {path}: {error}");
        let real = self.folders.dir.join(path).canonicalize().map_err(cannot)?;
        // What is read here goes to a model, so a link must not turn it into a secret.
        if !trusted
            && (!real.starts_with(&self.folders.project)
                || real.extension() != Path::new(path).extension())
        {
            return Err(format!(
                "{path} leads to {}, which a workspace's files may not name",
                real.display()
            ));
        }
        read_text(&real, path)
    }
}

/// Reads the file at `real`, which is called `path`. However it was saved, the text is the same.
pub fn read_text(real: &Path, path: &str) -> Result<Found, String> {
    let text =
        kapell_base::text::read(real).map_err(|error| format!("cannot read {path}: {error}"))?;
    Ok(Found { path: path.into(), text: text.into() })
}

/// Whether this can name a workflow, a role or a skill. A name is never a path.
pub fn is_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\\', '\0'])
}

fn is_path(name: &str) -> bool {
    name.contains(['/', '.'])
}

/// The path of `name`, taken from the folder of the file `from`.
fn beside(from: &str, name: &str) -> String {
    let (prefix, from) =
        from.strip_prefix(BUILT_IN).map_or(("", from), |inside| (BUILT_IN, inside));
    let path =
        kapell_base::paths::folded(&Path::new(from).parent().unwrap_or(Path::new("")).join(name));
    format!("{prefix}{}", path.display())
}

/// Answers the checker, and remembers each answer.
struct Recorder<'a> {
    finder: &'a Finder<'a>,
    lookups: RefCell<BTreeMap<(Resource, String, String), Found>>,
}

impl Catalog for Recorder<'_> {
    fn find(&self, resource: Resource, name: &str, from: &str) -> Result<Found, String> {
        let key = (resource, name.to_owned(), from.to_owned());
        if let Some(found) = self.lookups.borrow().get(&key) {
            return Ok(found.clone());
        }
        let found = self.finder.find(resource, name, from)?;
        self.lookups.borrow_mut().insert(key, found.clone());
        Ok(found)
    }

    fn function(&self, name: &str) -> Result<Signature, Vec<String>> {
        let function = named(&self.finder.library.functions, name)?;
        Ok(Signature { arguments: (function.arguments)(), result: (function.result)() })
    }

    fn named_type(&self, name: &str) -> Result<Value, Vec<String>> {
        named(&self.finder.library.types, name).map(|named| (named.schema)())
    }

    fn backends(&self) -> Vec<String> {
        kapell_agents::NAMES.iter().map(ToString::to_string).collect()
    }
}

fn named<'a, T>(all: &'a BTreeMap<&'static str, T>, name: &str) -> Result<&'a T, Vec<String>> {
    all.get(name).ok_or_else(|| all.keys().map(ToString::to_string).collect())
}
