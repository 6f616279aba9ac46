//! What a run will need, found from its inputs and verified before anything is spent.

use std::collections::BTreeSet;

use kapell_agents::{Cause, Failure, NAMES, mcp, offered};
use kapell_engine::Program;
use kapell_engine::evaluate::reachable;
use kapell_engine::program::{Action, Agent};
use kapell_engine::template::Template;
use kapell_sandbox::Confinement;
use serde_json::Value;

use crate::Error;
use crate::journal::{BackendInUse, Driving};
use crate::machine::Machine;
use crate::options::Options;
use crate::role::Role;

const NO_BACKEND: &str = "no back end was found: install Claude Code, Codex or opencode, or set \
    ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENAI_BASE_URL; `kapell doctor` has the commands";

#[derive(Default)]
pub struct Needs {
    /// `None` stands for the run's own back end.
    backends: BTreeSet<Option<String>>,
    sandbox: bool,
    pub(super) host: bool,
    /// Every repository is taken as it is now. A run that only reads takes each when it first gets there.
    pub snapshot: bool,
}

impl Needs {
    pub fn of(program: &Program, inputs: &Value, options: &Options) -> Self {
        let mut needs = Self::default();
        let mut waits = false;
        for node in reachable(program, inputs).into_iter().map(|node| &program[node]) {
            needs.snapshot |= node.writes && node.action().is_some();
            match node.action() {
                Some(Action::Agent(agent)) if options.stubs.is_none() => {
                    needs.backends.extend(backends_of(agent));
                    needs.sandbox = true;
                    waits |= agent.pause && !options.auto;
                }
                Some(Action::Run(run)) => {
                    (needs.sandbox, needs.snapshot) = (true, true);
                    needs.host |= run.host;
                }
                Some(Action::Approve { .. }) => waits = true,
                _ => {}
            }
        }
        // What a person approves must not be built on files that changed while they thought about it.
        needs.snapshot |= waits && needs.sandbox;
        needs
    }

    /// Refuses a run that lacks a sandbox or a back end.
    pub fn verify(&self, machine: &Machine, options: &Options) -> Result<Driving, Error> {
        self.survey(machine, options, None, true)
    }

    /// With `strict` off, a back end that is not ready is left to pause the step that wants it.
    /// The run stays on its `earlier` back end: a lost login must not move it to other billing.
    pub(super) fn survey(
        &self,
        machine: &Machine,
        options: &Options,
        earlier: Option<&str>,
        strict: bool,
    ) -> Result<Driving, Error> {
        let chosen = options
            .backend
            .as_deref()
            .or(earlier)
            .map(|name| machine.backend(name).map(|backend| backend.name()))
            .transpose()
            .map_err(Error::Input)?;
        if let Some(cluster) = &machine.cluster {
            // The sandbox and the back ends that count are the worker's.
            return cluster
                .reach()
                .map(|()| Driving { options: options.clone(), ..Driving::default() });
        }
        let automatic = || machine.installed_backend().filter(|_| !self.backends.is_empty());
        let default = chosen.or_else(automatic);
        if default.is_none() && self.backends.contains(&None) && strict {
            return Err(Failure::new(Cause::NotInstalled, NO_BACKEND).into());
        }
        let default = (!self.backends.is_empty()).then(|| default.unwrap_or(NAMES[0]));
        if strict && default.is_some() {
            mcp::allowed(&machine.agent_settings())?;
        }
        let names: BTreeSet<&str> =
            self.backends.iter().filter_map(|name| name.as_deref().or(default)).collect();
        let of_run = |name| {
            let model = options.model.as_deref()?;
            if Some(name) == default { Some(model) } else { offered(name, model) }
                .map(str::to_owned)
        };
        let mut backends = Vec::new();
        for name in names {
            match machine.backend(name).map_err(Error::Input)?.verify() {
                Ok(account) => backends.push(BackendInUse {
                    name: name.to_owned(),
                    model: of_run(name).or(account.model),
                    billing: account.billing.to_string(),
                }),
                Err(failure) if strict => return Err(failure.into()),
                Err(_) => {}
            }
        }
        let sandbox = match (self.sandbox, options.no_sandbox) {
            (false, _) => None,
            (true, unconfined) if options.full_sandbox => {
                let full = Confinement::detect(Some(Confinement::Bubblewrap), &machine.host);
                let refusal = "this run's text came from a webhook, so it runs only in bubblewrap";
                Some(full.ok().filter(|_| !unconfined).ok_or(Error::Input(refusal.to_owned()))?)
            }
            (true, true) => Some(Confinement::None),
            (true, false) => Some(Confinement::detect(machine.sandbox, &machine.host)?),
        };
        let limits = sandbox.into_iter().flat_map(Confinement::limits).map(str::to_owned).collect();
        Ok(Driving {
            options: options.clone(),
            sandbox,
            limits,
            default_backend: default.map(str::to_owned),
            backends,
        })
    }
}

fn backends_of(agent: &Agent) -> Vec<Option<String>> {
    let roles = agent.role.iter().flat_map(|pick| pick.known.values());
    let of_roles: Vec<_> =
        roles.map(|role| Role::parse(role).ok().and_then(|role| role.backend)).collect();
    match &agent.backend {
        Some(name @ Template::Literal(_)) => vec![Some(name.source())],
        _ if of_roles.is_empty() => vec![None],
        _ => of_roles,
    }
}
