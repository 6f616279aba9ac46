//! `doctor`: whether git, a sandbox and a back end are ready, and what to do if not.

use kapell_sandbox::Confinement;
use serde::Serialize;

use crate::project::Project;
use crate::{Env, Error};

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// Whether workflows can run. A back end is needed only by those with agents.
    pub ok: bool,
    pub checks: Vec<Check>,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    /// What was found, or the remedy.
    pub detail: String,
    pub limits: Vec<&'static str>,
}

pub fn doctor(env: &Env) -> Result<Diagnosis, Error> {
    let machine = Project::open(env)?.machine;
    let check = |name: &str, found: Result<String, String>, limits| Check {
        name: name.to_owned(),
        ok: found.is_ok(),
        detail: found.unwrap_or_else(|remedy| remedy),
        limits,
    };
    let git = kapell_index::git(&env.dir)
        .arg("--version")
        .output()
        .map(|git| String::from_utf8_lossy(&git.stdout).trim().to_owned());
    let sandbox = Confinement::detect(machine.sandbox, &machine.host);
    let limits = sandbox.as_ref().map(|sandbox| sandbox.limits()).unwrap_or_default();
    let mut checks = vec![
        check(
            "git",
            git.map_err(|error| format!("cannot run git ({error}); install it")),
            Vec::new(),
        ),
        check(
            "sandbox",
            sandbox.map(|sandbox| sandbox.to_string()).map_err(|error| error.to_string()),
            limits,
        ),
    ];
    let ok = checks.iter().all(|check| check.ok);
    for name in kapell_agents::NAMES {
        let account = machine
            .backend(name)
            .and_then(|backend| backend.verify().map_err(|failure| failure.message));
        let found = account.map(|account| {
            format!(
                "{}, {}",
                account.billing,
                account.model.as_deref().unwrap_or("its default model")
            )
        });
        checks.push(check(name, found, Vec::new()));
    }
    Ok(Diagnosis { ok, checks })
}
