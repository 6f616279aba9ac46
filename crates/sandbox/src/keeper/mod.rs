//! The keeper's side: start a step, wait, kill what is left, report.

mod scratch;
mod tree;

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::Pid;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::policy::is_program;
use crate::view::Access;
use crate::wire::{self, Ended, KEEPER_ARGUMENT, Setup, Start, Started};
use crate::{Confinement, seatbelt};
use scratch::Scratch;

/// Call this first in `main`. It returns at once, unless this process was started as a keeper.
pub fn keeper_main() {
    if std::env::args_os().nth(1).is_none_or(|argument| argument != KEEPER_ARGUMENT) {
        return;
    }
    if let Err(error) = serve() {
        // The launcher reads this only if the setup fails.
        let _ = writeln!(io::stderr(), "{error}");
        std::process::exit(1);
    }
    std::process::exit(0);
}

struct Keeper {
    socket: UnixStream,
    /// Readable after a signal.
    signals: UnixStream,
    setup: Setup,
    scratch: Scratch,
    /// The proxy and the allowed local servers.
    reachable: Vec<SocketAddr>,
    #[cfg(target_os = "linux")]
    cell: Option<crate::linux::Cell>,
}

fn serve() -> io::Result<()> {
    close_inherited_files()?;
    // With its own session it is beyond signals to kapell's group, and steps have no terminal.
    // Bubblewrap has already done this.
    let _ = rustix::process::setsid();
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (signals, on_signal) = UnixStream::pair()?;
    // Only the socket ends a keeper. Handlers, unlike ignored signals, are not inherited.
    for signal in [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::low_level::pipe::register(signal, on_signal.try_clone()?)?;
    }

    let (mut setup, _lock): (Setup, _) = wire::receive(&socket)?;
    let scratch = Scratch::new(setup.confinement)?;
    setup.env.extend(scratch.variables());
    setup.view.set(Access::Write, [scratch.path()]);
    let listener =
        setup.proxied.then(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).transpose()?;
    let proxy = listener.as_ref().map(TcpListener::local_addr).transpose()?;
    let reachable: Vec<_> = proxy.iter().chain(&setup.local_servers).copied().collect();
    let mut keeper = Keeper {
        #[cfg(target_os = "linux")]
        cell: crate::linux::prepare(&setup, &reachable)?,
        reachable,
        socket,
        signals,
        setup,
        scratch,
    };
    wire::send(&keeper.socket, &(), listener.as_ref().map(AsFd::as_fd).as_slice())?;
    drop(listener);
    for server in &keeper.setup.local_servers {
        // A port below 1024, or IPv6 where it is off, is left to the proxy.
        let is_apart = keeper.setup.confinement == Confinement::Bubblewrap;
        let stand_in = is_apart.then(|| TcpListener::bind(server).ok()).flatten();
        wire::send(&keeper.socket, &(), stand_in.as_ref().map(AsFd::as_fd).as_slice())?;
    }
    while keeper.run_step()? {}
    Ok(())
}

/// Whatever started kapell may have left files open, and a step must not get them.
#[allow(unsafe_code)]
fn close_inherited_files() -> io::Result<()> {
    let names = std::fs::read_dir("/dev/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<i32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for number in open.into_iter().filter(|number| *number > 2) {
        // SAFETY: the process has just begun, so nothing in it owns a descriptor above 2.
        unsafe { libc::close(number) };
    }
    Ok(())
}

impl Keeper {
    /// Tells whether to wait for another.
    fn run_step(&mut self) -> io::Result<bool> {
        let (start, streams) = match wire::receive::<Start>(&self.socket) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
            other => other?,
        };
        let started = self.start(start, streams).unwrap_or_else(|error| {
            Started::Failed(match error.kind() {
                io::ErrorKind::ArgumentListTooLong => {
                    "its arguments and environment are too large: pass large values on stdin".into()
                }
                io::ErrorKind::NotFound => "the interpreter that it names is missing".into(),
                _ => error.to_string(),
            })
        });
        // No `?` from here until the tree is dead.
        let told = wire::send(&self.socket, &started, &[]);
        let Started::Running { pid } = started else { return Ok(false) };
        let step = Pid::from_raw(pid).expect("a started process has an id");
        let status = told.and_then(|()| self.watch(step)).unwrap_or(None);
        tree::kill(step);

