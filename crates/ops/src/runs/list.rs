//! `runs`. It opens only the runs that it lists, however many there are.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kapell_runtime::folder::{RunFolder, Summary};
use kapell_runtime::journal::RunStatus;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Env, Error};

const ROSTER: &str = "runs.v1.json";
/// Fewer summaries than this are read faster than threads start.
const WORTH_THREADS: usize = 256;

#[derive(Debug, Default)]
pub struct Listing {
    /// The runs of every workspace, and not only this one's.
    pub everywhere: bool,
    pub limit: Option<usize>,
    /// Empty for any.
    pub statuses: Vec<RunStatus>,
    /// Words that the id, the workflow's name and the title hold between them.
    pub words: String,
}

#[derive(Debug, Serialize)]
pub struct Listed {
    /// Newest first.
    pub runs: Vec<Summary>,
    /// The limit left some out.
    pub more: bool,
    /// How many there are, whatever their status and words.
    pub total: usize,
}

pub fn list(env: &Env, listing: &Listing) -> Result<Listed, Error> {
    crate::cluster::list(env)?;
    let folders = newest_first(env, listing.everywhere);
    let limit = listing.limit.unwrap_or(usize::MAX);
    let words = listing.words.to_lowercase();
    let fits = |run: &Summary| {
        let text = format!("{} {} {}", run.run, run.workflow, run.title).to_lowercase();
        (listing.statuses.is_empty() || listing.statuses.contains(&run.status))
            && words.split_whitespace().all(|word| text.contains(word))
    };
    // One past the limit tells whether there are more. Only a filter leads on into the rest.
    let (first, rest) = folders.split_at(limit.saturating_add(1).min(folders.len()));
    let batches = std::iter::once(first).chain(rest.chunks(4 * WORTH_THREADS));
    let fitting = batches.flat_map(summaries).map(|(_, summary)| summary).filter(fits);
    let mut runs: Vec<_> = fitting.take(limit.saturating_add(1)).collect();
    let more = runs.len() > limit;
    runs.truncate(limit);
    Ok(Listed { runs, more, total: folders.len() })
}

pub(super) fn summaries(folders: &[RunFolder]) -> Vec<(&RunFolder, Summary)> {
    let read = |folder| Some((folder, RunFolder::summary(folder)?));
    if folders.len() < WORTH_THREADS {
        folders.iter().filter_map(read).collect()
    } else {
        folders.par_iter().filter_map(read).collect()
    }
}

/// The runs of this workspace, or of all.
pub(super) fn newest_first(env: &Env, everywhere: bool) -> Vec<RunFolder> {
    let folders = RunFolder::all(&env.home);
    let roster = Roster::of(&env.home, &folders);
    let is_here: Vec<bool> =
        roster.workspaces.iter().map(|root| everywhere || env.dir.starts_with(root)).collect();
    let dated = folders.into_iter().filter_map(|folder| {
        let &(started, workspace) = roster.runs.get(&folder.id)?;
        is_here.get(workspace)?.then_some((started, folder))
    });
    let mut dated: Vec<_> = dated.collect();
    dated.sort_unstable_by_key(|(started, _)| Reverse(*started));
    dated.into_iter().map(|(_, folder)| folder).collect()
}

/// When and where each run began. Neither ever changes, so this cache can lack a run but cannot be
/// wrong about one. Readers keep it up, and whichever of them writes last is as good as any.
#[derive(Default, Serialize, Deserialize)]
struct Roster {
    workspaces: Vec<PathBuf>,
    /// Microseconds since 1970, and a position in `workspaces`.
    runs: HashMap<String, (i64, usize)>,
}

impl Roster {
    fn of(home: &Path, folders: &[RunFolder]) -> Self {
        let stored = std::fs::read(home.join(ROSTER)).unwrap_or_default();
        let roster = serde_json::from_slice::<Self>(&stored).ok();
        // Once most of its runs have been removed, it begins again.
        let roster = roster.filter(|roster| roster.runs.len() <= 2 * folders.len());
        let mut roster = roster.unwrap_or_default();
        let unknown = folders.iter().filter(|folder| !roster.runs.contains_key(&folder.id));
        let unknown: Vec<_> = unknown.cloned().collect();
        let found = summaries(&unknown);
        found.iter().for_each(|(folder, summary)| roster.add(folder, summary));
        if !found.is_empty() {
            // Without it, the next list is only slower.
            let _ = roster.store(home);
        }
        roster
    }

    fn add(&mut self, folder: &RunFolder, Summary { workspace, started, .. }: &Summary) {
        let known = self.workspaces.iter().position(|known| known == workspace);
        let position = known.unwrap_or_else(|| {
            self.workspaces.push(workspace.clone());
            self.workspaces.len() - 1
        });
        self.runs.insert(folder.id.clone(), (started.as_microsecond(), position));
    }

    fn store(&self, home: &Path) -> std::io::Result<()> {
        kapell_base::files::replace(&home.join(ROSTER), &serde_json::to_vec(self)?)
    }
}
