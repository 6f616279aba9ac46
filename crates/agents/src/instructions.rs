//! Builds the system prompt: the role, the step's limits, then instruction files.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Turn;

const GENERAL_ROLE: &str = "You are a software engineer carrying out one step of a workflow. \
    Nobody can answer questions, so settle them from the code and say what you assumed. \
    Your last message is the step's result.";

const READ_ONLY: &str = "The working folder is a read-only copy of the project. \
    Keep any scratch files in $TMPDIR.";
const WRITABLE: &str = "The working folder is a copy of the project. Edit its files and do not \
    commit: your changes are collected when you finish. Keep scratch files in $TMPDIR.";

const DEEPEST_IMPORT: usize = 5;

pub fn system_prompt(turn: &Turn, files: impl IntoIterator<Item = String>) -> String {
    let role = if turn.system.trim().is_empty() { GENERAL_ROLE } else { &turn.system };
    let own = [role.to_owned(), if turn.writes { WRITABLE } else { READ_ONLY }.to_owned()];
    own.into_iter().chain(files).collect::<Vec<_>>().join("\n\n")
}

/// A file of the user's own, followed by those that it imports with `@path`.
pub fn users_file(path: &Path, user_home: &Path) -> Vec<String> {
    let mut seen: Vec<PathBuf> = Vec::new();
    let mut texts = Vec::new();
    let mut waiting = vec![(path.to_owned(), 0)];
    while let Some((path, depth)) = waiting.pop() {
        let Some(real) = path.canonicalize().ok().filter(|real| !seen.contains(real)) else {
            continue;
        };
        let Some(text) = read(&real) else { continue };
        let imports = text.split_whitespace().filter_map(|word| word.strip_prefix('@')).rev();
        waiting.extend(imports.filter(|_| depth < DEEPEST_IMPORT).map(|name| {
            let in_home = name.strip_prefix("~/").map(|name| user_home.join(name));
            (in_home.unwrap_or_else(|| path.with_file_name(name)), depth + 1)
        }));
        texts.push(format!("# The user's standing instructions\n\n{text}"));
        seen.push(real);
    }
    texts
}

/// A file at the top of the project. kapell reads it outside the sandbox, so a link that leaves
/// the project is not followed, and neither are imports.
pub fn projects_file(folder: &Path, name: &str) -> Option<String> {
    let (folder, real) = (folder.canonicalize().ok()?, folder.join(name).canonicalize().ok()?);
    let text = real.starts_with(folder).then(|| read(&real))??;
    Some(format!("# The project's {name}\n\n{text}"))
}

/// A text file without its byte order mark. A pipe or device would block, and is left alone.
pub fn read(path: &Path) -> Option<String> {
    let bytes = path.is_file().then(|| fs::read(path))?.ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(text.trim_start_matches('\u{feff}').trim().to_owned()).filter(|text| !text.is_empty())
}
