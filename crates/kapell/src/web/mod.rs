//! `kapell serve`: the page, its API, and the listener for webhooks. Each handler calls one operation.
//!
//! The async runtime is made here, so no other command pays for it.

mod api;
mod assets;
mod followers;
mod guard;
mod hooks;
mod markdown;
mod reply;
mod room;

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use kapell_ops::webhooks::{self, Delivery, Webhooks};
use kapell_ops::{Env, Error};
use serde::Serialize;

use guard::Guard;

const USUAL_PORT: u16 = 7420;
/// Operations block, so each has a thread. A burst waits its turn for one.
const THREADS: usize = 32;

pub struct Settings {
    pub bind: IpAddr,
    pub port: Option<u16>,
    pub names: Vec<String>,
    pub webhooks: Option<Webhooks>,
}

#[derive(Serialize)]
pub struct Addresses {
    /// The page's, with its token.
    pub url: String,
    pub webhooks: BTreeMap<&'static str, String>,
}

pub struct Server {
    pub addresses: Addresses,
    sites: Vec<(TcpListener, Router)>,
    webhooks: Option<Arc<Webhooks>>,
}

impl Server {
    pub fn bind(env: &Env, settings: Settings) -> Result<Self, Error> {
        let Settings { bind, port, names, webhooks } = settings;
        let (mut sites, mut hook_urls) = (Vec::new(), BTreeMap::new());
        let webhooks = webhooks.map(Arc::new);
        if let Some(webhooks) = &webhooks {
            let (listener, address) =
                listen(webhooks.listen, "change `listen` in the webhooks file")?;
            let services = webhooks.services().into_iter();
            hook_urls.extend(services.map(|name| (name, format!("http://{address}/{name}"))));
            sites.push((listener, hooks::routes(webhooks.clone())));
        }
        let on = |port| listen((bind, port).into(), "choose another --port, or 0 for any");
        let (listener, address) = port.map_or_else(|| on(USUAL_PORT).or_else(|_| on(0)), on)?;
        let guard = Guard::new(names, !bind.is_loopback())?;
        let url = format!("http://{address}/{}/", guard.token);
        let api = api::routes(webhooks::without_secrets(env), webhooks.clone(), hook_urls.clone());
        sites.push((listener, guard.around(api.fallback(assets::serve))));
        Ok(Self { addresses: Addresses { url, webhooks: hook_urls }, sites, webhooks })
    }

    /// Serves until the process is ended. That needs no care: all that matters is on disk.
    pub fn run(self, tell: fn(&Delivery)) -> Result<(), Error> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(THREADS)
            .build()
            .map_err(Error::failed)?;
        if let Some(webhooks) = &self.webhooks {
            webhooks.work(tell);
        }
        let ended = runtime.block_on(async {
            let mut sites = tokio::task::JoinSet::new();
            for (listener, routes) in self.sites {
                listener.set_nonblocking(true)?;
                sites.spawn(
                    axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).into_future(),
                );
            }
            sites.join_next().await.transpose()?.unwrap_or(Ok(()))
        });
        ended.map_err(|error: std::io::Error| Error::failed(format!("the server stopped: {error}")))
    }
}

/// Gives the address to reach it by, too.
fn listen(address: SocketAddr, hint: &str) -> Result<(TcpListener, SocketAddr), Error> {
    let bound = TcpListener::bind(address).and_then(|socket| Ok((socket.local_addr()?, socket)));
    let (mut reached, listener) = bound
        .map_err(|error| Error::usage(format!("cannot listen on {address}: {error}")).hint(hint))?;
    match reached.ip() {
        IpAddr::V4(any) if any.is_unspecified() => {
            reached.set_ip(std::net::Ipv4Addr::LOCALHOST.into())
        }
        IpAddr::V6(any) if any.is_unspecified() => {
            reached.set_ip(std::net::Ipv6Addr::LOCALHOST.into())
        }
        _ => {}
    }
    Ok((listener, reached))
}
