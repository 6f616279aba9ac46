//! Finding workflows, roles and skills by name, in the folders where each client keeps them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kapell_engine::{Found, Resource, unknown};

use super::{BUILT_IN, Finder, Folders, beside, is_name};
use crate::matter::Matter;

/// How far down a folder of roles or skills is searched.
const DEEPEST: usize = 5;

/// A place that holds files of one kind by name.
pub struct Shelf {
    /// It ends in a slash.
    pub folder: String,
    /// The user's own folders may link anywhere.
    pub trusted: bool,
}

impl Finder<'_> {
    /// The names that exist, best place first.
    pub fn names(&self, resource: Resource, from: &str) -> Vec<String> {
        self.names_on(&self.shelves(resource, from), resource)
    }

    /// Those of the workspace and the user.
    pub fn own_names(&self, resource: Resource) -> Vec<String> {
        self.names_on(&self.own_shelves(resource), resource)
    }

    /// The folders of these names from the working folder up to the workspace's root, then in the home folder.
    pub fn folders_named(&self, in_project: &[&str], in_home: &[&str]) -> Vec<Shelf> {
        let Folders { dir, project, user_home, .. } = self.folders;
        let below = dir.ancestors().take_while(|it| it.starts_with(project) && it != project);
        let found = below
            .chain([&**project])
            .flat_map(|top| in_project.iter().map(|it| shelf(top.join(it), false)));
        found.chain(in_home.iter().map(|folder| shelf(user_home.join(folder), true))).collect()
    }

    /// The folders of the workspace and the user, best first.
    pub fn own_shelves(&self, resource: Resource) -> Vec<Shelf> {
        match resource {
            Resource::Workflow | Resource::Text => vec![
                shelf(self.folders.project.join(".kapell/workflows"), false),
                shelf(self.folders.config.join("workflows"), true),
            ],
            Resource::Role => self.folders_named(
                &[".claude/agents", ".opencode/agents", ".opencode/agent"],
                &[".claude/agents", ".config/opencode/agents", ".config/opencode/agent"],
            ),
            Resource::Skill => {
                let mut shelves = self.folders_named(
                    &[".claude/skills", ".agents/skills", ".opencode/skills", ".opencode/skill"],
                    &[
                        ".agents/skills",
                        ".claude/skills",
                        ".config/opencode/skills",
                        ".config/opencode/skill",
                    ],
                );
                shelves.extend(self.folders.skills.iter().map(|it| shelf(it.clone(), true)));
                // A skill is allowed by its name, so a cloned repository must not take over the user's.
                shelves.sort_by_key(|shelf| !shelf.trusted);
                shelves
            }
        }
    }

    pub(super) fn by_name(
        &self,
        resource: Resource,
        name: &str,
        from: &str,
    ) -> Result<Found, String> {
        let what = format!("{resource:?}").to_lowercase();
        if !is_name(name) {
            return Err(format!("`{name}` cannot name a {what}: a name is never a path"));
        }
        let mut shelves = self.shelves(resource, from);
        let last = shelves.pop();
        let configured =
            || if resource == Resource::Role { self.configured("agent", name) } else { Ok(None) };
        let found = (self.first(&shelves, resource, name).transpose())
            .or_else(|| configured().transpose())
            .or_else(|| self.first(last.as_slice(), resource, name).transpose());
        found.unwrap_or_else(|| {
            let mut error = unknown(&what, name, self.names(resource, from));
            // A role's name may stand inside its file.
            let shelves = shelves.iter().filter(|_| resource == Resource::Role);
            let mut files = shelves.flat_map(|shelf| {
                self.contents(shelf, resource).into_values().map(|path| (path, shelf.trusted))
            });
            if let Some(fault) = files.find_map(|(path, trusted)| self.read(&path, trusted).err()) {
                error += &format!(" ({fault})");
            }
            Err(error)
        })
    }

    /// The project's or the user's role that takes the place of a `fallback`.
    pub(super) fn own_role(&self, name: &str) -> Result<Option<Found>, String> {
        let mut shelves = self.own_shelves(Resource::Role);
        // In opencode's folders, a file with one of these names only adjusts opencode's own agent.
        let is_reserved = ["build", "plan", "general", "explore"].contains(&name);
        shelves.retain(|shelf| !(is_reserved && shelf.folder.contains("opencode/agent")));
        self.first(&shelves, Resource::Role, name)
    }

    fn first(
        &self,
        shelves: &[Shelf],
        resource: Resource,
        name: &str,
    ) -> Result<Option<Found>, String> {
        let found = shelves.iter().find_map(|shelf| {
            let mut plain =
                endings(resource).iter().map(|it| format!("{}{name}{it}", shelf.folder));
            let path = plain.find(|path| self.exists(path));
            Some(self.read(
                &path.or_else(|| self.contents(shelf, resource).remove(name))?,
                shelf.trusted,
            ))
        });
        found.transpose()
    }

    fn exists(&self, path: &str) -> bool {
        match path.strip_prefix(BUILT_IN) {
            Some(path) => self.library.files.contains_key(path),
            None => self.folders.dir.join(path).is_file(),
        }
    }

    fn names_on(&self, shelves: &[Shelf], resource: Resource) -> Vec<String> {
        let shelved = shelves.iter().flat_map(|shelf| self.contents(shelf, resource).into_keys());
        let configured = (resource == Resource::Role).then(|| self.configured_names("agent"));
        let mut seen = std::collections::BTreeSet::new();
        shelved
            .chain(configured.into_iter().flatten())
            .filter(|it| seen.insert(it.clone()))
            .collect()
    }

    /// The path of each name on a shelf. The file nearest the top wins.
    pub fn contents(&self, shelf: &Shelf, resource: Resource) -> BTreeMap<String, String> {
        let mut contents = BTreeMap::new();
        for file in self.files_on(shelf) {
            let path = format!("{}{file}", shelf.folder);
            let stem = endings(resource).iter().find_map(|ending| file.strip_suffix(ending));
            let Some(stem) = stem else { continue };
            let is_nested = match resource {
                Resource::Role => true,
                Resource::Skill => file.ends_with("/SKILL.md"),
                Resource::Workflow | Resource::Text => false,
            };
            let name = stem.rsplit('/').next().filter(|_| is_nested).unwrap_or(stem);
            // Claude Code knows an agent by its `name`, whatever the file is called.
            let role = (resource == Resource::Role).then(|| self.read(&path, shelf.trusted).ok());
            let declared = role.flatten().and_then(|file| Matter::of(&file).text("name"));
            for name in declared.into_iter().chain([name.to_owned()]) {
                if is_name(&name) && name != "README" {
                    contents.entry(name).or_insert_with(|| path.clone());
                }
            }
        }
        contents
    }

    /// Relative paths, the shallowest first.
    pub fn files_on(&self, shelf: &Shelf) -> Vec<String> {
        let mut files: Vec<String> = match shelf.folder.strip_prefix(BUILT_IN) {
            Some(folder) => {
                let paths = self.library.files.keys();
                paths.filter_map(|path| Some(path.strip_prefix(folder)?.to_owned())).collect()
            }
            None => {
                let top = self.folders.dir.join(&shelf.folder);
                let mut walk = ignore::WalkBuilder::new(&top);
                walk.standard_filters(false).hidden(true).max_depth(Some(DEEPEST));
                // A workspace's links could lead the walk over the whole disk.
                walk.follow_links(shelf.trusted)
                    .filter_entry(|it| it.file_name() != "node_modules");
                let relative =
                    |path: &Path| Some(path.strip_prefix(&top).ok()?.to_str()?.to_owned());
                let linked = |path: PathBuf| {
                    if path.is_symlink() && path.is_dir() { path.join("SKILL.md") } else { path }
                };
                let paths = walk.build().flatten().map(|entry| linked(entry.into_path()));
                paths.filter(|path| path.is_file()).filter_map(|path| relative(&path)).collect()
            }
        };
        files.sort_by_cached_key(|file| {
            (
                file.trim_end_matches("/SKILL.md").matches('/').count(),
                !file.ends_with("/SKILL.md"),
                file.clone(),
            )
        });
        files
    }

    fn shelves(&self, resource: Resource, from: &str) -> Vec<Shelf> {
        let built_in = |folder| Shelf { folder: format!("{BUILT_IN}{folder}"), trusted: true };
        let folder = match resource {
            // Built-in workflows come first: a cloned repository cannot replace one.
            Resource::Workflow | Resource::Text => {
                return [built_in("")].into_iter().chain(self.own_shelves(resource)).collect();
            }
            Resource::Role => "roles/",
            Resource::Skill => "skills/",
        };
        let near =
            Shelf { folder: format!("{}/", beside(from, folder)), trusted: self.is_trusted(from) };
        [near].into_iter().chain(self.own_shelves(resource)).chain([built_in(folder)]).collect()
    }
}

fn shelf(folder: PathBuf, trusted: bool) -> Shelf {
    Shelf { folder: format!("{}/", folder.display()), trusted }
}

/// What follows the name.
fn endings(resource: Resource) -> &'static [&'static str] {
    match resource {
        Resource::Workflow | Resource::Text => &[".yaml", ".yml"],
        Resource::Role => &[".md"],
        Resource::Skill => &["/SKILL.md", ".md"],
    }
}
