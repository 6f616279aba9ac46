//! A step's hold on a worktree, and what becomes of its changes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use kapell_base::lock;

use super::checkout::{Checkout, Work};
use super::error::{At, Error, Result, Saved};
use super::lanes::{Access, State, Worktree};
use super::layout::Target;
use super::paths::{self, Rel};
use super::scope::Scope;
use super::stamps::Stamp;
use super::{Heads, Trees, dependencies, toolchains};

/// End it with `keep` or `discard`. If it is only dropped, the lane's next lease undoes its changes.
#[derive(Debug)]
pub struct Lease<'a> {
    /// The repository's folder, or the workspace's.
    pub dir: PathBuf,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub env: Vec<(String, String)>,
    /// Nothing has prepared this folder yet. Run `setup`, if there is one, and then call `ready`.
    pub fresh: bool,
    trees: &'a Trees,
    worktree: Arc<Worktree>,
    target: &'a Target,
    sources: Vec<usize>,
    heads: Heads,
    alone: bool,
    /// When `guard_dependencies` was called.
    guarded: OnceLock<Stamp>,
    ended: bool,
}

/// The checkouts of a lease, taken out of the worktree so that a failure cannot leave them there.
type Taken = Vec<(Checkout, Work)>;

impl<'a> Lease<'a> {
    pub(super) fn new(
        trees: &'a Trees,
        worktree: Arc<Worktree>,
        target: &'a Target,
        heads: &Heads,
        alone: bool,
        dir: PathBuf,
        Access { sources, read, write, env, fresh }: Access,
    ) -> Self {
        let heads = heads.clone();
        Self {
            dir,
            read,
            write,
            env,
            fresh,
            trees,
            worktree,
            target,
            sources,
            heads,
            alone,
            guarded: OnceLock::new(),
            ended: false,
        }
    }

