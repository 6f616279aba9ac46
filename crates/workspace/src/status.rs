//! `status`: what is known about each repository, and what is out of date.

use std::path::PathBuf;

use jiff::Timestamp;
use kapell_index::Index;
use schemars::JsonSchema;
use serde::Serialize;

use crate::registry::{self, Registry};
use crate::sync::STALE_AFTER;
use crate::{Error, Layout, Repo, Workspace, folder};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Status {
    pub root: PathBuf,
    pub layout: Layout,
    pub initialised: bool,
    pub repos: Vec<RepoStatus>,
    /// One for each problem: a command, and why to run it.
    pub recommendations: Vec<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RepoStatus {
    pub name: String,
    pub path: String,
    /// How many files the index searches.
    pub files: usize,
    #[schemars(with = "Option<String>")]
    pub last_indexed: Option<Timestamp>,
    pub context: bool,
    pub notes: bool,
    pub specialist: bool,
    pub summary: SummaryState,
    pub flags: Vec<Flag>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SummaryState {
    Current,
    Outdated,
    Malformed,
    Missing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Flag {
    /// On disk, and not in the registry.
    New,
    /// In the registry, and not on disk.
    Gone,
    /// The code has changed since the last `sync`, or that was over a week ago.
    Stale,
    /// A person has changed its fields.
    Edited,
    /// The context file has fields that the registry has not taken in.
    Unsynced,
    NoOwns,
}

impl Workspace {
    pub fn status(&self, index: &Index, now: Timestamp) -> Result<Status, Error> {
        let loaded = Registry::load(self.folder())?;
        let initialised = loaded.is_some();
        let registry = loaded.unwrap_or_else(Registry::empty);
        let summaries = self.summary_states(index, &self.repos.iter().collect::<Vec<&Repo>>())?;
        let row = |name: &str, path: String, summary, flags| {
            let has = |file: fn(&str) -> String| self.folder().path(&file(name)).exists();
            RepoStatus {
                name: name.to_owned(),
                path,
                files: index.files(name).count(),
                last_indexed: registry.entry(name).map(|entry| entry.last_indexed),
                context: has(folder::context),
                notes: has(folder::notes),
                specialist: has(folder::agent),
                summary,
                flags,
            }
        };
        let mut repos = Vec::new();
        for (repo, summary) in self.repos.iter().zip(summaries) {
            let profile =
                self.context(&repo.name)?.map(|context| registry::capped(&context.profile));
            let flags = match registry.entry(&repo.name) {
                None => vec![(Flag::New, initialised)],
                Some(entry) => {
                    let profile = profile.as_ref().unwrap_or(&entry.profile);
                    let is_old = now.duration_since(entry.last_indexed) > STALE_AFTER;
                    vec![
                        (Flag::Stale, is_old || entry.fingerprint != index.fingerprint(&repo.name)),
                        (Flag::Edited, entry.user_edited || *profile != entry.profile),
                        (Flag::Unsynced, *profile != entry.profile),
                        (Flag::NoOwns, profile.owns.is_empty()),
                    ]
                }
            };
            let flags =
                flags.into_iter().filter_map(|(flag, holds)| holds.then_some(flag)).collect();
            repos.push(row(&repo.name, registry::path_of(repo), summary, flags));
        }
        for entry in registry.repos.iter().filter(|entry| self.service(&entry.name).is_err()) {
            repos.push(row(
                &entry.name,
                entry.path.clone(),
                SummaryState::Missing,
                vec![Flag::Gone],
            ));
        }
        let mut recommendations = if initialised {
            recommend(&repos)
        } else if repos.iter().any(|repo| repo.context) {
            vec!["kapell init --yes: registers the context files that wait for review".into()]
        } else {
            vec![
                "kapell init: optional; writes context files in which to record what you know"
                    .into(),
            ]
        };
        for absent in &self.absent {
            recommendations.push(match absent.is_url {
                true => format!("kapell sync --clone: {} is listed and not cloned", absent.name),
                false => format!("check config.json: {} is listed and not on disk", absent.path),
            });
        }
        Ok(Status {
            root: self.root.clone(),
            layout: self.layout,
            initialised,
            repos,
            recommendations,
        })
    }
}

fn recommend(repos: &[RepoStatus]) -> Vec<String> {
    type Test = fn(&RepoStatus) -> bool;
    let problems: [(&str, Test); 7] = [
        ("kapell sync --prune: gone from the workspace", |repo| repo.flags.contains(&Flag::Gone)),
        ("kapell sync: not registered", |repo| repo.flags.contains(&Flag::New)),
        ("kapell sync: stale", |repo| repo.flags.contains(&Flag::Stale)),
        ("kapell sync: edits not in the registry", |repo| repo.flags.contains(&Flag::Unsynced)),
        ("kapell sync: files missing", |repo| {
            repo.last_indexed.is_some() && !(repo.context && repo.notes && repo.specialist)
        }),
        ("kapell edit REPO --add owns=WORD: `owns` is empty", |repo| {
            repo.flags.contains(&Flag::NoOwns)
        }),
        ("kapell graph: no current summary", |repo| {
            repo.summary != SummaryState::Current && !repo.flags.contains(&Flag::Gone)
        }),
    ];
    let advice = |(advice, test): (&str, Test)| {
        let names: Vec<&str> =
            repos.iter().filter(|repo| test(repo)).map(|repo| &*repo.name).collect();
        (!names.is_empty()).then(|| format!("{advice} ({})", names.join(", ")))
    };
    problems.into_iter().filter_map(advice).collect()
}