        let reusable = status.is_some() && !self.setup.proxied && self.scratch.is_untouched();
        wire::send(&self.socket, &Ended { status, reusable }, &[])?;
        Ok(reusable)
    }

    fn start(&mut self, start: Start, streams: Vec<OwnedFd>) -> io::Result<Started> {
        let [stdin, stdout, stderr] = <[OwnedFd; 3]>::try_from(streams)
            .map_err(|_| io::Error::other("too many open files"))?;
        if !start.cwd.is_dir() {
            return Ok(Started::MissingFolder);
        }
        let Some(program) = self.find(&start) else { return Ok(Started::MissingProgram) };
        let mut command = Command::new(&program);
        if self.setup.confinement == Confinement::Seatbelt {
            let Setup { view, open_network, .. } = &self.setup;
            command = Command::new(seatbelt::PROGRAM);
            let ports: Vec<u16> = self.reachable.iter().map(SocketAddr::port).collect();
            command.arg("-p").arg(seatbelt::profile(view, *open_network, &ports));
            command.arg(program);
        }
        command.args(start.args).current_dir(start.cwd).process_group(0);
        command.env_clear().envs(&self.setup.env).envs(start.env).envs(tree::mark());
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        #[cfg(target_os = "linux")]
        if let Some(cell) = &mut self.cell {
            return Ok(Started::Running { pid: cell.spawn(command)? });
        }
        Ok(Started::Running { pid: command.spawn()?.id().cast_signed() })
    }

    /// Given a whole path, the standard library uses `posix_spawn`, which is faster than `fork`.
    fn find(&self, start: &Start) -> Option<PathBuf> {
        let outside_sandbox =
            matches!(self.setup.confinement, Confinement::Landlock | Confinement::Seatbelt);
        let visible = |file: &PathBuf| {
            !outside_sandbox
                || file
                    .canonicalize()
                    .is_ok_and(|real| self.setup.view.access(&real) >= Access::Read)
        };
        if start.program.contains('/') {
            return Some(start.cwd.join(&start.program))
                .filter(|file| file.exists() && visible(file));
        }
        let own = start.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, value)| value);
        let folders = own.or(self.setup.env.get("PATH"))?.split(':');
        let mut files = folders.map(|folder| start.cwd.join(folder).join(&start.program));
        files.find(|file| is_program(file) && visible(file))
    }

    /// The step's status, or `None` as soon as the launcher hangs up or dies.
    fn watch(&mut self, step: Pid) -> io::Result<Option<i32>> {
        loop {
            let mut watched = vec![
                PollFd::new(&self.socket, PollFlags::IN),
                PollFd::new(&self.signals, PollFlags::IN),
            ];
            #[cfg(target_os = "linux")]
            if let Some(calls) = self.cell.as_ref().and_then(|cell| cell.calls()) {
                watched.push(PollFd::new(calls, PollFlags::IN));
            }
            retry_on_intr(|| poll(&mut watched, None))?;
            let ready: Vec<PollFlags> = watched.iter().map(PollFd::revents).collect();
            if !ready[1].is_empty() {
                let _ = self.signals.read(&mut [0; 64])?;
                if let Some(status) = tree::reap(step) {
                    return Ok(Some(status));
                }
            }
            if !ready[0].is_empty() {
                return Ok(None);
            }
            #[cfg(target_os = "linux")]
            if let (Some(cell), Some(ready)) = (&mut self.cell, ready.get(2)) {
                cell.attend(*ready);
            }
        }
    }
}
