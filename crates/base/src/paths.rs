//! Paths as text. Nothing here looks at the disk, so links are the caller's concern.

use std::path::{Component, Path, PathBuf};

/// `path` without its `.` parts, and with each `..` taking away the name before it.
pub fn folded(path: &Path) -> PathBuf {
    let mut folded = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if folded.has_root() || folded.file_name().is_some() => {
                folded.pop();
            }
            part => folded.push(part),
        }
    }
    folded
}

/// A path as people write it in a file: from their home with `~`, or else from the folder `from`.
pub fn expanded(path: &Path, home: &Path, from: &Path) -> PathBuf {
    path.strip_prefix("~").map_or_else(|_| from.join(path), |rest| home.join(rest))
}

/// The way from the folder `from` to `to`, both absolute.
pub fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(to.components().skip(shared)).collect()
}

/// Whether `path` is made of names alone, and so stays within the folder that it is joined to.
pub fn is_plain(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_path_keeps_the_steps_up_that_it_starts_with() {
        for (path, short) in
            [("/a/./b/../c", "/a/c"), ("/a/../../b", "/b"), ("a/../../../b", "../../b"), ("./", "")]
        {
            assert_eq!(folded(Path::new(path)), Path::new(short));
        }
    }

    #[test]
    fn a_plain_path_cannot_leave() {
        assert!(is_plain(Path::new("a/..b/c")));
        assert!(!["/a", "a/../b", ".."].iter().any(|path| is_plain(Path::new(path))));
    }
}
