//! One repository's part: where its branch starts, what has to be pushed, and its pull request so far.

use std::collections::BTreeMap;
use std::path::PathBuf;

use kapell_runtime::trees::{Edits, Snapshot};
use serde::Deserialize;

use super::{Request, commit, private};
use crate::gh::{Checkout, Remote};
use crate::{Env, Error};

/// A pull request as GitHub gives it.
#[derive(Debug, Clone, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub body: Option<String>,
    pub user: User,
    #[serde(default)]
    pub draft: bool,
    pub node_id: String,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct User {
    pub login: String,
}

pub struct Branch {
    pub dir: PathBuf,
    /// Where it is pushed, and where its pull request is. They differ for a fork.
    pub own: Remote,
    pub main: Remote,
    pub base: String,
    /// What to push, if the remote lacks anything.
    pub commit: Option<String>,
    /// The remote has the branch, or will have.
    pub exists: bool,
    pub pull: Option<Pull>,
    /// The files in which what the run began with differs from what the branch begins with.
    pub left_out: Vec<String>,
    pub ignored: Vec<PathBuf>,
}

/// What all repositories' branches share.
#[derive(Clone, Copy)]
pub struct Series<'a> {
    pub env: &'a Env,
    pub request: &'a Request,
    pub run: &'a str,
    pub name: &'a str,
    pub title: &'a str,
}

impl Series<'_> {
    /// Changes nothing on the remote. `since` gives the edits after an earlier state of the run's work.
    pub fn prepare(
        &self,
        edits: &Edits,
        snapshots: &[Snapshot],
        since: impl FnOnce(&str) -> Result<Option<Edits>, Error>,
    ) -> Result<Branch, Error> {
        let (git, wanted) =
            (Checkout { env: self.env, dir: &edits.dir }, self.request.remote.as_deref());
        let (own, main) = (git.own_remote(wanted)?, git.main_remote(wanted)?);
        let head = encoded(&format!("{}:{}", own.repository.owner(), self.name));
        let pulls: Vec<Pull> =
            main.repository.get(self.env, &format!("pulls?state=all&head={head}"))?;
        let pull = pulls.into_iter().min_by_key(|pull| pull.state != "open");
        let (base, start) = self.start(git, &main, edits)?;
        let snapshot = snapshots.iter().find(|snapshot| snapshot.dir == edits.dir);
        let left_out = snapshot.map(|it| private::unpublished(git, &start, it)).transpose()?;
        let mut branch = Branch {
            dir: edits.dir.clone(),
            left_out: left_out.into_iter().flatten().map(|file| file.path).collect(),
            own,
            main,
            base,
            commit: None,
            exists: true,
            pull,
            ignored: Vec::new(),
        };
        // Its branch may have been deleted since, and must stay so.
        if branch.pull.as_ref().is_some_and(|pull| pull.state != "open") {
            return Ok(branch);
        }
        let tip = Tips::of(git, &branch.own, &[self.name])?.fetch(self.name)?;
        let later = tip.as_deref().map(|tip| since(&self.pushed_work(git, tip)?)).transpose()?;
        let files =
            later.as_ref().map_or(&edits.files[..], |it| it.as_ref().map_or(&[], |it| &it.files));
        let message =
            format!("{}\n\nKapell-Run: {}\nKapell-Work: {}\n", self.title, self.run, edits.commit);
        let parent = tip.as_ref().unwrap_or(&start);
        let built = commit::build(git, parent, files, &message, !self.request.dry_run)?;
        branch.exists = tip.is_some() || built.commit.is_some();
        (branch.commit, branch.ignored) = (built.commit, built.ignored);
        Ok(branch)
    }

    /// The base branch, and its commit that is nearest to what the run was tested on.
    fn start(
        &self,
        git: Checkout,
        main: &Remote,
        edits: &Edits,
    ) -> Result<(String, String), Error> {
        let tracked = || {
            let current = git.git(&["symbolic-ref", "--short", "HEAD"]).ok()?;
            let setting = |key| git.git(&["config", &format!("branch.{current}.{key}")]).ok();
            setting("remote").filter(|remote| *remote == main.name)?;
            Some(setting("merge")?.strip_prefix("refs/heads/")?.to_owned())
        };
        let other = self.request.base.clone().or_else(tracked);
        let tips = Tips::of(git, main, other.as_deref().as_slice())?;
        let nearest = |base: &String| -> Result<Option<(String, String)>, Error> {
            let Some(tip) = tips.fetch(base)? else { return Ok(None) };
            let published = |commit: &str| git.git(&["merge-base", commit, &tip]).ok();
            let shared = edits.taken_on.as_deref().and_then(published);
            // What was uncommitted when the run began may have been pushed since.
            let head = published("HEAD").filter(|_| edits.had_uncommitted);
            let is_later =
                |head: &String| shared.as_ref().is_some_and(|it| is_ahead(git, head, it));
            Ok(Some((base.clone(), head.filter(is_later).or(shared).unwrap_or(tip))))
        };
        let default = tips.default.as_ref().filter(|_| self.request.base.is_none());
        let default = default.map(nearest).transpose()?.flatten();
        match (default, other.as_ref().map(nearest).transpose()?.flatten()) {
            (Some(default), Some(other)) if !is_ahead(git, &other.1, &default.1) => Ok(default),
            (_, Some(found)) | (Some(found), None) => Ok(found),
            (None, None) => {
                let base = self.request.base.as_deref().unwrap_or("to start from");
                Err(Error::usage(format!("{} has no branch {base}", main.repository.name))
                    .hint("push it, or name another with --base"))
            }
        }
    }

    /// Which state of the run's work the branch holds, as its latest commit of ours says.
    fn pushed_work(&self, git: Checkout, tip: &str) -> Result<String, Error> {
        let mark = format!("--grep=^Kapell-Run: {}$", self.run);
        let message =
            git.git(&["log", "-1", "--format=%B", "--no-show-signature", &mark, tip, "--"])?;
        let work = message.lines().rev().find_map(|line| line.strip_prefix("Kapell-Work: "));
        let work = work.filter(|id| id.len() >= 40 && id.chars().all(|it| it.is_ascii_hexdigit()));
        work.map(str::to_owned).ok_or_else(|| {
            Error::usage(format!(
                "the remote of {} has a branch {} that is not this run's",
                git.dir.display(),
                self.name
            ))
            .hint("name another with --branch")
        })
    }
}

