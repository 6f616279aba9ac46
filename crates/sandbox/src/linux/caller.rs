//! The thread whose system call the broker is answering: its memory, files and folder.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

pub struct Caller {
    proc: PathBuf,
}

impl Caller {
    pub fn new(thread: u32) -> Self {
        Self { proc: format!("/proc/{thread}").into() }
    }

    /// Up to `length` bytes: fewer where its memory ends.
    pub fn bytes(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let count = File::open(self.proc.join("mem"))?.read_at(&mut bytes, address)?;
        bytes.truncate(count);
        Ok(bytes)
    }

    /// The path at `address`. A null pointer gives an empty one.
    pub fn path(&self, address: u64) -> io::Result<PathBuf> {
        if address == 0 {
            return Ok(PathBuf::new());
        }
        Ok(until_nul(&self.bytes(address, libc::PATH_MAX as usize)?).to_owned())
    }

    /// Opens what the caller means by `path` from `folder`, or `folder` itself for an empty path.
    pub fn open(&self, folder: i32, path: &Path, follow: bool) -> io::Result<OwnedFd> {
        let from = match folder {
            libc::AT_FDCWD => self.proc.join("cwd"),
            number => self.proc.join(format!("fd/{number}")),
        };
        let empty = path.as_os_str().is_empty();
        let whole = match path.strip_prefix("/proc/self") {
            Ok(rest) => self.proc.join(rest),
            Err(_) if empty => from,
            Err(_) => from.join(path),
        };
        let last_link = if follow || empty { OFlags::empty() } else { OFlags::NOFOLLOW };
        Ok(rustix::fs::open(whole, OFlags::PATH | OFlags::CLOEXEC | last_link, Mode::empty())?)
    }

    /// The caller's own open socket, not a new one.
    pub fn socket(&self, number: i32) -> io::Result<OwnedFd> {
        let status = fs::read(self.proc.join("status"))?;
        let process = String::from_utf8_lossy(&status)
            .lines()
            .find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?))
            .ok_or(Errno::SRCH)?;
        let process = pidfd_open(process, PidfdFlags::empty())?;
        Ok(pidfd_getfd(process, number, PidfdGetfdFlags::empty())?)
    }
}

pub fn until_nul(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes.split(|byte| *byte == 0).next().unwrap_or_default()))
}

/// A name that leads to this very file, whatever is renamed meanwhile.
pub fn name_of(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
