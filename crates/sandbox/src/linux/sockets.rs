//! The broker's rule for sockets: a step reaches the proxy, allowed local servers, and its own.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::sockopt::{Timeout, set_socket_timeout, socket_timeout};
use rustix::net::{SocketAddrUnix, SocketType, addr::SocketAddrArg, getsockname};

use super::broker::{Outcome, writable};
use super::caller::{Caller, name_of, until_nul};
use crate::view::View;

pub struct Servers {
    open_network: bool,
    reachable: Vec<SocketAddr>,
    /// The inode of each socket that the step has listened on.
    listeners: Vec<String>,
    abstract_names: Vec<Vec<u8>>,
}

impl Servers {
    pub fn new(open_network: bool, reachable: &[SocketAddr]) -> Self {
        Self {
            open_network,
            reachable: reachable.to_vec(),
            listeners: Vec::new(),
            abstract_names: Vec::new(),
        }
    }

    pub fn forget(&mut self) {
        *self = Self::new(self.open_network, &self.reachable);
    }

    pub fn listen(&mut self, caller: &Caller, number: i32, backlog: i32) -> io::Result<Outcome> {
        self.listeners.push(caller.socket_inode(number)?.to_string());
        let Some(socket) = caller.socket(number)? else { return Ok(Outcome::Proceed) };
        match SocketAddrUnix::try_from(getsockname(&socket)?) {
            Ok(address) => self.abstract_names.extend(address.abstract_name().map(Vec::from)),
            Err(_) if self.open_network => {}
            Err(_) => keep_to_loopback(&socket)?,
        }
        rustix::net::listen(&socket, backlog)?;
        Ok(Outcome::Done)
    }

    pub fn connect(
        &self,
        caller: &Caller,
        view: &View,
        socket: i32,
        address: u64,
        length: u64,
    ) -> io::Result<Outcome> {
        let bytes = caller.bytes(address, (length as u32).min(128) as usize)?;
        let (family, rest) = bytes.split_first_chunk().ok_or(Errno::INVAL)?;
        match (i32::from(u16::from_ne_bytes(*family)), rest) {
            (libc::AF_UNIX, [0, name @ ..]) if self.abstract_names.iter().any(|it| it == name) => {
                connect(caller, socket, &SocketAddrUnix::new_abstract_name(name)?)
            }
            (libc::AF_UNIX, [] | [0, ..]) => Err(Errno::CONNREFUSED.into()),
            (libc::AF_UNIX, path) => {
                let file = writable(view, caller.open(libc::AT_FDCWD, until_nul(path), true)?)?;
                connect(caller, socket, &SocketAddrUnix::new(name_of(&file))?)
            }
            _ if self.open_network => Ok(Outcome::Proceed),
            (family, rest) => {
                let address = internet_address(family, rest).ok_or(Errno::AFNOSUPPORT)?;
                self.check(address.ip().to_canonical(), address.port())?;
                connect(caller, socket, &address)
            }
        }
    }

    /// The errors are those of an empty network, so a test that waits for its server keeps trying.
    fn check(&self, ip: IpAddr, port: u16) -> Result<(), Errno> {
        if !ip.is_loopback() && !ip.is_unspecified() {
            return Err(Errno::NETUNREACH);
        }
        if self.reachable.contains(&(ip, port).into()) {
            return Ok(());
        }
        // The port is the step's own if every socket that listens on it is.
        let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
        let rows = tables.iter().flatten().flat_map(|table| table.lines());
        let (port, listening) = (format!(":{port:04X}"), "0A");
        let own: Vec<bool> = (rows.map(|row| row.split_whitespace().collect::<Vec<_>>()))
            .filter(|row| row.len() > 9 && row[1].ends_with(&port) && row[3] == listening)
            .map(|row| self.listeners.iter().any(|inode| inode == row[9]))
            .collect();
        if own.is_empty() || own.contains(&false) { Err(Errno::CONNREFUSED) } else { Ok(()) }
    }
}

fn internet_address(family: i32, rest: &[u8]) -> Option<SocketAddr> {
    let (port, rest) = rest.split_first_chunk()?;
    let ip = match family {
        libc::AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some((ip, u16::from_be_bytes(*port)).into())
}

fn connect(caller: &Caller, number: i32, address: &impl SocketAddrArg) -> io::Result<Outcome> {
    if let Some(socket) = caller.socket(number)? {
        return dial(&socket, address).map(|()| Outcome::Done);
    }
    // Where the step's socket is out of reach, a connected one takes its place.
    let socket = rustix::net::socket(address.as_any().address_family(), SocketType::STREAM, None)?;
    dial(&socket, address)?;
    caller.replace(number, &socket).map(|()| Outcome::Done)
}

/// A server with a full queue would block the keeper, which must stay free to kill.
fn dial(socket: &OwnedFd, address: &impl SocketAddrArg) -> io::Result<()> {
    let before = socket_timeout(socket, Timeout::Send)?;
    set_socket_timeout(socket, Timeout::Send, Some(Duration::from_secs(2)))?;
    let result = rustix::io::retry_on_intr(|| rustix::net::connect(socket, address));
    set_socket_timeout(socket, Timeout::Send, before)?;
    Ok(result?)
}

/// Lets a step listen on all addresses while other machines still cannot reach it.
fn keep_to_loopback(socket: &OwnedFd) -> io::Result<()> {
    const LOOPBACK: libc::c_int = 1;
    let (level, option) = (libc::SOL_SOCKET, libc::SO_BINDTOIFINDEX);
    let (mut index, mut size): (libc::c_int, libc::socklen_t) = (0, 4);
    // SAFETY: both calls get a pointer to an `int`, and its size.
    let failed = unsafe {
        libc::getsockopt(socket.as_raw_fd(), level, option, (&raw mut index).cast(), &raw mut size);
        index != LOOPBACK
            && libc::setsockopt(
                socket.as_raw_fd(),
                level,
                option,
                std::ptr::from_ref(&LOOPBACK).cast(),
                size,
            ) != 0
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}
