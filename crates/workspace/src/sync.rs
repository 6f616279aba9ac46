//! `init` and `sync`: bringing the files in line with the code, and losing nothing a person wrote.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use kapell_index::Index;
use schemars::JsonSchema;
use serde::Serialize;

use crate::config::Config;
use crate::context::Context;
use crate::observe::Observer;
use crate::registry::{self, Entry, MAX_ITEMS};
use crate::update::{Update, differences};
use crate::{Absent, Difference, Error, Profile, Repo, Workspace, folder, render};

/// An entry older than this is reported as stale, and `sync` dates it again.
pub(crate) const STALE_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The first half of `init`.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Drafted {
    pub root: PathBuf,
    /// The context files of repositories that are not registered yet, from the root.
    pub to_review: Vec<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Synced {
    pub repos: Vec<RepoSynced>,
    /// Registered repositories that are no longer in the workspace. Their files are kept.
    pub gone: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RepoSynced {
    pub name: String,
    pub outcome: Outcome,
    /// Against the registry as it was.
    pub differences: Vec<Difference>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Registered,
    /// The code changed, or a person edited the context.
    Updated,
    UpToDate,
}

impl Workspace {
    /// Writes `config.json` and the missing context files, for a person to review.
    pub fn draft(&self, index: &Index, now: Timestamp) -> Result<Drafted, Error> {
        let mut update = Update::begin(self, now, false)?;
        if !self.folder().path(folder::CONFIG).exists() {
            update.writer.write_json(folder::CONFIG, &Config::default())?;
        }
        let observer = Observer::new(index);
        let mut to_review = Vec::new();
        for repo in &self.repos {
            if update.registry.entry(&repo.name).is_none() {
                update.context_of(repo, index, &observer)?;
                to_review.push(folder::context(&repo.name));
            }
        }
        update.finish()?;
        Ok(Drafted { root: self.root.clone(), to_review })
    }

    /// Whether `init` has been taken to its end.
    pub fn is_registered(&self) -> bool {
        let backup = format!("{}.bak", folder::REGISTRY);
        [folder::REGISTRY, &backup].iter().any(|file| self.folder().path(file).exists())
    }

    /// Registers or updates one repository, or all of them.
    pub fn sync(&self, index: &Index, only: Option<&str>, now: Timestamp) -> Result<Synced, Error> {
        let repos: Vec<&Repo> = match only {
            Some(name) => vec![self.service(name)?],
            None => self.repos.iter().collect(),
        };
        // A broken context file stops the command before it has written anything.
        for repo in &repos {
            self.context(&repo.name)?;
        }
        let mut update = Update::begin(self, now, true)?;
        let observer = Observer::new(index);
        let synced: Result<Vec<_>, _> =
            repos.iter().map(|repo| update.sync(repo, index, &observer, now)).collect();
        let names = update.registry.repos.iter().map(|entry| entry.name.clone());
        let gone = names.filter(|name| only.is_none() && self.service(name).is_err()).collect();
        // Even after a failure: the ledger must know of the files that were written.
        let warnings = update.finish()?;
        Ok(Synced { repos: synced?, gone, warnings })
    }

    /// Drops the entry of a repository that is gone, with its context, notes, summary and specialist.
    pub fn forget(&self, name: &str, now: Timestamp) -> Result<(), Error> {
        let mut update = Update::begin(self, now, false)?;
        if update.registry.entry(name).is_some() {
            for file in [folder::agent, folder::context, folder::notes, folder::summary] {
                update.writer.remove(&file(name))?;
            }
            update.registry.repos.retain(|entry| entry.name != name);
            update.ledger.repos.remove(name);
        }
        update.finish().map(drop)
    }

    /// Clones a repository that `config.json` lists by its address, with the user's own git settings.
    pub fn fetch(&self, absent: &Absent) -> Result<(), Error> {
        let failed = |problem: String| Error::Clone { url: absent.path.clone(), problem };
        let mut git = kapell_base::git::users(&self.root);
        git.args(["-c", "protocol.ext.allow=never", "clone", "--quiet", "--", &absent.path]);
        let output = git
            .arg(self.root.join(&absent.name))
            .output()
            .map_err(|error| failed(error.to_string()))?;
        if output.status.success() {
            return Ok(());
        }
        Err(failed(String::from_utf8_lossy(&output.stderr).trim().to_owned()))
    }
}

impl Update<'_> {
    /// The repository's context file, written first if there is none.
    pub(crate) fn context_of(
        &mut self,
        repo: &Repo,
        index: &Index,
        observer: &Observer,
    ) -> Result<Context, Error> {
        if let Some(context) = self.workspace.context(&repo.name)? {
            return Ok(context);
        }
        let profile = match self.registry.entry(&repo.name) {
            Some(entry) => entry.profile.clone(),
            None => {
                let profile = observer.profile(&repo.name);
                self.ledger.record(&repo.name).generated = profile.clone();
                profile
            }
        };
        let file = folder::context(&repo.name);
        let path = self.workspace.folder().path(&file);
        let lists = Context::parse(&path, &render::context(index, repo, &profile))?;
        let text = crate::frontmatter::rewrite(&path, &lists, &profile)?;
        self.writer.write(&file, &text)?;
        Context::parse(&path, &text)
    }

    fn sync(
        &mut self,
        repo: &Repo,
        index: &Index,
        observer: &Observer,
        now: Timestamp,
    ) -> Result<RepoSynced, Error> {
        let name = &repo.name;
        let context = self.context_of(repo, index, observer)?;
        let old = self.registry.entry(name).cloned();
        let mut profile = self.written_profile(name, &context);
        let mut generated = self.ledger.of(name).generated;
        let was_edited = match &old {
            Some(old) => old.user_edited || old.profile != registry::capped(&profile),
            None => profile != generated,
        };
        // `owns` is a person's to keep, so the first guess is also the last.
        let observed = Profile { owns: generated.owns.clone(), ..observer.profile(name) };
        merge(&mut profile, &mut generated, observed);

        self.write_context(name, &context, &profile)?;
        self.ledger.record(name).generated = generated;
        self.writer.create(&folder::notes(name), || render::notes(index, repo))?;
        self.write_specialist(repo, &profile)?;

        let mut entry = Entry::new(repo, &profile, index.fingerprint(name), now);
        entry.user_edited = was_edited;
        let (outcome, differences) = match old {
            None => (Outcome::Registered, Vec::new()),
            Some(old) => {
                let mut undated = entry.clone();
                undated.last_indexed = old.last_indexed;
                let outcome = if undated == old { Outcome::UpToDate } else { Outcome::Updated };
                if undated == old && now.duration_since(old.last_indexed) <= STALE_AFTER {
                    entry = undated;
                }
                (outcome, differences(&old.profile, &entry.profile))
            }
        };
        self.register(entry);
        Ok(RepoSynced { name: name.clone(), outcome, differences })
    }
}

/// A three-way merge of each list. What the code gained is added and what it lost is removed;
/// what a person added stays, and what they removed stays out.
fn merge(profile: &mut Profile, generated: &mut Profile, mut observed: Profile) {
    let lists = profile.lists().into_iter().zip(generated.lists());
    for ((list, before), now) in lists.zip(observed.lists()) {
        let by_hand: Vec<String> =
            list.iter().filter(|item| !before.contains(item)).map(|item| key(item)).collect();
        list.retain(|item| !before.contains(item) || now.contains(item));
        let mut known = Vec::new();
        for item in now.drain(..) {
            if before.contains(&item) {
                known.push(item);
            } else if !by_hand.contains(&key(&item)) && list.len() < MAX_ITEMS {
                list.push(item.clone());
                known.push(item);
            }
        }
        *before = known;
    }
}

/// What an item stands for: `GET /users/:id (admins)` and `GET /users/{user}` are the same.
fn key(item: &str) -> String {
    let item = item.split(" (").next().unwrap_or(item).to_lowercase();
    let parts = item.trim_end_matches('/').split('/');
    parts
        .map(|part| if part.starts_with([':', '{', '<']) { "{}" } else { part })
        .collect::<Vec<_>>()
        .join("/")
}
