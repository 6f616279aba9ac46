//! `pr`: a run's changes as a branch and a draft pull request in each repository.
//!
//! Every commit is built before anything is pushed. What has been done is read from GitHub and not
//! remembered, so the command can be given again at any point and does only what is missing.

mod branch;
mod commit;
mod private;
mod telling;
mod text;

use std::path::{Path, PathBuf};

use kapell_jobs::Refusal;
use kapell_jobs::ticket::{Binding, parse_url};
use kapell_runtime::inspect::Inspection;
use kapell_runtime::trees::Edits;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::changes::trees_of;
use crate::gh::{self, Checkout, Repository};
use crate::runs::{self, RunStatus, Wanted};
use crate::{Env, Error};
use branch::{Branch, Pull, Series, User};
use private::Private;
use text::{Entry, Text};

#[derive(Debug, Default)]
pub struct Request {
    pub run: Option<String>,
    pub branch: Option<String>,
    pub base: Option<String>,
    pub remote: Option<String>,
    /// Not as drafts. One that exists is marked as ready.
    pub ready: bool,
    /// List the pull requests in a comment on the run's ticket, or on `ticket`.
    pub comment: bool,
    pub ticket: Option<String>,
    /// Take a run that did not end well.
    pub unfinished: bool,
    /// Publish what steps copied or quoted from work that is not published.
    pub allow_copies: bool,
    pub dry_run: bool,
}

