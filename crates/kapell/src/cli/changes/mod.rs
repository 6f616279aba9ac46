//! `diff`, `apply` and `sandbox`.

mod diff;
mod sandbox;

use kapell_ops::changes::{self, Applied, Files};
use kapell_ops::runs::RunStatus;
use kapell_ops::{Env, Error};

use super::output::{Exit, Output, plain};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what a run changed
    Diff(diff::Args),
    /// Write a run's changes into your checkout, uncommitted
    Apply {
        /// The start of the run's id [default: the one run that is not applied yet]
        run: Option<String>,
    },
    /// Try a command as a step would run it: confined, on a copy
    Sandbox(sandbox::Args),
}

impl Command {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        match self {
            Self::Diff(args) => args.run(env, output),
            Self::Apply { run } => apply(&changes::apply(env, run.as_deref())?, output),
            Self::Sandbox(args) => args.run(env, output),
        }
    }
}

fn apply(applied: &Applied, output: &Output) -> Result<Exit, Error> {
    let Applied { run, status, has_changes, files } = applied;
    output.show(applied, |_| listing(files))?;
    output.note(&match (has_changes, files.count()) {
        (false, _) => format!("Run {run} changed nothing."),
        (true, 0) => format!("The checkout already has the changes of run {run}."),
        (true, 1) => format!("Applied run {run} to 1 file. Nothing is committed."),
        (true, count) => format!("Applied run {run} to {count} files. Nothing is committed."),
    });
    if *has_changes && *status != RunStatus::Done {
        output
            .note(&format!("Its status is `{status}`, so these are only the steps that finished."));
    }
    Ok(Exit::Done)
}

/// A line for each file, as `git status --short` gives them.
fn listing(Files { added, modified, removed }: &Files) -> String {
    let lists = [('A', added), ('M', modified), ('D', removed)];
    let mut lines: Vec<(&String, char)> =
        lists.iter().flat_map(|(mark, paths)| paths.iter().map(|path| (path, *mark))).collect();
    lines.sort();
    lines
        .iter()
        .map(|(path, mark)| format!("{mark} {}\n", plain(&path.replace('\n', "\\n"))))
        .collect()
}
