//! What the runtime is told about the machine and the user. It looks none of it up itself.

use std::path::PathBuf;
use std::sync::Arc;

use kapell_agents::{Backend, Billing, Cause, Choices, NAMES, Settings, hold};
use kapell_engine::unknown;
use kapell_sandbox::{Confinement, Host, Network};

use crate::library::Library;
use crate::options::Options;
use crate::replica::Cluster;
use crate::trees;

pub struct Machine {
    /// `KAPELL_HOME`.
    pub home: PathBuf,
    /// The kapell binary, for keepers.
    pub program: PathBuf,
    pub host: Host,
    pub library: Library,
    /// The sandbox to use, if not the best one there is.
    pub sandbox: Option<Confinement>,
    pub agents: Choices,
    /// Addresses that every step may reach.
    pub allow: Vec<String>,
    /// More files and folders that every step may read.
    pub read: Vec<PathBuf>,
    /// More ignored folders to copy into worktrees.
    pub copy: Vec<String>,
    /// A script that prepares a new worktree.
    pub setup: Option<String>,
    /// Where runs are sent, if they are not driven here.
    pub cluster: Option<Arc<dyn Cluster>>,
    /// For testing recovery: the process kills itself at this point. Each journal write is two, before and after.
    pub crash_at: Option<u64>,
}

impl Machine {
    pub fn agent_settings(&self) -> Settings {
        let (host, choices) = (self.host.clone(), self.agents.clone());
        Settings { host, shared: self.home.join("backends"), choices }
    }

    pub fn backend(&self, name: &str) -> Result<Box<dyn Backend>, String> {
        let found = kapell_agents::find(name, &self.agent_settings());
        found.ok_or_else(|| {
            let others = "A local server goes through `openai`, and any other agent through `acp`";
            let fault = unknown("back end", name, NAMES);
            if fault.ends_with('?') { fault } else { format!("{fault}. {others}") }
        })
    }

    /// The first back end that is ready, or else the first that is installed.
    pub fn installed_backend(&self) -> Option<&'static str> {
        let mut installed = None;
        for name in NAMES {
            match self.backend(name).ok()?.verify() {
                Ok(_) => return Some(name),
                Err(failure) if failure.cause == Cause::NotInstalled => {}
                Err(_) => installed = installed.or(Some(*name)),
            }
        }
        installed
    }

    /// The other back ends that are ready, and that no limit is known to hold.
    pub fn alternatives_to(&self, backend: &str) -> Vec<(&'static str, Billing)> {
        let settings = self.agent_settings();
        let is_free = |name: &&&str| **name != backend && hold(name, &settings).is_none();
        let ready =
            |name: &&'static str| Some((*name, self.backend(name).ok()?.verify().ok()?.billing));
        NAMES.iter().filter(is_free).filter_map(ready).collect()
    }

    pub fn tree_settings(&self, options: &Options) -> trees::Settings {
        trees::Settings {
            git_ref: options.git_ref.clone(),
            copy: self.copy.clone(),
            vars: self.host.vars.clone(),
            ..Default::default()
        }
    }

    /// What a step with this `network` may reach.
    pub fn network(&self, words: Vec<String>) -> Network {
        if words == ["true"] {
            return Network::Open;
        }
        let allowed: Vec<String> = words
            .into_iter()
            .filter(|word| word != "false")
            .chain(self.allow.iter().cloned())
            .collect();
        if allowed.is_empty() { Network::Closed } else { Network::Allow(allowed) }
    }
}
