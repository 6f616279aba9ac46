//! `worker`.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub struct Worker {
    /// How many runs it holds at a time.
    pub slots: usize,
    pub allow_no_sandbox: bool,
    pub allow_host: bool,
    /// Takes a line for its log.
    pub say: fn(&str),
    pub stop: Arc<AtomicBool>,
}

#[cfg(not(feature = "temporal"))]
pub fn work(_: &crate::Env, _: Worker) -> Result<(), crate::Error> {
    Err(super::not_built_in())
}

#[cfg(feature = "temporal")]
pub use built_in::work;

#[cfg(feature = "temporal")]
mod built_in {
    use std::fs::{self, File};
    use std::io::{self, Write};
    use std::path::Path;
    use std::sync::Arc;
    use std::time::Duration;

    use kapell_engine::Hash;
    use kapell_runtime::Leave;
    use kapell_runtime::catalog::Finder;
    use kapell_temporal::{Connection, Site};

    use super::Worker;
    use crate::project::Project;
    use crate::runs::Sweep;
    use crate::{Env, Error};

    /// The store has every run whole, so a worker's own folders are only a cache.
    const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
    const SWEEP_EVERY: Duration = Duration::from_secs(3600);

    /// Takes runs until `stop` is set.
    pub fn work(env: &Env, worker: Worker) -> Result<(), Error> {
        let address = crate::cluster::address::configured(env)?.ok_or_else(|| {
            Error::usage("a worker needs a Temporal server and a store")
                .hint("give --temporal HOST:PORT and --store URL")
        })?;
        let cluster = Connection::new(address, &env.vars)?;
        let (env, name, _lock) = own_home(env).map_err(|error| {
            Error::failed(format!(
                "cannot make a worker's folder in {}: {error}",
                env.home.display()
            ))
        })?;
        // Also finds broken settings now, and not at the first run.
        let Project { folders, machine, .. } = Project::open(&env)?;
        let compile = Arc::new(move |bundle: &_| {
            let restored = Finder { folders: &folders, library: &machine.library }.restore(bundle);
            restored.map(|loaded| loaded.program).map_err(|error| error.to_string())
        });
        let (swept, traced) = (env.clone(), env.clone());
        std::thread::spawn(move || sweep(&swept, worker.say));
        Ok(kapell_temporal::serve(Site {
            cluster,
            name,
            home: env.home.clone(),
            slots: worker.slots,
            leave: Leave { no_sandbox: worker.allow_no_sandbox, host: worker.allow_host },
            vars: env.vars.clone(),
            compile,
            equip: Box::new(move |dir: &Path| {
                let project = Project::open(&Env { dir: dir.to_owned(), ..env.clone() });
                project.map(|it| (it.machine, it.folders)).map_err(|error| error.message)
            }),
            rested: Box::new(move |run| {
                if let Err(error) = crate::telemetry::export_folder(&traced, run) {
                    (worker.say)(&format!("the trace of run {} was not sent: {error}", run.id));
                }
            }),
            say: Box::new(worker.say),
            stop: worker.stop,
        })?)
    }

    /// The first folder that no other worker has, apart from the runs of the person who shares
    /// `KAPELL_HOME`. A worker that is started again gets its name back, and with it its runs.
    fn own_home(env: &Env) -> io::Result<(Env, String, File)> {
        let mut number = 0;
        loop {
            let home = env.home.join("workers").join(number.to_string());
            fs::create_dir_all(&home)?;
            let mut file = File::options().append(true).create(true).open(home.join("name"))?;
            match file.try_lock() {
                Err(fs::TryLockError::WouldBlock) => number += 1,
                locked => {
                    locked?;
                    if file.metadata()?.len() == 0 {
                        let unique = (jiff::Timestamp::now(), std::process::id(), &home);
                        write!(file, "{:.10}", Hash::of(format!("{unique:?}")))?;
                    }
                    let name = fs::read_to_string(home.join("name"))?;
                    return Ok((Env { home, ..env.clone() }, name, file));
                }
            }
        }
    }

    fn sweep(env: &Env, say: fn(&str)) {
        let all = Sweep { run: None, older_than: KEPT_FOR, force: false, dry_run: false };
        loop {
            std::thread::sleep(SWEEP_EVERY);
            if let Err(error) = crate::runs::gc(env, &all) {
                say(&format!("old runs were not removed: {error}"));
            }
        }
    }
}
