use std::io::{self, Write};

use kapell_ops::changes::{self, Cancel, Sandboxed, Streams};
use kapell_ops::{Env, Error};
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::cli::output::{Exit, Output};

#[derive(clap::Args)]
pub struct Args {
    /// Run in this repository [default: where you are]
    #[arg(long, value_name = "NAME")]
    repo: Option<String>,
    /// Run on this run's result instead of the files on disk
    #[arg(long, value_name = "RUN")]
    run: Option<String>,
    /// Run on this git ref instead of the files on disk
    #[arg(long = "ref", value_name = "REF", conflicts_with = "run")]
    git_ref: Option<String>,
    /// Open the network, or with =ADDRESS only that address; may be repeated
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    network: Vec<String>,
    /// Use the copy, but do not confine the command
    #[arg(long)]
    no_sandbox: bool,
    /// Refuse writes. Quicker, since it copies no dependencies and runs no `setup`
    #[arg(long, conflicts_with = "no_sandbox")]
    read_only: bool,
    /// The program and its arguments. kapell exits with its status
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Args {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        let Self { repo, run, git_ref, network, no_sandbox, read_only, command } = self;
        let request = Sandboxed { command, repo, run, network, git_ref, no_sandbox, read_only };
        let (mut said, mut complained) = (Vec::new(), Vec::new());
        let (stdout, stderr): (&mut (dyn Write + Send), &mut (dyn Write + Send)) = match output.json
        {
            true => (&mut said, &mut complained),
            false => (&mut io::stdout(), &mut io::stderr()),
        };
        let streams = Streams { stdin: Box::new(io::stdin()), stdout, stderr };
        let tried = changes::sandbox(env, request, streams, &cancel_on_signal()?)?;

        if output.json {
            let mut result = json!(tried);
            result["stdout"] = String::from_utf8_lossy(&said).into();
            result["stderr"] = String::from_utf8_lossy(&complained).into();
            output.show(&result, |_| String::new())?;
        }
        if tried.cancelled {
            return Ok(Exit::Interrupted);
        }
        if tried.setup_failed {
            output.note("kapell: the `setup` command failed, so yours did not run");
        }
        if let Some(denied) = &tried.denied {
            output.note(&format!("kapell: {denied}"));
        }
        match &tried.undone[..] {
            [] => {}
            [file] => output.note(&format!("kapell: {file} changed in the copy only")),
            [file, rest @ ..] => {
                output.note(&format!(
                    "kapell: {file} and {} more changed in the copy only",
                    rest.len()
                ));
            }
        }
        std::process::exit(tried.code)
    }
}

/// The first signal stops the command and lets kapell remove the copy. A second ends kapell at once.
fn cancel_on_signal() -> Result<Cancel, Error> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP]).map_err(Error::failed)?;
    let cancel = Cancel::new();
    let watched = cancel.clone();
    std::thread::spawn(move || {
        for _ in signals.forever() {
            if watched.is_cancelled() {
                std::process::exit(Exit::Interrupted as i32);
            }
            watched.cancel();
        }
    });
    Ok(cancel)
}