#[derive(Debug, Serialize)]
pub struct Published {
    pub run: String,
    pub branch: String,
    pub title: String,
    /// Without the part that gives the order.
    pub body: String,
    /// In the order to merge them.
    pub pull_requests: Vec<PullRequest>,
    /// The address of the ticket's comment.
    pub comment: Option<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct PullRequest {
    pub repo: String,
    pub base: String,
    pub url: Option<String>,
    pub action: Action,
    /// It was a draft, and is now ready for review.
    pub made_ready: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Opened,
    /// It got another commit.
    Updated,
    Unchanged,
    /// It was merged or closed, and is left so.
    Closed,
}

pub fn pr(env: &Env, request: &Request) -> Result<Published, Error> {
    runs::refuse_steps(env).map_err(|_| Error::usage("a step of a run cannot publish one"))?;
    let folder = runs::find(env, request.run.as_deref(), Wanted::Unapplied)?;
    let id = &*folder.id;
    let _lock = folder
        .lock()
        .map_err(|_| Error::usage(format!("run {id} is in use")).hint("wait for it"))?;
    let run = Inspection::open(&folder)?;
    let (manifest, heads, trees) = (run.manifest()?, run.history.heads(), trees_of(env, &run)?);
    let changed = trees.edits(&heads, |_| None)?.into_iter().filter(|it| !it.files.is_empty());
    let (edits, loose): (Vec<Edits>, Vec<Edits>) = changed.partition(|edits| edits.is_git);
    if edits.is_empty() {
        return Err(Error::usage(format!("run {id} changed nothing in a git repository")).hint(
            format!("`kapell diff {id}` shows its changes, and `kapell runs` lists the others"),
        ));
    }
    if run.status != RunStatus::Done && !request.unfinished {
        return Err(Error::usage(format!(
            "run {id} has not ended well, so its changes are not verified"
        ))
        .hint(format!("go on with `kapell resume {id}`, or pass --unfinished")));
    }
    let ticket = ticket(env, request, &manifest.inputs)?;
    let snapshots = trees.snapshots()?;
    let (guarded, (copied, outdated)) = match request.allow_copies {
        true => Default::default(),
        false => (&snapshots[..], (trees.copied()?, trees.copied_and_changed()?)),
    };
    let private = Private::of(env, guarded, &copied, request.remote.as_deref(), &manifest.inputs)?;
    let mut text = Text::of(env, manifest, &run.conclusion()?, &edits, &private)?;
    let name =
        branch_name(Checkout { env, dir: &edits[0].dir }, request, &folder.path, id, &text.title)?;

    let title = text.title.clone();
    let series = Series { env, request, run: id, name: &name, title: &title };
    let prepare = |edits: &Edits| {
        series.prepare(edits, &snapshots, |work| {
            let later = trees.edits(&heads, |dir| (dir == edits.dir).then(|| work.to_owned()))?;
            Ok(later.into_iter().find(|later| later.dir == edits.dir))
        })
    };
    let mut branches: Vec<Branch> = edits.iter().map(prepare).collect::<Result<_, _>>()?;
    refuse_copies(env, &private, &branches)?;
    refuse_unchecked(&outdated, &branches)?;
    let needed = branches.iter().flat_map(|it| it.ignored.iter().map(|path| it.dir.join(path)));
    if let Some(path) = needed.clone().find(|path| path.extension().is_none_or(|it| it != "md")) {
        if !request.unfinished {
            return Err(Error::failed(format!(
                "nothing was pushed: git ignores {}, which the run made, so the branch would not be what was tested",
                path.display()
            ))
            .hint("stop ignoring it and try again, or pass --unfinished to go without it"));
        }
        text.is_verified = false;
    }
    let left_out = loose.iter().flat_map(|it| it.files.iter().map(|file| it.dir.join(&file.path)));
    let ignored = branches.iter().flat_map(|it| it.ignored.iter().map(|path| it.dir.join(path)));
    let left_out: Vec<PathBuf> = left_out.chain(ignored).collect();
    let mut notes: Vec<String> = branches.iter().filter_map(Branch::note).collect();
    notes.extend(left_out.iter().map(|path| {
        format!("{} is outside git, so only `kapell apply {id}` brings it in.", path.display())
    }));
    branches.retain(|branch| branch.exists);
    branches.sort_by_key(|branch| {
        text.services.iter().position(|it| it.git_root.as_ref() == Some(&branch.dir))
    });

    let actions: Vec<Action> = branches.iter().map(Branch::action).collect();
    let drafts: Vec<bool> =
        branches.iter().map(|it| request.ready && it.draft().is_some()).collect();
    let mut comment = None;
    if !request.dry_run {
        std::fs::write(folder.path.join(BRANCH_FILE), &name).map_err(Error::failed)?;
        publish(&series, &text, &mut branches, ticket.as_ref())?;
        // Work that was pushed to a closed pull request's branch may not be all that the run has now.
        if left_out.is_empty() && !actions.contains(&Action::Closed) {
            trees.note_pushed(&heads)?;
        }
        let wanted = ticket.as_ref().filter(|_| request.comment);
        comment = wanted.map(|it| comment_on(&series, &text, &branches, it)).transpose()?.flatten();
    }
    let pull_request = |((branch, action), made_ready): ((Branch, Action), bool)| PullRequest {
        repo: branch.main.repository.name,
        base: branch.base,
        url: branch.pull.map(|pull| pull.html_url),
        action,
        made_ready,
    };
    let pull_requests = branches.into_iter().zip(actions).zip(drafts).map(pull_request).collect();
    Ok(Published {
        run: id.to_owned(),
        branch: name,
        title,
        body: text.body,
        pull_requests,
        comment,
        notes,
    })
}

fn refuse_copies(env: &Env, private: &Private, branches: &[Branch]) -> Result<(), Error> {
    let mut copies = Vec::new();
    for Branch { dir, commit, .. } in branches {
        let Some(commit) = commit else { continue };
        copies.extend(private.copies(Checkout { env, dir }, commit)?);
    }
    if copies.is_empty() {
        return Ok(());
    }
    Err(Error::failed(format!(
        "nothing was pushed: the run's changes repeat work of yours that is not committed or not pushed:\n  {}",
        copies.join("\n  ")
    ))
    .hint("if that may be public, push your work first or pass --allow-copies; otherwise use `kapell apply`, and edit it"))
}

/// What `outdated` files held when the run read them is not kept, so no copy of it can be found.
fn refuse_unchecked(outdated: &[PathBuf], branches: &[Branch]) -> Result<(), Error> {
    let has_news = |it: &Branch| it.commit.is_some() || it.exists && it.pull.is_none();
    if outdated.is_empty() || !branches.iter().any(has_news) {
        return Ok(());
    }
    let files = outdated.iter().map(|file| file.display().to_string());
    Err(Error::failed(format!(
        "nothing was pushed: files that `copy` names have changed or gone since the run read them, so its changes cannot be checked for what they held: {}",
        kapell_base::text::first_few(files, 3).join(", ")
    ))
    .hint("put them back, or read `kapell diff` and pass --allow-copies"))
}

/// Holds the name under which a run was published, so that a later `pr` finds the same branches.
const BRANCH_FILE: &str = "branch";

fn branch_name(
    git: Checkout,
    request: &Request,
    folder: &Path,
    run: &str,
    title: &str,
) -> Result<String, Error> {
    let earlier =
        std::fs::read_to_string(folder.join(BRANCH_FILE)).ok().filter(|it| !it.is_empty());
    let is_pushed = |name: &str| {
        let remote = git.own_remote(request.remote.as_deref())?.name;
        Ok::<_, Error>(
            !git.git(&["ls-remote", "--", &remote, &format!("refs/heads/{name}")])?.is_empty(),
        )
    };
    let name = match (request.branch.clone(), earlier) {
        (Some(name), Some(earlier)) if name != earlier && is_pushed(&earlier)? => {
            return Err(Error::usage(format!("run {run} is on the branch {earlier} already"))
                .hint("leave --branch out"));
        }
        (Some(name), _) | (None, Some(name)) => name,
        (None, None) => format!("kapell/{}-{run}", kapell_jobs::deliver::slug(title)),
    };
    for name in request.base.iter().chain([&name]) {
        git.git(&["check-ref-format", &format!("refs/heads/{name}")]).map_err(|_| {
            Error::usage(format!("{name:?} cannot name a branch"))
                .hint("use letters, digits, `-`, `_` and `/`")
        })?;
    }
    Ok(name)
}

struct Ticket {
    repository: Repository,
    number: u64,
}

fn ticket(env: &Env, request: &Request, inputs: &Value) -> Result<Option<Ticket>, Error> {
    let bound =
        Binding::deserialize(&inputs["ticket"]).ok().filter(|it| parse_url(&it.url).is_some());
    let bound = bound.map(|binding| gh::locate(env, &binding.url)).transpose()?;
    let named = request.ticket.as_ref().map(|ticket| gh::locate(env, ticket)).transpose()?;
    let key = |(repository, number): &(Repository, u64)| {
        format!("{}#{number}", repository.name).to_lowercase()
    };
    match (bound, named) {
        (Some(bound), Some(named)) if key(&bound) != key(&named) => {
            let reason = format!("the run belongs to {}, not to {}", key(&bound), key(&named));
            Err(Refusal::new("TICKET_BINDING_CONFLICT", reason, "leave --ticket out").into())
        }
        (None, None) if request.comment => {
            Err(Refusal::new("TICKET_UNBOUND", "the run has no ticket", "name one with --ticket")
                .into())
        }
        (bound, named) => {
            Ok(bound.or(named).map(|(repository, number)| Ticket { repository, number }))
        }
    }
}

fn entries(text: &Text, branches: &[Branch]) -> Vec<Entry> {
    let entry = |branch: &Branch| Entry {
        name: branch.main.repository.name.clone(),
        url: branch.pull.as_ref().map(|pull| pull.html_url.clone()),
        // The top of a monorepo is nothing to deploy.
        services: (text.services.iter())
            .filter(|it| it.git_root.as_ref() == Some(&branch.dir) && it.dir != branch.dir)
            .map(|repo| repo.name.clone())
            .collect(),
    };
    branches.iter().map(entry).collect()
}

fn publish(
    series: &Series,
    text: &Text,
    branches: &mut [Branch],
    ticket: Option<&Ticket>,
) -> Result<(), Error> {
    let Series { env, request, run, name, title } = *series;
    let again = |error: Error| {
        error.hint(format!("`kapell pr {run}` goes on from here, and repeats nothing"))
    };
    for Branch { dir, own, commit, .. } in branches.iter() {
        let Some(commit) = commit else { continue };
        let flags = ["push", "--no-follow-tags", "--recurse-submodules=no", "--"];
        let wanted = [&*own.name, &format!("{commit}:refs/heads/{name}")];
        Checkout { env, dir }.git(&[&flags[..], &wanted].concat()).map_err(again)?;
    }
    let body = |branches: &[Branch], index: usize, body: &str| {
        let order = text::order(&entries(text, branches), Some(index));
        let ticket = ticket.map(|it| format!("For {}#{}. ", it.repository.name, it.number));
        let ticket = ticket.unwrap_or_default();
        let warning = if !text.is_verified {
            " **It did not finish, or a part is missing here, so this change is not verified.**"
        } else if !branches[index].left_out.is_empty() {
            " It worked on a checkout that differs from this branch's base, so let CI test the branch."
        } else {
            ""
        };
        text::with_section(
            body,
            run,
            &format!("## Merge order\n\n{order}\n{ticket}Made by kapell, in run `{run}`.{warning}"),
        )
    };
    for index in 0..branches.len() {
        let Branch { own, main, base, pull: None, .. } = &branches[index] else { continue };
        let pull = json!({
            "title": title,
            "head": format!("{}:{name}", own.repository.owner()),
            "base": base,
            "body": body(branches, index, &text.body),
            "draft": !request.ready,
        });
        let opened =
            main.repository.send(env, "POST", "pulls", &pull).map_err(|error| {
                match error.message.contains("Draft pull requests are not supported") {
                    true => error.hint("pass --ready"),
                    false => again(error),
                }
            })?;
        branches[index].pull = Some(opened);
    }
    for (index, Branch { main, pull, .. }) in branches.iter().enumerate() {
        let Some(pull) = pull.as_ref().filter(|pull| pull.state == "open") else { continue };
        let written = pull.body.as_deref().unwrap_or_default();
        let (linked, path) = (body(branches, index, written), format!("pulls/{}", pull.number));
        if linked != written {
            main.repository
                .send::<Value>(env, "PATCH", &path, &json!({ "body": linked }))
                .map_err(again)?;
        }
    }
    for branch in branches.iter().filter(|_| request.ready) {
        let Some(draft) = branch.draft() else { continue };
        branch.main.repository.mark_ready(env, &draft.node_id).map_err(again)?;
    }
    Ok(())
}

/// One comment for each run. Only the author of its pull requests can have written it.
fn comment_on(
    series: &Series,
    text: &Text,
    branches: &[Branch],
    ticket: &Ticket,
) -> Result<Option<String>, Error> {
    #[derive(Deserialize)]
    struct Comment {
        id: u64,
        html_url: String,
        body: String,
        user: Option<User>,
    }
    let (Series { env, run, .. }, Ticket { repository, number }) = (*series, ticket);
    let Some(pull) = branches.iter().find_map(|branch| branch.pull.as_ref()) else {
        return Ok(None);
    };
    let order = text::order(&entries(text, branches), None);
    let body = |old| {
        text::with_section(
            old,
            run,
            &format!("Pull requests, in the order to merge them:\n\n{order}"),
        )
    };
    let comments: Vec<Comment> =
        repository.list(env, &format!("issues/{number}/comments?per_page=100"))?;
    let is_ours = |it: &&Comment| {
        it.user.as_ref() == Some(&pull.user) && it.body.contains(&text::opening(run))
    };
    let (method, path, old) = match comments.iter().find(is_ours) {
        Some(ours) if body(&ours.body) == ours.body => return Ok(Some(ours.html_url.clone())),
        Some(ours) => ("PATCH", format!("issues/comments/{}", ours.id), &*ours.body),
        None => ("POST", format!("issues/{number}/comments"), ""),
    };
    let sent: Comment = repository.send(env, method, &path, &json!({ "body": body(old) }))?;
    Ok(Some(sent.html_url))
}

impl Branch {
    fn draft(&self) -> Option<&Pull> {
        self.pull.as_ref().filter(|pull| pull.draft && pull.state == "open")
    }

    fn action(&self) -> Action {
        match (&self.pull, &self.commit) {
            (None, _) => Action::Opened,
            (Some(pull), _) if pull.state != "open" => Action::Closed,
            (_, Some(_)) => Action::Updated,
            (_, None) => Action::Unchanged,
        }
    }

    fn note(&self) -> Option<String> {
        let (name, base) = (&self.main.repository.name, &self.base);
        if !self.exists {
            return Some(format!(
                "{name} needs no pull request: there is nothing to add to {base}."
            ));
        }
        (!self.left_out.is_empty() && self.commit.is_some()).then(|| {
            let files = kapell_base::text::first_few(self.left_out.iter().cloned(), 3).join(", ");
            format!("Your work that is not on {base} of {name} is left out ({files}), so that branch differs from what was tested.")
        })
    }
}
