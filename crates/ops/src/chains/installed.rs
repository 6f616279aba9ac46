//! The skills and chains that are installed, and the dispatcher's files among them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kapell_engine::{Found, Resource, unknown};
use kapell_jobs::chains::{Allowlist, Skill};
use kapell_runtime::catalog::{BUILT_IN, Finder, is_name};
use kapell_runtime::json::Document;
use serde_json::Value;

use crate::{Env, Error};

const CHAIN_FILE: &str = "config/chain_definition.json";

/// A skill's folder has a `SKILL.md`, a chain definition, or both.
pub struct Installed {
    pub skill: Option<String>,
    pub chain: Option<String>,
    /// It is the user's, and not the workspace's.
    pub trusted: bool,
}

pub struct Shelves<'a> {
    env: &'a Env,
    pub finder: Finder<'a>,
    pub all: BTreeMap<String, Installed>,
}

pub struct Permitted {
    pub names: Allowlist,
    pub file: PathBuf,
}

impl<'a> Shelves<'a> {
    /// Both files of a name come from one folder, so a workspace cannot hang a chain on the user's skill.
    pub fn open(env: &'a Env, finder: Finder<'a>) -> Self {
        let mut all = BTreeMap::new();
        for shelf in finder.own_shelves(Resource::Skill) {
            let chain_in = |folder: &Path| {
                Some(folder.join(CHAIN_FILE))
                    .filter(|it| it.exists())
                    .map(|it| it.display().to_string())
            };
            let skills =
                finder.contents(&shelf, Resource::Skill).into_iter().map(|(name, path)| {
                    (
                        name,
                        path.strip_suffix("SKILL.md").and_then(|it| chain_in(Path::new(it))),
                        Some(path),
                    )
                });
            let folders = std::fs::read_dir(&shelf.folder).into_iter().flatten().flatten();
            let chains = folders.filter_map(|it| {
                Some((it.file_name().into_string().ok()?, Some(chain_in(&it.path())?), None))
            });
            for (name, chain, skill) in skills.chain(chains).filter(|(name, ..)| is_name(name)) {
                all.entry(name).or_insert(Installed { skill, chain, trusted: shelf.trusted });
            }
        }
        Self { env, finder, all }
    }

    pub fn get(&self, name: &str) -> Result<&Installed, Error> {
        if !is_name(name) {
            return Err(Error::usage(format!(
                "`{name}` cannot name a skill: a name is never a path"
            ))
            .hint("copy or link its folder into ~/.agents/skills"));
        }
        self.all.get(name).ok_or_else(|| {
            Error::usage(unknown("skill", name, self.all.keys())).hint(match self.all.is_empty() {
                true => "none is installed; put each in ~/.agents/skills/NAME/SKILL.md",
                false => "`kapell skills list` lists those that are installed",
            })
        })
    }

    pub fn read(
        &self,
        installed: &Installed,
        path: &Option<String>,
    ) -> Result<Option<Found>, Error> {
        path.as_ref()
            .map(|path| self.finder.read(path, installed.trusted).map_err(Error::usage))
            .transpose()
    }

    /// The file that an agent step would be given for this name.
    pub fn skill_file(&self, name: &str) -> Result<Found, String> {
        self.finder.find(Resource::Skill, name, &format!("{BUILT_IN}chains/chain.yaml"))
    }

    pub fn skill(&self, name: &str) -> Option<Skill> {
        let installed = self.all.get(name)?;
        Some(Skill::read(name, &self.read(installed, &installed.skill).ok()??))
    }

    /// A file in one of the user's own skills.
    pub fn users_file(&self, skill: &str, path: &str) -> Option<PathBuf> {
        let shelves = self.finder.own_shelves(Resource::Skill).into_iter().filter(|it| it.trusted);
        shelves.map(|it| Path::new(&it.folder).join(skill).join(path)).find(|it| it.exists())
    }

    /// The user's allowlist, or the one that they name. A workspace's own is never read unasked.
    pub fn allowlist(&self, named: Option<&Path>) -> Result<Permitted, Error> {
        let own = self.env.config.join("executable_skills.json");
        let found = named.map(|path| self.env.dir.join(path)).or_else(|| {
            Some(own.clone())
                .filter(|it| it.exists())
                .or_else(|| self.users_file("skill-dispatcher", "config/executable_skills.json"))
        });
        let Some(file) = found else {
            return Ok(Permitted { names: Allowlist::default(), file: own });
        };
        let text = self.finder.read(&file.to_string_lossy(), true).map_err(Error::usage)?;
        Ok(Permitted { names: Allowlist::parse(&text).map_err(Error::usage)?, file })
    }

    /// The workspace's active policies on a topic.
    pub fn policies(&self, topic: &str) -> Vec<String> {
        let path = self.finder.folders.project.join(".agents/project_memory.json");
        let memory = self.json(&path, false);
        let all = memory["topics"][topic].as_array().into_iter().flatten();
        let active = all.filter(|policy| policy["status"] != "deprecated");
        let mut policies: Vec<String> =
            active.filter_map(|it| Some(it["content"].as_str()?.to_owned())).collect();
        let mut seen = std::collections::BTreeSet::new();
        policies.retain(|policy| seen.insert(policy.clone()));
        policies
    }

    /// Where events go, unless the dispatcher's settings turn them off.
    pub fn event_log(&self) -> Option<PathBuf> {
        let named = |name| self.env.var(name).map(|path| self.env.dir.join(path));
        let dispatcher = self.users_file("skill-dispatcher", "");
        let settings = named("SKILL_DISPATCH_CONFIG_PATH")
            .or(dispatcher.as_ref().map(|it| it.join("config/settings.json")));
        if settings.is_some_and(|path| self.json(&path, true)["logging_enabled"] == false) {
            return None;
        }
        let own = dispatcher.filter(|folder| !folder.iter().any(|part| part == ".agents"));
        let folder = own.unwrap_or_else(|| self.data());
        Some(
            named("SKILL_DISPATCH_LOG_PATH")
                .unwrap_or_else(|| folder.join("logs/dispatch_events.jsonl")),
        )
    }

    pub fn data(&self) -> PathBuf {
        self.env.user_home.join(".agents/dispatcher-data")
    }

    /// Null for a file that is absent or broken: neither stops a run.
    fn json(&self, path: &Path, trusted: bool) -> Value {
        let file = self.finder.read(&path.to_string_lossy(), trusted).ok();
        file.and_then(|file| Some(Document::parse(&file).ok()?.value)).unwrap_or_default()
    }
}
