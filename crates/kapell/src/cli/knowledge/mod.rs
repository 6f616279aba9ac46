//! `route`, and the commands that keep what is known about a workspace.

mod route;

use kapell_ops::{Env, Error};

use super::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Rank the repositories that may own a ticket, with the lines to open
    Route(route::Route),
}

impl Command {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        match self {
            Self::Route(route) => route.run(env, output),
        }
    }
}
