//! What the built-in jobs know of the workspace: its services and their index.

use kapell_jobs::Known;
use kapell_runtime::library::{CallError, Context, Library};
use kapell_workspace::Workspace;

use crate::Env;
use crate::knowledge::{open_index, open_index_at};

/// The built-in jobs. The index is opened only if a step needs it.
pub fn library(env: &Env) -> Library {
    let own = env.clone();
    let mut library = kapell_jobs::library(Box::new(move |context| open(&own, context)));
    crate::deliver::register(&mut library, env);
    library
}

fn open(env: &Env, context: &dyn Context) -> Result<Known, CallError> {
    let mut workspace = Workspace::discover(&env.dir).map_err(CallError::new)?;
    let index = match context.git_ref() {
        // The working files are what a snapshot would hold, so none is taken for this.
        None => open_index(env, &workspace),
        Some(rev) => {
            let root = context.tree(None)?;
            workspace = crate::at_ref::as_in(&root, workspace);
            let folder = |repo: &kapell_workspace::Repo| {
                context.tree(Some(&repo.name)).unwrap_or_else(|_| root.join(&repo.path))
            };
            open_index_at(env, &workspace, folder, Some(rev))
        }
    };
    Ok(Known { workspace, index: index.map_err(CallError::new)? })
}
