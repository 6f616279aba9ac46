//! What a launcher and a keeper say to each other: a length, JSON, and open files beside them.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Confinement;
use crate::view::View;

/// The only argument of a process that is to be a keeper.
pub const KEEPER_ARGUMENT: &str = "--step-keeper";

/// Sent once, with the lock to hold. The keeper answers with `()` and the proxy's listener, which
/// it must make itself because it may be in another network namespace. For each local server it
/// then sends `()` again, with a listener in its place if it is in such a namespace.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub confinement: Confinement,
    pub view: View,
    pub open_network: bool,
    pub proxied: bool,
    /// The user's servers on this machine that steps may reach.
    pub local_servers: Vec<SocketAddr>,
    pub env: BTreeMap<String, String>,
}

/// Sent with the step's three streams. The keeper answers with `Started`, then `Ended`.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub program: String,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub env: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
pub enum Started {
    Running { pid: i32 },
    MissingProgram,
    MissingFolder,
    Failed(String),
}

/// The whole tree is dead by the time this is sent.
#[derive(Serialize, Deserialize)]
pub struct Ended {
    /// As `wait` gave it. Absent if the step was stopped.
    pub status: Option<i32>,
    pub reusable: bool,
}

pub fn send(mut to: &UnixStream, message: &impl Serialize, files: &[BorrowedFd]) -> io::Result<()> {
    let mut bytes = vec![0; 8];
    serde_json::to_writer(&mut bytes, message)?;
    let length = (bytes.len() - 8) as u64;
    bytes[..8].copy_from_slice(&length.to_le_bytes());
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut beside = SendAncillaryBuffer::new(&mut space);
    if !files.is_empty() {
        beside.push(SendAncillaryMessage::ScmRights(files));
    }
    let slices = [IoSlice::new(&bytes)];
    let sent = retry_on_intr(|| sendmsg(to, &slices, &mut beside, SendFlags::empty()))?;
    to.write_all(&bytes[sent..])
}

pub fn receive<T: DeserializeOwned>(mut from: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; 8];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut beside = RecvAncillaryBuffer::new(&mut space);
    let got = retry_on_intr(|| {
        recvmsg(from, &mut [IoSliceMut::new(&mut length)], &mut beside, RecvFlags::empty())
    })?;
    let mut files = Vec::new();
    for message in beside.drain() {
        if let RecvAncillaryMessage::ScmRights(sent) = message {
            files.extend(sent);
        }
    }
    for file in &files {
        fcntl_setfd(file, FdFlags::CLOEXEC)?;
    }
    from.read_exact(&mut length[got.bytes..])?;
    let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
    from.read_exact(&mut bytes)?;
    Ok((serde_json::from_slice(&bytes)?, files))
}
