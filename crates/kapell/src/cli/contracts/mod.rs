//! `map` and `impact`: what the index knows about contracts.

use kapell_ops::{Env, Error};

use super::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _env: &Env, _output: &Output) -> Result<Exit, Error> {
        match self {}
    }
}
