//! `doctor`: whether git, a sandbox and a back end are ready, and what to do if not.

use kapell_agents::{Cause, Hold, NAMES, mcp};
use kapell_runtime::Machine;
use kapell_runtime::replica::Address;
use kapell_sandbox::Confinement;
use serde::Serialize;

use crate::project::Project;
use crate::{Env, Error};

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// Whether workflows can run. A back end is needed only by those with agents.
    pub ok: bool,
    /// The one that a run takes without `--backend`, if that one is ready.
    pub backend: Option<String>,
    pub checks: Vec<Check>,
}

#[derive(Debug, Default, Serialize)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    /// It is not set up at all, which is no fault.
    pub absent: bool,
    /// What was found, or the remedy.
    pub detail: String,
    pub limits: Vec<&'static str>,
    /// A rate or usage limit that a back end has met, and that is not over.
    pub hold: Option<Hold>,
}

pub fn doctor(env: &Env) -> Result<Diagnosis, Error> {
    let Project { machine, options, warnings, .. } = Project::open(env)?;
    let git = kapell_base::git::reading(&env.dir).arg("--version").output();
    let git = git.map(|git| String::from_utf8_lossy(&git.stdout).trim().to_owned());
    let git = git.map_err(|error| format!("cannot run git ({error}); install it"));
    let sandbox = Confinement::detect(machine.sandbox, &machine.host);
    let limits = sandbox.as_ref().map(|sandbox| sandbox.limits()).unwrap_or_default();
    let sandbox = sandbox.map(|sandbox| sandbox.to_string()).map_err(|error| error.to_string());
    let mut checks = vec![check("git", git), Check { limits, ..check("sandbox", sandbox) }];
    if let Some(cluster) = crate::cluster::configured(env).transpose() {
        let reached = cluster.and_then(|cluster| {
            let Address { temporal, store, .. } = cluster.address();
            Ok(cluster.reach().map(|()| format!("runs go to {temporal}, through {store}"))?)
        });
        checks.push(check("workers", reached.map_err(|error| error.message)));
    }
    let ok = checks.iter().all(|check| check.ok);
    // Asking a client for its version takes up to a second.
    std::thread::scope(|scope| {
        let asked: Vec<_> =
            NAMES.iter().map(|name| scope.spawn(|| backend(&machine, name))).collect();
        checks.extend(asked.into_iter().filter_map(|asked| asked.join().ok()));
    });
    checks.extend(servers(&machine));
    let ignored = |warning| Check { absent: true, ..check("settings", Ok(warning)) };
    checks.extend(warnings.into_iter().map(ignored));
    let chosen = options.backend.or_else(|| machine.installed_backend().map(str::to_owned));
    let is_ready = |name: &String| checks.iter().any(|check| check.name == *name && check.ok);
    Ok(Diagnosis { ok, backend: chosen.filter(is_ready), checks })
}

fn check(name: &str, found: Result<String, String>) -> Check {
    let ok = found.is_ok();
    Check {
        name: name.to_owned(),
        ok,
        detail: found.unwrap_or_else(|remedy| remedy),
        ..Check::default()
    }
}

fn backend(machine: &Machine, name: &str) -> Check {
    let backend = machine.backend(name).expect("the name is a back end's");
    let found = backend.verify().and_then(|account| {
        let version = kapell_agents::version(name, &machine.agent_settings())?;
        let model = account.model.unwrap_or_else(|| "its default model".to_owned());
        Ok(version
            .into_iter()
            .chain([account.billing.to_string(), model])
            .collect::<Vec<_>>()
            .join(", "))
    });
    let absent = found.as_ref().is_err_and(|failure| failure.cause == Cause::NotInstalled);
    let hold = kapell_agents::hold(name, &machine.agent_settings()).filter(|_| found.is_ok());
    Check { absent, hold, ..check(name, found.map_err(|failure| failure.message)) }
}

/// Only for a user who has MCP servers.
fn servers(machine: &Machine) -> Option<Check> {
    let allowed = &machine.agents.mcp;
    let others: Vec<_> =
        mcp::known(&machine.host).into_keys().filter(|it| !allowed.contains(it)).collect();
    let parts = [
        (!allowed.is_empty()).then(|| format!("agents may use {}", allowed.join(", "))),
        (!others.is_empty())
            .then(|| format!("to allow more, add to `mcp` in config.toml: {others:?}")),
    ];
    let detail =
        parts.into_iter().flatten().reduce(|first, second| format!("{first}; {second}"))?;
    let found = mcp::allowed(&machine.agent_settings()).map(|_| detail).map_err(|it| it.message);
    Some(Check { absent: allowed.is_empty(), ..check("mcp", found) })
}
