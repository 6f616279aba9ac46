//! A step's hold on a worktree, and what becomes of its changes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kapell_base::lock;

use super::absent::Absent;
use super::checkout::{Checkout, Work};
use super::error::{At, Error, Result, Saved};
use super::lanes::{Access, Hold, State, Worktree};
use super::layout::Target;
use super::leftovers::Mark;
use super::paths::{self, Rel};
use super::scope::Scope;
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
    hold: Hold,
    may_install: bool,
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
        hold: Hold,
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
            hold,
            may_install: false,
            ended: false,
        }
    }

    /// More variables for a step with no network, so that tools use what they have at once.
    pub fn offline_env(&self) -> &'static [(&'static str, &'static str)] {
        toolchains::OFFLINE
    }

    /// Ends the preparation of a fresh folder: undoes its changes to source, and lets others in.
    pub fn ready(&self) -> Result<()> {
        self.undo(&mut lock(&self.worktree.state), "setup")?;
        self.ready_as_it_is()
    }

    /// The same where nothing has run, so there is nothing to look for.
    pub fn ready_as_it_is(&self) -> Result<()> {
        let mut state = lock(&self.worktree.state);
        let file = self.worktree.ready_file(self.target);
        fs::write(&file, "").at(&file)?;
        state.access.entry(self.target.place.clone()).and_modify(|access| access.fresh = false);
        for index in &self.sources {
            state.sources.entry(*index).and_modify(|held| held.alone = self.hold != Hold::Shared);
        }
        self.worktree.freed.notify_all();
        Ok(())
    }

    /// For an agent's step. Its edits inside copied dependencies will be undone, and unless its
    /// changes are kept, so will all else that it leaves.
    pub fn guard_dependencies(&self) -> Result<()> {
        self.mark(&lock(&self.worktree.state), Mark::Doubted)
    }

    /// The step could reach a registry, so dependencies may change along with a manifest or lock file.
    pub fn allow_installs(&mut self) {
        self.may_install = true;
    }

    fn checkouts<'s>(&self, state: &'s State) -> impl Iterator<Item = &'s Checkout> {
        self.sources.iter().filter_map(|index| state.sources[index].checkout.as_ref())
    }

    fn mark(&self, state: &State, mark: Mark) -> Result<()> {
        let Some(first) = self.checkouts(state).next() else { return Ok(()) };
        let (site, now) = (&self.worktree.site, first.stamps.now()?);
        self.sources.iter().try_for_each(|&index| mark.set(self.trees, site, index, now))
    }

    fn restore_dependencies(&self, state: &mut State, taken: &Taken) -> Result<()> {
        let (trees, site) = (self.trees, &self.worktree.site);
        for (checkout, work) in taken {
            let Some(since) = Mark::Doubted.get(trees, site, checkout.source) else { continue };
            let installs =
                self.may_install && work.changes.iter().any(|it| dependencies::is_list(&it.path));
            let is_guarded = |original: &Path| !(installs && dependencies::is_installed(original));
            if dependencies::restore(trees, site, checkout, since, is_guarded)? {
                trees.unready(&self.worktree, state, checkout.source)?;
            }
            Mark::Doubted.clear(trees, site, checkout.source)?;
        }
        Ok(())
    }

    /// The file that `word` names, if the user's checkout has it and the snapshot leaves it out.
    pub fn left_out(&self, word: &str) -> Option<String> {
        self.look(|absent| absent.named(word))
    }

    /// A `.env` file that the snapshot leaves out, and the variable of it that `is_missed`.
    pub fn left_out_variable(&self, is_missed: &dyn Fn(&str) -> bool) -> Option<(String, String)> {
        self.look(|absent| absent.defining(is_missed))
    }

    fn look<T>(&self, find: impl Fn(Absent) -> Option<T>) -> Option<T> {
        let state = lock(&self.worktree.state);
        let absent = |checkout| Absent { trees: self.trees, checkout, start: &self.dir };
        self.checkouts(&state).map(absent).find_map(find)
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
        if paths.is_empty() {
            self.restore_dependencies(&mut state, &taken)?;
        }
        put_back(&mut state, taken);
        self.end(&mut state)?;
        if paths.is_empty() { Ok(heads) } else { Err(Error::Outside { paths, saved }) }
    }

    /// Undoes the changes and names them. While others still hold a source, that is left to the last.
    pub fn discard(mut self, label: &str) -> Result<Vec<String>> {
        let worktree = Arc::clone(&self.worktree);
        let mut state = lock(&worktree.state);
        let paths = self.undo(&mut state, label)?;
        self.end(&mut state)?;
        Ok(paths)
    }

    fn undo(&self, state: &mut State, label: &str) -> Result<Vec<String>> {
        let mut taken = self.take(state, None, label)?;
        let paths = self.changed(&taken, None);
        for (checkout, work) in &mut taken {
            checkout.save(self.trees, work, &format!("undone-{label}"))?;
            checkout.reject(work)?;
        }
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
            let names = scope.into_iter().flat_map(Scope::names);
            let named: Vec<Rel> = names.filter_map(|it| self.named(&checkout, it)).collect();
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

    fn end(&mut self, state: &mut State) -> Result<()> {
        if self.hold == Hold::Clean {
            self.mark(state, Mark::CleanEnded)?;
        }
        self.leave(state, false);
        Ok(())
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
