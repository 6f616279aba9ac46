//! The tree that a step works in, what the sandbox lets it reach, and what is kept afterwards.

use kapell_base::lock;
use kapell_base::paths::folded;
use kapell_sandbox::Network;

use super::command::{MOST_OUTPUT_BYTES, failure_of};
use super::site::{Site, may_reach_a_registry};
use super::{Break, Executor, Job};
use crate::trees::{Heads, Lease, View};

impl<'a> Job<'a> {
    /// The globs of what the step keeps, if it keeps anything.
    pub(super) fn scope(&self) -> Result<Option<Vec<String>>, Break> {
        Ok(Some(self.words(self.step.node.place.write.as_ref())?).filter(|globs| !globs.is_empty()))
    }

    pub(super) fn lease(&self, repo: Option<&str>, alone: bool) -> Result<Lease<'a>, Break> {
        let (trees, lane, heads) = (&self.executor.trees, self.lane(), self.heads());
        let lease = if alone {
            trees.lease_alone(&lane, repo, &heads)?
        } else {
            trees.lease(&lane, repo, &heads)?
        };
        self.prepared(lease, Break::machine)
    }

    pub(super) fn clean_lease(&self, repo: Option<&str>) -> Result<Lease<'a>, Break> {
        let heads = self.heads();
        let lease = self.executor.trees.lease_clean(&self.lane(), repo, &heads)?;
        // A change that breaks `setup` is a bad change, and no trouble with the machine.
        self.prepared(lease, if heads.is_empty() { Break::machine } else { Break::Fail })
    }

    fn prepared(&self, lease: Lease<'a>, broken: fn(String) -> Break) -> Result<Lease<'a>, Break> {
        match &self.executor.machine.setup {
            _ if !lease.fresh => {}
            None => lease.ready_as_it_is()?,
            Some(script) => {
                self.set_up(&lease, script, broken)?;
                lease.ready()?;
            }
        }
        Ok(lease)
    }

    fn set_up(
        &self,
        lease: &Lease<'_>,
        script: &str,
        broken: fn(String) -> Break,
    ) -> Result<(), Break> {
        let launch =
            self.site_with(lease, self.executor.machine.network(Vec::new())).script(script);
        let output =
            self.executor.launcher.output(&launch, &[], MOST_OUTPUT_BYTES, &self.leash.cancel)?;
        match failure_of(&output, &launch.policy, lease) {
            _ if output.exit.cancelled => Err(Break::Abort),
            Some(failure) => Err(broken(format!("the `setup` command failed: {failure}"))),
            None => Ok(()),
        }
    }

    pub(super) fn site(&self, lease: &Lease<'_>) -> Result<Site, Break> {
        Ok(self.site_with(lease, self.network()?))
    }

    fn site_with(&self, lease: &Lease<'_>, network: Network) -> Site {
        let Executor { machine, trees, .. } = &**self.executor;
        Site::writable(machine, trees, lease, network).with_env(self.own_env())
    }

    pub(super) fn read_only_site(&self, view: &View) -> Result<Site, Break> {
        let Executor { machine, trees, .. } = &**self.executor;
        Ok(Site::read_only(machine, trees, view, self.network()?).with_env(self.own_env()))
    }

    fn network(&self) -> Result<Network, Break> {
        Ok(self.executor.machine.network(self.words(self.step.node.place.network.as_ref())?))
    }

    pub(super) fn own_env(&self) -> [(String, String); 2] {
        [
            ("KAPELL_RUN".to_owned(), self.executor.folder.id.clone()),
            ("KAPELL_STEP".to_owned(), self.name().replace('\0', "")),
        ]
    }

    /// The changed paths that the step may not keep: those beyond `globs`, and those that an approval froze.
    pub(super) fn trespasses(
        &self,
        lease: &Lease<'_>,
        repo: Option<&str>,
        globs: &[String],
    ) -> Result<Option<String>, Break> {
        let outside = lease.outside(globs)?;
        if !outside.is_empty() {
            let globs: Vec<&str> =
                globs.iter().map(|it| it.strip_prefix('=').unwrap_or(it)).collect();
            return Ok(Some(format!(
                "these changes lie outside `write` ({}): {}",
                globs.join(", "),
                outside.join(", ")
            )));
        }
        self.frozen_changes(lease, repo)
    }

    fn frozen_changes(
        &self,
        lease: &Lease<'_>,
        repo: Option<&str>,
    ) -> Result<Option<String>, Break> {
        let frozen = lock(&self.executor.lanes).frozen.clone();
        if frozen.is_empty() {
            return Ok(None);
        }
        let mut changed = lease.outside(&[])?;
        changed.retain(|path| frozen.contains(&self.workspace_path(repo, path)));
        Ok((!changed.is_empty()).then(|| {
            format!(
                "these files were approved, and may not change any more: {}",
                changed.join(", ")
            )
        }))
    }

    /// Commits what the step changed. If it may not, the work is put aside and the inner error says why.
    pub(super) fn keep(
        &self,
        mut lease: Lease<'_>,
        repo: Option<&str>,
        globs: &[String],
    ) -> Result<Result<Heads, String>, Break> {
        if let Some(refusal) = self.frozen_changes(&lease, repo)? {
            lease.discard(&self.name())?;
            return Ok(Err(refusal));
        }
        if may_reach_a_registry(&self.network()?) {
            lease.allow_installs();
        }
        match lease.keep(globs, &self.name()).map_err(Break::from) {
            Err(Break::Fail(refusal)) => Ok(Err(refusal)),
            kept => kept.map(Ok),
        }
    }

    /// A path in `repo`, as seen from the workspace's root.
    pub(super) fn workspace_path(&self, repo: Option<&str>, path: &str) -> String {
        let layout = &self.executor.manifest.layout;
        let dir = layout
            .repos
            .iter()
            .find(|known| Some(&*known.name) == repo)
            .map_or(&layout.root, |repo| &repo.dir);
        let whole = folded(&dir.join(path));
        whole.strip_prefix(&layout.root).unwrap_or(&whole).display().to_string()
    }
}
