//! The lines around a `file:line` that the map or a report names.

use std::path::PathBuf;

use kapell_jobs::triage::Allowed;
use kapell_workspace::Workspace;
use serde::Serialize;

use crate::{Env, Error};

const AROUND: usize = 150;
const LONGEST_LINE: usize = 2000;

#[derive(Debug, Serialize)]
pub struct Excerpt {
    /// From the workspace's root.
    pub path: String,
    /// The number of the first of `lines`.
    pub first: usize,
    pub lines: Vec<String>,
    /// How many lines the file has.
    pub total: usize,
}

/// The workspace's root. A folder without repositories is its own.
pub fn root(env: &Env) -> PathBuf {
    Workspace::discover(&env.dir).map_or_else(|_| env.dir.clone(), |workspace| workspace.root)
}

/// For an argument that may name a file, from a caller other than the person. If it does, that must
/// be one which a specialist could read.
pub fn require_readable(env: &Env, argument: &str) -> Result<(), Error> {
    let paths = [argument, argument.trim()].map(|name| env.dir.join(name));
    for path in paths.iter().filter(|path| path.is_file()) {
        Allowed::within(&root(env), &path.to_string_lossy())
            .map_err(|refusal| Error::usage(format!("cannot use {argument}: {refusal}")))?;
    }
    Ok(())
}

/// Reads a file as it is on disk, by its path in `repo` or else in the workspace. What a specialist
/// may not read is refused here too.
pub fn excerpt(env: &Env, repo: Option<&str>, path: &str, line: usize) -> Result<Excerpt, Error> {
    let workspace = Workspace::discover(&env.dir)?;
    let (folder, prefix, inner) = match repo {
        Some(name) => workspace.repo(name).map(|repo| (&repo.dir, &*repo.path, path))?,
        // A listed repository may lie beside the root.
        None => workspace
            .all()
            .find_map(|repo| {
                let inner = path.strip_prefix(&repo.path)?.strip_prefix('/')?;
                Some((&repo.dir, &*repo.path, inner))
            })
            .unwrap_or((&workspace.root, ".", path)),
    };
    let (text, file) = Allowed::within(folder, inner)
        .and_then(|file| Ok((file.text()?, file)))
        .map_err(|refusal| Error::usage(format!("cannot show {path}: {refusal}")))?;
    let total = text.lines().count();
    let skipped = line.min(total).saturating_sub(AROUND + 1);
    let lines = text.lines().skip(skipped).take(2 * AROUND + 1);
    Ok(Excerpt {
        path: if prefix == "." { file.path } else { format!("{prefix}/{}", file.path) },
        first: skipped + 1,
        lines: lines.map(|line| kapell_base::text::shorten(line, LONGEST_LINE)).collect(),
        total,
    })
}
