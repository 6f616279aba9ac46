//! Carries an allowed request to its server, directly or through the user's own proxy.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::Head;
use super::addresses::authority;
use super::head::LONGEST;

/// Connects and sends the head. Also tells whether the far end will answer it: a server that is
/// reached directly knows nothing of the `CONNECT`.
pub fn open(head: &Head, url: &Url, proxy: Option<&Url>) -> io::Result<(TcpStream, bool)> {
    if proxy.is_some_and(|proxy| proxy.scheme() != "http") {
        return Err(io::Error::other(
            "only an http:// address works in HTTPS_PROXY and HTTP_PROXY",
        ));
    }
    let mut server = TcpStream::connect(&*proxy.unwrap_or(url).socket_addrs(|| None)?)?;
    server.set_nodelay(true)?;
    let host = &url[Position::BeforeHost..Position::AfterPort];
    let mut text = if head.method == "CONNECT" {
        if proxy.is_none() {
            return Ok((server, false));
        }
        format!("CONNECT {0} HTTP/1.1\r\nhost: {0}\r\n", authority(url))
    } else {
        let origin = proxy.map(|_| format!("http://{host}")).unwrap_or_default();
        let path = &url[Position::BeforePath..Position::AfterQuery];
        let headers: String = head.end_to_end().map(|(k, v)| format!("{k}: {v}\r\n")).collect();
        format!(
            "{} {origin}{path} HTTP/1.1\r\nhost: {host}\r\n{headers}\
             content-length: {}\r\nconnection: close\r\n",
            head.method,
            head.length(),
        )
    };
    if let Some(proxy) = proxy.filter(|proxy| !proxy.username().is_empty()) {
        let [user, password] = [proxy.username(), proxy.password().unwrap_or_default()]
            .map(|part| percent_decode_str(part).decode_utf8_lossy());
        text += &format!("proxy-authorization: {}\r\n", basic(&user, &password));
    }
    server.write_all(format!("{text}\r\n").as_bytes())?;
    Ok((server, true))
}

pub fn relay(
    head: &Head,
    from: BufReader<&TcpStream>,
    mut server: &TcpStream,
    answered: bool,
) -> io::Result<()> {
    let mut client = *from.get_ref();
    let tunnel = head.method == "CONNECT";
    // Bytes sent to a proxy that has refused the tunnel would be a new, unchecked request.
    if tunnel && answered && !accepted(server)? {
        return client.write_all(b"HTTP/1.1 502 Refused by the upstream proxy\r\n\r\n");
    }
    if tunnel {
        client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
    }
    // For the same reason, nothing after a plain request's body goes on.
    let mut from = from.take(if tunnel { u64::MAX } else { head.length() });
    thread::scope(|scope| {
        scope.spawn(move || {
            let _ = io::copy(&mut from, &mut server);
            if !tunnel {
                let _ = io::copy(from.get_mut(), &mut io::sink());
            }
            server.shutdown(Shutdown::Write)
        });
        io::copy(&mut server, &mut client).and(client.shutdown(Shutdown::Both))
    })
}

/// Passes bytes both ways until the server has finished.
pub fn splice(mut client: &TcpStream, mut server: &TcpStream) -> io::Result<()> {
    server.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(move || {
            io::copy(&mut client, &mut server).and(server.shutdown(Shutdown::Write))
        });
        io::copy(&mut server, &mut client).and(client.shutdown(Shutdown::Both))
    })
}

/// Reads a proxy's answer to `CONNECT`, a byte at a time so as to take nothing of the tunnel.
pub(super) fn accepted(proxy: impl Read) -> io::Result<bool> {
    let mut proxy = proxy.take(LONGEST);
    let (mut answer, mut byte) = (Vec::new(), [0]);
    while !answer.ends_with(b"\r\n\r\n") {
        proxy.read_exact(&mut byte)?;
        answer.extend(byte);
    }
    Ok(answer.split(|byte| *byte == b' ').nth(1).is_some_and(|code| code.starts_with(b"2")))
}

pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}
