//! A program that speaks JSON a line at a time, under a watchdog.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use kapell_sandbox::{Cancel, Child, Launch, Launcher, installation};
use serde_json::{Value, json};

use crate::gateway::Gateway;
use crate::json::text;
use crate::service::Line;
use crate::{Cause, Failure, Settings, Turn};

const LONGEST_LINE: u64 = 64 << 20;
const KEPT_OF_STDERR: usize = 2048;
/// A client can take this long to start on a busy machine, however soon a model is given up.
const LEAST_PATIENCE: Duration = Duration::from_secs(60);
const USUAL_PATIENCE: Duration = Duration::from_secs(300);
/// The time that a client has to save its conversation and leave.
const GRACE: Duration = Duration::from_secs(10);

pub struct Client {
    name: String,
    child: Child,
    stop: Cancel,
    to: Option<Sender<Value>>,
    from: Receiver<Value>,
    stderr: JoinHandle<String>,
    /// While this works for the client, the client has a reason to be silent.
    gateway: Option<Arc<Gateway>>,
    patience: Duration,
    calls: u64,
    has_ended: bool,
}

/// kapell's side of JSON-RPC.
pub trait Peer {
    /// Takes a notification or a request. A request that gets `None` is told that it is unknown.
    fn hear(&mut self, method: &str, params: &Value) -> Option<Value>;

    /// A tool is running. It has the client's own time limit.
    fn is_busy(&self) -> bool;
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
    let mut client = Client::start(launcher, &launch, &line.stop)?;
    client.gateway = Some(gateway.clone());
    client.patience = settings.choices.silence.unwrap_or(USUAL_PATIENCE).max(LEAST_PATIENCE);
    let outcome = talk(&mut client);
    let (outcome, denied) = client.finish(outcome);
    if !denied.is_empty() {
        line.notice(format!("the sandbox refused {}", denied.join(", ")));
    }
    line.conclude(outcome)
}

impl Client {
    pub fn start(launcher: &Launcher, launch: &Launch, cancel: &Cancel) -> Result<Self, Failure> {
        let stop = cancel.child();
        let mut child = launcher.spawn(launch, &stop)?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("a new child has its three streams");
        };
        // A thread for each stream, so that no full pipe can hold up the watchdog.
        let (to, outgoing) = mpsc::channel();
        let (incoming, from) = mpsc::sync_channel(64);
        thread::spawn(move || write_lines(stdin, &outgoing));
        thread::spawn(move || read_lines(stdout).try_for_each(|line| incoming.send(line)));
        Ok(Self {
            name: launch.program.rsplit('/').next().unwrap_or_default().to_owned(),
            child,
            stop,
            to: Some(to),
            from,
            stderr: thread::spawn(move || read_end(stderr)),
            gateway: None,
            patience: USUAL_PATIENCE,
            calls: 0,
            has_ended: false,
        })
    }

    pub fn send(&self, line: Value) {
        self.to.as_ref().map(|to| to.send(line));
    }

    pub fn next(&mut self, is_busy: bool) -> Result<Value, Failure> {
        let began = Instant::now();
        loop {
            match self.from.recv_timeout(self.patience / 8) {
                Ok(line) => return Ok(line),
                Err(RecvTimeoutError::Disconnected) => {
                    self.has_ended = true;
                    return Err(Failure::new(Cause::Crashed, format!("{} ended", self.name)));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            let idle = self.gateway.as_ref().map_or(Duration::MAX, |gateway| gateway.idle());
            if !is_busy && began.elapsed().min(idle) > self.patience {
                let message =
                    format!("{} said nothing for {} s", self.name, self.patience.as_secs());
                return Err(Failure::new(Cause::Silent, message));
            }
        }
    }

    pub fn notify(&self, method: &str) {
        self.send(json!({ "jsonrpc": "2.0", "method": method }));
    }

    /// Makes a JSON-RPC call, and serves the other side until it is answered.
    pub fn call(
        &mut self,
        method: &str,
        params: Value,
        peer: &mut dyn Peer,
    ) -> Result<Value, Failure> {
        self.calls += 1;
        self.send(
            json!({ "jsonrpc": "2.0", "id": self.calls, "method": method, "params": params }),
        );
        loop {
            let Some(mut answer) = self.serve(peer)?.filter(|it| it["id"] == self.calls) else {
                continue;
            };
            let Some(error) = answer.get("error").filter(|error| !error.is_null()) else {
                return Ok(answer["result"].take());
            };
            let said = text(&error["message"]);
            // The Agent Client Protocol gives this code to a missing login.
            let cause = if error["code"] == -32000 { Cause::Login } else { Cause::Rejected };
            let more = error.get("data").filter(|it| !it.is_null()).map(|it| format!(" {it}"));
            let message = format!("{} says: {said}{:.300}", self.name, more.unwrap_or_default());
            return Err(Failure::new(cause, message));
        }
    }

    /// As `call`, for a request that the other side is free to turn down.
    pub fn try_call(
        &mut self,
        method: &str,
        params: Value,
        peer: &mut dyn Peer,
    ) -> Result<Option<Value>, Failure> {
        match self.call(method, params, peer) {
            Err(failure) if failure.cause == Cause::Rejected => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Handles one JSON-RPC message. An answer to a call of ours is handed back.
    pub fn serve(&mut self, peer: &mut dyn Peer) -> Result<Option<Value>, Failure> {
        let line = self.next(peer.is_busy())?;
        let Some(method) = line["method"].as_str() else { return Ok(Some(line)) };
        let result = peer.hear(method, &line["params"]);
        if let Some(id) = line.get("id") {
            self.send(crate::mcp::response(id, result));
        }
        Ok(None)
    }

    /// Ends it. If it had ended by itself, the failure gets its status and its last words.
    /// Also gives the addresses that the sandbox refused.
    pub fn finish<T>(mut self, outcome: Result<T, Failure>) -> (Result<T, Failure>, Vec<String>) {
        // The end of its input tells a client to exit.
        self.to = None;
        let deadline = Instant::now() + if outcome.is_ok() { GRACE } else { Duration::ZERO };
        let mut has_left = self.has_ended;
        while let Some(left) = deadline.checked_duration_since(Instant::now()).filter(|_| !has_left)
        {
            has_left = self.from.recv_timeout(left) == Err(RecvTimeoutError::Disconnected);
        }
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
            if !self.has_ended {
                return failure;
            }
            let stderr = self.stderr.join().unwrap_or_default();
            let is_old = ["unknown option", "unexpected argument", "unrecognized subcommand"];
            if is_old.iter().any(|sign| stderr.contains(sign)) {
                let message = format!("this {} is too old: update it. {stderr}", self.name);
                return Failure::new(Cause::Setup, message);
            }
            let message = format!("{failure} with status {} and no result. {stderr}", exit.code);
            Failure::new(Cause::Crashed, message.trim())
        });
        (outcome, exit.denied)
    }
}

fn write_lines(mut to: PipeWriter, lines: &Receiver<Value>) -> io::Result<()> {
    lines.iter().try_for_each(|line| to.write_all(format!("{line}\n").as_bytes()))
}

/// Lines that are not JSON objects are skipped.
fn read_lines(from: PipeReader) -> impl Iterator<Item = Value> {
    let mut from = BufReader::new(from);
    let lines = std::iter::from_fn(move || {
        let mut line = Vec::new();
        let count = from.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).ok()?;
        (count > 0).then_some(line)
    });
    lines.filter_map(|line| serde_json::from_slice(&line).ok()).filter(Value::is_object)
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
