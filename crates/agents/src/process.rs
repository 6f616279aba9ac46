//! The process behind a [`Client`]: how it starts in the sandbox, and how it ends.

use std::io::{PipeReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use kapell_sandbox::{Cancel, Child, Launch, Launcher, installation};

use crate::client::Client;
use crate::gateway::Gateway;
use crate::service::Line;
use crate::{Cause, Failure, Settings, Turn};

const KEPT_OF_STDERR: usize = 2048;
/// The time that a client has to save its conversation and leave.
const GRACE: Duration = Duration::from_secs(10);

pub struct Process {
    pub client: Client,
    child: Child,
    stop: Cancel,
    stderr: JoinHandle<String>,
}

/// How a turn's client is started: with its own program to read, and its own folder to write.
pub fn launch(program: &Path, turn: &Turn, own_folder: &Path) -> Launch {
    let mut policy = turn.policy.clone();
    policy.read.extend(installation(program));
    policy.write.push(own_folder.to_owned());
    let (program, cwd) = (program.display().to_string(), turn.cwd.clone());
    Launch { program, cwd, env: turn.env.clone(), policy, ..Launch::default() }
}

pub fn strings<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<(String, String)> {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// Runs an agent's client for as long as `talk` lasts, and sees what the wire says of the outcome.
pub fn converse<T>(
    launcher: &Launcher,
    mut launch: Launch,
    (line, gateway): (&Line, &Arc<Gateway>),
    settings: &Settings,
    talk: impl FnOnce(&mut Client) -> Result<T, Failure>,
) -> Result<T, Failure> {
    launch.gateway = Some(gateway.clone());
    let mut process = Process::start(launcher, &launch, &line.stop)?;
    process.client.watch(gateway.clone(), settings.choices.silence);
    let outcome = talk(&mut process.client);
    let (outcome, denied) = process.finish(outcome);
    if !denied.is_empty() {
        line.notice(format!("the sandbox refused {}", denied.join(", ")));
    }
    line.conclude(outcome)
}

impl Process {
    pub fn start(launcher: &Launcher, launch: &Launch, cancel: &Cancel) -> Result<Self, Failure> {
        let stop = cancel.child();
        let mut child = launcher.spawn(launch, &stop)?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("a new child has its three streams");
        };
        let name = launch.program.rsplit('/').next().unwrap_or_default();
        let stderr = thread::spawn(move || read_end(stderr));
        Ok(Self { client: Client::over(name, stdin, stdout), child, stop, stderr })
    }

    /// Ends it. If it had ended by itself, the failure gets its status and its last words.
    /// Also gives the addresses that the sandbox refused.
    pub fn finish<T>(mut self, outcome: Result<T, Failure>) -> (Result<T, Failure>, Vec<String>) {
        let had_ended = self.client.has_ended;
        let has_left = self.client.dismiss(if outcome.is_ok() { GRACE } else { Duration::ZERO });
        // One that has only closed its output must not be waited for without end.
        let (stop, waited) = (self.stop, Cancel::new());
        let over = waited.clone();
        thread::spawn(move || (!has_left || !over.sleep(GRACE)).then(|| stop.cancel()));
        let exit = self.child.wait();
        waited.cancel();
        let exit = match exit {
            Ok(exit) => exit,
            Err(error) => return (Err(error.into()), Vec::new()),
        };
        let outcome = outcome.map_err(|failure| {
            if !had_ended {
                return failure;
            }
            let stderr = self.stderr.join().unwrap_or_default();
            let is_old = ["unknown option", "unexpected argument", "unrecognized subcommand"];
            if is_old.iter().any(|sign| stderr.contains(sign)) {
                let message = format!("{} is too old: update it. {stderr}", self.client.name);
                return Failure::new(Cause::Setup, message);
            }
            let message = format!("{failure} with status {} and no result. {stderr}", exit.code);
            Failure::new(Cause::Crashed, message.trim())
        });
        (outcome, exit.denied)
    }
}

fn read_end(mut from: PipeReader) -> String {
    let (mut end, mut buffer) = (Vec::new(), [0; KEPT_OF_STDERR]);
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        end.extend(&buffer[..count]);
        end.drain(..end.len().saturating_sub(KEPT_OF_STDERR));
    }
    // Some clients colour their errors even in a pipe.
    let end = String::from_utf8_lossy(&end);
    let mut parts = end.split("\x1b[");
    let first = parts.next().unwrap_or_default().to_owned();
    let plain = parts.map(|part| part.split_once('m').map_or(part, |(_, text)| text));
    plain.fold(first, |text, part| text + part).trim().to_owned()
}
