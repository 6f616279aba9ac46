//! `worker`, and the flags that send runs to workers.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kapell_ops::cluster::{self, Worker};
use kapell_ops::{Env, Error};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::output::{Exit, plain, remark};

// Every command takes these. The examples of `worker` show them.
#[derive(clap::Args)]
pub struct Cluster {
    /// The Temporal server that runs are sent to
    #[arg(long, global = true, hide = true, value_name = "HOST:PORT")]
    temporal: Option<String>,
    /// What its workers share: a folder, or s3://BUCKET/PREFIX
    #[arg(long, global = true, hide = true, value_name = "URL")]
    store: Option<String>,
}

impl Cluster {
    /// As variables, they also reach the processes that kapell starts of itself.
    pub fn add_to(self, env: &mut Env) {
        let store = self.store.map(|store| match store.contains("://") {
            true => store,
            false => std::path::absolute(&store).map_or(store, |path| path.display().to_string()),
        });
        for (name, value) in [("KAPELL_TEMPORAL", self.temporal), ("KAPELL_STORE", store)] {
            env.vars.extend(value.map(|value| (name.to_owned(), value)));
        }
    }
}

#[derive(clap::Args)]
pub struct Args {
    /// How many runs it holds at a time
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256))]
    slots: u16,
    /// Take runs that have `host` steps. Whoever can send a run can then do anything on this machine
    #[arg(long)]
    allow_host: bool,
    /// Take runs that were started with --no-sandbox, which allows as much
    #[arg(long)]
    allow_no_sandbox: bool,
}

impl Args {
    pub fn run(self, env: &Env) -> Result<Exit, Error> {
        let Self { slots, allow_host, allow_no_sandbox } = self;
        let stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // The first signal hands its runs on, and a second ends it at once.
            let code = Exit::Interrupted as i32;
            let _ = signal_hook::flag::register_conditional_shutdown(signal, code, stop.clone());
            let _ = signal_hook::flag::register(signal, stop.clone());
        }
        let say = |line: &str| remark(&format!("{:.0} {}", jiff::Timestamp::now(), plain(line)));
        let worker = Worker { slots: slots.into(), allow_no_sandbox, allow_host, say, stop };
        cluster::work(env, worker).map(|()| Exit::Done)
    }
}
