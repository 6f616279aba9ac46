//! `--detach`: a run that outlives the command, and the terminal, that started it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use kapell_runtime::Run;

use super::{Delivery, Errand, Wanted, find, project_of};
use crate::{Env, Error};

/// Hands the run to a new process, and returns its id once that process holds it.
pub fn detach(env: &Env, run: Run) -> Result<String, Error> {
    detach_with(env, run, false)
}

/// With `waits`, that process sleeps through usage limits.
pub fn detach_with(env: &Env, run: Run, waits: bool) -> Result<String, Error> {
    let folder = run.folder.clone();
    let log = folder.path.join("driver.log");
    let cannot = |error: std::io::Error| {
        Error::failed(format!("cannot detach: {error}"))
            .hint(format!("go on with `kapell resume {}`", folder.id))
    };
    // An errand concerns this machine's files, so a process here has to follow the run.
    if !waits && Errand::of(&folder)?.is_none() && run.leave_to_workers()? {
        return Ok(folder.id);
    }
    run.hand_over()?;
    let mut driver = Command::new(&env.program)
        .args(["drive", &folder.id])
        .args(waits.then_some("--wait"))
        .current_dir(&env.dir)
        .env_clear()
        .envs(&env.vars)
        .env("KAPELL_HOME", &env.home)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(File::create(&log).map_err(cannot)?)
        .spawn()
        .map_err(cannot)?;
    let ready = driver.stdout.take().and_then(|stdout| BufReader::new(stdout).lines().next());
    // A long-lived front end must not collect zombies.
    std::thread::spawn(move || driver.wait());
    match ready {
        Some(Ok(_)) => Ok(folder.id),
        _ => Err(cannot(std::io::Error::other(
            std::fs::read_to_string(log).unwrap_or_default().trim(),
        ))),
    }
}

impl Delivery {
    /// For a front end that drives no run itself. Gives the run's id.
    pub fn detach(self, env: &Env) -> Result<String, Error> {
        match self {
            Self::Taken { run } => Ok(run),
            Self::Yours(run) => detach(env, *run),
        }
    }
}

/// The other side of [`detach`]. The caller prints a line, and then drives the run.
pub fn take_over(env: &Env, run: &str) -> Result<Run, Error> {
    rustix::process::setsid()
        .map_err(|error| Error::failed(format!("cannot leave the terminal's session: {error}")))?;
    let folder = find(env, Some(run), Wanted::Resumable)?;
    Ok(Run::open(project_of(env, &folder)?.machine, folder)?)
}
