//! Where workflows, prompts, roles and skills are found, and the copy of them that a run keeps.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use kapell_engine::{Catalog, Found, Program, Resource, Signature, compile, unknown};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;
use crate::library::Library;
use crate::role::{Role, declared_name};

/// Marks the path of a file inside the binary.
pub const BUILT_IN: &str = "built-in:";
const MOST_BYTES: u64 = 32 << 20;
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

/// A place that holds files of one kind by name.
struct Shelf {
    folder: String,
    /// What follows the name.
    endings: &'static [&'static str],
    /// The user's own folders may link anywhere.
    trusted: bool,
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
        let is_name = !is_path(target)
            && (self.is_built_in(target) || !self.folders.dir.join(target).is_file());
        let root = if is_name {
            self.find(Resource::Workflow, target, "")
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
        if resource == Resource::Role
            && Role::parse(&found)?.fallback
            && let Some(own) = self.own_role(name, from)?
        {
            return Role::parse(&own).map(|_| own);
        }
        Ok(found)
    }

    /// The project's or the user's role of this name, by its file's name or by the one it declares.
    fn own_role(&self, name: &str, from: &str) -> Result<Option<Found>, String> {
        let shelves = self.shelves(Resource::Role, from);
        // The first lies beside the workflow, and the last inside kapell.
        let own = shelves[1..shelves.len() - 1].iter();
        // In opencode's folders, a file with one of these names only adjusts opencode's own agent.
        let is_reserved = ["build", "plan", "general", "explore"].contains(&name);
        for shelf in own.filter(|shelf| !(is_reserved && shelf.folder.contains("opencode/agent"))) {
            if let Some(path) = self.on_shelf(shelf, name) {
                return self.read(&path, shelf.trusted).map(Some);
            }
            let entries = std::fs::read_dir(&shelf.folder).into_iter().flatten().flatten();
            let paths: BTreeSet<_> = entries.map(|it| it.path().display().to_string()).collect();
            let mut files = (paths.iter().filter(|path| path.ends_with(".md")))
                .filter_map(|path| self.read(path, shelf.trusted).ok());
            if let Some(found) = files.find(|file| declared_name(&file.text) == Some(name)) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The names that exist, best place first.
    pub fn names(&self, resource: Resource, from: &str) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for shelf in self.shelves(resource, from) {
            let entries: Vec<String> = match shelf.folder.strip_prefix(BUILT_IN) {
                Some(folder) => self
                    .library
                    .files
                    .keys()
                    .filter_map(|path| Some(path.strip_prefix(folder)?.to_owned()))
                    .collect(),
                None => {
                    let entries = std::fs::read_dir(self.folders.dir.join(&shelf.folder))
                        .into_iter()
                        .flatten()
                        .flatten();
                    entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
                }
            };
            let stems = entries.iter().filter_map(|entry| entry.split(['.', '/']).next());
            let mut here: Vec<_> = stems
                .filter(|stem| self.on_shelf(&shelf, stem).is_some())
                .map(str::to_owned)
                .collect();
            here.sort();
            here.dedup();
            here.retain(|name| !names.contains(name));
            names.extend(here);
        }
        names
    }

    fn by_name(&self, resource: Resource, name: &str, from: &str) -> Result<Found, String> {
        let what = format!("{resource:?}").to_lowercase();
        if name.is_empty() || name.starts_with('.') || name.contains(['/', '\\']) {
            return Err(format!("`{name}` cannot name a {what}: a name is never a path"));
        }
        let shelves = self.shelves(resource, from);
        match shelves.iter().find_map(|shelf| Some((self.on_shelf(shelf, name)?, shelf.trusted))) {
            Some((path, trusted)) => self.read(&path, trusted),
            None => Err(unknown(&what, name, self.names(resource, from))),
        }
    }

    fn on_shelf(&self, shelf: &Shelf, name: &str) -> Option<String> {
        shelf.endings.iter().map(|ending| format!("{}{name}{ending}", shelf.folder)).find(|path| {
            match path.strip_prefix(BUILT_IN) {
                Some(path) => self.library.files.contains_key(path),
                None => self.folders.dir.join(path).is_file(),
            }
        })
    }

    fn shelves(&self, resource: Resource, from: &str) -> Vec<Shelf> {
        let Folders { project, user_home, config, .. } = self.folders;
        let (endings, own, in_project, in_home): (_, _, &[&str], &[&str]) = match resource {
            Resource::Workflow | Resource::Text => {
                (&[".yaml", ".yml"][..], "", &[".kapell/workflows"], &[])
            }
            Resource::Role => (
                &[".md"][..],
                "roles/",
                &[".claude/agents", ".opencode/agents", ".opencode/agent"],
                &[".claude/agents", ".config/opencode/agents", ".config/opencode/agent"],
            ),
            Resource::Skill => (
                &["/SKILL.md", ".md"][..],
                "skills/",
                &[".claude/skills", ".agents/skills", ".opencode/skills", ".opencode/skill"],
                &[
                    ".claude/skills",
                    ".agents/skills",
                    ".config/opencode/skills",
                    ".config/opencode/skill",
                ],
            ),
        };
        let shelf = |folder: String, trusted| Shelf { folder, endings, trusted };
        let under = |top: &Path, folder: &str| format!("{}/", top.join(folder).display());
        let found = in_project.iter().map(|folder| shelf(under(project, folder), false));
        let found = found.chain(in_home.iter().map(|folder| shelf(under(user_home, folder), true)));
        let built_in = shelf(format!("{BUILT_IN}{own}"), true);
        match resource {
            // Built-in workflows come first: a cloned repository cannot replace one.
            Resource::Workflow | Resource::Text => [built_in]
                .into_iter()
                .chain(found)
                .chain([shelf(under(config, "workflows"), true)])
                .collect(),
            _ => [shelf(format!("{}/", beside(from, own)), self.is_trusted(from))]
                .into_iter()
                .chain(found)
                .chain([built_in])
                .collect(),
        }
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
        let mut text = String::new();
        std::fs::File::open(&real)
            .and_then(|file| file.take(MOST_BYTES + 1).read_to_string(&mut text))
            .map_err(cannot)?;
        if text.len() as u64 > MOST_BYTES {
            return Err(format!("{path} is larger than {} MiB; split it", MOST_BYTES >> 20));
        }
        Ok(Found {
            path: path.into(),
            text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n").into(),
        })
    }
}

fn is_path(name: &str) -> bool {
    name.contains(['/', '.'])
}

/// The path of `name`, taken from the folder of the file `from`.
fn beside(from: &str, name: &str) -> String {
    let (prefix, from) =
        from.strip_prefix(BUILT_IN).map_or(("", from), |inside| (BUILT_IN, inside));
    let mut path = PathBuf::new();
    for part in Path::new(from).parent().unwrap_or(Path::new("")).join(name).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => _ = path.pop(),
            part => path.push(part),
        }
    }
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
