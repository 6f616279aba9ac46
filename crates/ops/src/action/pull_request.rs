//! Which checkout holds the pull request, and what to compare it with.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Stdio;

use kapell_base::git;
use kapell_workspace::Workspace;
use serde::Deserialize;

use crate::{Env, Error};

#[derive(Deserialize)]
struct Event {
    pull_request: Option<PullRequest>,
}

#[derive(Deserialize)]
pub struct PullRequest {
    pub number: u64,
    base: End,
    head: End,
}

#[derive(Deserialize)]
struct End {
    sha: String,
}

pub struct Checkout {
    pub root: PathBuf,
    /// What GitHub merged the pull request into, unless this is its head alone.
    merged_into: Option<String>,
}

impl PullRequest {
    pub fn of_event(env: &Env) -> Result<Option<Self>, Error> {
        let Some(path) = env.var("GITHUB_EVENT_PATH") else { return Ok(None) };
        let event = kapell_base::text::read(path.as_ref())
            .and_then(|text| Ok(serde_json::from_str::<Event>(&text)?));
        event
            .map(|event| event.pull_request)
            .map_err(|error| Error::usage(format!("cannot read the event in {path}: {error}")))
    }

    pub fn checkout(&self, workspace: &Workspace) -> Option<Checkout> {
        let roots: BTreeSet<_> = workspace.all().filter_map(|repo| repo.git_root.clone()).collect();
        roots.into_iter().find_map(|root| {
            // The commit's own text names its parents even in a shallow clone.
            let commit = git::answer(&root, &["cat-file", "commit", "HEAD"])?;
            let header = commit.lines().take_while(|line| !line.is_empty());
            let parents: Vec<_> = header.filter_map(|line| line.strip_prefix("parent ")).collect();
            let merged_into = match parents[..] {
                _ if git::head(&root)? == self.head.sha => None,
                [base, head] if head == self.head.sha => Some(base.to_owned()),
                _ => return None,
            };
            Some(Checkout { root, merged_into })
        })
    }

    /// Never the event's own base: that may be older or newer than what the checkout builds on,
    /// and other people's changes would count as the pull request's.
    pub fn base(&self, Checkout { root, merged_into }: &Checkout) -> Result<String, Error> {
        let Some(base) = merged_into else {
            return git::answer(root, &["merge-base", "--end-of-options", &self.base.sha, "HEAD"])
                .ok_or_else(|| {
                    Error::usage(
                        "the checkout does not reach back to where the pull request branches off",
                    )
                    .hint("give actions/checkout `fetch-depth: 0`, or leave out its `ref`")
                });
        };
        // With the checkout's own settings, which hold its credential.
        let mut fetch = git::users(root);
        fetch.args(["fetch", "--quiet", "--depth=1", "--no-tags", "origin", base]);
        fetch.env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
        let is_there = git::answer(root, &["cat-file", "-e", base]).is_some()
            || fetch.output().is_ok_and(|output| output.status.success());
        is_there.then(|| base.clone()).ok_or_else(|| {
            Error::usage(format!("the checkout lacks the base {base}, and it cannot be fetched"))
                .hint("give actions/checkout `fetch-depth: 2`")
        })
    }
}
