//! Keeping summaries: when one is out of date, and saving a new one.

use std::cmp::Reverse;

use jiff::Timestamp;
use kapell_base::text::shorten;
use kapell_index::Index;

use crate::ledger::Ledger;
use crate::registry::whole_seconds;
use crate::{Churn, Error, Findings, GeneratedAt, Repo, Summary, SummaryState, Workspace, folder};

const RECENT_COMMITS: usize = 20;
const CHURN_FROM: usize = 3;

impl Workspace {
    /// For each of `repos`, whether its summary describes the code as it is on disk.
    pub fn summary_states(
        &self,
        index: &Index,
        repos: &[&Repo],
    ) -> Result<Vec<SummaryState>, Error> {
        let ledger = Ledger::load(self.folder())?;
        let state = |repo: &&Repo| {
            let Some(summary) = self.summary(&repo.name) else {
                let exists = self.folder().path(&folder::summary(&repo.name)).exists();
                return if exists { SummaryState::Malformed } else { SummaryState::Missing };
            };
            let is_current = match ledger.of(&repo.name).summarised {
                Some(fingerprint) => fingerprint == index.fingerprint(&repo.name),
                // Another tool wrote it, and recorded only the commit.
                None => {
                    head(repo).is_some_and(|head| Some(head) == summary.generated_at.commit_sha)
                }
            };
            if is_current { SummaryState::Current } else { SummaryState::Outdated }
        };
        Ok(repos.iter().map(state).collect())
    }

    /// Completes what a model found with what git knows, and writes `summary.json`.
    /// `fingerprint` is that of the code that the model read.
    pub fn save_summary(
        &self,
        index: &Index,
        repo: &Repo,
        findings: Findings,
        fingerprint: String,
        now: Timestamp,
    ) -> Result<(), Error> {
        let changes = index.recent_changes(&repo.name, RECENT_COMMITS).into_iter();
        let churn = |(file, subjects): (String, Vec<String>)| Churn {
            file,
            commits: subjects.len() as u32,
            summary: shorten(&subjects[0], 200),
        };
        let mut recent_churn: Vec<Churn> =
            changes.filter(|(_, subjects)| subjects.len() >= CHURN_FROM).map(churn).collect();
        recent_churn.sort_by_key(|churn| Reverse(churn.commits));
        let mut summary = Summary {
            repo: repo.name.clone(),
            generated_at: GeneratedAt {
                timestamp: whole_seconds(now).to_string(),
                commit_sha: head(repo),
            },
            findings,
            recent_churn,
            token_budget_used: String::new(),
        };
        summary.token_budget_used =
            format!("~{} tokens", serde_json::json!(summary).to_string().len() / 4);

        let writer = self.folder().lock()?;
        let mut ledger = Ledger::load(self.folder())?;
        writer.write_json(&folder::summary(&repo.name), &summary)?;
        ledger.record(&repo.name).summarised = Some(fingerprint);
        ledger.save(&writer)
    }
}

fn head(repo: &Repo) -> Option<String> {
    kapell_base::git::head(repo.git_root.as_ref()?)
}
