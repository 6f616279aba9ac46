//! The run's worktrees: one for each lane, drawn from a pool.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use kapell_base::lock;

use super::checkout::{self, Checkout, Site};
use super::disk::{self, Lock};
use super::error::{At, Result};
use super::layout::Target;
use super::lease::Lease;
use super::leftovers::{self, Mark};
use super::{Heads, Trees, dependencies, paths, toolchains};

/// Names the lane that has the worktree, so that it finds its build output again after a resume.
const OWNER: &str = "lane";

#[derive(Debug, Default)]
pub struct Pool {
    taken: HashMap<String, Arc<Worktree>>,
    free: Vec<Arc<Worktree>>,
    /// How many worktrees there are; `None` until those of an earlier process have been found.
    count: Option<usize>,
}

#[derive(Debug)]
pub struct Worktree {
    pub site: Site,
    pub state: Mutex<State>,
    /// Signalled whenever a lease ends or stops being the only one allowed.
    pub freed: Condvar,
}

#[derive(Debug, Default)]
pub struct State {
    pub sources: BTreeMap<usize, Held>,
    /// By the place of the step's folder.
    pub access: HashMap<paths::Rel, Access>,
}

#[derive(Debug, Default)]
pub struct Held {
    /// `None` before the first use, and when a failure left it in an unknown state.
    pub checkout: Option<Checkout>,
    pub holders: usize,
    pub alone: bool,
    /// A lease ended without looking at what it changed.
    pub unchecked: bool,
}

/// What every lease of one folder is given.
#[derive(Debug, Clone)]
pub struct Access {
    pub sources: Vec<usize>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub env: Vec<(String, String)>,
    pub fresh: bool,
}

impl Worktree {
    fn open(dir: PathBuf) -> Result<Arc<Self>> {
        let lock = Lock::alone(&dir.join("lock"))?;
        let site = Site::new(dir, true, lock);
        Ok(Arc::new(Self { site, state: Mutex::default(), freed: Condvar::new() }))
    }

    /// Exists once the folder's `setup` has run.
    pub fn ready_file(&self, target: &Target) -> PathBuf {
        self.site.dir.join(format!("ready-{}", paths::digest(&target.place)))
    }
}

/// How a step holds a worktree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Shared,
    Alone,
    Clean,
}

