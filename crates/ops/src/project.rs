//! The workspace as a run sees it, with the settings that apply there.

use std::sync::Arc;

use kapell_runtime::Machine;
use kapell_runtime::catalog::{Finder, Folders};
use kapell_runtime::library::Library;
use kapell_runtime::options::Options;
use kapell_runtime::trees::{Layout, Repo};
use kapell_workspace::Workspace;

use crate::settings::Settings;
use crate::{Env, Error};

pub(crate) struct Project {
    /// `None` in a plain folder.
    pub workspace: Option<Workspace>,
    pub layout: Layout,
    pub folders: Folders,
    pub machine: Arc<Machine>,
    /// What the settings say, for flags to override.
    pub options: Options,
    pub warnings: Vec<String>,
}

impl Project {
    pub fn open(env: &Env) -> Result<Self, Error> {
        Self::with_library(env, crate::triage::library(env))
    }

    pub fn with_library(env: &Env, library: Library) -> Result<Self, Error> {
        let workspace = workspace(env)?;
        let layout = layout_or_folder(env, workspace.as_ref());
        let Settings { options, sandbox, agents, allow, read, copy, setup, warnings } =
            Settings::read(env, &layout.root)?;
        let folders = Folders {
            dir: env.dir.clone(),
            project: layout.root.clone(),
            user_home: env.user_home.clone(),
            config: env.config.clone(),
            skills: std::env::split_paths(
                env.var("SKILL_DISPATCHER_EXTRA_DIRS").unwrap_or_default(),
            )
            .filter(|folder| folder.is_absolute())
            .collect(),
        };
        let machine = Machine {
            home: env.home.clone(),
            program: env.program.clone(),
            host: env.host(),
            library,
            sandbox,
            agents,
            allow,
            read,
            copy,
            setup,
            cluster: None,
            crash_at: env
                .var("KAPELL_CRASH_AT")
                .filter(|_| cfg!(debug_assertions))
                .and_then(|point| point.parse().ok()),
        };
        Ok(Self { workspace, layout, folders, machine: Arc::new(machine), options, warnings })
    }

    /// With runs driven by the workers of `cluster`, if there is one.
    pub fn sending_to(mut self, cluster: Option<crate::cluster::Shared>) -> Self {
        Arc::get_mut(&mut self.machine).expect("it has not been shared yet").cluster = cluster;
        self
    }

    pub fn finder(&self) -> Finder<'_> {
        Finder { folders: &self.folders, library: &self.machine.library }
    }
}

pub(crate) fn layout(env: &Env) -> Result<Layout, Error> {
    Ok(layout_or_folder(env, workspace(env)?.as_ref()))
}

fn workspace(env: &Env) -> Result<Option<Workspace>, Error> {
    match Workspace::discover(&env.dir) {
        Err(kapell_workspace::Error::NoRepository { .. }) => Ok(None),
        found => Ok(Some(found?)),
    }
}

/// A workflow needs no repository: a plain folder is a workspace too.
fn layout_or_folder(env: &Env, workspace: Option<&Workspace>) -> Layout {
    workspace.map_or_else(|| Layout { root: env.dir.clone(), repos: Vec::new() }, layout_of)
}

pub(crate) fn repo_names(layout: &Layout) -> Vec<&str> {
    layout.repos.iter().map(|repo| &*repo.name).collect()
}

pub(crate) fn layout_of(workspace: &Workspace) -> Layout {
    let repos = workspace.all().map(|repo| Repo {
        name: repo.name.clone(),
        dir: repo.dir.clone(),
        git_root: repo.git_root.clone(),
    });
    Layout { repos: repos.collect(), root: workspace.root.clone() }
}

impl From<kapell_runtime::Error> for Error {
    fn from(error: kapell_runtime::Error) -> Self {
        if let kapell_runtime::Error::Backend(_) = error {
            return Self::usage(error)
                .hint("`kapell triage --no-model`, `route`, `map` and `impact` need no agent");
        }
        if error.is_bad_input() { Self::usage(error) } else { Self::failed(error) }
    }
}
