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
    /// Rank the repositories that may own a ticket, with lines to open
    Route(route::Route),
    /// Draft a context file for each repository, for you to add to
    Init(sync::Init),
    /// Update the context files from the code, keeping what people wrote
    Sync(sync::Sync),
    /// Change what is recorded about a repository
    Edit(edit::Edit),
    /// Have a model summarise each repository whose code has changed
    Graph(graph::Graph),
    /// Show which repositories were found, and what is out of date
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

/// For the commands whose answer spans repositories.
pub fn mention_neighbours(env: &Env, output: &Output) {
    warn(output, kapell_ops::knowledge::neighbours_left_out(env).as_slice());
}

/// Under `--json` the warnings are part of the result.
fn warn(output: &Output, warnings: &[String]) {
    for warning in warnings.iter().filter(|_| !output.json) {
        output.note(&format!("warning: {warning}"));
    }
}
