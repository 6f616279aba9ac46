//! Where a step's processes start, and what the sandbox lets them reach.

use std::net::IpAddr;
use std::path::PathBuf;

use kapell_sandbox::{Launch, Network, Policy};

use crate::machine::Machine;
use crate::trees::{Lease, Trees, View};

pub struct Site {
    pub dir: PathBuf,
    pub policy: Policy,
    pub env: Vec<(String, String)>,
}

impl Site {
    pub fn writable(machine: &Machine, trees: &Trees, lease: &Lease<'_>, network: Network) -> Self {
        let offline = lease.offline_env().iter().filter(|_| !may_reach_a_registry(&network));
        let offline = offline.map(|(name, value)| (name.to_string(), value.to_string()));
        Self {
            dir: lease.dir.clone(),
            env: offline.chain(lease.env.iter().cloned()).collect(),
            policy: policy(machine, trees, &lease.read, &lease.write, network),
        }
    }

    pub fn read_only(machine: &Machine, trees: &Trees, view: &View, network: Network) -> Self {
        let policy = policy(machine, trees, &view.read, &[], network);
        Self { dir: view.dir.clone(), policy, env: Vec::new() }
    }

    pub fn with_env(mut self, env: impl IntoIterator<Item = (String, String)>) -> Self {
        self.env.extend(env);
        self
    }

    pub fn launch(self, program: &str, args: Vec<String>) -> Launch {
        let Self { dir, policy, env } = self;
        Launch { program: program.to_owned(), args, cwd: dir, env, policy, ..Launch::default() }
    }

    pub fn script(self, script: &str) -> Launch {
        self.launch("/bin/sh", ["-e", "-c", script].map(str::to_owned).to_vec())
    }
}

fn policy(
    machine: &Machine,
    trees: &Trees,
    read: &[PathBuf],
    write: &[PathBuf],
    network: Network,
) -> Policy {
    let hide = [trees.hidden(), std::slice::from_ref(&machine.home)].concat();
    Policy { read: [read, &machine.read].concat(), write: write.to_vec(), hide, network }
}

/// Allowing a database on this machine must not send package managers looking for the internet.
pub fn may_reach_a_registry(network: &Network) -> bool {
    let is_local = |address: &String| {
        let address = address.rsplit("://").next().unwrap_or(address);
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback())
    };
    match network {
        Network::Closed => false,
        Network::Allow(addresses) => !addresses.iter().all(is_local),
        Network::Open => true,
    }
}
