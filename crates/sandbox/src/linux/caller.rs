//! The thread whose system call the broker is answering: its memory, files and folder.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

pub struct Caller<'a> {
    proc: PathBuf,
    calls: &'a OwnedFd,
    call_id: u64,
}

impl<'a> Caller<'a> {
    pub fn new(calls: &'a OwnedFd, call: &libc::seccomp_notif) -> Self {
        Self { proc: format!("/proc/{}", call.pid).into(), calls, call_id: call.id }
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

    /// The caller's own open socket. `None` where the call for that is barred, as in Docker.
    pub fn socket(&self, number: i32) -> io::Result<Option<OwnedFd>> {
        let process = Pid::from_raw(self.field("status", "Tgid:", 10)?.cast_signed());
        let process = pidfd_open(process.ok_or(Errno::SRCH)?, PidfdFlags::empty());
        match process.and_then(|it| pidfd_getfd(it, number, PidfdGetfdFlags::empty())) {
            Err(Errno::PERM | Errno::NOSYS) => Ok(None),
            socket => Ok(Some(socket?)),
        }
    }

    pub fn socket_inode(&self, number: i32) -> io::Result<u64> {
        let about = self.proc.join(format!("fd/{number}")).metadata()?;
        if about.file_type().is_socket() { Ok(about.ino()) } else { Err(Errno::NOTSOCK.into()) }
    }

    /// Puts `file` in place of the caller's descriptor, and keeps that descriptor's flags.
    pub fn replace(&self, number: i32, file: &OwnedFd) -> io::Result<()> {
        let flags = self.field(&format!("fdinfo/{number}"), "flags:", 8)?;
        rustix::io::ioctl_fionbio(file, flags & OFlags::NONBLOCK.bits() != 0)?;
        let request = libc::seccomp_notif_addfd {
            id: self.call_id,
            flags: libc::SECCOMP_ADDFD_FLAG_SETFD as u32,
            srcfd: file.as_raw_fd().cast_unsigned(),
            newfd: number.cast_unsigned(),
            newfd_flags: flags & OFlags::CLOEXEC.bits(),
        };
        // SAFETY: this request reads a structure of that type.
        let result = unsafe {
            libc::ioctl(self.calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request)
        };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// The number after `label` in one of the caller's files in `/proc`.
    fn field(&self, file: &str, label: &str, radix: u32) -> io::Result<u32> {
        let bytes = fs::read(self.proc.join(file))?;
        let number = String::from_utf8_lossy(&bytes)
            .lines()
            .find_map(|line| u32::from_str_radix(line.strip_prefix(label)?.trim(), radix).ok());
        Ok(number.ok_or(Errno::SRCH)?)
    }
}

pub fn until_nul(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes.split(|byte| *byte == 0).next().unwrap_or_default()))
}

/// A name that leads to this very file, whatever is renamed meanwhile.
pub fn name_of(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
