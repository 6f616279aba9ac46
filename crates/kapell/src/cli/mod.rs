//! The command line: arguments in, one operation, text out.

mod chains;
mod changes;
mod completions;
mod contracts;
mod deliver;
mod doctor;
mod dry_run;
mod escapes;
mod help;
mod input;
mod knowledge;
mod layout;
mod markdown;
mod output;
mod plugin;
mod runs;
mod serve;
mod tasks;
mod triage;
mod worker;
mod workflows;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use kapell_ops::{Env, Error};

use output::{Exit, Output};

/// Runs teams of coding agents across your repositories.
#[derive(Parser)]
#[command(name = "kapell", version, max_term_width = 100)]
struct Cli {
    /// Work in DIR instead of the current folder
    #[arg(short = 'C', global = true, value_name = "DIR", help_heading = "Everywhere")]
    dir: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "Everywhere")]
    json: bool,
    #[command(flatten)]
    cluster: worker::Cluster,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Triage(triage::Command),
    #[command(flatten)]
    Deliver(deliver::Command),
    #[command(flatten)]
    Contracts(contracts::Command),
    #[command(flatten)]
    Knowledge(knowledge::Command),
    #[command(flatten)]
    Tasks(Box<tasks::Command>),
    #[command(flatten)]
    Chains(chains::Command),
    #[command(flatten)]
    Runs(runs::Command),
    #[command(flatten)]
    Changes(changes::Command),
    #[command(flatten)]
    Workflows(workflows::Command),
    /// Serve the map and the runs as a web page, and take webhooks
    Serve(serve::Args),
    #[command(flatten)]
    Plugin(plugin::Command),
    /// Answers a hook of Claude Code
    #[command(hide = true)]
    Hook,
    /// Check git, the sandbox and each kind of agent
    Doctor,
    /// Take runs from a Temporal server, and do them on this machine
    Worker(worker::Args),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    // A limit on file size is then an error that can be explained, like a full disk.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default());
    let cli = match help::parse() {
        Ok(cli) => cli,
        Err(exit) => return exit.into(),
    };
    let output = Output { json: cli.json };
    dispatch(cli, &output).unwrap_or_else(|error| output.error(&error)).into()
}

fn dispatch(cli: Cli, output: &Output) -> Result<Exit, Error> {
    // It sees every shell command of a session, so it must not fail for want of a state folder.
    if let Command::Hook = cli.command {
        return plugin::hook();
    }
    let mut env = Env::of_process(cli.dir.as_deref())?;
    cli.cluster.add_to(&mut env);
    plugin::require_consent(&mut env)?;
    match cli.command {
        Command::Plugin(command) => command.run(&env, output),
        Command::Hook => unreachable!("answered above"),
        Command::Triage(command) => command.run(&env, output),
        Command::Deliver(command) => command.run(&env, output),
        Command::Contracts(command) => command.run(&env, output),
        Command::Knowledge(command) => command.run(&env, output),
        Command::Tasks(command) => command.run(&env, output),
        Command::Chains(command) => command.run(&env, output),
        Command::Runs(command) => command.run(&env, output),
        Command::Changes(command) => command.run(&env, output),
        Command::Workflows(command) => command.run(&env, output),
        Command::Serve(args) => args.run(&env, output),
        Command::Worker(args) => args.run(&env),
        Command::Completions { shell } => completions::run(shell),
        Command::Doctor => doctor::run(&env, output),
    }
}
