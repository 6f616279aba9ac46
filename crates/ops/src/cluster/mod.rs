//! Sending runs to Temporal's workers, and keeping this machine's copies of them up to date.

mod address;
mod worker;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kapell_runtime::folder::RunFolder;
use kapell_runtime::inspect::Inspection;
use kapell_runtime::replica::{self, Address, Cluster, Mark, Replica};
use kapell_runtime::trees::{self, Layout, Trees};

pub use worker::{Worker, work};

use crate::changes::Opened;
use crate::{Env, Error};

pub(crate) type Shared = Arc<dyn Cluster>;

/// Where the settings send new runs, if anywhere.
pub(crate) fn configured(env: &Env) -> Result<Option<Shared>, Error> {
    address::configured(env)?.map(|address| connect(env, address)).transpose()
}

/// Where this run was sent. A local run stays local, whatever the settings say now.
pub(crate) fn of(env: &Env, folder: &RunFolder) -> Result<Option<Shared>, Error> {
    let Some(Mark { address: sent, .. }) = Mark::of(folder)? else { return Ok(None) };
    // The store is what holds the run, so the server may have moved.
    let now = address::configured(env)?.filter(|now| now.store == sent.store);
    connect(env, now.unwrap_or(sent)).map(Some)
}

/// Fetches what is new of a run that workers drive.
pub(crate) fn catch_up(env: &Env, folder: &RunFolder) -> Result<(), Error> {
    of(env, folder)?.map_or(Ok(()), |cluster| Ok(replica::catch_up(&*cluster, folder)?))
}

/// How often a follower looks. Each look at a store is a request.
pub(crate) fn pace(folder: &RunFolder) -> Duration {
    Duration::from_millis(if is_for_workers(folder) { 250 } else { 50 })
}

/// Whether the folder is only a copy of a run that workers drive.
pub(crate) fn is_for_workers(folder: &RunFolder) -> bool {
    Mark::of(folder).is_ok_and(|mark| mark.is_some())
}

/// Makes the store's latest runs appear among this machine's.
pub(crate) fn list(env: &Env) -> Result<(), Error> {
    configured(env)?.map_or(Ok(()), |cluster| Ok(replica::refresh(&*cluster, &env.home)?))
}

/// Looks in the store for a run that this machine has not seen.
pub(crate) fn discover(env: &Env, prefix: &str) -> Result<(), Error> {
    let Some(cluster) = configured(env)? else { return Ok(()) };
    match Replica::find(&*cluster, &env.home, prefix)? {
        Some(_) => Ok(()),
        None => list(env),
    }
}

/// A run's snapshots and commits, at the checkout that stands for its workspace here: the one that
/// it began in, or else the current one if that has the same repositories, or else none.
pub(crate) fn trees(env: &Env, run: &Inspection) -> Result<Option<Opened>, Error> {
    let Some(cluster) = of(env, &run.folder)? else { return Ok(None) };
    let original = &run.manifest()?.layout;
    let same = |here: &Layout| *here == original.moved(&here.root);
    let checkout = Some(original.clone()).filter(|layout| layout.root.is_dir());
    let checkout = checkout
        .or_else(|| crate::project::layout(env).ok().filter(|it| !it.repos.is_empty() && same(it)));
    let has_checkout = checkout.is_some();
    let layout = checkout.unwrap_or_else(|| original.stand_in(&env.home));
    let settings = trees::Settings { vars: env.vars.clone(), ..trees::Settings::default() };
    let RunFolder { id, path } = &run.folder;
    let open = || Trees::open(&env.home, id, path, layout.clone(), settings.clone());
    let trees = Replica::open(&*cluster, &run.folder)?.fetch_trees(original, open)?;
    Ok(Some(Opened { trees, has_checkout }))
}

/// All that another run needs to take this one's conversations and snapshots over.
pub(crate) fn fetch_whole(env: &Env, folder: &RunFolder) -> Result<(), Error> {
    let Some(cluster) = of(env, folder)? else { return Ok(()) };
    trees(env, &Inspection::open(folder)?)?;
    Ok(Replica::open(&*cluster, folder)?.fetch_files()?)
}

/// Removes a run from the store, for everyone.
pub(crate) fn erase(env: &Env, folder: &RunFolder) -> Result<(), Error> {
    of(env, folder)?.map_or(Ok(()), |cluster| Ok(Replica::open(&*cluster, folder)?.erase()?))
}

/// Refuses a run that Temporal is seeing through. One that has lost its workflow can be resumed.
pub(crate) fn refuse_driven(env: &Env, folder: &RunFolder) -> Result<(), Error> {
    match of(env, folder)? {
        Some(cluster) if folder.is_driven() && cluster.is_awake(&folder.id)? => {
            Err(kapell_runtime::Error::Busy { id: folder.id.clone() }.into())
        }
        _ => Ok(()),
    }
}

/// A front end that lives long keeps its connections.
fn connect(env: &Env, address: Address) -> Result<Shared, Error> {
    static OPEN: Mutex<BTreeMap<Address, Shared>> = Mutex::new(BTreeMap::new());
    let mut open = kapell_base::lock(&OPEN);
    if let Some(cluster) = open.get(&address) {
        return Ok(cluster.clone());
    }
    let cluster = dial(env, address.clone())?;
    Ok(open.entry(address).or_insert(cluster).clone())
}

#[cfg(feature = "temporal")]
fn dial(env: &Env, address: Address) -> Result<Shared, Error> {
    Ok(Arc::new(kapell_temporal::Connection::new(address, &env.vars)?))
}

#[cfg(not(feature = "temporal"))]
fn dial(_: &Env, _: Address) -> Result<Shared, Error> {
    Err(not_built_in())
}

#[cfg(not(feature = "temporal"))]
fn not_built_in() -> Error {
    Error::usage("this kapell was built without Temporal")
        .hint("use a release, or install it with `--features temporal`")
}
