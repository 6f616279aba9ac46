//! Looking at a run without driving it.

mod steps;

use std::sync::Arc;

use kapell_agents::Usage;
use kapell_engine::Program;
use serde::Serialize;
use serde_json::Value;

use crate::Error;
use crate::catalog::Finder;
use crate::folder::{RunFolder, Summary};
use crate::journal::{History, Logged, Manifest, Pause, Reader, RunStatus};
use crate::library::Library;
use crate::question::Question;
pub use steps::{Progress, StepView, steps};

/// Where a run stands.
#[derive(Debug, Clone, Serialize)]
pub struct Conclusion {
    pub run: String,
    pub status: RunStatus,
    pub result: Value,
    pub usage: Usage,
    pub workflow: String,
    /// Markdown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
    /// Why it is not done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pauses: Vec<Pause>,
    /// It has changes for `diff` and `apply`.
    pub changed: bool,
}

impl Conclusion {
    pub(crate) fn of(
        folder: &RunFolder,
        history: &History,
        status: RunStatus,
        value: Option<&Value>,
    ) -> Self {
        let mut pauses = history.pauses.clone();
        pauses.dedup_by(|a, b| a.reason == b.reason);
        // The copies may have been edited since the question was asked.
        let questions = history
            .questions
            .values()
            .map(|question| question.clone().in_folder(&folder.path))
            .map(|question| question.clone().refreshed().unwrap_or(question));
        Self {
            run: folder.id.clone(),
            status,
            result: value.map(|value| value["result"].clone()).unwrap_or_default(),
            usage: history.usage,
            workflow: history
                .began
                .as_ref()
                .map(|(_, manifest)| manifest.name.clone())
                .unwrap_or_default(),
            report: value.and_then(|value| value["report"].as_str()).map(str::to_owned),
            error: history.end.as_ref().and_then(|end| end.message.clone()),
            questions: questions.collect(),
            pauses,
            changed: !history.heads().is_empty(),
        }
    }
}

pub struct Inspection {
    pub folder: RunFolder,
    pub reader: Reader,
    pub history: History,
    pub status: RunStatus,
}

impl Inspection {
    pub fn open(folder: &RunFolder) -> Result<Self, Error> {
        Self::open_with(folder, drop)
    }

    /// `keep` is handed each entry.
    pub fn open_with(folder: &RunFolder, keep: impl FnMut(Logged)) -> Result<Self, Error> {
        let mut run = Self {
            folder: folder.clone(),
            reader: Reader::open(&folder.path)?,
            history: History::default(),
            status: RunStatus::Interrupted,
        };
        run.catch_up(keep).map(|()| run)
    }

    /// Reads only the entries that were added since the last look.
    pub fn catch_up(&mut self, mut keep: impl FnMut(Logged)) -> Result<(), Error> {
        // Looked at first: a driver that leaves after this has written its ending by then.
        let is_driven = self.folder.is_driven();
        self.reader.read(|logged| {
            self.history.add(&logged);
            keep(logged);
        })?;
        let unended = if is_driven { RunStatus::Running } else { RunStatus::Interrupted };
        self.status = self.history.end.as_ref().map_or(unended, |end| end.status);
        Ok(())
    }

    pub fn summary(&self) -> Option<Summary> {
        Summary::of(&self.folder.id, &self.history, self.status)
    }

    pub fn manifest(&self) -> Result<&Manifest, Error> {
        self.history
            .began
            .as_ref()
            .map(|(_, manifest)| manifest)
            .ok_or_else(|| Error::NeverBegan { id: self.folder.id.clone() })
    }

    pub fn conclusion(&self) -> Result<Conclusion, Error> {
        let value = self
            .history
            .end
            .as_ref()
            .and_then(|end| end.value)
            .map(|value| self.reader.value(value))
            .transpose()?;
        Ok(Conclusion::of(&self.folder, &self.history, self.status, value.as_ref()))
    }

    pub fn program(&self, library: &Library) -> Result<Arc<Program>, Error> {
        let manifest = self.manifest()?;
        Ok(Finder { folders: &manifest.folders, library }.restore(&manifest.workflow)?.program)
    }

    pub fn steps(&self, library: &Library) -> Result<Vec<StepView>, Error> {
        steps(&self.program(library)?, &self.history, self.status)
    }
}
