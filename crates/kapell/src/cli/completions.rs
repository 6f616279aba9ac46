//! `completions`.

use clap::CommandFactory;
use clap_complete::Shell;
use kapell_ops::Error;

use super::output::{Exit, print};

pub fn run(shell: Shell) -> Result<Exit, Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut super::Cli::command(), "kapell", &mut script);
    print(&String::from_utf8_lossy(&script)).map(|()| Exit::Done)
}
