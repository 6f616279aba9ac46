use std::io::{ErrorKind, IsTerminal, Write};

use console::style;
use kapell_ops::{Env, Error, changes};

use super::listing;
use crate::cli::output::{Exit, Output, plain, print};

#[derive(clap::Args)]
pub struct Args {
    /// The start of the run's id [default: the one run that is not applied yet]
    run: Option<String>,
    /// List the files only
    #[arg(long)]
    files: bool,
    /// Include binary files, for `git apply`
    #[arg(long, conflicts_with = "files")]
    binary: bool,
    /// Show instead the work that was refused or undone
    #[arg(long, conflicts_with = "files")]
    undone: bool,
}

impl Args {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        if self.undone {
            let works = changes::set_aside(env, self.run.as_deref(), self.binary)?;
            if output.json {
                output.show(&works, |_| String::new())?;
            } else if works.is_empty() {
                output.note("The run has no work that was refused or undone.");
            } else {
                for work in &works {
                    print(&format!("# {}", plain(&work.name)))?;
                    print_patch(&work.diff)?;
                }
            }
            return Ok(Exit::Done);
        }
        let diff = changes::diff(env, self.run.as_deref(), self.binary)?;
        if output.json || self.files {
            output.show(&diff, |diff| listing(&diff.files))?;
        } else {
            print_patch(&diff.diff)?;
        }
        if diff.diff.is_empty() {
            output.note(&format!("Run {} changed nothing.", diff.run));
        }
        Ok(Exit::Done)
    }
}

/// A terminal gets colours and no control characters. A file or a pipe gets the exact bytes.
fn print_patch(patch: &[u8]) -> Result<(), Error> {
    let mut stdout = std::io::stdout();
    if !stdout.is_terminal() {
        return match stdout.write_all(patch).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::failed(format!("cannot write the diff: {error}")))
            }
            _ => Ok(()),
        };
    }
    let mut in_header = false;
    let mut paint = |line: &str| {
        in_header = line.starts_with("diff --git") || in_header && !line.starts_with("@@");
        let painted = match line.chars().next() {
            _ if in_header => style(line).bold(),
            Some('@') => style(line).cyan(),
            Some('+') => style(line).green(),
            Some('-') => style(line).red(),
            _ => style(line),
        };
        format!("{painted}\n")
    };
    print(&plain(&String::from_utf8_lossy(patch)).lines().map(&mut paint).collect::<String>())
}
