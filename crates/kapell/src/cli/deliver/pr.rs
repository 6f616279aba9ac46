//! `pr`.

use kapell_ops::pr::{self, Action, Published, Request};
use kapell_ops::{Env, Error};

use crate::cli::output::{Exit, Output, plain};

#[derive(clap::Args)]
pub struct Args {
    /// The start of the run's id [default: the one run that is not applied yet]
    run: Option<String>,
    /// The branch to push [default: kapell/TITLE-RUN]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The branch to merge into [default: the remote's default, or the one that the run rests on]
    #[arg(long, value_name = "NAME")]
    base: Option<String>,
    /// Push to this remote, and open the pull request there [default: origin]
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
    /// Make them ready for review, not drafts
    #[arg(long)]
    ready: bool,
    /// List the pull requests in a comment on the ticket
    #[arg(long)]
    comment: bool,
    /// The ticket, if the run has none
    #[arg(long, value_name = "N|URL")]
    ticket: Option<String>,
    /// Take a run that failed, is waiting or needs an ignored file, and say so in the pull requests
    #[arg(long)]
    unfinished: bool,
    /// Publish lines that the run copied from your uncommitted or unpushed work
    #[arg(long)]
    allow_copies: bool,
    /// Show the title, the description and what would be done, and push nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        let request = Request {
            run: self.run,
            branch: self.branch,
            base: self.base,
            remote: self.remote,
            ready: self.ready,
            comment: self.comment,
            ticket: self.ticket,
            unfinished: self.unfinished,
            allow_copies: self.allow_copies,
            dry_run: self.dry_run,
        };
        let published = pr::pr(env, &request)?;
        output.show(&published, |published| plain(&listing(published, request.dry_run)))?;
        published.notes.iter().for_each(|note| output.note(note));
        Ok(Exit::Done)
    }
}

fn listing(
    Published { branch, title, body, pull_requests, comment, .. }: &Published,
    dry_run: bool,
) -> String {
    let mut lines = Vec::new();
    if dry_run {
        lines.push(format!("{}\n", format!("# {title}\n\n{body}").trim_end()));
    }
    if !pull_requests.is_empty() {
        lines.push(format!("Branch {branch}, in the order to merge:"));
    }
    for (index, pull) in pull_requests.iter().enumerate() {
        let action = match (pull.action, dry_run) {
            (Action::Opened, false) => "opened",
            (Action::Opened, true) => "would be opened",
            (Action::Updated, false) => "got another commit",
            (Action::Updated, true) => "would get another commit",
            (Action::Unchanged, _) => "is up to date",
            (Action::Closed, _) => "was merged or closed",
        };
        let action = match (pull.made_ready, dry_run) {
            (false, _) => action.to_owned(),
            (true, false) => format!("{action}, and is now ready for review"),
            (true, true) => format!("{action}, and would be made ready for review"),
        };
        let name = pull.url.as_ref().unwrap_or(&pull.repo);
        lines.push(format!("{}. {name} {action} (into {})", index + 1, pull.base));
    }
    lines.extend(comment.iter().map(|url| format!("The ticket lists them: {url}")));
    lines.join("\n")
}
