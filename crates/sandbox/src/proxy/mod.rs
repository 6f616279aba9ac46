//! The proxy: a step's only way out of a closed network. It runs in kapell, outside the sandbox.

mod addresses;
mod forward;
mod head;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeWriter, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use url::Url;

use crate::protected::{NO_PROXY_VARIABLES, PROXY_VARIABLES};
use crate::{Error, Host, Launch, Network};
use addresses::Allowed;
pub use addresses::upstream_proxy;
pub use head::Head;

/// Bounds on what a step can make kapell hold.
const MOST_CONNECTIONS: usize = 256;
const MOST_DENIALS: usize = 20;

/// A service of kapell's own that a step can call, such as the one that adds the model's key.
pub trait Gateway: Send + Sync {
    /// Learns its own address, and gives the variables that tell the step.
    fn variables(&self, address: String) -> Vec<(String, String)>;

    /// Answers one request with a whole HTTP response. `head.target` is a path.
    fn serve(&self, head: &Head, body: &mut dyn Read, reply: &mut dyn Write) -> io::Result<()>;
}

pub struct Rules {
    allowed: Vec<Allowed>,
    host: Host,
    gateway: Option<Arc<dyn Gateway>>,
}

impl Rules {
    pub fn new(launch: &Launch, host: &Host) -> Result<Self, Error> {
        let allowed = match &launch.policy.network {
            Network::Closed => Vec::new(),
            Network::Allow(list) => {
                list.iter().map(|text| text.parse()).collect::<Result<_, _>>()?
            }
            Network::Open => vec![Allowed::Everything],
        };
        Ok(Self { allowed, host: host.clone(), gateway: launch.gateway.clone() })
    }

    /// The allowed servers on this machine. A step reaches them with any protocol over TCP, since
    /// a database's client knows nothing of proxies.
    pub fn local_servers(&self) -> Vec<SocketAddr> {
        self.allowed.iter().flat_map(Allowed::local).collect()
    }
}

/// Serves one step, until dropped.
pub struct Proxy {
    state: Arc<State>,
    _stop: PipeWriter,
}

struct State {
    rules: Rules,
    address: SocketAddr,
    /// Without a network namespace other users can reach the port, so a request must carry this.
    secret: String,
    denied: Mutex<BTreeSet<String>>,
    clients: Mutex<Vec<Weak<TcpStream>>>,
}

impl Proxy {
    /// The first listener is the proxy's. Any others stand in for local servers, at their ports.
    pub fn start(listeners: Vec<TcpListener>, rules: Rules) -> io::Result<Self> {
        let mut random = [0; 16];
        File::open("/dev/urandom")?.read_exact(&mut random)?;
        let secret = format!("{:032x}", u128::from_ne_bytes(random));
        let (address, denied, clients) =
            (listeners[0].local_addr()?, Mutex::default(), Mutex::default());
        let state = Arc::new(State { rules, address, secret, denied, clients });
        let (stopped, _stop) = io::pipe()?;
        let shared = Arc::clone(&state);
        thread::Builder::new().spawn(move || -> io::Result<()> {
            loop {
                let mut watched = vec![PollFd::new(&stopped, PollFlags::IN)];
                watched.extend(listeners.iter().map(|it| PollFd::new(it, PollFlags::IN)));
                retry_on_intr(|| poll(&mut watched, None))?;
                if !watched[0].revents().is_empty() {
                    return Ok(());
                }
                for (listener, watch) in listeners.iter().zip(&watched[1..]) {
                    if !watch.revents().is_empty() {
                        shared.admit(listener.accept()?.0)?;
                    }
                }
            }
        })?;
        Ok(Self { state, _stop })
    }

