//! `run`, and the commands that act on runs.

mod answer;
mod drive;
mod logs;
mod progress;
mod show;
mod todo;
mod words;

use clap::Subcommand;
use kapell_ops::runs::{self, Resume, Resumed, Start, Sweep, Verdict};
use kapell_ops::{Env, Error};

pub use drive::{RunArgs, conclude, launch, launch_quietly, sign_off};
pub use words::{first_line, until};

use super::input;
use super::output::{Exit, Output, print};

#[derive(Subcommand)]
pub enum Command {
    /// Run a workflow or a Markdown protocol, from a file or by name
    Run {
        /// A YAML or Markdown file, or the name of one in .kapell/workflows or .claude/commands
        #[arg(value_name = "FILE|NAME")]
        workflow: String,
        /// The workflow's first text input; `-` reads standard input
        text: Vec<String>,
        /// Set an input. Lists and records are JSON or YAML
        #[arg(long = "input", short, value_name = "NAME=VALUE", value_parser = assignment)]
        inputs: Vec<(String, String)>,
        /// Take step results from FILE, and call no model
        #[arg(long, value_name = "FILE")]
        stubs: Option<String>,
        #[command(flatten)]
        args: RunArgs,
    },
    /// List this workspace's runs, newest first
    Runs {
        /// List those of every workspace
        #[arg(long)]
        all: bool,
        /// List at most N
        #[arg(long, short = 'n', value_name = "N")]
        limit: Option<usize>,
    },
    /// Show a run: its steps, what it waits for, and its result
    Show {
        /// The start of its id [default: the latest run]
        run: Option<String>,
        /// Print what this step gave
        #[arg(long)]
        step: Option<String>,
        /// Print only the report, as Markdown
        #[arg(long, conflicts_with = "step")]
        markdown: bool,
        /// Also list the blocks, and kapell's own steps that went well
        #[arg(long, conflicts_with_all = ["step", "markdown"])]
        all: bool,
    },
    /// Print a run's prompts, tool calls and output
    Logs {
        /// The start of its id [default: the latest run]
        run: Option<String>,
        /// Go on printing while the run goes on
        #[arg(long, short)]
        follow: bool,
        /// Only this step, and those inside it
        #[arg(long)]
        step: Option<String>,
    },
    /// Go on with a run, trying again only what failed or was cut short
    Resume {
        /// The start of its id, or `last` [default: the only run that can go on]
        run: Option<String>,
        /// Read the workflow again, and redo the steps that were edited
        #[arg(long)]
        reload: bool,
        /// Also redo this step, and what waits for it
        #[arg(long, value_name = "STEP")]
        from: Option<String>,
        #[command(flatten)]
        args: RunArgs,
    },
    /// End a run, and all of its processes
    Cancel {
        /// The start of its id, or `last` [default: the only run that has not ended]
        run: Option<String>,
    },
    /// Approve what a run is waiting for, and go on with it
    Approve {
        #[command(flatten)]
        answer: answer::Args,
        /// For a `host` command that was cut short but had its effect: count it as done
        #[arg(long)]
        already_done: bool,
    },
    /// Reject what a run is waiting for
    Reject {
        #[command(flatten)]
        answer: answer::Args,
    },
    /// Remove old runs and unused caches, of every workspace
    Gc {
        /// Remove this run, whatever its age
        run: Option<String>,
        /// Such as 12h or 30d; 0 means any age
        #[arg(long, value_name = "AGE", default_value = "14d", value_parser = age)]
        older_than: std::time::Duration,
        /// Also remove runs that could be resumed, or whose changes were never applied
        #[arg(long)]
        force: bool,
        /// Only say what would be removed
        #[arg(long)]
        dry_run: bool,
    },
    /// The process behind --detach
    #[command(hide = true)]
    Drive {
        run: String,
        #[arg(long)]
        wait: bool,
    },
}

impl Command {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        match self {
            Self::Run { workflow, text, inputs, stubs, mut args } => {
                args.runs_own = true;
                let words = text;
                let text = (!words.is_empty()).then(|| input::text(&words)).transpose()?;
                launch(
                    env,
                    output,
                    &args,
                    Start { workflow, text, words, typed: inputs, stubs, ..Start::default() },
                )
            }
            Self::Runs { all, limit } => show::list(env, output, all, limit),
            Self::Show { run, step, markdown, all } => {
                show::run(env, output, run.as_deref(), step.as_deref(), markdown, all)
            }
            Self::Logs { run, follow, step } => {
                logs::print(env, output, run.as_deref(), step.as_deref(), follow)
            }
            Self::Resume { run, reload, from, args } => {
                let resume = Resume { options: args.options(), retry: true, reload, from };
                if args.dry_run {
                    return show::preview(output, runs::preview(env, run.as_deref(), resume)?);
                }
                let sleeps = args.wait && args.is_attended();
                let paused = sleeps.then(|| runs::resumable(env, run.as_deref())).transpose()?;
                // The limit is the earlier back end's.
                let paused = paused.filter(|_| resume.options.backend.is_none());
                let run = paused.as_ref().map(|paused| paused.run.clone()).or(run);
                if let Some(paused) = paused
                    && let Some(until) = runs::reset_time(&paused)
                    && let Some(moved_on) = drive::wait(env, output, &paused.run, until)?
                {
                    return conclude(output, &args, &moved_on);
                }
                match runs::resume(env, run.as_deref(), resume)? {
                    Resumed::Run(run) => drive::go_on(env, output, &args, *run),
                    Resumed::Done(conclusion) => conclude(output, &args, &conclusion),
                }
            }
            Self::Cancel { run } => answer::cancel(env, output, run.as_deref()),
            Self::Approve { answer, already_done } => answer.give(
                env,
                output,
                if already_done { Verdict::AlreadyDone } else { Verdict::Approved },
            ),
            Self::Reject { answer } => answer.give(env, output, Verdict::Rejected),
            Self::Gc { run, older_than, force, dry_run } => show::collection(
                output,
                &runs::gc(env, &Sweep { run, older_than, force, dry_run })?,
                dry_run,
            ),
            Self::Drive { run, wait } => {
                let run = runs::take_over(env, &run)?;
                print("driving")?;
                drive::in_background(env, output, run, wait).map(|()| Exit::Done)
            }
        }
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("write it as NAME=VALUE")
}

fn age(text: &str) -> Result<std::time::Duration, String> {
    if matches!(text, "0" | "0s" | "0d") {
        Ok(std::time::Duration::ZERO)
    } else {
        runs::parse_duration(text)
    }
}
