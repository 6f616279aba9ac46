//! Making a commit with one `git fast-import`. kapell reads the files itself and hands over their
//! bytes, so git never looks at a work folder's attributes, links or nested repositories.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::disk;
use super::error::{At, Error, Result};
use super::git::{self, Running};
use super::paths;
use super::store::Store;

const BRANCH: &str = "refs/import";

pub struct Import<'a> {
    store: &'a Store,
    git: Running,
    buffer: Vec<u8>,
}

pub struct Imported {
    pub commit: String,
    pub tree: String,
}

impl<'a> Import<'a> {
    /// Starts from the files of `parent`.
    pub fn on(store: &'a Store, parent: &str, message: &str) -> Result<Self> {
        Self::start(store, message, &format!("from {parent}\n"))
    }

    /// Starts from `tree`, or from nothing. The files of `parent` need not be in the store.
    pub fn after(
        store: &'a Store,
        parent: Option<&str>,
        tree: Option<&str>,
        message: &str,
    ) -> Result<Self> {
        let parent = parent.map(|parent| format!("merge {parent}\n")).unwrap_or_default();
        let tree = tree.map(|tree| format!("M 040000 {tree} \"\"\n")).unwrap_or_default();
        Self::start(store, message, &(parent + &tree))
    }

    fn start(store: &'a Store, message: &str, opening: &str) -> Result<Self> {
        let args = ["fast-import", "--quiet", "--done", "--depth=0", "--date-format=now"];
        let mut import = Self { store, git: store.call(&args).start()?, buffer: vec![0; 1 << 16] };
        // Git names a pack by its content, and fails if two imports make the same one at once.
        let writer = (std::process::id(), std::thread::current().id(), jiff::Timestamp::now());
        import.say("blob\n");
        import.data(format!("{writer:?}").as_bytes());
        import.say(&format!("commit {BRANCH}\nmark :1\ncommitter kapell <kapell@localhost> now\n"));
        import.data(format!("{message}\n").as_bytes());
        import.say(opening);
        Ok(import)
    }

    fn say(&mut self, text: &str) {
        self.git.write(text.as_bytes());
    }

    fn data(&mut self, content: &[u8]) {
        self.say(&format!("data {}\n", content.len()));
        self.git.write(content);
        self.say("\n");
    }

    fn command(&mut self, command: &str, path: &[u8]) {
        let mut line = format!("{command} \"").into_bytes();
        for &byte in path {
            match byte {
                b'"' | b'\\' | b'\n' => line.extend(format!("\\{byte:03o}").bytes()),
                _ => line.push(byte),
            }
        }
        line.extend(b"\"\n");
        self.git.write(&line);
    }

    pub fn remove(&mut self, path: &[u8]) {
        self.command("D", path);
    }

    pub fn add(&mut self, path: &[u8], mode: &str, content: &[u8]) {
        self.command(&format!("M {mode} inline"), path);
        self.data(content);
    }

    /// Takes `path` as it is under `root`, where no folder above it may be a link. Anything but a
    /// file or a link counts as absent.
    pub fn take(&mut self, root: &Path, path: &[u8]) -> Result<()> {
        let file = root.join(paths::os(path));
        match disk::if_present(fs::symlink_metadata(&file)).at(&file)? {
            Some(found) if found.is_symlink() => {
                self.add(path, git::LINK, paths::bytes(&fs::read_link(&file).at(&file)?));
            }
            Some(found) if found.is_file() => {
                let is_program = found.permissions().mode() & 0o100 != 0;
                let mode = if is_program { git::PROGRAM } else { git::FILE };
                self.copy(path, mode, &file, found.len())?;
            }
            _ => self.remove(path),
        }
        Ok(())
    }

    pub fn copy(&mut self, path: &[u8], mode: &str, file: &Path, size: u64) -> Result<()> {
        let mut content = disk::open_plain(file).at(file)?.take(size);
        self.command(&format!("M {mode} inline"), path);
        self.say(&format!("data {size}\n"));
        while content.limit() > 0 {
            match content.read(&mut self.buffer).at(file)? {
                0 => return Err(Error::Unsteady { path: file.to_owned() }),
                count => self.git.write(&self.buffer[..count]),
            }
        }
        self.say("\n");
        Ok(())
    }

    /// The commit is then on the disk, but on no ref.
    pub fn finish(mut self) -> Result<Imported> {
        self.say(&format!("\nget-mark :1\nls :1 \"\"\nreset {BRANCH}\n\ndone\n"));
        let said = paths::text(&self.git.finish()?);
        let [commit, _, _, tree] = *said.split_whitespace().collect::<Vec<_>>() else {
            let (command, dir) = ("fast-import".to_owned(), self.store.dir.clone());
            return Err(Error::Git { command, dir, message: format!("it answered {said:?}") });
        };
        self.store.fold_packs()?;
        Ok(Imported { commit: commit.to_owned(), tree: tree.to_owned() })
    }
}
