//! The values that a repository's environment variables and configuration keys can have.

use std::collections::HashMap;

use super::directory::Directory;
use super::{Found, Place, sites};
use crate::contracts::facts::{RepoFacts, Role, Setting};
use crate::contracts::names::{fold, is_constant};

/// A key that has more values than this says nothing about any one deployment.
const MAX_VALUES: usize = 6;

/// A repository and a folded key. Settings with no repository are everyone's.
type Key = (Option<usize>, String);

pub struct Settings<'a> {
    values: HashMap<Key, Vec<(&'a str, Place)>>,
    /// By repository and class.
    sections: HashMap<(usize, &'a str), &'a str>,
}

impl<'a> Settings<'a> {
    pub fn new(repos: &'a [RepoFacts], directory: &Directory) -> Self {
        let sections =
            sites(repos, |role| role == Role::Section).filter_map(|Found { at, site }| {
                Some((
                    (at.repo, site.target.as_text().unwrap_or(&site.class)),
                    site.name.as_text()?,
                ))
            });
        let mut settings = Self { values: HashMap::new(), sections: sections.collect() };
        let mut offered = Vec::new();
        for (repo, facts) in repos.iter().enumerate() {
            // A repository with no code of its own holds the deployment of the others.
            let owner = directory.has_code(repo).then_some(repo);
            let mut workloads = facts.files.iter().flat_map(|(_, facts)| &facts.workloads);
            let is_one_service = owner.is_some()
                && workloads.all(|own| directory.repo_of(own, repo).is_none_or(|run| run == repo));
            for (file, (path, facts)) in facts.files.iter().enumerate() {
                let at = Place { repo, file, line: 0 };
                for setting in &facts.settings {
                    // One file may hold a section for each service, as a Helm chart's values do.
                    let section = setting.key.split_once('.').filter(|_| owner.is_none());
                    let named =
                        section.and_then(|(name, _)| directory.exactly(name).first().copied());
                    let is_variable = is_constant(last_part(&setting.key));
                    settings.add(
                        named.filter(|_| is_variable).or(owner),
                        std::slice::from_ref(setting),
                        at,
                    );
                }
                if let Some(named) = directory.configured_by(path).filter(|&named| named != repo) {
                    settings.add(Some(named), &facts.settings, at);
                }
                for workload in &facts.workloads {
                    match directory.repo_of(workload, repo) {
                        None if !workload.hosts.is_empty() => {}
                        None if is_one_service => {
                            offered.extend(workload.settings.iter().map(|setting| (setting, at)));
                        }
                        owner => settings.add(owner, &workload.settings, at),
                    }
                }
            }
        }
        // A ConfigMap that one service keeps is its own, and others' only where the common
        // deployment is silent.
        let everyones: Vec<bool> =
            offered.iter().map(|(setting, _)| settings.common(&setting.key).is_empty()).collect();
        for ((setting, at), is_everyones) in offered.into_iter().zip(everyones) {
            settings.add((!is_everyones).then_some(at.repo), std::slice::from_ref(setting), at);
        }
        settings
    }

    fn add(&mut self, owner: Option<usize>, settings: &'a [Setting], at: Place) {
        for setting in settings {
            // `env.ORDERS_URL` in a chart becomes the variable `ORDERS_URL`.
            let key = Some(last_part(&setting.key))
                .filter(|last| is_constant(last) && last.contains('_'));
            let values = self.values.entry((owner, fold(key.unwrap_or(&setting.key)))).or_default();
            if values.len() < MAX_VALUES && values.iter().all(|(value, _)| *value != setting.value)
            {
                values.push((&setting.value, Place { line: setting.line, ..at }));
            }
        }
    }

    pub fn own(&self, repo: usize, key: &str) -> &[(&'a str, Place)] {
        self.values.get(&(Some(repo), fold(key))).map_or(&[], Vec::as_slice)
    }

    pub fn section(&self, repo: usize, class: &str) -> Option<&'a str> {
        self.sections.get(&(repo, class)).copied()
    }

    pub fn common(&self, key: &str) -> &[(&'a str, Place)] {
        self.values.get(&(None, fold(key))).map_or(&[], Vec::as_slice)
    }
}

fn last_part(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}
