//! The summaries of a store's runs, newest first, so that listing them opens none.

use std::path::Path;

use super::depot::INDEX;
use super::{Cluster, Depot, Listed, Mark, Replica};
use crate::Error;
use crate::folder::{RunFolder, Summary};
use crate::journal::RunStatus;

/// Older runs are found by their whole id.
const LISTED: usize = 1000;
const AT_A_TIME: usize = 16;

fn key(summary: &Summary) -> String {
    let age = i64::from(u32::MAX) * 1000 - summary.started.as_millisecond();
    format!("{INDEX}/{age:013}-{}", summary.run)
}

pub fn enter(depot: &Depot<'_>, summary: &Summary) -> Result<(), Error> {
    depot.write(&key(summary), summary)
}

pub fn leave(depot: &Depot<'_>, summary: &Summary) -> Result<(), Error> {
    depot.delete(&key(summary))
}

/// Gives each of the latest runs a folder in `home`, with a summary that is up to date.
pub fn refresh(cluster: &dyn Cluster, home: &Path) -> Result<(), Error> {
    let mut changed = Vec::new();
    for listed in (Depot { cluster, run: "" }).list(INDEX, LISTED)? {
        let folder = listed.name.split_once('-').and_then(|(_, id)| RunFolder::named(home, id));
        let Some(folder) = folder else { continue };
        if Mark::of(&folder)?.and_then(|mark| mark.listed).as_ref() != Some(&listed.tag) {
            changed.push((folder, listed));
        }
    }
    std::thread::scope(|scope| {
        let shares = changed.chunks(changed.len().div_ceil(AT_A_TIME).max(1)).map(|share| {
            scope.spawn(move || share.iter().try_for_each(|(to, it)| update(cluster, to, it)))
        });
        let threads: Vec<_> = shares.collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("an update does not panic"))
    })
}

fn update(cluster: &dyn Cluster, folder: &RunFolder, listed: &Listed) -> Result<(), Error> {
    let mut replica = Replica::open(cluster, folder)?;
    if folder.is_locked() {
        return Ok(());
    }
    if replica.mark.is_sent() {
        replica.pull()?;
    } else if let Some(summary) =
        replica.depot.read::<Summary>(&format!("{INDEX}/{}", listed.name))?
    {
        replica.mark.is_driven = summary.status == RunStatus::Running;
        folder.write_summary(&summary)?;
    }
    replica.mark.listed = Some(listed.tag.clone());
    replica.save()
}
