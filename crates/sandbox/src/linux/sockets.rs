//! The broker's rule for sockets: a step reaches the proxy and the servers that it started itself.

use std::io;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::sockopt::{Timeout, ipv6_v6only, set_socket_timeout, socket_timeout};
use rustix::net::{AddressFamily, SocketAddrUnix, addr::SocketAddrArg, getsockname};

use super::broker::{Outcome, writable};
use super::caller::{Caller, name_of, until_nul};
use crate::view::View;

pub struct Servers {
    open_network: bool,
    proxy: Option<SocketAddr>,
    tcp: Vec<SocketAddr>,
    abstract_names: Vec<Vec<u8>>,
}

impl Servers {
    pub fn new(open_network: bool, proxy: Option<SocketAddr>) -> Self {
        Self { open_network, proxy, tcp: Vec::new(), abstract_names: Vec::new() }
    }

    pub fn forget(&mut self) {
        *self = Self::new(self.open_network, self.proxy);
    }

    pub fn listen(&mut self, socket: OwnedFd, backlog: i32) -> io::Result<()> {
        let unix = getsockname(&socket)?.address_family() == AddressFamily::UNIX;
        if !unix && !self.open_network {
            keep_to_loopback(&socket)?;
        }
        rustix::net::listen(&socket, backlog)?;
        let address = getsockname(&socket)?;
        if unix {
            let address = SocketAddrUnix::try_from(address)?;
            self.abstract_names.extend(address.abstract_name().map(Vec::from));
            return Ok(());
        }
        let address = SocketAddr::try_from(address)?;
        self.tcp.push((address.ip().to_canonical(), address.port()).into());
        if address.ip() == Ipv6Addr::UNSPECIFIED && !ipv6_v6only(&socket)? {
            self.tcp.push(([0; 4], address.port()).into());
        }
        Ok(())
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
                connect(caller.socket(socket)?, &SocketAddrUnix::new_abstract_name(name)?)
            }
            (libc::AF_UNIX, [] | [0, ..]) => Err(Errno::CONNREFUSED.into()),
            (libc::AF_UNIX, path) => {
                let file = writable(view, caller.open(libc::AT_FDCWD, until_nul(path), true)?)?;
                connect(caller.socket(socket)?, &SocketAddrUnix::new(name_of(&file))?)
            }
            _ if self.open_network => Ok(Outcome::Proceed),
            (family, rest) => {
                let address = internet_address(family, rest).ok_or(Errno::AFNOSUPPORT)?;
                self.check(address.ip().to_canonical(), address.port())?;
                connect(caller.socket(socket)?, &address)
            }
        }
    }

    /// The errors are those of an empty network, so a test that waits for its server keeps trying.
    fn check(&self, ip: IpAddr, port: u16) -> Result<(), Errno> {
        if !ip.is_loopback() && !ip.is_unspecified() {
            return Err(Errno::NETUNREACH);
        }
        let serves = |server: &SocketAddr| {
            let any_address = server.ip().is_unspecified() && server.is_ipv4() == ip.is_ipv4();
            server.port() == port && (server.ip() == ip || any_address)
        };
        if self.proxy.iter().chain(&self.tcp).any(serves) {
            Ok(())
        } else {
            Err(Errno::CONNREFUSED)
        }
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

/// A server with a full queue would block the keeper, which must stay free to kill.
fn connect(socket: OwnedFd, address: &impl SocketAddrArg) -> io::Result<Outcome> {
    let before = socket_timeout(&socket, Timeout::Send)?;
    set_socket_timeout(&socket, Timeout::Send, Some(Duration::from_secs(2)))?;
    let result = rustix::io::retry_on_intr(|| rustix::net::connect(&socket, address));
    set_socket_timeout(&socket, Timeout::Send, before)?;
    Ok(result.map(|()| Outcome::Done)?)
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
