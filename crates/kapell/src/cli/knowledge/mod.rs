//! `route`, and the commands that keep what is known about a workspace.

use kapell_ops::{Env, Error};

use super::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _env: &Env, _output: &Output) -> Result<Exit, Error> {
        match self {}
    }
}
