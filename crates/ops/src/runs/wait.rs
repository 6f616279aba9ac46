//! `--wait`: sleeping until a usage limit is over.

use std::time::Duration;

use jiff::Timestamp;
use kapell_runtime::inspect::{Conclusion, Inspection};
use kapell_runtime::journal::RunStatus;

use super::{Wanted, find};
use crate::{Env, Error};

/// The clock is read this often, since a sleep does not count the time that a laptop is shut.
const GLANCE: Duration = Duration::from_secs(2);

/// The run that `resume` would take up.
pub fn resumable(env: &Env, run: Option<&str>) -> Result<Conclusion, Error> {
    Ok(Inspection::open(&find(env, run, Wanted::Resumable)?)?.conclusion()?)
}

/// When the limits that hold the run are over, if that is known.
pub fn reset_time(conclusion: &Conclusion) -> Option<Timestamp> {
    let pauses = conclusion.pauses.iter().filter(|_| conclusion.status == RunStatus::Waiting);
    pauses.filter_map(|pause| pause.until).max()
}

/// Sleeps without the run's lock. Gives the run as it stands, if someone has cancelled or resumed
/// it meanwhile.
pub fn wait(env: &Env, run: &str, until: Timestamp) -> Result<Option<Conclusion>, Error> {
    let folder = find(env, Some(run), Wanted::Latest)?;
    loop {
        let is_waiting = folder.summary().is_some_and(|it| it.status == RunStatus::Waiting);
        if !is_waiting {
            return Ok(Some(Inspection::open(&folder)?.conclusion()?));
        }
        match Duration::try_from(until.duration_since(Timestamp::now())) {
            Ok(left) => std::thread::sleep(left.min(GLANCE)),
            Err(_) => return Ok(None),
        }
    }
}
