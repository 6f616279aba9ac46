//! `triage`, `deliberate` and `ask`.

use kapell_ops::runs::has_backend;
use kapell_ops::triage::{self, Question};
use kapell_ops::{Env, Error};

use super::input;
use super::output::{Exit, Output};
use super::runs::{RunArgs, launch};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Turn a ticket into a checked change plan across repositories
    Triage {
        /// The ticket or stack trace, a .txt, .log or .md file, or - for standard input
        #[arg(required_unless_present = "ticket")]
        text: Vec<String>,
        /// Take the ticket from this GitHub issue
        #[arg(long, value_name = "N|URL")]
        ticket: Option<String>,
        /// Only look up the likely owners and their contracts; call no model
        #[arg(long, conflicts_with_all = ["model", "backend"])]
        no_model: bool,
        #[command(flatten)]
        args: RunArgs,
    },
    /// Find an incident's root cause by asking every repository
    Deliberate {
        /// The incident, a .txt, .log or .md file, or - for standard input
        #[arg(required = true)]
        text: Vec<String>,
        /// Do not ask before consulting more than eight repositories
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        args: RunArgs,
    },
    /// Ask about one repository, the whole workspace, or an earlier run
    Ask {
        /// The question, or - for standard input
        #[arg(required = true)]
        text: Vec<String>,
        /// Ask this repository's specialist
        #[arg(long, value_name = "NAME")]
        repo: Option<String>,
        /// Follow up this run (or `last`), with its conversation and the code as it was then
        #[arg(long, value_name = "RUN", conflicts_with = "git_ref")]
        run: Option<String>,
        #[command(flatten)]
        args: RunArgs,
    },
}

impl Command {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        if !matches!(self, Self::Ask { .. }) {
            super::knowledge::mention_neighbours(env, output);
        }
        let (start, args) = match self {
            Self::Triage { text, ticket, no_model, args } => {
                let agents = !no_model && has_backend(env, &args.options())?;
                let start = match ticket {
                    Some(issue) => {
                        triage::triage_issue(env, &input::ticket(env, &text)?, &issue, agents)?
                    }
                    None => triage::triage(env, input::ticket(env, &text)?, agents)?,
                };
                if !agents && !no_model {
                    output.note("No agent is set up, so there will be no plan. `kapell doctor` says how to add one.");
                }
                (start, args)
            }
            Self::Deliberate { text, yes, args } => {
                (triage::deliberate(env, &args.options(), input::ticket(env, &text)?, yes)?, args)
            }
            Self::Ask { text, repo, run, args } => {
                let question = Question { text: input::text(&text)?, repo, run };
                (triage::ask(env, &args.options(), question)?, args)
            }
        };
        launch(env, output, &args, start)
    }
}
