//! `check FILE --to ROLE`, for a SNAP envelope.

use kapell_jobs::deliver::snap::{self, Role};
use serde::Serialize;

use crate::{Env, Error};

#[derive(Debug, Serialize)]
pub struct Envelope {
    pub ok: bool,
    pub version: Option<u64>,
    pub code: Option<&'static str>,
    pub reason: Option<String>,
}

/// Whether a file is meant as an envelope, however broken: no workflow has a `sys` and an `ops`.
pub fn is_envelope(env: &Env, file: &str) -> bool {
    text(env, file).is_ok_and(|text| {
        let has = |key| text.contains(&format!("\"{key}\":"));
        text.trim().starts_with('{') && has("sys") && has("ops")
    })
}

/// With `to`, it must be fit to send to that role.
pub fn check_envelope(env: &Env, file: &str, to: Option<&str>) -> Result<Envelope, Error> {
    let role = |name: &str| {
        let names = Role::ALL.map(|role| role.post().name);
        let role = Role::ALL.into_iter().find(|role| role.post().name == name);
        role.ok_or_else(|| Error::usage(kapell_engine::unknown("role", name, names)))
    };
    let to = to.map(role).transpose()?;
    Ok(match snap::validate(&text(env, file)?, to) {
        Ok(version) => Envelope { ok: true, version: Some(version), code: None, reason: None },
        Err(it) => {
            Envelope { ok: false, version: None, code: Some(it.code), reason: Some(it.reason) }
        }
    })
}

fn text(env: &Env, file: &str) -> Result<String, Error> {
    kapell_base::text::read(&env.dir.join(file))
        .map_err(|error| Error::usage(format!("cannot read {file}: {error}")))
}
