//! Builds the system prompt: the role, the step's limits, then instruction files.

use std::path::{Path, PathBuf};

use kapell_sandbox::Host;

use crate::Turn;
use crate::files::{chosen_folder, read};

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
            (
                kapell_base::paths::expanded(name.as_ref(), user_home, &path.with_file_name("")),
                depth + 1,
            )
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

/// `AGENTS.md`, or else `CLAUDE.md`: those of the repository's top, down to the working folder.
pub fn projects_files(cwd: &Path) -> Vec<String> {
    let own = |folder| ["AGENTS.md", "CLAUDE.md"].iter().find_map(|it| projects_file(folder, it));
    project_folders(cwd).into_iter().rev().filter_map(own).collect()
}

/// The working folder, and those above it in its repository.
pub fn project_folders(cwd: &Path) -> Vec<&Path> {
    let depth = cwd.ancestors().position(|folder| folder.join(".git").exists());
    cwd.ancestors().take(depth.unwrap_or(0) + 1).collect()
}

/// The first of these that the user has.
pub fn users_first(paths: impl IntoIterator<Item = PathBuf>, user_home: &Path) -> Vec<String> {
    let mut found = paths.into_iter().map(|path| users_file(&path, user_home));
    found.find(|texts| !texts.is_empty()).unwrap_or_default()
}

/// For a back end that has no such file of its own.
pub fn users_of_any_client(host: &Host) -> Vec<String> {
    let config = chosen_folder(host, "XDG_CONFIG_HOME", ".config");
    let paths = [
        config.join("kapell/AGENTS.md"),
        chosen_folder(host, "CLAUDE_CONFIG_DIR", ".claude").join("CLAUDE.md"),
        chosen_folder(host, "CODEX_HOME", ".codex").join("AGENTS.md"),
        config.join("opencode/AGENTS.md"),
    ];
    users_first(paths, &host.user_home)
}
