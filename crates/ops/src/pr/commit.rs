//! A commit that holds a run's changes and nothing else of the user's.
//!
//! A snapshot has their uncommitted work in it, so each file is merged onto a published commit.
//! This adds objects to their repository, and leaves its branches, index and files alone.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use kapell_runtime::trees::{Edit, Version};

use crate::Error;
use crate::gh::Checkout;

const LINK: &str = "120000";
const SUBMODULE: &str = "160000";

#[derive(Clone, PartialEq)]
struct Blob {
    mode: String,
    id: String,
}

pub struct Built {
    /// None when `parent` has every change already.
    pub commit: Option<String>,
    /// New files that the checkout ignores.
    pub ignored: Vec<PathBuf>,
}

pub fn build(
    git: Checkout,
    parent: &str,
    edits: &[Edit],
    message: &str,
    sign: bool,
) -> Result<Built, Error> {
    let scratch = tempfile::tempdir_in(&git.env.home).map_err(Error::failed)?;
    let published = files_of(git, parent)?;
    let (mut entries, mut conflicts, mut ignored) = (Vec::new(), Vec::new(), Vec::new());
    let rules = edits.iter().filter(|edit| edit.path.ends_with(".gitignore"));
    let rules: Vec<&Path> = rules.filter_map(|edit| edit.path.parent()).collect();
    for edit in edits {
        let ours = published.get(&edit.path);
        let mut above = edit.path.ancestors().filter_map(|folder| published.get(folder));
        if above.any(|entry| entry.mode == SUBMODULE) {
            return Err(Error::failed(format!(
                "{} lies in a submodule",
                git.dir.join(&edit.path).display()
            ))
            .hint("bring the changes in with `kapell apply`, and commit them there"));
        }
        let mut check = git.command(&["check-ignore", "-q", "--"]);
        check.arg(Path::new(".").join(&edit.path));
        // The checkout's rules are out of date where the run has changed them.
        let has_new_rules = rules.iter().any(|folder| edit.path.starts_with(folder));
        if ours.is_none() && !has_new_rules && git.feed(check, &[]).is_ok() {
            ignored.push(edit.path.clone());
            continue;
        }
        match merged(git, edit, ours, scratch.path())? {
            Err(Conflict) => conflicts.push(edit.path.display().to_string()),
            Ok(blob) if blob.as_ref() == ours => {}
            Ok(blob) => {
                let gone = || Blob { mode: "0".to_owned(), id: "0".repeat(parent.len()) };
                let Blob { mode, id } = blob.unwrap_or_else(gone);
                entries.extend(
                    [format!("{mode} {id}\t").as_bytes(), edit.path.as_os_str().as_bytes(), b"\0"]
                        .concat(),
                );
            }
        }
    }
    if !conflicts.is_empty() {
        return Err(Error::failed(format!(
            "nothing was pushed: in {}, the run's changes to {} do not fit what is on the remote; they rest on work that is not committed or not pushed",
            git.dir.display(),
            conflicts.join(", ")
        ))
        .hint("commit and push that work, and try again; or use `kapell apply`"));
    }
    if entries.is_empty() {
        return Ok(Built { commit: None, ignored });
    }
    let staged = |args: &[&str], input: &[u8]| {
        let mut command = git.command(args);
        command.env("GIT_INDEX_FILE", scratch.path().join("index"));
        git.line(command, input)
    };
    staged(&["read-tree", "--no-sparse-checkout", parent], &[])?;
    staged(&["update-index", "-z", "--index-info"], &entries)?;
    let mut commit = git.command(&["commit-tree", &staged(&["write-tree"], &[])?, "-p", parent]);
    // This command does not look at the setting itself.
    let signs = git.git(&["config", "--bool", "commit.gpgSign"]).is_ok_and(|it| it == "true");
    commit.args((sign && signs).then_some("-S"));
    Ok(Built { commit: Some(git.line(commit, message.as_bytes())?), ignored })
}

fn files_of(git: Checkout, commit: &str) -> Result<HashMap<PathBuf, Blob>, Error> {
    let listing = git.feed(git.command(&["ls-tree", "-r", "-z", "--full-tree", commit]), &[])?;
    let entry = |record: &[u8]| {
        let (fields, path) = record.split_at(record.iter().position(|&byte| byte == b'\t')?);
        let [mode, _, id] = *str::from_utf8(fields).ok()?.split(' ').collect::<Vec<_>>() else {
            return None;
        };
        let path = PathBuf::from(std::ffi::OsStr::from_bytes(&path[1..]));
        Some((path, Blob { mode: mode.to_owned(), id: id.to_owned() }))
    };
    Ok(listing.split(|&byte| byte == 0).filter_map(entry).collect())
}

struct Conflict;

/// The published file `ours` with the edit made to it. `None` is no file.
fn merged(
    git: Checkout,
    edit: &Edit,
    ours: Option<&Blob>,
    scratch: &Path,
) -> Result<Result<Option<Blob>, Conflict>, Error> {
    let store = |version: &Version, filtered: bool| {
        let mut command = git.command(&["hash-object", "-w", "--stdin"]);
        match filtered && version.mode != LINK {
            true => command.arg("--path").arg(&edit.path),
            false => command.arg("--no-filters"),
        };
        Ok::<_, Error>(Blob {
            mode: version.mode.clone(),
            id: git.line(command, &version.content)?,
        })
    };
    // Line endings and LFS are converted as `git add` would, which spares a file that was committed with CRLF.
    let has_crlf = |version: &&Version| version.content.windows(2).any(|pair| pair == b"\r\n");
    let raw = edit.before.as_ref().filter(has_crlf).map(|it| store(it, false)).transpose()?;
    let filtered = raw.zip(ours).is_none_or(|(raw, ours)| raw.id != ours.id);
    let base = edit.before.as_ref().map(|version| store(version, filtered)).transpose()?;
    let theirs = edit.after.as_ref().map(|version| store(version, filtered)).transpose()?;
    let (Some(base), Some(ours), Some(theirs)) = (&base, ours, &theirs) else {
        let id = |blob: Option<&Blob>| blob.map(|blob| blob.id.clone());
        let is_there = base.is_none() && id(ours) == id(theirs.as_ref());
        return Ok(if id(base.as_ref()) == id(ours) || is_there {
            Ok(theirs)
        } else {
            Err(Conflict)
        });
    };
    let mode = if theirs.mode == base.mode { &ours.mode } else { &theirs.mode }.clone();
    if base.id == ours.id || theirs.id == ours.id {
        return Ok(Ok(Some(Blob { mode, id: theirs.id.clone() })));
    }
    // Not `merge-tree`: a merge driver such as `union` would carry uncommitted lines along.
    let mut merge = git.command(&["merge-file", "-p"]);
    for (name, blob) in [("ours", ours), ("base", base), ("theirs", theirs)] {
        let content = git.feed(git.command(&["cat-file", "blob", &blob.id]), &[])?;
        std::fs::write(scratch.join(name), content).map_err(Error::failed)?;
        merge.arg(scratch.join(name));
    }
    match git.feed(merge, &[]) {
        Ok(content) => Ok(Ok(Some(store(&Version { mode, content }, false)?))),
        Err(_) => Ok(Err(Conflict)),
    }
}
