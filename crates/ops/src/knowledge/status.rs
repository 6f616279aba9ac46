use jiff::Timestamp;
use kapell_workspace::Status;

use super::{Opened, open};
use crate::{Env, Error};

/// What is known about each repository, and what is out of date. It writes nothing there.
pub fn status(env: &Env) -> Result<Status, Error> {
    let Opened { workspace, index } = open(env)?;
    Ok(workspace.status(&index, Timestamp::now())?)
}
