//! The GitHub Action: `impact --diff` for a pull request, as annotations, a summary and one comment.

mod pull_request;
mod report;

use std::io::Write;

use kapell_workspace::Workspace;

use crate::contracts::impact_diff;
use crate::github::{Comment, Comments};
use crate::{Env, Error};
use pull_request::PullRequest;

pub struct Check<'a> {
    /// Instead of where the pull request branches off.
    pub base: Option<&'a str>,
    /// The login that the token comments as. None for no comment.
    pub author: Option<&'a str>,
}

pub struct Checked {
    pub breaking: usize,
    /// Workflow commands, for the step's standard output.
    pub annotations: Vec<String>,
}

pub fn check(env: &Env, Check { base, author }: Check) -> Result<Checked, Error> {
    let workspace = Workspace::discover(&env.dir)?;
    let request = PullRequest::of_event(env)?;
    let checkout = request.as_ref().and_then(|request| request.checkout(&workspace));
    let base = match (base, &request, &checkout) {
        (Some(base), ..) => base.to_owned(),
        (None, Some(request), Some(checkout)) => request.base(checkout)?,
        (None, Some(_), None) => {
            return Err(Error::usage("no repository here is a checkout of the pull request")
                .hint("run actions/checkout first, on a pull_request event, in or under `path`"));
        }
        (None, None, _) => {
            return Err(Error::usage("this event is not about a pull request")
                .hint("run the action on pull_request, or give it a `base`"));
        }
    };
    let diff = impact_diff(env, &base)?;
    let compared = || workspace.repo(diff.compared.first()?).ok()?.git_root.clone();
    let root = checkout.map(|checkout| checkout.root).or_else(compared);
    let mut annotations = report::annotations(&diff, &workspace, root.as_deref());
    let (markdown, breaking) = (report::markdown(&diff), diff.comparison.breaking.len());
    append(env, "GITHUB_STEP_SUMMARY", &markdown)?;
    append(env, "GITHUB_OUTPUT", &format!("breaking={breaking}"))?;

    if let Some((request, author)) = request.zip(author) {
        let repo = env.var("GITHUB_REPOSITORY").unwrap_or_default();
        let (number, mark, author) = (request.number, "kapell impact", Some(author));
        let comment = Comment { repo, number, mark, author, markdown: &markdown };
        // The token of a fork's pull request cannot write, and the verdict stands without it.
        if let Err(reason) = keep(env, &comment, breaking > 0) {
            let text = format!("The comment was not written; the job's summary has it. {reason}");
            annotations.push(report::command("warning", &[], &text));
        }
    }
    Ok(Checked { breaking, annotations })
}

/// A pull request that never broke anything gets no comment.
fn keep(env: &Env, comment: &Comment, is_news: bool) -> Result<(), String> {
    let var = |name| env.var(name).ok_or_else(|| format!("{name} is not set"));
    let comments = Comments::new(env, var("GITHUB_API_URL")?, var("GITHUB_TOKEN")?);
    let comments = comments.map_err(|error| error.message)?;
    if is_news || comments.find(comment).map_err(|trouble| trouble.reason)?.is_some() {
        comments.keep(comment).map_err(|trouble| trouble.reason)?;
    }
    Ok(())
}

/// Adds to the file that the runner names in `variable`.
fn append(env: &Env, variable: &str, text: &str) -> Result<(), Error> {
    let Some(path) = env.var(variable) else { return Ok(()) };
    let file = std::fs::File::options().create(true).append(true).open(path);
    file.and_then(|mut file| writeln!(file, "{text}"))
        .map_err(|error| Error::failed(format!("cannot write {path}: {error}")))
}
