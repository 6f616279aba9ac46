//! `contracts.impact`: what `impact --diff` finds, between a run's snapshot and its tree as it is now.

use std::collections::BTreeMap;

use kapell_index::Index;
use kapell_index::contracts::{Break, compare};
use kapell_runtime::library::{CallError, Context, Library};
use kapell_workspace::Workspace;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Env;
use crate::knowledge::open_index_at;

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

#[derive(Default, Serialize, JsonSchema)]
struct Impact {
    /// False where there is no second service to break.
    compared: bool,
    breaks: Vec<Broken>,
}

#[derive(Serialize, JsonSchema)]
struct Broken {
    contract: String,
    change: String,
    used_at: Vec<String>,
}

pub fn register(library: &mut Library, env: &Env) {
    let env = env.clone();
    library.add_function("contracts.impact", move |context, Nothing {}| impact(&env, context));
}

fn impact(env: &Env, context: &dyn Context) -> Result<Impact, CallError> {
    if context.layout().repos.len() < 2 {
        return Ok(Impact::default());
    }
    let mut workspace = Workspace::discover(&env.dir).map_err(CallError::new)?;
    if context.git_ref().is_some() {
        workspace = crate::at_ref::as_in(&context.original_tree(None)?, workspace);
    }
    let index = |original: bool| -> Result<Index, CallError> {
        let root = if original { context.original_tree(None)? } else { context.tree(None)? };
        let folders: BTreeMap<&str, _> =
            workspace.all().map(|repo| (&*repo.name, root.join(&repo.path))).collect();
        let folder = |repo: &kapell_workspace::Repo| folders[&*repo.name].clone();
        open_index_at(env, &workspace, folder, context.git_ref()).map_err(CallError::new)
    };
    let (before, now) = (index(true)?.facts(), index(false)?);
    let comparison = compare(&before, &now.facts(), now.sources());
    let broken = |Break { change, consumers }| Broken {
        contract: change.contract,
        change: change.change,
        used_at: consumers.iter().map(ToString::to_string).collect(),
    };
    let compared = workspace.repos.len() > 1;
    Ok(Impact { compared, breaks: comparison.breaking.into_iter().map(broken).collect() })
}
