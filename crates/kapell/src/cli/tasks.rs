//! `do`, and `tasks decompose|amend|dispatch|summarize`.

use std::path::PathBuf;

use kapell_ops::runs::Start;
use kapell_ops::tasks::{self, Choices, Task};
use kapell_ops::{Env, Error};

use super::input;
use super::output::{Exit, Output, plain, print, table};
use super::runs::{RunArgs, first_line, launch, launch_quietly, sign_off};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Split a request into tasks, run them, and give one answer
    Do {
        /// The request, or - for standard input
        #[arg(required = true)]
        text: Vec<String>,
        /// Show the plan, and wait for a yes or a change
        #[arg(long)]
        review: bool,
        #[command(flatten)]
        crew: Crew,
        #[command(flatten)]
        common: Common,
    },
    /// The stages of `do`, one at a time, on a session file
    #[command(subcommand)]
    Tasks(Stage),
}

#[derive(clap::Subcommand)]
pub enum Stage {
    /// Plan a request, and write the session file
    Decompose {
        /// The request, or - for standard input
        #[arg(required = true)]
        text: Vec<String>,
        /// Show the plan, and wait for a yes or a change
        #[arg(long)]
        review: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Have the planner change the plan. Without TEXT, talk with it at the terminal
    Amend {
        /// What to change, or - for standard input
        text: Vec<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Run the tasks that are pending or have failed
    Dispatch {
        /// The same as --session
        #[arg(conflicts_with = "session")]
        file: Option<PathBuf>,
        #[command(flatten)]
        crew: Crew,
        #[command(flatten)]
        common: Common,
    },
    /// Write the answer from the tasks' results
    Summarize {
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
pub struct Crew {
    /// Let tasks reach the hosts that the plan names, without asking
    #[arg(long)]
    allow_network: bool,
    /// Bring the changes into your files once every task is done
    #[arg(long)]
    apply: bool,
}

#[derive(clap::Args)]
pub struct Common {
    /// The file that holds the plan [default: $SESSION_FILE; `tasks` falls back on state/session.json]
    #[arg(long, value_name = "FILE")]
    session: Option<PathBuf>,
    /// Print the session, or the result, as indented JSON
    #[arg(long)]
    pretty: bool,
    /// Take step results from FILE, and call no model
    #[arg(long, value_name = "FILE")]
    stubs: Option<String>,
    #[command(flatten)]
    args: RunArgs,
}

impl Command {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        match self {
            Self::Do { text, review, crew, common } => {
                let choices = Choices { review, ..crew.over(common.choices()) };
                common.launch(env, output, None, tasks::run(env, &choices, input::text(&text)?)?)
            }
            Self::Tasks(stage) => stage.run(env, output),
        }
    }
}

impl Stage {
    fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        let is_dispatch = matches!(self, Self::Dispatch { .. });
        let next = match self {
            Self::Decompose { .. } | Self::Amend { .. } => Some(
                "`kapell tasks dispatch` runs the plan, and `kapell tasks amend TEXT` changes it.",
            ),
            Self::Dispatch { .. } => Some("`kapell tasks summarize` writes the answer."),
            Self::Summarize { .. } => None,
        };
        let (start, choices, common) = match self {
            Self::Decompose { text, review, common } => {
                let choices = Choices { review, ..common.choices() };
                (tasks::decompose(env, &choices, input::text(&text)?)?, choices, common)
            }
            Self::Amend { text, common } if text.is_empty() && input::at_terminal() => {
                return converse(env, output, &common);
            }
            Self::Amend { text, common } => (
                tasks::amend(env, &common.choices(), input::text(&text)?)?,
                common.choices(),
                common,
            ),
            Self::Dispatch { file, crew, mut common } => {
                common.session = common.session.or(file);
                let choices = crew.over(common.choices());
                (tasks::dispatch(env, &choices)?, choices, common)
            }
            Self::Summarize { common } => {
                (tasks::summarize(env, &common.choices())?, common.choices(), common)
            }
        };
        let open = (is_dispatch && common.args.dry_run && !output.json && !common.pretty)
            .then(|| tasks::open_tasks(env, &choices))
            .transpose()?;
        let exit = common.launch(env, output, Some(&choices), start)?;
        if let Some(open) = open {
            let row = |task: &Task| {
                vec![
                    plain(&task.id),
                    plain(&task.dependencies.join(", ")),
                    first_line(&task.description, 100),
                ]
            };
            let rows: Vec<_> = open.iter().map(row).collect();
            print(&match rows.is_empty() {
                true => "\nNo task is pending or has failed.".to_owned(),
                false => format!("\n{}", table(&["OPEN TASK", "AFTER", "DOES"], &rows)),
            })?;
        }
        if let Some(next) = next.filter(|_| exit == Exit::Done && common.args.is_attended()) {
            output.note(&format!(
                "The session is in {}. {next}",
                tasks::session_name(env, &choices)?
            ));
        }
        Ok(exit)
    }
}

fn converse(env: &Env, output: &Output, common: &Common) -> Result<Exit, Error> {
    let (choices, mut exit) = (common.choices(), Exit::Done);
    while exit == Exit::Done
        && let Some(change) =
            input::ask("What should change? (Enter ends)").filter(|it| !it.is_empty())
    {
        exit = common.launch(env, output, Some(&choices), tasks::amend(env, &choices, change)?)?;
    }
    Ok(exit)
}

impl Crew {
    fn over(&self, choices: Choices) -> Choices {
        Choices { allow_network: self.allow_network, apply: self.apply, ..choices }
    }
}

impl Common {
    fn choices(&self) -> Choices {
        Choices {
            session: self.session.clone(),
            model: self.args.options().model,
            ..Choices::default()
        }
    }

    /// With `--pretty`, a stage prints the `session` that it worked on.
    fn launch(
        &self,
        env: &Env,
        output: &Output,
        session: Option<&Choices>,
        start: Start,
    ) -> Result<Exit, Error> {
        let start = Start { stubs: self.stubs.clone(), ..start };
        if !self.pretty {
            return launch(env, output, &self.args, start);
        }
        let Some(conclusion) = launch_quietly(env, output, &self.args, start)? else {
            return Ok(Exit::Done);
        };
        let value = match session.filter(|_| !output.json && conclusion.status.is_over()) {
            Some(choices) => tasks::session(env, choices).ok(),
            None => None,
        };
        print(&super::output::json(&format!(
            "{:#}",
            value.unwrap_or_else(|| serde_json::json!(conclusion))
        )))?;
        Ok(sign_off(&conclusion))
    }
}
