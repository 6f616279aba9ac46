//! Replacing a file in one move: a reader sees the old content or the new, and never a part.
//!
//! Missing folders are made. A link in the file's place is replaced, and not followed.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

const PRIVATE: u32 = 0o600;
/// Less the umask, as any program would create it.
const ORDINARY: u32 = 0o666;

/// For a file of kapell's own that a power cut may take.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    staged(path, content, PRIVATE)?.persist(path)?;
    Ok(())
}

/// For a file of kapell's own that must be on the disk before this returns.
pub fn replace_durably(path: &Path, content: &[u8]) -> io::Result<()> {
    settle(staged(path, content, PRIVATE)?, path)
}

/// For a file that people and other programs use too. It is durable, and keeps its mode.
pub fn replace_users(path: &Path, content: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    let file = staged(path, content, if old.is_some() { PRIVATE } else { ORDINARY })?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    settle(file, path)
}

fn staged(path: &Path, content: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let (folder, mode) = (folder_of(path), Permissions::from_mode(mode));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    file.write_all(content)?;
    Ok(file)
}

fn settle(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder_of(path))?.sync_all()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_users_file_keeps_its_mode_and_nothing_is_left_beside_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/file");
        let mode = || path.metadata().unwrap().permissions().mode() & 0o777;
        replace(&path, b"one").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o751)).unwrap();
        replace_users(&path, b"two").unwrap();
        assert_eq!((mode(), fs::read(&path).unwrap()), (0o751, b"two".to_vec()));
        replace_durably(&path, b"three").unwrap();
        assert_eq!(mode(), PRIVATE);
        assert_eq!(fs::read_dir(folder.path().join("new")).unwrap().count(), 1);
    }

    #[test]
    fn a_bare_name_lies_in_the_current_folder() {
        assert_eq!(folder_of(Path::new("session.json")), Path::new("."));
    }
}
