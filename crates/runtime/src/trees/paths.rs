//! Paths inside a source, kept as git keeps them: bytes, parted by `/`, empty for the root.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use kapell_base::paths::relative;

pub type Rel = Vec<u8>;

pub fn os(path: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(path))
}

pub fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub fn join(dir: &[u8], name: &[u8]) -> Rel {
    if dir.is_empty() || name.is_empty() {
        [dir, name].concat()
    } else {
        [dir, b"/", name].concat()
    }
}

/// `root` and `path` joined, with no slash left at the end: one would make `lstat` follow a link.
pub fn under(root: &Path, path: &[u8]) -> PathBuf {
    if path.is_empty() { root.to_owned() } else { root.join(os(path)) }
}

/// The folder and the name.
pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    match path.iter().rposition(|&byte| byte == b'/') {
        Some(slash) => (&path[..slash], &path[slash + 1..]),
        None => (b"", path),
    }
}

/// The folders above `path`, from the nearest to the root.
pub fn parents(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| split(path).0)).skip(1)
}

/// What is left of `path` if it is `dir` or lies in it.
pub fn within<'a>(path: &'a [u8], dir: &[u8]) -> Option<&'a [u8]> {
    match path.strip_prefix(dir)? {
        rest if dir.is_empty() || rest.is_empty() => Some(rest),
        rest => rest.strip_prefix(b"/"),
    }
}

/// The records of git's `-z` output.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// A short, stable file name for `key`.
pub fn digest(key: &[u8]) -> String {
    format!("{:.16}", kapell_engine::Hash::of(key))
}
