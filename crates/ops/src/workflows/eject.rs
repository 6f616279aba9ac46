//! `eject`: copies a built-in workflow out, with its prompts and roles.

use std::fs;
use std::path::{Path, PathBuf};

use kapell_engine::{Resource, unknown};
use kapell_runtime::catalog::BUILT_IN;
use serde::Serialize;

use crate::project::Project;
use crate::{Env, Error};

#[derive(Debug, Serialize)]
pub struct Ejected {
    /// The file to run.
    pub workflow: PathBuf,
    pub files: Vec<PathBuf>,
}

pub fn eject(env: &Env, name: &str, to: Option<&Path>, force: bool) -> Result<Ejected, Error> {
    let project = Project::open(env)?;
    let finder = project.finder();
    if !finder.is_built_in(name) {
        let names = finder
            .names(Resource::Workflow, "")
            .into_iter()
            .filter(|name| finder.is_built_in(name));
        return Err(Error::usage(unknown("built-in workflow", name, names)));
    }
    let folder =
        to.map_or_else(|| project.layout.root.join(".kapell/workflows"), |to| env.dir.join(to));
    let bundle = finder.load(name)?.bundle;
    let files: Vec<_> = bundle
        .files()
        .into_iter()
        .filter_map(|(path, text)| Some((folder.join(path.strip_prefix(BUILT_IN)?), text)))
        .collect();
    let is_edited = |path: &Path, text: &str| {
        path.symlink_metadata().is_ok()
            && !fs::read(path).is_ok_and(|there| there == text.as_bytes())
    };
    if let Some((path, _)) = files.iter().find(|(path, text)| !force && is_edited(path, text)) {
        return Err(Error::usage(format!(
            "{} exists and differs; nothing was written",
            path.display()
        ))
        .hint("use --to DIR, or --force to replace it"));
    }
    for (path, text) in &files {
        // Removed first, so that a link of that name is replaced and not followed.
        let _ = fs::remove_file(path);
        let written =
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
        written
            .map_err(|error| Error::failed(format!("cannot write {}: {error}", path.display())))?;
    }
    let shown = |path: &Path| path.strip_prefix(&env.dir).unwrap_or(path).to_owned();
    Ok(Ejected {
        workflow: shown(&folder.join(format!("{name}.yaml"))),
        files: files.iter().map(|(path, _)| shown(path)).collect(),
    })
}
