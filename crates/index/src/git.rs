//! Reading a repository's history without trusting its configuration.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::GitSource;
use crate::cache::hash_of;
use crate::files::Stamp;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    /// Abbreviated.
    pub hash: String,
    /// `YYYY-MM-DD`.
    pub date: String,
    /// Seconds since 1970.
    pub time: i64,
    pub subject: String,
}

/// The output of `git log` for `paths` in the source's folder. `None` if git gave none.
fn log(source: &GitSource, options: &[&str], paths: &[&str]) -> Option<String> {
    let mut command = kapell_base::git::reading(&source.root);
    command.args(["log", "--no-merges", "--no-renames", "--no-ext-diff", "--no-notes", "-z"]);
    command.args(["--no-color", "--encoding=UTF-8"]).args(options);
    command.args(["--end-of-options", source.rev.as_deref().unwrap_or("HEAD"), "--"]);
    command.args(paths.iter().map(|path| source.prefix.join(path)));
    if paths.is_empty() && source.prefix != Path::new("") {
        command.arg(&source.prefix);
    }
    let output = command.output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub(crate) fn recent_commits(source: &GitSource, files: &[&str], limit: usize) -> Vec<Commit> {
    let log = log(source, &[&format!("--max-count={limit}"), "--format=%h %cs %ct %s"], files);
    let commit = |record: &str| {
        let mut fields = record.splitn(4, ' ').map(String::from);
        let (hash, date, time) = (fields.next()?, fields.next()?, fields.next()?.parse().ok()?);
        Some(Commit { hash, date, time, subject: fields.next()? })
    };
    log.unwrap_or_default().split('\0').filter_map(commit).collect()
}

/// The files that the last `limit` commits changed, each with its commits' subjects, newest first.
pub(crate) fn recent_changes(source: &GitSource, limit: usize) -> BTreeMap<String, Vec<String>> {
    let mut changes = BTreeMap::<String, Vec<String>>::new();
    let log = log_with_files(source, limit, "%s").unwrap_or_default();
    for (subject, paths) in commits_with_files(&log) {
        for path in
            paths.iter().filter_map(|path| Path::new(path).strip_prefix(&source.prefix).ok())
        {
            changes.entry(path.to_string_lossy().into()).or_default().push(subject.to_owned());
        }
    }
    changes
}

/// For [`commits_with_files`] to read.
pub(crate) fn log_with_files(source: &GitSource, limit: usize, format: &str) -> Option<String> {
    let (limit, format) = (format!("--max-count={limit}"), format!("--format=%x00%x00>{format}"));
    log(source, &[&limit, "--name-only", &format], &[])
}

/// Each commit's formatted text, and its paths from the top of the repository.
pub(crate) fn commits_with_files(log: &str) -> impl Iterator<Item = (&str, Vec<&str>)> {
    log.split("\0\0").filter_map(|record| {
        let mut fields = record.trim_matches('\0').split('\0');
        let text = fields.next()?.strip_prefix('>')?;
        Some((text, fields.map(|path| path.trim_start_matches('\n')).collect()))
    })
}

/// A number that changes whenever the history does. For `HEAD` it starts no process.
pub(crate) fn tip(source: &GitSource) -> u64 {
    if source.rev.is_some() {
        return hash_of(log(source, &["--max-count=1", "--format=%H"], &[]));
    }
    let line = |path: &Path| {
        let text = path.is_file().then(|| fs::read_to_string(path).ok()).flatten();
        text.map(|text| text.trim().to_owned())
    };
    // In a linked work tree or a submodule, `.git` is a file that points to the folder.
    let mut own = source.root.join(".git");
    if let Some(target) = line(&own).as_deref().and_then(|line| line.strip_prefix("gitdir: ")) {
        own = source.root.join(target);
    }
    let common = line(&own.join("commondir")).map_or_else(|| own.clone(), |dir| own.join(dir));
    let head = line(&own.join("HEAD"));
    let branch = head.as_deref().and_then(|head| head.strip_prefix("ref: "));
    let commit = branch.and_then(|branch| line(&common.join(branch)));
    let others = ["packed-refs", "shallow", "reftable/tables.list"];
    hash_of((head, commit, others.map(|file| Stamp::of(&common.join(file)))))
}