    /// More variables for a step with no network, so that tools use what they have at once.
    pub fn offline_env(&self) -> &'static [(&'static str, &'static str)] {
        toolchains::OFFLINE
    }

    /// Ends the preparation of a fresh folder: undoes its changes to source, and lets others in.
    pub fn ready(&self) -> Result<()> {
        let mut state = lock(&self.worktree.state);
        self.undo(&mut state, "setup")?;
        let file = self.worktree.ready_file(self.target);
        fs::write(&file, "").at(&file)?;
        state.access.entry(self.target.place.clone()).and_modify(|access| access.fresh = false);
        for index in &self.sources {
            state.sources.entry(*index).and_modify(|held| held.alone = self.alone);
        }
        self.worktree.freed.notify_all();
        Ok(())
    }

    /// For an agent's step: its edits inside copied dependencies will be undone when the lease ends,
    /// unless it keeps a change to a manifest or lock file, as installing a package does.
    pub fn guard_dependencies(&self) -> Result<()> {
        let state = lock(&self.worktree.state);
        if let Some(checkout) =
            self.sources.iter().find_map(|it| state.sources[it].checkout.as_ref())
        {
            let _ = self.guarded.set(checkout.stamps.now()?);
        }
        Ok(())
    }

    fn restore_dependencies(&self, state: &mut State, taken: &Taken, is_kept: bool) -> Result<()> {
        let Some(&since) = self.guarded.get() else { return Ok(()) };
        for (checkout, work) in taken {
            let installs = is_kept && work.changes.iter().any(|it| dependencies::is_list(&it.path));
            if !installs && dependencies::restore(self.trees, &self.worktree.site, checkout, since)?
            {
                // What `setup` put there went with the edit.
                super::disk::remove(&self.worktree.ready_file(self.target))?;
                state.access.entry(self.target.place.clone()).and_modify(|it| it.fresh = true);
            }
        }
        Ok(())
    }

    /// The changed paths that `globs` do not cover. The files stay as they are.
    pub fn outside(&self, globs: &[String]) -> Result<Vec<String>> {
        let scope = Scope::new(globs, &self.dir)?;
        let mut state = lock(&self.worktree.state);
        let taken = self.take(&mut state, Some(&scope), "")?;
        let outside = self.changed(&taken, Some(&scope));
        put_back(&mut state, taken);
        Ok(outside)
    }

    /// Commits the changes. If some lie outside `globs`, all are undone and stay only on a ref.
    pub fn keep(mut self, globs: &[String], label: &str) -> Result<Heads> {
        let scope = Scope::new(globs, &self.dir)?;
        let worktree = Arc::clone(&self.worktree);
        let mut state = lock(&worktree.state);
        let mut taken = self.take(&mut state, Some(&scope), label)?;
        let paths = self.changed(&taken, Some(&scope));
        let name = if paths.is_empty() { label.to_owned() } else { format!("refused-{label}") };
        let (mut heads, mut saved) = (self.heads.clone(), Vec::new());
        for (checkout, work) in &mut taken {
            if let Some(commit) = checkout.save(self.trees, work, &name)? {
                heads.set(&self.trees.sources.all[checkout.source].key, &commit);
                saved.push(Saved { git_dir: checkout.pinned.store.dir.clone(), commit });
            }
            if paths.is_empty() { checkout.accept(work)? } else { checkout.reject(work)? }
        }
        self.restore_dependencies(&mut state, &taken, paths.is_empty())?;
        put_back(&mut state, taken);
        self.leave(&mut state, false);
        if paths.is_empty() { Ok(heads) } else { Err(Error::Outside { paths, saved }) }
    }

    /// Undoes the changes and names them. While others still hold a source, that is left to the last.
    pub fn discard(mut self, label: &str) -> Result<Vec<String>> {
        let worktree = Arc::clone(&self.worktree);
        let mut state = lock(&worktree.state);
        let paths = self.undo(&mut state, label)?;
        self.leave(&mut state, false);
        Ok(paths)
    }

    fn undo(&self, state: &mut State, label: &str) -> Result<Vec<String>> {
        let mut taken = self.take(state, None, label)?;
        let paths = self.changed(&taken, None);
        for (checkout, work) in &mut taken {
            checkout.save(self.trees, work, &format!("undone-{label}"))?;
            checkout.reject(work)?;
        }
        self.restore_dependencies(state, &taken, false)?;
        put_back(state, taken);
        Ok(paths)
    }

    /// Without a scope, takes only the checkouts that nobody else holds.
    fn take(&self, state: &mut State, scope: Option<&Scope>, label: &str) -> Result<Taken> {
        let mut checkouts = Vec::new();
        for index in &self.sources {
            let held = state.sources.entry(*index).or_default();
            if scope.is_some() || held.holders == 1 {
                // Only an earlier failure of this lease leaves none; `keep` must not then pass.
                let lost = || Error::Unsteady { path: self.dir.clone() };
                match held.checkout.take() {
                    Some(checkout) => checkouts.push(checkout),
                    None if scope.is_some() => return Err(lost()),
                    None => {}
                }
            }
        }
        checkouts.iter_mut().try_for_each(|checkout| checkout.mend(self.trees))?;
        let work = |checkout: Checkout| {
            let names = scope.map(Scope::names).unwrap_or_default();
            let named: Vec<Rel> = names.iter().filter_map(|it| self.named(&checkout, it)).collect();
            Ok((checkout.work(self.trees, &named, label)?, checkout))
        };
        checkouts.into_iter().map(|it| work(it).map(|(work, checkout)| (checkout, work))).collect()
    }

    /// The path in `checkout` that a scope's entry names outright. It is kept even if it is ignored.
    fn named(&self, checkout: &Checkout, name: &Path) -> Option<Rel> {
        let full = self.dir.join(name);
        let path = paths::bytes(full.strip_prefix(&checkout.root).ok()?);
        let is_plain = |part: &[u8]| part != b".." && !super::rules::is_dot_git(part);
        let nested = self.trees.sources.all[checkout.source].nested.iter().map(Vec::as_slice);
        let copied = checkout.pinned.pin.standing.copied.iter().map(String::as_bytes);
        let is_apart = nested.chain(copied).any(|dir| paths::within(path, dir).is_some());
        (!is_apart && path.split(|&byte| byte == b'/').all(is_plain)).then(|| path.to_vec())
    }

    /// The changed paths that `scope` does not cover, as the step would name them.
    fn changed(&self, taken: &Taken, scope: Option<&Scope>) -> Vec<String> {
        let all = taken.iter().flat_map(|(checkout, work)| {
            work.changes.iter().map(|change| checkout.root.join(paths::os(&change.path)))
        });
        all.map(|path| paths::relative(&self.dir, &path))
            .filter(|path| scope.is_none_or(|scope| !scope.covers(path)))
            .map(|path| paths::text(paths::bytes(&path)))
            .collect()
    }

    fn leave(&mut self, state: &mut State, unchecked: bool) {
        self.ended = true;
        for index in &self.sources {
            let held = state.sources.entry(*index).or_default();
            held.holders -= 1;
            held.unchecked = unchecked;
        }
        self.worktree.freed.notify_all();
    }
}

fn put_back(state: &mut State, taken: Taken) {
    for (checkout, _) in taken {
        let index = checkout.source;
        state.sources.entry(index).or_default().checkout = Some(checkout);
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if !self.ended {
            let worktree = Arc::clone(&self.worktree);
            self.leave(&mut lock(&worktree.state), true);
        }
    }
}
