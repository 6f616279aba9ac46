//! A program that speaks JSON a line at a time, under a watchdog.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::gateway::Gateway;
use crate::json::text;
use crate::limits::{LINE, PRINTED, UNREAD};
use crate::{Cause, Failure, parse};

/// A client can take this long to start on a busy machine, however soon a model is given up.
const LEAST_PATIENCE: Duration = Duration::from_secs(60);
const USUAL_PATIENCE: Duration = Duration::from_secs(300);
const LEAST_LINE: usize = 256;

pub struct Client {
    pub name: String,
    /// It has closed its output.
    pub has_ended: bool,
    to: Option<Sender<String>>,
    /// The bytes that wait in `to`.
    unread: Arc<AtomicUsize>,
    from: Receiver<Result<Value, Failure>>,
    /// While this works for the client, the client has a reason to be silent.
    gateway: Option<Arc<Gateway>>,
    patience: Duration,
    calls: u64,
}

/// kapell's side of JSON-RPC.
pub trait Peer {
    /// Takes a notification or a request. A request that gets `None` is told that it is unknown.
    fn hear(&mut self, method: &str, params: &Value) -> Option<Value>;

    /// A tool is running. It has the client's own time limit.
    fn is_busy(&self) -> bool;
}

impl Client {
    pub fn over(
        name: &str,
        mut input: impl Write + Send + 'static,
        output: impl Read + Send + 'static,
    ) -> Self {
        let (to, outgoing) = mpsc::channel::<String>();
        let (incoming, from) = mpsc::sync_channel(1);
        let unread = Arc::new(AtomicUsize::new(0));
        let waiting = unread.clone();
        // A thread for each stream, so that no full pipe can hold up the watchdog.
        thread::spawn(move || -> io::Result<()> {
            for line in outgoing {
                input.write_all(line.as_bytes())?;
                waiting.fetch_sub(line.len(), Ordering::Relaxed);
            }
            Ok(())
        });
        thread::spawn(move || read_lines(output).try_for_each(|line| incoming.send(line).ok()));
        let (name, to, patience) = (name.to_owned(), Some(to), USUAL_PATIENCE);
        Self { name, has_ended: false, to, unread, from, gateway: None, patience, calls: 0 }
    }

    pub fn watch(&mut self, gateway: Arc<Gateway>, silence: Option<Duration>) {
        self.gateway = Some(gateway);
        self.patience = silence.unwrap_or(USUAL_PATIENCE).max(LEAST_PATIENCE);
    }

    pub fn send(&self, line: Value) {
        let line = format!("{line}\n");
        self.unread.fetch_add(line.len(), Ordering::Relaxed);
        self.to.as_ref().map(|to| to.send(line));
    }

    pub fn next(&mut self, is_busy: bool) -> Result<Value, Failure> {
        UNREAD.check(self.unread.load(Ordering::Relaxed))?;
        let began = Instant::now();
        loop {
            match self.from.recv_timeout(self.patience / 8) {
                Ok(line) => return line,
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
                // Callers index it, and some answer with a bare `null` or `true`.
                let result = Some(answer["result"].take()).filter(Value::is_object);
                return Ok(result.unwrap_or_else(|| json!({})));
            };
            let said = text(&error["message"]);
            // The Agent Client Protocol gives this code to a missing login.
            let cause = if error["code"] == -32000 { Cause::Login } else { Cause::Rejected };
            let more = error.get("data").filter(|it| !it.is_null()).map(|it| format!(" {it}"));
            let message =
                format!("{} says: {said:.1000}{:.300}", self.name, more.unwrap_or_default());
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

    /// Ends its input, which tells a client to exit. Tells whether it has left within `grace`.
    pub fn dismiss(&mut self, grace: Duration) -> bool {
        self.to = None;
        let deadline = Instant::now() + grace;
        while !self.has_ended
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            let heard = self.from.recv_timeout(left);
            self.has_ended = matches!(heard, Err(RecvTimeoutError::Disconnected));
        }
        self.has_ended
    }
}

/// Lines that are not JSON objects are skipped.
fn read_lines(from: impl Read) -> impl Iterator<Item = Result<Value, Failure>> {
    let (mut from, mut printed) = (BufReader::new(from), 0);
    let lines = std::iter::from_fn(move || {
        let mut line = Vec::new();
        let count = from.by_ref().take(LINE.bytes as u64 + 1).read_until(b'\n', &mut line).ok()?;
        // A line costs time however short it is, and a flood of empty ones must end soon too.
        printed += count.max(LEAST_LINE);
        (count > 0).then(|| LINE.check(count).and(PRINTED.check(printed)).map(|()| line))
    });
    lines.filter_map(|line| match line {
        Ok(line) if line.trim_ascii_start().starts_with(b"{") => parse::one(&line).transpose(),
        line => line.err().map(Err),
    })
}
