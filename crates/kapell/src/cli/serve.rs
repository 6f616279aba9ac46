//! `serve`.

use std::fmt::Write;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;

use kapell_ops::webhooks::{Delivery, Stage, Webhooks};
use kapell_ops::{Env, Error};

use super::output::{Exit, Output, plain, remark};
use crate::web::{Server, Settings};

#[derive(clap::Args)]
pub struct Args {
    /// The page's port; 0 takes any free one [default: 7420, if it is free]
    #[arg(long, short, value_name = "N")]
    port: Option<u16>,
    /// The address to serve the page on. Beyond this machine, put TLS in front of it
    #[arg(long, value_name = "IP", default_value_t = Ipv4Addr::LOCALHOST.into())]
    bind: IpAddr,
    /// A host name that the page may be reached by, besides localhost
    #[arg(long = "name", value_name = "HOST")]
    names: Vec<String>,
    /// Also take webhooks, on a port of their own, as FILE sets them up
    #[arg(long, value_name = "FILE")]
    webhooks: Option<PathBuf>,
}

impl Args {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        let Self { port, bind, names, webhooks } = self;
        let webhooks = webhooks.map(|file| Webhooks::open(env, &file)).transpose()?;
        let server = Server::bind(env, Settings { bind, port, names, webhooks })?;
        if !bind.is_loopback() {
            output.note(
                "warning: the page is open to the network, and its token travels in the clear",
            );
        }
        output.show(&server.addresses, |addresses| {
            addresses.webhooks.values().fold(addresses.url.clone(), |mut text, url| {
                let _ = write!(text, "\nwebhook: {url}");
                text
            })
        })?;
        output.note("Whoever has that address can read code and approve runs. Ctrl-C stops the server; runs go on.");
        server.run(tell).map(|()| Exit::Done)
    }
}

fn tell(delivery: &Delivery) {
    let Delivery { service, ticket, stage, run, error, .. } = delivery;
    let outcome = match (stage, error) {
        (Stage::Failed, Some(error)) => format!("given up: {error}"),
        (_, Some(error)) => format!("will be tried again: {error}"),
        (_, None) => "done".to_owned(),
    };
    let run = run.as_ref().map(|run| format!(" (run {run})")).unwrap_or_default();
    remark(&plain(&format!("{service} {ticket}{run} {outcome}").replace('\n', " ")));
}