    /// What tells a step to use the proxy. An unconfined step gets only the gateway.
    pub fn variables(&self, confined: bool) -> Vec<(String, String)> {
        let State { rules, address, secret, .. } = &*self.state;
        let gateway = rules.gateway.iter();
        let mut vars: Vec<(String, String)> =
            gateway.flat_map(|it| it.variables(format!("http://{address}/{secret}"))).collect();
        if confined {
            let url = format!("http://kapell:{secret}@{address}");
            vars.extend(PROXY_VARIABLES.map(|name| (name.into(), url.clone())));
            // Loopback is the step's own, unless only the proxy leads to an allowed server there.
            if !rules.allowed.iter().any(Allowed::is_local_by_proxy) {
                vars.extend(
                    NO_PROXY_VARIABLES.map(|name| (name.into(), "localhost,127.0.0.1,::1".into())),
                );
            }
        }
        vars
    }

    pub fn denied(&self) -> Vec<String> {
        lock(&self.state.denied).iter().cloned().collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        for client in lock(&self.state.clients).iter().filter_map(Weak::upgrade) {
            let _ = client.shutdown(Shutdown::Both);
        }
    }
}

impl State {
    fn admit(self: &Arc<Self>, client: TcpStream) -> io::Result<()> {
        let mut clients = lock(&self.clients);
        clients.retain(|client| client.strong_count() > 0);
        if clients.len() < MOST_CONNECTIONS {
            let (state, client) = (Arc::clone(self), Arc::new(client));
            clients.push(Arc::downgrade(&client));
            thread::Builder::new().spawn(move || state.serve(&client))?;
        }
        Ok(())
    }

    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let called = client.local_addr()?;
        if called != self.address {
            let mut servers = self.rules.local_servers();
            servers.retain(|server| server.port() == called.port());
            return forward::splice(client, &TcpStream::connect(&servers[..])?);
        }
        let mut from = BufReader::new(client);
        let mut head = Head::read(&mut from)?;
        if head.header("transfer-encoding").is_some() {
            return refuse(client, &mut from, "411 Length Required", "send a Content-Length");
        }
        let own = format!("http://{}", self.address);
        let path = head.target.strip_prefix(&own).unwrap_or(&head.target);
        if let Some(gateway) = &self.rules.gateway
            && let Some(path) = path.strip_prefix(&format!("/{}", self.secret))
        {
            head.target = path.to_owned();
            return gateway.serve(&head, &mut from.take(head.length()), &mut client);
        }
        if head.header("proxy-authorization") != Some(&forward::basic("kapell", &self.secret)) {
            let status =
                "407 Proxy Authentication Required\r\nproxy-authenticate: Basic realm=\"kapell\"";
            return refuse(client, &mut from, status, "use the whole address in HTTPS_PROXY");
        }
        let url = match head.method.as_str() {
            "CONNECT" => Url::parse(&format!("https://{}", head.target)).ok(),
            _ => Url::parse(&head.target).ok().filter(|url| url.scheme() == "http"),
        };
        let Some(url) = url else {
            return refuse(client, &mut from, "400 Bad Request", "not a proxy request");
        };
        if !self.rules.allowed.iter().any(|allowed| allowed.covers(&url)) {
            let address = addresses::authority(&url);
            let reason = format!("this step may not reach {address}");
            let mut denied = lock(&self.denied);
            if denied.len() < MOST_DENIALS {
                denied.insert(address);
            }
            drop(denied);
            return refuse(client, &mut from, "403 Forbidden", &reason);
        }
        match forward::open(&head, &url, upstream_proxy(&self.rules.host, &url).as_ref()) {
            Ok((server, answered)) => forward::relay(&head, from, &server, answered),
            Err(error) => refuse(client, &mut from, "502 Bad Gateway", &error.to_string()),
        }
    }
}

fn refuse(mut to: &TcpStream, from: &mut impl BufRead, status: &str, why: &str) -> io::Result<()> {
    let body = format!("kapell: {why}\n");
    let head = format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close", body.len());
    to.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    // Closing with a body unread would reset the connection, and lose the reason.
    to.shutdown(Shutdown::Write)?;
    io::copy(from, &mut io::sink()).map(drop)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
