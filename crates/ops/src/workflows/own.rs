//! The workflows that a caller other than the person may name.

use kapell_runtime::catalog::BUILT_IN;

use super::check;
use crate::project::Project;
use crate::{Env, Error, source};

/// Refuses all but a sound workflow or protocol of the user's, and quotes nothing from a file:
/// the caller may have no right to read it.
pub fn require_own(env: &Env, name: &str) -> Result<(), Error> {
    let project = Project::open(env)?;
    // The inputs of these include a person's yes, such as to opening the network.
    if name.starts_with(BUILT_IN) || project.finder().is_built_in(name) {
        return Err(Error::usage(format!("{name} is built in")).hint("start it as its own job"));
    }
    source::require_readable(env, name)?;
    match check(env, name)? {
        checked if checked.ok && matches!(checked.kind, "workflow" | "protocol") => Ok(()),
        _ => Err(Error::usage(format!("{name} is not a sound workflow or protocol"))
            .hint("`kapell check` on it says why")),
    }
}
