//! Runs the client for one turn, under a watchdog.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use kapell_sandbox::{Cancel, Exit, Launch, Launcher};
use serde_json::Value;

use super::control;
use super::stream::Stream;
use crate::gateway::ModelGateway;
use crate::{Cause, Event, Failure, Turn};

const LONGEST_LINE: u64 = 64 << 20;
const KEPT_OF_STDERR: u64 = 4096;

pub struct Session<'a> {
    pub turn: &'a Turn,
    pub gateway: &'a ModelGateway,
    pub silence: Duration,
}

pub struct Ending {
    pub stream: Stream,
    pub exit: Exit,
    pub stderr: String,
}

impl Session<'_> {
    pub fn run(
        &self,
        launcher: &Launcher,
        launch: &Launch,
        opening: [Value; 2],
        cancel: &Cancel,
        report: &mut dyn FnMut(Event),
    ) -> Result<Ending, Failure> {
        let stop = cancel.child();
        let mut child = launcher.spawn(launch, &stop)?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("a new child has its three streams");
        };
        // A thread for each stream, so that no full pipe can hold up the watchdog.
        let (to_client, outgoing) = mpsc::channel();
        let (from_client, incoming) = mpsc::sync_channel(64);
        thread::spawn(move || write_lines(stdin, &outgoing));
        thread::spawn(move || read_lines(stdout).try_for_each(|line| from_client.send(line)));
        let stderr = thread::spawn(move || read_start(stderr));
        for line in opening {
            let _ = to_client.send(line);
        }

        let mut stream = Stream::default();
        let ended = self.converse(&mut stream, to_client, &incoming, report);
        if !ended {
            stop.cancel();
        }
        let exit = child.wait()?;
        if !exit.denied.is_empty() {
            report(Event::Notice {
                text: format!("the sandbox refused {}", exit.denied.join(", ")),
            });
        }
        if cancel.is_cancelled() {
            return Err(Failure::new(Cause::Cancelled, "cancelled"));
        }
        if !ended && !stream.hopeless && stream.result.is_none() {
            let message = format!("the model said nothing for {} s", self.silence.as_secs());
            return Err(Failure::new(Cause::Silent, message));
        }
        let stderr = stderr.join().ok().and_then(Result::ok).unwrap_or_default();
        Ok(Ending { stream, exit, stderr })
    }

    /// True if the client ended by itself, which is when it has saved the conversation.
    fn converse(
        &self,
        stream: &mut Stream,
        to_client: Sender<Value>,
        incoming: &Receiver<Value>,
        report: &mut dyn FnMut(Event),
    ) -> bool {
        let mut to_client = Some(to_client);
        let mut heard = Instant::now();
        while !stream.hopeless {
            match incoming.recv_timeout(self.silence / 8) {
                Ok(line) if line["type"] == "control_request" => {
                    let answer = control::answer(&line, &self.turn.host_tools);
                    to_client.as_ref().map(|client| client.send(answer));
                }
                Ok(line) => stream.take(line, report),
                Err(RecvTimeoutError::Disconnected) => return true,
                // A tool has the client's own time limit, and a model that thinks still sends pings.
                Err(RecvTimeoutError::Timeout) => {
                    let last = self.gateway.seen().last_byte.map_or(heard, |byte| byte.max(heard));
                    let busy = !stream.running_tools.is_empty() && stream.result.is_none();
                    if !busy && last.elapsed() > self.silence {
                        return false;
                    }
                    continue;
                }
            }
            heard = Instant::now();
            // The end of its input tells the client to exit.
            to_client.take_if(|_| stream.result.is_some());
        }
        false
    }
}

fn write_lines(mut to: PipeWriter, lines: &Receiver<Value>) -> io::Result<()> {
    lines.iter().try_for_each(|line| to.write_all(format!("{line}\n").as_bytes()))
}

/// Lines that are not JSON are skipped.
fn read_lines(from: PipeReader) -> impl Iterator<Item = Value> {
    let mut from = BufReader::new(from);
    let lines = std::iter::from_fn(move || {
        let mut line = Vec::new();
        let count = from.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).ok()?;
        (count > 0).then_some(line)
    });
    lines.filter_map(|line| serde_json::from_slice(&line).ok())
}

fn read_start(mut from: PipeReader) -> io::Result<String> {
    let mut start = Vec::new();
    from.by_ref().take(KEPT_OF_STDERR).read_to_end(&mut start)?;
    io::copy(&mut from, &mut io::sink())?;
    Ok(String::from_utf8_lossy(&start).trim().to_owned())
}