impl Trees {
    /// The lane's worktree at `heads`, for a step whose changes will be undone. Many may hold it.
    pub fn lease(&self, lane: &str, repo: Option<&str>, heads: &Heads) -> Result<Lease<'_>> {
        self.acquire(lane, repo, heads, Hold::Shared)
    }

    /// The same for a step whose changes may be kept: nobody else holds its sources meanwhile.
    pub fn lease_alone(&self, lane: &str, repo: Option<&str>, heads: &Heads) -> Result<Lease<'_>> {
        self.acquire(lane, repo, heads, Hold::Alone)
    }

    /// The same without what earlier steps left that no diff carries. It is always `fresh`.
    pub fn lease_clean(&self, lane: &str, repo: Option<&str>, heads: &Heads) -> Result<Lease<'_>> {
        self.acquire(lane, repo, heads, Hold::Clean)
    }

    /// Undoes what the work that [`Self::begin`] noted has left besides its commits, in the lane's
    /// worktree and in those that its items have returned.
    pub fn take_back(&self, lane: &str, name: &str) -> Result<()> {
        let pool = self.pool()?;
        let mut worktrees = pool.taken.get(lane).into_iter().chain(&pool.free);
        worktrees.try_for_each(|worktree| self.doubt(&worktree.site, name))
    }

    /// What `setup` made in this source may be gone, so it runs again in each folder that has it.
    pub(super) fn unready(
        &self,
        worktree: &Worktree,
        state: &mut State,
        source: usize,
    ) -> Result<()> {
        for target in self.sources.targets().filter(|target| target.sources.contains(&source)) {
            disk::remove(&worktree.ready_file(target))?;
            state.access.entry(target.place.clone()).and_modify(|access| access.fresh = true);
        }
        Ok(())
    }

    /// Returns the lane's worktree to the pool.
    pub fn release(&self, lane: &str) {
        let mut pool = lock(&self.pool);
        if let Some(worktree) = pool.taken.remove(lane) {
            // If the name stays, a resumed run makes one worktree more than it needs.
            let _ = fs::remove_file(worktree.site.dir.join(OWNER));
            pool.free.push(worktree);
        }
    }

    /// Removes the run's worktrees and toolchain caches. Its snapshots and commits stay.
    pub fn remove_worktrees(&self) -> Result<()> {
        let Pool { taken, free, .. } = std::mem::take(&mut *lock(&self.pool));
        for worktree in taken.into_values().chain(free) {
            let sources = std::mem::take(&mut lock(&worktree.state).sources);
            let checkouts = sources.into_values().filter_map(|held| held.checkout);
            // Without a spare, the next run is only slower.
            disk::in_parallel(checkouts, |checkout| Ok(checkout.retire().ok()))?;
        }
        lock(&self.views).clear();
        disk::remove(&self.worktrees_dir())
    }

    pub(super) fn worktrees_dir(&self) -> PathBuf {
        self.run_folder.join("trees")
    }

    fn worktree_dir(&self, number: usize) -> PathBuf {
        self.worktrees_dir().join(number.to_string())
    }

    fn pool(&self) -> Result<MutexGuard<'_, Pool>> {
        let mut pool = lock(&self.pool);
        let dir = |number| self.worktree_dir(number);
        if pool.count.is_none() {
            let mut found = Pool::default();
            let count = (0..).take_while(|&number| dir(number).exists()).count();
            for number in 0..count {
                let worktree = Worktree::open(dir(number))?;
                match fs::read_to_string(dir(number).join(OWNER)) {
                    Ok(owner) => drop(found.taken.insert(owner, worktree)),
                    Err(_) => found.free.push(worktree),
                }
            }
            *pool = Pool { count: Some(count), ..found };
        }
        Ok(pool)
    }

    fn worktree(&self, lane: &str) -> Result<Arc<Worktree>> {
        let mut pool = self.pool()?;
        if let Some(worktree) = pool.taken.get(lane) {
            return Ok(Arc::clone(worktree));
        }
        let worktree = match pool.free.pop() {
            Some(worktree) => worktree,
            None => {
                let number = pool.count.unwrap_or_default();
                let worktree = Worktree::open(self.worktree_dir(number))?;
                pool.count = Some(number + 1);
                worktree
            }
        };
        fs::write(worktree.site.dir.join(OWNER), lane).at(&worktree.site.dir)?;
        pool.taken.insert(lane.to_owned(), Arc::clone(&worktree));
        Ok(worktree)
    }

    fn acquire(
        &self,
        lane: &str,
        repo: Option<&str>,
        heads: &Heads,
        hold: Hold,
    ) -> Result<Lease<'_>> {
        let target = self.sources.target(repo)?;
        let sources = self.with_neighbours(&target.sources)?;
        let commits = self.commits(&sources, heads)?;
        let wanted = || sources.iter().copied().zip(&commits);
        let worktree = self.worktree(lane)?;
        let is_at = |held: &Held, commit: &String| {
            held.checkout.as_ref().is_some_and(|checkout| checkout.commit == *commit)
        };
        let (site, alone) = (&worktree.site, hold != Hold::Shared);
        let doubted = |index: usize| Mark::Doubted.get(self, site, index);
        let is_busy = |state: &mut State| {
            let alone = alone
                || state.access.get(&target.place).is_none_or(|access| access.fresh)
                || sources.iter().any(|&index| doubted(index).is_some());
            wanted().any(|(index, commit)| {
                let held = state.sources.get(&index).filter(|held| held.holders > 0);
                held.is_some_and(|held| alone || held.alone || !is_at(held, commit))
            })
        };
        let state = worktree.freed.wait_while(lock(&worktree.state), is_busy);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);

        let mut behind = Vec::new();
        for (index, commit) in wanted() {
            let held = state.sources.entry(index).or_default();
            let has_leftovers = || hold == Hold::Clean || doubted(index).is_some();
            if held.holders == 0 && (held.unchecked || !is_at(held, commit) || has_leftovers()) {
                let checkout = held.checkout.take().filter(|_| !held.unchecked);
                behind.push((index, commit, checkout));
            }
        }
        let brought = disk::in_parallel(behind, |(index, commit, checkout)| {
            self.bring(site, index, commit, checkout, hold)
        })?;
        for (checkout, was_swept) in brought {
            if was_swept {
                self.unready(&worktree, &mut state, checkout.source)?;
            }
            state
                .sources
                .insert(checkout.source, Held { checkout: Some(checkout), ..Held::default() });
        }

        let dir = disk::real_folder(&worktree.site.files, &target.place)?;
        if hold == Hold::Clean {
            toolchains::reset_settings(self, site)?;
        }
        let access = match state.access.get(&target.place) {
            Some(access) => access.clone(),
            None => {
                let access = self.access(&worktree, &state, target, sources.clone())?;
                state.access.entry(target.place.clone()).or_insert(access).clone()
            }
        };
        for index in &sources {
            let held = state.sources.entry(*index).or_default();
            held.holders += 1;
            held.alone = alone || access.fresh;
        }
        drop(state);
        Ok(Lease::new(self, worktree, target, heads, hold, dir, access))
    }

    /// The source at `commit`, and whether files were removed that `setup` may have made.
    fn bring(
        &self,
        site: &Site,
        index: usize,
        commit: &str,
        checkout: Option<Checkout>,
        hold: Hold,
    ) -> Result<(Checkout, bool)> {
        let mut checkout = match checkout {
            Some(checkout) => checkout,
            None => {
                let checkout = Checkout::open(self, site, index, commit)?;
                dependencies::copy_in(self, site, &checkout)?;
                if checkout.is_new {
                    let now = checkout.stamps.now()?;
                    Mark::CleanBegan.set(self, site, index, now)?;
                    Mark::CleanEnded.set(self, site, index, now)?;
                    return Ok((checkout, false));
                }
                checkout
            }
        };
        if checkout.commit != commit {
            checkout.move_to(self, commit)?;
        }
        let mut was_swept = hold == Hold::Clean;
        if let Some(since) = Mark::Doubted.get(self, site, index) {
            was_swept |= leftovers::take_back(self, site, &mut checkout, since)?;
        }
        if hold == Hold::Clean {
            leftovers::clean(self, site, &mut checkout)?;
        }
        Ok((checkout, was_swept))
    }

    fn access(
        &self,
        worktree: &Worktree,
        state: &State,
        target: &Target,
        sources: Vec<usize>,
    ) -> Result<Access> {
        let site = &worktree.site;
        let (mut read, mut write) = (Vec::new(), Vec::<PathBuf>::new());
        for &index in &sources {
            let source = &self.sources.all[index];
            read.extend(checkout::git_reads(self, &site.dir, source, &*self.pinned(index)?));
            // Only the outermost: a step can put a link in the place of any folder within those.
            let root = paths::under(&site.files, &source.place);
            if !write.iter().any(|outer| root.starts_with(outer)) {
                write.push(root);
            }
        }
        let checkouts = sources.iter().filter_map(|index| state.sources[index].checkout.as_ref());
        let checkouts: Vec<&Checkout> = checkouts.collect();
        let fresh = !worktree.ready_file(target).exists();
        let mut access = Access { sources, read, write, env: Vec::new(), fresh };
        toolchains::provide(self, site, &checkouts, &mut access)?;
        Ok(access)
    }
}
