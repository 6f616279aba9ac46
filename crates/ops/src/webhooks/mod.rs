//! Webhooks: a signed delivery becomes a triage, and its plan becomes one comment.
//!
//! A delivery is on disk before it is acknowledged. Each later stage can be repeated after a crash
//! without a second run or a second comment.

mod config;
mod github;
mod jira;
mod plain;
mod queue;
mod secret;
mod service;
mod wiki;
mod worker;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use kapell_sandbox::Confinement;
use serde::Serialize;

pub use queue::{Delivery, Stage};
pub use service::{Incoming, Refusal};

use crate::project::Project;
use crate::runs::{self, Options};
use crate::{Env, Error};
use config::Config;
use queue::Queue;
use service::{Service, Ticket, Unwanted};

/// GitHub's own limit on an issue is 65,536 characters.
const LONGEST_TICKET: usize = 512 << 10;

pub struct Webhooks {
    /// Where deliveries should be taken.
    pub listen: std::net::SocketAddr,
    env: Env,
    services: BTreeMap<&'static str, Box<dyn Service>>,
    queue: Queue,
    jobs: usize,
    agents: bool,
    options: Options,
}

/// The answer to a delivery that was signed and made sense.
#[derive(Debug, Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum Receipt {
    Accepted {
        delivery: i64,
    },
    /// The same ticket came before, and nothing new was started.
    Duplicate {
        delivery: i64,
        stage: Stage,
        run: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        report: Option<String>,
    },
    Ignored {
        reason: String,
    },
}

/// `env` without the secrets that only the server needs, so that no run inherits them.
pub fn without_secrets(env: &Env) -> Env {
    let mut env = env.clone();
    env.vars.retain(|name, _| !secret::VARIABLES.contains(&name.as_str()));
    env
}

impl Webhooks {
    pub fn open(env: &Env, file: &Path) -> Result<Self, Error> {
        let Config { listen, jobs, agents, options, services } = Config::read(env, file)?;
        let env = without_secrets(env);
        let project = Project::open(&env)?;
        // A worker checks its own.
        if crate::cluster::configured(&env)?.is_none() {
            require_full_sandbox(Confinement::detect(
                project.machine.sandbox,
                &project.machine.host,
            ))?;
        }
        kapell_workspace::Workspace::discover(&env.dir)?;
        if agents && !runs::has_backend(&env, &options)? {
            return Err(Error::usage("no agent is set up, so nobody could write a plan").hint(
                format!(
                    "install one, or set `agents = false` in {} to post the index's report",
                    file.display()
                ),
            ));
        }
        let queue = Queue::open(&env.home, &project.layout.root)?;
        Ok(Self { listen, env, services, queue, jobs, agents, options })
    }

    /// The names of the services that are set up, which are also their paths.
    pub fn services(&self) -> Vec<&'static str> {
        self.services.keys().copied().collect()
    }

    pub fn receive(&self, name: &str, incoming: &Incoming) -> Result<Receipt, Refusal> {
        let service = self.services.get(name).ok_or(Refusal::NoSuchService)?;
        let header = service.signature_header();
        if !service.secret().verifies(&incoming.body, incoming.header(header)) {
            return Err(Refusal::Unsigned(header));
        }
        let ticket = match service.read(incoming) {
            Ok(Ticket { text, .. }) if text.trim().is_empty() => {
                return Err(Refusal::Malformed("the ticket is blank".to_owned()));
            }
            Ok(Ticket { text, .. }) if text.len() > LONGEST_TICKET => return Err(Refusal::TooLong),
            Ok(ticket) => ticket,
            Err(Unwanted::Ignored(reason)) => return Ok(Receipt::Ignored { reason }),
            Err(Unwanted::Malformed(reason)) => return Err(Refusal::Malformed(reason)),
        };
        let (delivery, is_new) = self.queue.add(name, &ticket)?;
        if is_new {
            return Ok(Receipt::Accepted { delivery: delivery.id });
        }
        let run = delivery.run.as_deref().filter(|_| service.is_polled());
        let conclusion = run.and_then(|run| runs::conclusion(&self.env, Some(run)).ok());
        Ok(Receipt::Duplicate {
            delivery: delivery.id,
            stage: delivery.stage,
            run: delivery.run,
            report: conclusion.as_ref().and_then(worker::plan),
        })
    }

    /// Starts the threads that work through the queue. `tell` hears how each try ends.
    pub fn work(self: &Arc<Self>, tell: fn(&Delivery)) {
        for _ in 0..self.jobs {
            let webhooks = self.clone();
            std::thread::spawn(move || webhooks.work_forever(tell));
        }
    }

    /// Newest first.
    pub fn deliveries(&self, limit: u32) -> Result<Vec<Delivery>, Error> {
        Ok(self.queue.latest(limit)?)
    }

    /// Puts a failed delivery back. A plan that was written but not posted is kept.
    pub fn retry(&self, id: i64) -> Result<(), Error> {
        let delivery = self.queue.get(id)?.filter(|delivery| delivery.stage == Stage::Failed);
        let delivery =
            delivery.ok_or_else(|| Error::usage(format!("there is no failed delivery {id}")))?;
        let has_plan = |run: &String| {
            runs::conclusion(&self.env, Some(run)).is_ok_and(|run| worker::plan(&run).is_some())
        };
        let run = delivery.run.clone().filter(has_plan);
        Ok(self.queue.release(&Delivery {
            stage: Stage::Queued,
            tries: 0,
            error: None,
            run,
            ..delivery
        })?)
    }
}

fn require_full_sandbox(found: Result<Confinement, kapell_sandbox::Error>) -> Result<(), Error> {
    let why = match found {
        Ok(Confinement::Bubblewrap) => return Ok(()),
        Ok(weaker) => format!("the one in force here is {weaker}"),
        Err(_) => "none works here".to_owned(),
    };
    Err(Error::usage(format!(
        "webhooks bring text from strangers, so they need the full sandbox, bubblewrap; {why}"
    ))
    .hint("`kapell doctor` says what is missing"))
}
