//! What a keeper does on Linux before its first step, and how it starts steps under Landlock.
//!
//! Landlock rules the opening of files. It cannot see `chmod` or `utime`, and it judges a
//! connection by port alone, so a seccomp filter hands those calls to the keeper (`broker.rs`).
#![allow(unsafe_code)]

mod broker;
mod caller;
mod rules;
mod seccomp;
mod sockets;

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::event::PollFlags;
use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_name, set_no_new_privs};

use crate::Confinement;
use crate::view::Access;
use crate::wire::{self, Setup};
use broker::Broker;
use seccomp::Filter;

/// 0 or less where there is no Landlock.
pub fn landlock_version() -> i64 {
    // SAFETY: with this flag the call reads no memory and only reports the version.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) }
}

pub fn prepare(setup: &Setup, reachable: &[SocketAddr]) -> io::Result<Option<Cell>> {
    set_child_subreaper(Some(getpid()))?;
    // Under another name, `killall -9 kapell` leaves the keepers to do their work.
    set_name(c"step-keeper")?;
    if setup.confinement == Confinement::None {
        return Ok(None);
    }
    set_no_new_privs(true)?;
    if setup.confinement == Confinement::Bubblewrap {
        // Steps share the keeper's namespaces and user. This keeps them out of its memory and files.
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        Filter::common().install()?;
        return Ok(None);
    }
    let mut view = setup.view.clone();
    view.set(Access::Read, ["/proc"]);
    view.set(Access::Write, ["/dev/shm"]);
    let ruleset = rules::build(&view).map_err(io::Error::other)?;
    // Root's steps, and what the keeper does for them, get no more than an owner's rights.
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    let broker = Broker::new(view, setup.open_network, reachable);
    Ok(Some(Cell {
        ruleset,
        filter: Filter::for_landlock(setup.open_network),
        broker,
        calls: None,
    }))
}

/// Each step enters the ruleset by itself. The keeper stays outside, beyond the step's signals.
pub struct Cell {
    ruleset: OwnedFd,
    filter: Filter,
    broker: Broker,
    calls: Option<OwnedFd>,
}

impl Cell {
    pub fn spawn(&mut self, mut command: Command) -> io::Result<i32> {
        let (ours, theirs) = UnixStream::pair()?;
        let (ruleset, filter) = (self.ruleset.as_raw_fd(), self.filter.clone());
        // SAFETY: a keeper has one thread, so its forked copy may allocate. `ruleset` is open.
        unsafe {
            command.pre_exec(move || {
                if libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0u32) != 0 {
                    return Err(io::Error::last_os_error());
                }
                wire::send(&theirs, &(), &[filter.install_with_listener()?.as_fd()])
            });
        }
        let pid = command.spawn()?.id().cast_signed();
        drop(command);
        // Without a listener the brokered calls fail, which is safe. The step must be reported.
        self.calls = wire::receive::<()>(&ours).ok().and_then(|((), mut files)| files.pop());
        self.broker.forget_servers();
        Ok(pid)
    }

    /// Readable when the step waits for the broker.
    pub fn calls(&self) -> Option<&OwnedFd> {
        self.calls.as_ref()
    }

    pub fn attend(&mut self, ready: PollFlags) {
        match &self.calls {
            Some(calls) if ready.contains(PollFlags::IN) => self.broker.answer(calls),
            _ if ready.is_empty() => {}
            _ => self.calls = None,
        }
    }
}
