//! `route`, and the commands that keep what is known about a workspace.

mod edit;
mod graph;
mod route;
mod status;
mod sync;

use kapell_ops::{Env, Error};

use super::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Rank the repositories that may own a ticket, with the lines to open
    Route(route::Route),
    /// Write a context file for each repository, pause for your review, then register them
    Init(sync::Init),
    /// Bring the workspace's files in line with the code, keeping what people wrote
    Sync(sync::Sync),
    /// Change what is recorded about a repository
    Edit(edit::Edit),
    /// Have a model summarise each repository whose code has changed
    Graph(graph::Graph),
    /// Show what is known about each repository, and what is out of date
    Status,
}

impl Command {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        match self {
            Self::Route(route) => route.run(env, output),
            Self::Init(init) => init.run(env, output),
            Self::Sync(sync) => sync.run(env, output),
            Self::Edit(edit) => edit.run(env, output),
            Self::Graph(graph) => graph.run(env, output),
            Self::Status => status::run(env, output),
        }
    }
}

/// Under `--json` the warnings are part of the result.
fn warn(output: &Output, warnings: &[String]) {
    for warning in warnings.iter().filter(|_| !output.json) {
        output.note(&format!("warning: {warning}"));
    }
}
