//! `config.json`: how an initialised workspace finds its repositories.

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Config {
    pub discovery: Discovery,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Discovery {
    pub mode: Mode,
    pub root: String,
    pub exclude: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repos: Vec<Listed>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    Auto,
    List,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Listed {
    pub name: String,
    pub path: String,
}

impl Default for Discovery {
    fn default() -> Self {
        let exclude = [".git", ".claude", ".repo-orchestrator", "node_modules"];
        Self {
            mode: Mode::Auto,
            root: ".".into(),
            exclude: exclude.map(String::from).into(),
            repos: Vec::new(),
        }
    }
}

impl Listed {
    /// Whether the path is an address to clone from.
    pub fn is_url(&self) -> bool {
        self.path.contains("://") || self.path.split_once(':').is_some_and(|(a, _)| a.contains('@'))
    }

    /// Where the repository is on disk, from the workspace's root.
    pub fn folder(&self) -> String {
        if self.is_url() { self.name.clone() } else { self.path.replace('\\', "/") }
    }
}

/// Names become file names, so they must not be paths.
pub(crate) fn is_name(name: &str) -> bool {
    !matches!(name.trim(), "" | "." | "..")
        && !name.contains(|c: char| c.is_control() || matches!(c, '/' | '\\'))
}
