//! A running step.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Arc, Weak};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{ioctl_fionbio, retry_on_intr};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::launcher::{Keeper, Pool};
use crate::proxy::Proxy;
use crate::wire::{self, Ended};
use crate::{Cancel, Confinement, Error};

/// Dropping it kills the step's tree and waits until that is dead.
pub struct Child {
    pub stdin: Option<PipeWriter>,
    pub stdout: Option<PipeReader>,
    pub stderr: Option<PipeReader>,
    keeper: Option<Keeper>,
    pid: i32,
    proxy: Option<Proxy>,
    cancel: Cancel,
    pool: Weak<Pool>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exit {
    /// As a shell gives it: 128 plus the signal's number, if a signal ended the step.
    pub code: i32,
    pub signal: Option<i32>,
    pub cancelled: bool,
    /// The addresses that the proxy refused.
    pub denied: Vec<String>,
}

#[derive(Debug)]
pub struct Output {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Child {
    pub(crate) fn new(
        keeper: Keeper,
        pid: i32,
        (stdin, stdout, stderr): (PipeWriter, PipeReader, PipeReader),
        proxy: Option<Proxy>,
        cancel: &Cancel,
        pool: &Arc<Pool>,
    ) -> Self {
        if !cancel.watch(&keeper.socket) {
            keeper.stop();
        }
        let (stdin, stdout, stderr) = (Some(stdin), Some(stdout), Some(stderr));
        let (cancel, pool) = (cancel.clone(), Arc::downgrade(pool));
        Self { stdin, stdout, stderr, keeper: Some(keeper), pid, proxy, cancel, pool }
    }

    /// Closes standard input, and waits until the step and all of its descendants are dead.
    pub fn wait(mut self) -> Result<Exit, Error> {
        self.stdin = None;
        let keeper = self.keeper.take().expect("only `wait` takes the keeper");
        let ended = wire::receive::<Ended>(&keeper.socket);
        let untouched = self.cancel.release(&keeper.socket);
        // Someone killed the keeper. Under bubblewrap the kernel has ended the tree, and the id
        // is one of another namespace.
        if ended.is_err()
            && keeper.shape.confinement != Confinement::Bubblewrap
            && let Some(group) = Pid::from_raw(self.pid)
        {
            let _ = kill_process_group(group, Signal::KILL);
        }
        let (ended, _) = ended?;
        if ended.reusable
            && untouched
            && let Some(pool) = self.pool.upgrade()
        {
            pool.put(keeper);
        }
        let status = ExitStatus::from_raw(ended.status.unwrap_or(libc::SIGKILL));
        Ok(Exit {
            code: status.code().unwrap_or(128 + status.signal().unwrap_or(0)),
            signal: status.signal(),
            cancelled: ended.status.is_none(),
            denied: self.proxy.as_ref().map(Proxy::denied).unwrap_or_default(),
        })
    }

    /// Feeds it `input`, and waits for its end. If that takes over a second or is forced, `watch`
    /// is shown each stream's new lines, every second.
    pub fn watched_output(
        mut self,
        mut input: &[u8],
        limit: usize,
        watch: &mut dyn FnMut(&[u8]),
    ) -> Result<Output, Error> {
        const PACE: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };
        let (mut shown, mut looked) = ([0, 0], Instant::now());
        let mut show = |text: &[u8], from: &mut usize| {
            if text.len() > *from {
                watch(&text[std::mem::replace(from, text.len())..]);
            }
        };
        let mut stdin = self.stdin.take().filter(|_| !input.is_empty());
        let mut pipes = [self.stdout.take(), self.stderr.take()];
        let mut texts = [Vec::new(), Vec::new()];
        for pipe in pipes.iter().flatten().map(AsFd::as_fd).chain(stdin.iter().map(AsFd::as_fd)) {
            ioctl_fionbio(pipe, true).map_err(io::Error::from)?;
        }
        let keeper = &self.keeper.as_ref().expect("only `wait` takes the keeper").socket;
        let mut ended = false;
        while !ended {
            let mut watched = vec![PollFd::new(keeper, PollFlags::IN)];
            watched.extend(pipes.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
            watched.extend(stdin.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT)));
            retry_on_intr(|| poll(&mut watched, Some(&PACE))).map_err(io::Error::from)?;
            // Once the tree is dead, all that it wrote is in the pipes: one more pass gets it.
            ended = !watched[0].revents().is_empty();

            match stdin.as_mut().map(|pipe| pipe.write(input)) {
                Some(Ok(count)) if count < input.len() => input = &input[count..],
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
                // All is written, or the step has no wish to read it.
                _ => stdin = None,
            }
            for (slot, at) in pipes.iter_mut().zip(0..) {
                let room = limit.saturating_sub(texts[0].len() + texts[1].len()) as u64;
                let Some(pipe) = slot else { continue };
                match pipe.take(room.saturating_add(1)).read_to_end(&mut texts[at]) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    _ => *slot = None,
                }
            }
            if texts[0].len() + texts[1].len() > limit {
                return Err(Error::TooMuchOutput { limit });
            }
            if looked.elapsed().as_secs() > 0 {
                looked = Instant::now();
                for (text, from) in texts.iter().zip(&mut shown) {
                    let end = text[*from..].iter().rposition(|byte| *byte == b'\n');
                    show(&text[..end.map_or(0, |end| *from + end + 1)], from);
                }
            }
        }
        let exit = self.wait()?;
        if exit.cancelled || shown != [0, 0] {
            texts.iter().zip(&mut shown).for_each(|(text, from)| show(text, from));
        }
        let [stdout, stderr] = texts;
        Ok(Output { exit, stdout, stderr })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some(keeper) = &self.keeper {
            self.cancel.release(&keeper.socket);
        }
    }
}
