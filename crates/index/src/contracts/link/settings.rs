//! The values that a repository's environment variables and configuration keys can have.

use std::collections::HashMap;

use super::Place;
use super::directory::Directory;
use crate::contracts::facts::{RepoFacts, Setting};
use crate::contracts::names::fold;

/// A key that has more values than this says nothing about any one deployment.
const MAX_VALUES: usize = 6;

/// A repository and a folded key. Settings with no repository are everyone's.
type Key = (Option<usize>, String);

pub struct Settings<'a>(HashMap<Key, Vec<(&'a str, Place)>>);

impl<'a> Settings<'a> {
    pub fn new(repos: &'a [RepoFacts], directory: &Directory) -> Self {
        let mut settings = Self(HashMap::new());
        for (repo, facts) in repos.iter().enumerate() {
            // A repository with no code of its own holds the deployment of the others.
            let owner = directory.has_code(repo).then_some(repo);
            for (file, (path, facts)) in facts.files.iter().enumerate() {
                let at = Place { repo, file, line: 0 };
                settings.add(owner, &facts.settings, at);
                if let Some(named) = directory.configured_by(path).filter(|&named| named != repo) {
                    settings.add(Some(named), &facts.settings, at);
                }
                for workload in &facts.workloads {
                    match directory.repo_of(workload, repo) {
                        None if !workload.hosts.is_empty() => {}
                        owner => settings.add(owner, &workload.settings, at),
                    }
                }
            }
        }
        settings
    }

    fn add(&mut self, owner: Option<usize>, settings: &'a [Setting], at: Place) {
        for setting in settings {
            let values = self.0.entry((owner, fold(&setting.key))).or_default();
            if values.len() < MAX_VALUES && values.iter().all(|(value, _)| *value != setting.value)
            {
                values.push((&setting.value, Place { line: setting.line, ..at }));
            }
        }
    }

    pub fn own(&self, repo: usize, key: &str) -> &[(&'a str, Place)] {
        self.0.get(&(Some(repo), fold(key))).map_or(&[], Vec::as_slice)
    }

    pub fn common(&self, key: &str) -> &[(&'a str, Place)] {
        self.0.get(&(None, fold(key))).map_or(&[], Vec::as_slice)
    }
}
