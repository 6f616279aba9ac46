//! Looking at a run's changes, bringing them into the checkout, and trying a command as a step.

mod apply;
mod diff;
mod sandbox;

pub use apply::{Applied, apply};
pub use diff::{Diff, SetAside, diff, set_aside};
pub use kapell_runtime::trees::Files;
pub use kapell_runtime::{Streams, Tried};
pub use kapell_sandbox::Cancel;
pub use sandbox::{Sandboxed, sandbox};

use kapell_runtime::inspect::Inspection;
use kapell_runtime::options::Options;
use kapell_runtime::trees::{self, Trees};

use crate::runs::{Wanted, find, project_of};
use crate::{Env, Error};

fn inspect(env: &Env, run: Option<&str>, wanted: Wanted) -> Result<Inspection, Error> {
    Ok(Inspection::open(&find(env, run, wanted)?)?)
}

pub(crate) struct Opened {
    pub trees: Trees,
    /// False for a worker's run whose workspace is not on this machine.
    pub has_checkout: bool,
}

fn open(env: &Env, run: &Inspection) -> Result<Opened, Error> {
    if let Some(opened) = crate::cluster::trees(env, run)? {
        return Ok(opened);
    }
    let (machine, options) = (project_of(env, &run.folder)?.machine, Options::default());
    let trees = kapell_runtime::open_trees(&machine, &run.folder, run.manifest()?, &options)?;
    Ok(Opened { trees, has_checkout: true })
}

pub(crate) fn trees_of(env: &Env, run: &Inspection) -> Result<Trees, Error> {
    open(env, run).map(|opened| opened.trees)
}

impl From<trees::Error> for Error {
    fn from(error: trees::Error) -> Self {
        kapell_runtime::Error::from(error).into()
    }
}
