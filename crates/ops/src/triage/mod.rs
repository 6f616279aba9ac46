//! `triage`, `deliberate` and `ask`.

use kapell_jobs::Known;
use kapell_runtime::library::{CallError, Library};

use crate::{Env, knowledge};

/// The built-in jobs. The index is opened only if a step needs it.
pub fn library(env: &Env) -> Library {
    let env = env.clone();
    kapell_jobs::library(Box::new(move || {
        let knowledge::Opened { workspace, index } =
            knowledge::open(&env).map_err(CallError::new)?;
        Ok(Known { workspace, index })
    }))
}
