//! Commands about workflow files: `check`, `eject` and `schema`.

mod check;
mod eject;
mod outline;

pub use check::{Checked, check};
pub use eject::{Ejected, eject};
pub use kapell_engine::json_schema as schema;
pub use outline::{Outline, OutlineStep};

/// Whether this names one of the workflows inside the binary.
pub fn is_built_in(env: &crate::Env, name: &str) -> Result<bool, crate::Error> {
    Ok(name.starts_with(kapell_runtime::catalog::BUILT_IN)
        || crate::project::Project::open(env)?.finder().is_built_in(name))
}
