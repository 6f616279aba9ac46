//! The facts of a repository as it was at a git revision. The work tree is never touched.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::Stdio;

use kapell_base::git;
use kapell_base::secrets::is_env_file;
use rayon::prelude::*;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::facts::{Facts, RepoFacts};
use super::rules::Rules;
use crate::files::{MAX_BYTES, indexable, read_bytes, read_text, text_of};
use crate::{GitSource, Source};

/// The commit that `revision` names in a repository, if it names one.
pub fn resolve(root: &Path, revision: &str) -> io::Result<Option<String>> {
    let wanted = format!("{revision}^{{commit}}");
    let output = git::reading(root)
        .args(["rev-parse", "--verify", "--quiet", "--end-of-options", &wanted])
        .output()?;
    Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned()))
}

/// `now` as it was at `commit`. Only files that differ are parsed. `all` tells which are another source's.
pub fn facts_at(
    rules: &Rules,
    source: &Source,
    all: &[Source],
    commit: &str,
    now: &RepoFacts,
) -> io::Result<RepoFacts> {
    let Some(history) = &source.git else {
        return Ok(now.clone());
    };
    let nested: Vec<&Path> = all
        .iter()
        .filter(|other| other.dir != source.dir)
        .filter_map(|other| other.dir.strip_prefix(&source.dir).ok())
        .collect();
    let mut blobs = blobs(history, commit)?;
    blobs.retain(|(path, _)| {
        indexable(path) && !nested.iter().any(|other| Path::new(path).starts_with(other))
    });

    let current: HashMap<&str, &Facts> =
        now.files.iter().map(|(path, facts)| (path.as_str(), facts)).collect();
    // Environment files are seldom committed, and describe both versions alike.
    let mut files: Vec<_> =
        now.files.iter().filter(|(path, _)| is_env_file(path)).cloned().collect();
    let (same, others): (Vec<_>, Vec<_>) =
        blobs.into_par_iter().partition(|(path, id)| is_blob(&source.dir.join(path), id));
    for (path, _) in same {
        files.extend(current.get(&*path).map(|&facts| (path, facts.clone())));
    }
    read_blobs(&history.root, &others, |path, bytes| {
        let Some(text) = text_of(bytes) else { return };
        let facts = if read_text(&source.dir.join(path)).as_ref() == Some(&text) {
            current.get(path).map(|&facts| facts.clone())
        } else {
            Some(super::extract(rules, path, &text))
        };
        files.extend(facts.map(|facts| (path.to_owned(), facts)));
    })?;
    files.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(RepoFacts { name: now.name.clone(), files })
}

/// Hashing a file is much cheaper than having git unpack it, and unlike git's index is never stale.
fn is_blob(file: &Path, id: &str) -> bool {
    fn name<D: Digest>(bytes: &[u8]) -> String {
        hex::encode(
            D::new().chain_update(format!("blob {}\0", bytes.len())).chain_update(bytes).finalize(),
        )
    }
    let name = if id.len() == 40 { name::<Sha1> } else { name::<Sha256> };
    read_bytes(file).is_some_and(|bytes| name(&bytes) == id)
}

/// The path and the id of each plain file in the source's folder.
fn blobs(history: &GitSource, commit: &str) -> io::Result<Vec<(String, String)>> {
    let output =
        git::reading(&history.dir()).args(["ls-tree", "-r", "-l", "-z", commit]).output()?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
    }
    let listing = String::from_utf8_lossy(&output.stdout);
    let blobs = listing.split('\0').filter_map(|entry| {
        let (about, path) = entry.split_once('\t')?;
        let [mode, _, id, size] = about.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        // A blob that a partial clone lacks has no size, and must fail when it is read.
        (mode.starts_with("100") && size.parse().unwrap_or(0) <= MAX_BYTES)
            .then(|| (path.to_owned(), id.to_owned()))
    });
    Ok(blobs.collect())
}

fn read_blobs(
    root: &Path,
    blobs: &[(String, String)],
    mut each: impl FnMut(&str, &[u8]),
) -> io::Result<()> {
    if blobs.is_empty() {
        return Ok(());
    }
    let mut command = git::reading(root);
    command
        .args(["cat-file", "--batch"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn()?;
    let (Some(mut requests), Some(replies)) = (child.stdin.take(), child.stdout.take()) else {
        return Err(io::Error::other("git has no pipes"));
    };
    let mut replies = BufReader::new(replies);
    let outcome = blobs.iter().try_for_each(|(path, id)| {
        requests.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        replies.read_line(&mut header)?;
        let size = header.split_whitespace().nth(2).and_then(|size| size.parse::<usize>().ok());
        let size = size.ok_or_else(|| io::Error::other(format!("git does not have {path}")))?;
        let mut bytes = vec![0; size + 1];
        replies.read_exact(&mut bytes)?;
        each(path, &bytes[..size]);
        Ok(())
    });
    drop((requests, replies));
    child.wait()?;
    outcome
}
