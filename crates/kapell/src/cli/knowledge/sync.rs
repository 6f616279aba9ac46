//! `init` and `sync`.

use std::fmt::Write;

use console::style;
use kapell_ops::knowledge::{self, Difference, Drafted, Outcome, Synced};
use kapell_ops::{Env, Error};

use crate::cli::input;
use crate::cli::layout::prose;
use crate::cli::output::{Exit, Output, plain};

const SHOWN_ITEMS: usize = 6;

#[derive(clap::Args)]
pub struct Init {
    /// Register the context files as they are, without pausing for review
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    listed: Listed,
}

#[derive(clap::Args)]
pub struct Sync {
    /// Only this repository
    repo: Option<String>,
    /// Delete the entries and files of repositories that are gone, without asking
    #[arg(long, conflicts_with = "repo")]
    prune: bool,
    #[command(flatten)]
    listed: Listed,
}

#[derive(clap::Args)]
struct Listed {
    /// Clone the repositories that config.json lists by address, without asking
    #[arg(long)]
    clone: bool,
}

impl Listed {
    fn fetch(&self, env: &Env, output: &Output) -> Result<(), Error> {
        let left = knowledge::clone_listed(env, |absent| {
            self.clone
                || input::confirm(&plain(&format!("Clone {} from {}?", absent.name, absent.path)))
        })?;
        for absent in left {
            let next = if absent.is_url { "--clone fetches it" } else { "check config.json" };
            output.note(&format!(
                "warning: {} is not on disk ({}); {next}",
                absent.name, absent.path
            ));
        }
        Ok(())
    }
}

impl Init {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        self.listed.fetch(env, output)?;
        let drafted = knowledge::draft(env)?;
        if !self.yes && !drafted.to_review.is_empty() {
            let asks = input::at_terminal() && !output.json;
            output.show(&drafted, review)?;
            let answer =
                asks.then(|| input::ask("Type yes when they are ready, or Enter to stop here:"));
            let answer = answer.flatten().unwrap_or_default().to_lowercase();
            if !matches!(&*answer, "y" | "yes" | "done" | "register" | "continue") {
                output
                    .note("Nothing is registered yet. After your review, run `kapell init --yes`.");
                return Ok(Exit::Waiting);
            }
        }
        report(output, &knowledge::register(env)?)?;
        output.note("Next: `kapell triage \"a ticket\"`, or `kapell graph` for a summary of each repository.");
        Ok(Exit::Done)
    }
}

impl Sync {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        if self.repo.is_none() {
            self.listed.fetch(env, output)?;
        }
        let mut synced = knowledge::sync(env, self.repo.as_deref())?;
        for name in std::mem::take(&mut synced.gone) {
            let question = format!(
                "{name} is gone. Delete its entry, context, notes, summary and specialist?"
            );
            if self.prune || input::confirm(&plain(&question)) {
                knowledge::forget(env, &name)?;
                output.note(&format!("Deleted the entry and files of {name}."));
            } else {
                synced.gone.push(name);
            }
        }
        report(output, &synced)?;
        Ok(Exit::Done)
    }
}

fn review(drafted: &Drafted) -> String {
    let files: String = drafted.to_review.iter().map(|file| format!("  {file}\n")).collect();
    prose(&plain(&format!(
        "Review these drafts in {}. Words that you add to `owns` steer tickets to a repository.\n{files}",
        drafted.root.display()
    )))
}

fn report(output: &Output, synced: &Synced) -> Result<(), Error> {
    output.show(synced, |synced| {
        let mut text = String::new();
        for repo in &synced.repos {
            let outcome = match repo.outcome {
                Outcome::Registered => "registered",
                Outcome::Updated => "updated",
                Outcome::UpToDate => "up to date",
            };
            let _ = writeln!(text, "{}: {outcome}", style(plain(&repo.name)).bold());
            text += &differences(&repo.differences);
        }
        for name in &synced.gone {
            let _ = writeln!(
                text,
                "{}: gone; `kapell sync --prune` deletes its files",
                style(plain(name)).bold()
            );
        }
        text
    })?;
    super::warn(output, &synced.warnings);
    Ok(())
}

pub(super) fn differences(differences: &[Difference]) -> String {
    let mut text = String::new();
    for Difference { field, added, removed } in differences {
        for (sign, items) in [(style("-").red(), removed), (style("+").green(), added)] {
            for item in items.iter().take(SHOWN_ITEMS) {
                let _ = writeln!(text, "  {sign} {field}: {}", plain(item));
            }
            if items.len() > SHOWN_ITEMS {
                let _ = writeln!(text, "  {sign} {field}: and {} more", items.len() - SHOWN_ITEMS);
            }
        }
    }
    text
}