/// The commit of the remote's default branch.
pub fn default_tip(git: Checkout, remote: &Remote) -> Option<String> {
    let tips = Tips::of(git, remote, &[]).ok()?;
    tips.fetch(tips.default.as_ref()?).ok()?
}

fn is_ahead(git: Checkout, commit: &str, of: &str) -> bool {
    commit != of && git.git(&["merge-base", "--is-ancestor", of, commit]).is_ok()
}

/// A remote's default branch, and where it and some others stand.
struct Tips<'a> {
    git: Checkout<'a>,
    remote: &'a str,
    default: Option<String>,
    commits: BTreeMap<String, String>,
}

impl<'a> Tips<'a> {
    fn of(git: Checkout<'a>, remote: &'a Remote, branches: &[&str]) -> Result<Self, Error> {
        let mut command = git.command(&["ls-remote", "--symref", "--", &remote.name, "HEAD"]);
        command.args(branches.iter().map(|branch| format!("refs/heads/{branch}")));
        let mut tips = Self { git, remote: &remote.name, default: None, commits: BTreeMap::new() };
        for (value, name) in
            git.line(command, &[])?.lines().filter_map(|line| line.split_once('\t'))
        {
            let branch = name.strip_prefix("refs/heads/").map(str::to_owned);
            match (value.strip_prefix("ref: refs/heads/"), name == "HEAD") {
                (Some(default), true) => tips.default = Some(default.to_owned()),
                (None, true) => {
                    tips.commits.extend(tips.default.clone().zip(Some(value.to_owned())))
                }
                (_, false) => tips.commits.extend(branch.zip(Some(value.to_owned()))),
            }
        }
        Ok(tips)
    }

    /// The branch's commit, brought into the user's repository without moving any ref.
    fn fetch(&self, branch: &str) -> Result<Option<String>, Error> {
        let Some(tip) = self.commits.get(branch) else { return Ok(None) };
        if self.git.git(&["cat-file", "-e", &format!("{tip}^{{commit}}")]).is_err() {
            let flags =
                ["--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--refmap="];
            let wanted = ["--", self.remote, &format!("refs/heads/{branch}")];
            self.git.git(&[&["fetch"], &flags[..], &wanted].concat())?;
        }
        Ok(Some(tip.clone()))
    }
}

fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
