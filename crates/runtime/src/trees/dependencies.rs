//! Copying installed dependencies into a worktree.
//!
//! They are copied, never linked: through a link a step could change the user's files, and a
//! workspace package would resolve to the user's checkout, so that tests pass on the wrong code.
//! For the same reason the checkout's path is rewritten wherever an installer recorded it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::checkout::{Checkout, Site};
use super::error::{At, Error, Result};
use super::layout::Source;
use super::stamps::Stamp;
use super::{Trees, disk, neighbours, paths};

/// Installers record paths in scripts and small lists, not in files larger than this.
const LARGEST_REWRITTEN: u64 = 4 << 20;

/// Whether an ignored folder holds what a package manager installed.
pub fn is_installed(dir: &Path) -> bool {
    let name = paths::split(paths::bytes(dir)).1;
    matches!(name, b"node_modules" | b"vendor")
        || name.ends_with(b".egg-info")
        || dir.join("pyvenv.cfg").exists()
}

/// The paths in `source` that the `copy` setting names.
pub fn named(trees: &Trees, source: &Source) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for entry in &trees.settings.copy {
        let name: PathBuf = Path::new(entry).iter().filter(|part| *part != ".").collect();
        let is_plain = |part: &std::ffi::OsStr| part != ".." && !part.eq_ignore_ascii_case(".git");
        if name.is_absolute() || name.as_os_str().is_empty() || !name.iter().all(is_plain) {
            let reason = "give the path of a file or folder inside the repository".to_owned();
            return Err(Error::BadScope { key: "copy", pattern: entry.clone(), reason });
        }
        let bases = source.wanted.iter().map(|dir| paths::under(&source.dir, dir));
        for base in bases.chain([trees.sources.workspace.dir.clone()]) {
            let full = base.join(&name);
            let Ok(path) = full.strip_prefix(&source.dir).map(paths::bytes) else { continue };
            if full.symlink_metadata().is_ok()
                && !source.nested.iter().any(|dir| paths::within(path, dir).is_some())
                // A repository's own link must not lead the copy to the user's other files.
                && disk::obstacle(&source.dir, paths::split(path).0).is_none()
            {
                found.push(paths::text(path));
            }
        }
    }
    Ok(found)
}

/// Copies what the checkout does not have yet. Each copy appears whole or not at all.
pub fn copy_in(trees: &Trees, site: &Site, checkout: &Checkout) -> Result<()> {
    let source = &trees.sources.all[checkout.source];
    let places = trees.sources.all.iter().map(|source| {
        (paths::bytes(&source.dir).to_vec(), paths::under(&site.files, &source.place))
    });
    let copier = Copier { places: places.collect(), home: &trees.home };
    let staging = site.dir.join(format!("copying-{}", source.id));
    trees.note_copied(source, &checkout.pinned.pin)?;
    for path in &checkout.pinned.pin.standing.copied {
        let (from, to) = (source.dir.join(path), checkout.root.join(path));
        let folder = paths::split(path.as_bytes()).0;
        if to.symlink_metadata().is_ok()
            || from.symlink_metadata().is_err()
            || disk::real_folder(&checkout.root, folder).is_err()
        {
            continue;
        }
        disk::remove(&staging)?;
        let mut files = Vec::new();
        copier.outline(
            &from,
            &staging,
            from.symlink_metadata().at(&from)?.file_type(),
            &mut files,
        )?;
        disk::in_parallel(files.chunks(200), |chunk| {
            chunk.iter().try_for_each(|(from, to)| copier.file(from, to).at(from))
        })?;
        fs::rename(&staging, &to).at(&to)?;
    }
    Ok(())
}

struct Copier<'a> {
    /// Each source's folder, and its place in the worktree.
    places: Vec<(Vec<u8>, PathBuf)>,
    home: &'a Path,
}

