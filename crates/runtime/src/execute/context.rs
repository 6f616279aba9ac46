//! The [`Context`] that functions, reviews and tools are given.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use kapell_base::lock;

use super::Executor;
use crate::catalog::Finder;
use crate::journal::Entry as Logged;
use crate::library::{CallError, Context};
use crate::trees::{Heads, Layout, View};

pub struct StepContext {
    executor: Arc<Executor>,
    step: Arc<str>,
    repo: Option<String>,
    heads: Heads,
    /// By repository, and whether it is the original. A view stays as it is only while it is held.
    views: Mutex<BTreeMap<(Option<String>, bool), View>>,
}

impl StepContext {
    pub fn new(
        executor: Arc<Executor>,
        step: Arc<str>,
        repo: Option<String>,
        heads: Heads,
    ) -> Self {
        Self { executor, step, repo, heads, views: Mutex::default() }
    }

    fn view(&self, repo: Option<&str>, original: bool) -> Result<PathBuf, CallError> {
        let heads = if original { &Heads::default() } else { &self.heads };
        Ok(match lock(&self.views).entry((repo.map(str::to_owned), original)) {
            Entry::Occupied(view) => view.get().dir.clone(),
            Entry::Vacant(place) => {
                let view = self.executor.trees.view(repo, heads).map_err(CallError::new)?;
                place.insert(view).dir.clone()
            }
        })
    }
}

impl Context for StepContext {
    fn run_id(&self) -> &str {
        &self.executor.folder.id
    }

    fn started(&self) -> jiff::Timestamp {
        self.executor.started
    }

    fn repo(&self) -> Option<&str> {
        self.repo.as_deref()
    }

    fn git_ref(&self) -> Option<&str> {
        // A worker's whole workspace is at that ref already.
        self.executor.options.git_ref.as_deref().filter(|_| self.executor.remote.is_none())
    }

    fn tree(&self, repo: Option<&str>) -> Result<PathBuf, CallError> {
        self.view(repo, false)
    }

    fn original_tree(&self, repo: Option<&str>) -> Result<PathBuf, CallError> {
        self.view(repo, true)
    }

    fn diff(&self) -> Result<String, CallError> {
        self.executor.trees.diff(&Heads::default(), &self.heads).map_err(CallError::new)
    }

    fn layout(&self) -> Layout {
        self.executor.manifest.layout.clone()
    }

    fn finder(&self) -> Option<Finder<'_>> {
        let Executor { manifest, machine, .. } = &*self.executor;
        Some(Finder { folders: &manifest.folders, library: &machine.library })
    }

    fn notice(&self, text: String) {
        self.executor.book.log(Logged::Notice { step: self.step.clone(), text });
    }
}
