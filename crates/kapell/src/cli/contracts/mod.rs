//! `map` and `impact`: what the index knows about contracts.

mod graph;
mod impact;
mod map;

use kapell_ops::{Env, Error, contracts};

use super::input;
use super::layout::count;
use super::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show which service depends on which, and through what
    Map {
        /// Show one repository, with each of its contracts
        repo: Option<String>,
        /// How to print it
        #[arg(long, value_enum, default_value_t = Format::Table, conflicts_with = "json")]
        format: Format,
        /// List every contract of each link, and everything that is shared or unmatched
        #[arg(long)]
        all: bool,
        /// Run the examples in your own rule files instead
        #[arg(long, conflicts_with_all = ["repo", "format", "all"])]
        check_rules: bool,
    },
    /// Show who uses an endpoint, event or file, or what a change breaks
    Impact {
        /// Such as "POST /orders", Cart/AddItem, order.paid, "claim sub", a file or a repository
        #[arg(value_name = "CONTRACT|FILE", required_unless_present = "diff")]
        subject: Vec<String>,
        /// Compare the working files with this git revision; exit 1 if another service breaks
        #[arg(long, value_name = "REF", conflicts_with = "subject")]
        diff: Option<String>,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Mermaid,
    Dot,
}

impl Command {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        let is_sound = match self {
            Self::Map { check_rules: true, .. } => {
                let failures = contracts::check_rules(env)?;
                output.show(&failures, |failures| map::rule_failures(failures))?;
                failures.is_empty()
            }
            Self::Map { repo, format, all, .. } => {
                output.show(&contracts::map(env, repo.as_deref())?, |map| match format {
                    Format::Table => map::tables(map, all || repo.is_some(), repo.is_some()),
                    Format::Mermaid => graph::mermaid(map),
                    Format::Dot => graph::dot(map),
                })?;
                true
            }
            Self::Impact { diff: Some(revision), .. } => {
                let diff = contracts::impact_diff(env, &revision)?;
                output.show(&diff, impact::diff)?;
                diff.comparison.breaking.is_empty()
            }
            Self::Impact { subject, .. } => {
                output.show(&contracts::impact(env, &input::text(&subject)?)?, impact::users)?;
                true
            }
        };
        super::knowledge::mention_neighbours(env, output);
        Ok(if is_sound { Exit::Done } else { Exit::Failed })
    }
}

/// Text from the workspace, on one line and harmless to a terminal.
fn cell(text: impl ToString) -> String {
    super::output::plain(&text.to_string()).replace(['\n', '\t'], " ")
}