impl Copier<'_> {
    /// Makes the folders and links, and lists the files that are left to copy.
    fn outline(
        &self,
        from: &Path,
        to: &Path,
        kind: fs::FileType,
        files: &mut Vec<(PathBuf, PathBuf)>,
    ) -> Result<()> {
        if kind.is_symlink() {
            let target = fs::read_link(from).at(from)?;
            let moved = self.rewritten(paths::bytes(&target));
            std::os::unix::fs::symlink(moved.as_deref().map_or(&*target, paths::os), to).at(to)?;
        } else if kind.is_file() {
            files.push((from.to_owned(), to.to_owned()));
        } else if kind.is_dir() && from != self.home {
            fs::create_dir(to).at(to)?;
            for entry in disk::entries(from)? {
                let kind = entry.file_type().at(from)?;
                self.outline(&entry.path(), &to.join(entry.file_name()), kind, files)?;
            }
        }
        Ok(())
    }

    fn file(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut original = disk::open_plain(from)?;
        let found = original.metadata()?;
        let mode = found.permissions().mode() & 0o777 | 0o200;
        let mut copy = File::options().write(true).create_new(true).mode(mode).open(to)?;
        if found.len() > LARGEST_REWRITTEN {
            io::copy(&mut original, &mut copy)?;
        } else {
            let mut content = Vec::with_capacity(found.len() as usize + 1);
            (&mut original).take(u64::MAX).read_to_end(&mut content)?;
            // A longer path would break a binary file.
            if let Some(moved) = self.rewritten(&content).filter(|_| !content.contains(&0)) {
                return copy.write_all(&moved);
            }
            copy.write_all(&content)?;
        }
        // Python trusts a compiled file only while its source has the same time.
        copy.set_modified(found.modified()?)
    }

    /// `text` with each mention of a source's folder changed to its place; `None` if it has none.
    fn rewritten(&self, text: &[u8]) -> Option<Vec<u8>> {
        let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.~@".contains(byte);
        let mut mentions = Vec::new();
        for (dir, place) in &self.places {
            for start in memchr::memmem::find_iter(text, dir) {
                let end = start + dir.len();
                if !text[..start].last().is_some_and(in_name) && !text.get(end).is_some_and(in_name)
                {
                    mentions.push((start, end, paths::bytes(place)));
                }
            }
        }
        mentions.sort();
        let (mut result, mut done) = (Vec::new(), 0);
        for (start, end, place) in mentions {
            if start >= done {
                result.extend([&text[done..start], place].concat());
                done = end;
            }
        }
        (done > 0).then(|| [&result, &text[done..]].concat())
    }
}

/// Folders that tools fill as they run.
pub const SCRATCH: &[&str] = &[".cache", ".tmp", ".vite", ".vite-temp", ".vitest", "__pycache__"];

/// Copies again the dependencies that were edited after `since`, and says whether there were any.
/// Such an edit could turn the tests green, yet be in no diff. `among` chooses by the user's own path.
pub fn restore(
    trees: &Trees,
    site: &Site,
    checkout: &Checkout,
    since: Stamp,
    among: impl Fn(&Path) -> bool,
) -> Result<bool> {
    let mut restored = false;
    for path in &checkout.pinned.pin.standing.copied {
        let copy = checkout.root.join(path);
        let original = trees.sources.all[checkout.source].dir.join(path);
        let is_reached = disk::obstacle(&checkout.root, paths::split(path.as_bytes()).0).is_none();
        if is_reached && original.exists() && among(&original) && is_edited(&copy, &original, since)
        {
            disk::remove(&copy)?;
            restored = true;
        }
    }
    if restored {
        copy_in(trees, site, checkout)?;
    }
    Ok(restored)
}

pub fn is_edited(copy: &Path, original: &Path, since: Stamp) -> bool {
    let Ok(found) = copy.symlink_metadata() else { return true };
    let is_touched = !Stamp::of(&found).is_before(since);
    if !found.is_dir() {
        return is_touched;
    }
    let names = |dir: &Path| {
        let names = disk::entries(dir).unwrap_or_default().into_iter().map(|it| it.file_name());
        names.filter(|name| !SCRATCH.iter().any(|scratch| name == *scratch)).collect::<Vec<_>>()
    };
    let lost_one =
        || names(original).iter().any(|name| copy.join(name).symlink_metadata().is_err());
    is_touched && lost_one()
        || names(copy).iter().any(|name| is_edited(&copy.join(name), &original.join(name), since))
}

/// Whether a change to this file is a reason for installed dependencies to change too.
pub fn is_list(path: &[u8]) -> bool {
    let name = paths::split(path).1;
    neighbours::is_manifest(path)
        || [&b".lock"[..], b"-lock.json", b"-lock.yaml"].iter().any(|end| name.ends_with(end))
}
