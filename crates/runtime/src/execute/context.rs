//! The [`Context`] that functions, reviews and tools are given.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::Executor;
use crate::book::lock;
use crate::library::{CallError, Context};
use crate::trees::{Heads, View};

pub struct StepContext {
    executor: Arc<Executor>,
    repo: Option<String>,
    heads: Heads,
    /// A view stays as it is only while it is held.
    views: Mutex<BTreeMap<Option<String>, View>>,
}

impl StepContext {
    pub fn new(executor: Arc<Executor>, repo: Option<String>, heads: Heads) -> Self {
        Self { executor, repo, heads, views: Mutex::default() }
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
        self.executor.options.git_ref.as_deref()
    }

    fn tree(&self, repo: Option<&str>) -> Result<PathBuf, CallError> {
        Ok(match lock(&self.views).entry(repo.map(str::to_owned)) {
            Entry::Occupied(view) => view.get().dir.clone(),
            Entry::Vacant(place) => place
                .insert(self.executor.trees.view(repo, &self.heads).map_err(CallError::new)?)
                .dir
                .clone(),
        })
    }
}
