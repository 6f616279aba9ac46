//! The workspace and its index, opened on first use: most workflows need neither.

use std::sync::OnceLock;

use kapell_index::Index;
use kapell_runtime::library::{CallError, Context};
use kapell_workspace::Workspace;

pub struct Known {
    pub workspace: Workspace,
    pub index: Index,
}

pub type Open = Box<dyn Fn(&dyn Context) -> Result<Known, CallError> + Send + Sync>;

pub struct Lazy {
    open: Open,
    known: OnceLock<Result<Known, CallError>>,
}

impl Lazy {
    pub fn new(open: Open) -> Self {
        Self { open, known: OnceLock::new() }
    }

    pub fn get(&self, context: &dyn Context) -> Result<&Known, CallError> {
        self.known.get_or_init(|| (self.open)(context)).as_ref().map_err(CallError::new)
    }
}
