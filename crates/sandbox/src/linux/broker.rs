//! Carries out, for a step, the calls that Landlock cannot judge.
//!
//! The step could change a path or address after it was checked. So the broker copies the
//! arguments, checks its copy, and makes the call itself on what it checked.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};

use libc::AT_SYMLINK_NOFOLLOW;
use rustix::fs::{AtFlags, Mode, Timespec, Timestamps};
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};

use super::caller::{Caller, name_of};
use super::seccomp::SYS_FCHMODAT2;
use super::sockets::Servers;
use crate::view::{Access, View};

pub struct Broker {
    view: View,
    servers: Servers,
}

pub enum Outcome {
    Done,
    /// The kernel makes the call as the step asked.
    Proceed,
}

impl Broker {
    pub fn new(view: View, open_network: bool, reachable: &[SocketAddr]) -> Self {
        Self { view, servers: Servers::new(open_network, reachable) }
    }

    pub fn forget_servers(&mut self) {
        self.servers.forget();
    }

    /// Answers one call. Either request fails if the caller has died, and then nobody waits.
    pub fn answer(&mut self, calls: &OwnedFd) {
        // SAFETY: the structure is all integers, and the kernel wants it zeroed.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request fills a structure of that type.
        if unsafe { libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) }
            != 0
        {
            return;
        }
        let mut reply = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match self.carry_out(&Caller::new(calls, &call), call.data.nr.into(), call.data.args) {
            Ok(Outcome::Done) => {}
            Ok(Outcome::Proceed) => reply.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Err(error) => reply.error = -error.raw_os_error().unwrap_or(libc::EPERM),
        }
        // SAFETY: this request reads a structure of that type.
        unsafe { libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut reply) };
    }

    fn carry_out(&mut self, caller: &Caller, call: i64, args: [u64; 6]) -> io::Result<Outcome> {
        let [a, b, c, d, ..] = args;
        let target = |folder: i32, path: u64, flags: u64| {
            let follow = flags & AT_SYMLINK_NOFOLLOW as u64 == 0;
            writable(&self.view, caller.open(folder, &caller.path(path)?, follow)?)
        };
        let chmod = |file: OwnedFd, mode: u64| {
            rustix::fs::chmod(name_of(&file), Mode::from_bits_truncate(mode as u32))
        };
        match call {
            libc::SYS_connect => return self.servers.connect(caller, &self.view, a as i32, b, c),
            libc::SYS_listen => return self.servers.listen(caller, a as i32, b as i32),
            libc::SYS_fchmod => chmod(target(a as i32, 0, 0)?, b)?,
            libc::SYS_fchmodat => chmod(target(a as i32, b, 0)?, c)?,
            SYS_FCHMODAT2 => chmod(target(a as i32, b, d)?, c)?,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => chmod(target(libc::AT_FDCWD, a, 0)?, b)?,
            libc::SYS_utimensat => {
                let file = target(a as i32, b, d)?;
                rustix::fs::utimensat(file, "", &times(caller, c)?, AtFlags::EMPTY_PATH)?;
            }
            libc::SYS_fchownat => keep_owner(c, d)?,
            // The other forms of `chown`.
            _ => keep_owner(b, c)?,
        }
        Ok(Outcome::Done)
    }
}

/// Passes `file` on if it lies where the step may write.
pub fn writable(view: &View, file: OwnedFd) -> io::Result<OwnedFd> {
    match view.access(&std::fs::read_link(name_of(&file))?) {
        Access::Write => Ok(file),
        Access::Read | Access::Hidden => Err(Errno::ACCESS.into()),
    }
}

/// A step's files are the user's already, so asking for that owner needs nothing done.
fn keep_owner(user: u64, group: u64) -> io::Result<()> {
    let same = |asked: u64, own: u32| [own, u32::MAX].contains(&(asked as u32));
    let kept = same(user, geteuid().as_raw()) && same(group, getegid().as_raw());
    if kept { Ok(()) } else { Err(Errno::PERM.into()) }
}

fn times(caller: &Caller, address: u64) -> io::Result<Timestamps> {
    let mut numbers = [0, libc::UTIME_NOW, 0, libc::UTIME_NOW];
    if address != 0 {
        let bytes = caller.bytes(address, size_of_val(&numbers))?;
        let words = <[[u8; 8]; 4]>::try_from(bytes.as_chunks().0).map_err(|_| Errno::FAULT)?;
        numbers = words.map(i64::from_ne_bytes);
    }
    let at = |index: usize| Timespec { tv_sec: numbers[index], tv_nsec: numbers[index + 1] };
    Ok(Timestamps { last_access: at(0), last_modification: at(2) })
}
