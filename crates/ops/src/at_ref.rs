//! `--ref` in a monorepo, whose services may have moved, come or gone since.

use std::path::Path;

use kapell_runtime::options::Options;
use kapell_runtime::trees::{self, Heads, Trees};
use kapell_workspace::{Layout, Repo, Workspace};

use crate::project::Project;
use crate::{Env, Error};

/// `workspace`, with the services that `copy` of it has. Their paths still lead to the checkout.
pub fn as_in(copy: &Path, workspace: Workspace) -> Workspace {
    let git_root = workspace.all().next().and_then(|repo| repo.git_root.clone());
    let is_one = workspace.layout != Layout::Repositories
        && workspace.all().all(|repo| repo.git_root == git_root);
    let Some(then) = Workspace::discover(copy).ok().filter(|then| is_one && then.root == copy)
    else {
        return workspace;
    };
    let moved = |repo: Repo| {
        let dir = workspace.root.join(&repo.path).components().collect();
        Repo { dir, git_root: git_root.clone(), ..repo }
    };
    let (repos, shared) = (then.repos.into_iter().map(moved).collect(), then.shared.map(moved));
    Workspace { layout: then.layout, repos, shared, ..workspace }
}

/// The run then finds this snapshot and its view in the cache.
pub fn layout(env: &Env, project: &Project, options: &Options) -> Result<trees::Layout, Error> {
    let workspace = options.git_ref.as_ref().and(project.workspace.as_ref());
    let Some(workspace) = workspace.filter(|it| it.layout != Layout::Repositories) else {
        return Ok(project.layout.clone());
    };
    let folder =
        tempfile::Builder::new().prefix("ref-").tempdir_in(&env.home).map_err(Error::failed)?;
    let name = folder.path().file_name().unwrap_or_default().to_string_lossy();
    let settings = project.machine.tree_settings(options);
    let trees = Trees::open(&env.home, &name, folder.path(), project.layout.clone(), settings)?;
    let then = trees.view(None, &Heads::default()).map(|view| as_in(&view.dir, workspace.clone()));
    trees::forget_run(&env.home, &name)?;
    Ok(crate::project::layout_of(&then?))
}
