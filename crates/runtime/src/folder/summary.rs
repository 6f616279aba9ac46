//! What `runs` lists of a run.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use kapell_agents::Usage;
use kapell_base::files;
use serde::{Deserialize, Serialize};

use super::RunFolder;
use crate::error::{Error, at};
use crate::inspect::Inspection;
use crate::journal::{History, RunStatus, Wait};
use crate::versioned;

const SUMMARY: &str = "summary.json";

/// Enough to list a run without opening its journal, which alone is the truth.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub run: String,
    pub workflow: String,
    /// The start of its first text input.
    pub title: String,
    pub workspace: PathBuf,
    pub status: RunStatus,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<Wait>,
    /// When the limit that it waits for is over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

impl Summary {
    pub(crate) fn of(run: &str, history: &History, status: RunStatus) -> Option<Self> {
        const TITLE_LENGTH: usize = 80;
        let (started, manifest) = history.began.as_ref()?;
        let texts = manifest
            .inputs
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(_, value)| value.as_str());
        let title =
            texts.flat_map(str::lines).find(|line| !line.trim().is_empty()).unwrap_or_default();
        let asks = (!history.questions.is_empty()).then_some(Wait::Answer);
        let waits_for = asks.or(history.pauses.first().map(|pause| pause.waits_for));
        let waits_for = waits_for.filter(|_| status == RunStatus::Waiting);
        let until = history.pauses.iter().filter_map(|pause| pause.until).max();
        Some(Self {
            run: run.to_owned(),
            workflow: manifest.name.clone(),
            title: title.trim().chars().take(TITLE_LENGTH).collect(),
            workspace: manifest.layout.root.clone(),
            status,
            started: *started,
            ended: history.end.as_ref().map(|end| end.at),
            usage: history.usage,
            waits_for,
            until: until.filter(|_| waits_for == Some(Wait::Limit)),
        })
    }
}

impl RunFolder {
    pub(crate) fn stored_summary(&self) -> Option<Summary> {
        let file = fs::read(self.path.join(SUMMARY)).ok()?;
        versioned::decode(&file).ok()
    }

    pub fn summary(&self) -> Option<Summary> {
        match self.stored_summary() {
            Some(summary) if summary.status != RunStatus::Running || self.is_driven() => {
                Some(summary)
            }
            // Its driver died, so the summary is behind, or was lost with the power.
            stale => Inspection::open(self)
                .ok()
                .and_then(|run| Summary::of(&self.id, &run.history, run.status))
                .or(stale.map(|stale| Summary { status: RunStatus::Interrupted, ..stale })),
        }
    }

    pub fn write_summary(&self, summary: &Summary) -> Result<(), Error> {
        let path = self.path.join(SUMMARY);
        let write = || files::replace(&path, &versioned::encode(summary)?);
        write().map_err(at(&path))
    }
}
