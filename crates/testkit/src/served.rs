//! A running `kapell serve`, and requests to it with exactly the headers that a test gives.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::Scratch;
use crate::flow::{eventually, text};

/// It is killed when dropped, as a crash would.
pub struct Served {
    child: Child,
    /// The page's address, with its token and a last slash.
    pub url: String,
    pub webhooks: Value,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// The header lines, in lower case.
    pub head: String,
    pub body: String,
}

impl Served {
    pub fn start(scratch: &Scratch, args: &[&str]) -> Self {
        let mut command = scratch.command(&[&["serve", "--port", "0", "--json"], args].concat());
        let log = scratch.top.join("serve.log");
        let stderr = std::fs::File::options().append(true).create(true).open(&log).expect("a log");
        let mut child =
            command.stdout(Stdio::piped()).stderr(stderr).spawn().expect("kapell starts");
        let mut line = String::new();
        let _ = BufReader::new(child.stdout.take().expect("a pipe")).read_line(&mut line);
        let mut served = Self { child, url: String::new(), webhooks: Value::Null };
        let mut printed: Value = serde_json::from_str(&line)
            .unwrap_or_else(|_| panic!("it did not start: {:?}", std::fs::read_to_string(log)));
        (served.url, served.webhooks) = (text(&printed["url"]), printed["webhooks"].take());
        served
    }

    pub fn get(&self, path: &str) -> Answer {
        request("GET", &format!("{}api/{path}", self.url), &[], b"")
    }

    pub fn post(&self, path: &str, body: &Value) -> Answer {
        let headers = [("Content-Type", "application/json")];
        request("POST", &format!("{}api/{path}", self.url), &headers, body.to_string().as_bytes())
    }

    /// Waits for the run to have this status, and gives it as `show` would.
    #[track_caller]
    pub fn await_run(&self, run: &str, status: &str) -> Value {
        let mut shown = Value::Null;
        eventually(&format!("run {run} to be {status}"), || {
            shown = self.get(&format!("runs/{run}")).is(200).json()["run"].take();
            shown["status"] == status
        });
        shown
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The path goes as it is written. `Host` is added unless it is given.
pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Answer {
    let url = url.strip_prefix("http://").expect("an http address");
    let (address, path) = url.split_at(url.find('/').expect("a path"));
    let host = headers.iter().all(|(name, _)| *name != "Host").then_some(("Host", address));
    let mut head = format!(
        "{method} {path} HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n",
        body.len()
    );
    head.extend(headers.iter().chain(&host).map(|(name, value)| format!("{name}: {value}\r\n")));
    let mut stream = TcpStream::connect(address).expect("the server listens");
    // A refusal may come, and the connection be closed, before all of the body is sent.
    let _ = stream.write_all(&[head.as_bytes(), b"\r\n", body].concat());
    let mut bytes = Vec::new();
    let _ = stream.read_to_end(&mut bytes);
    let answer = String::from_utf8_lossy(&bytes);
    let (head, body) = answer.split_once("\r\n\r\n").expect("an answer");
    Answer {
        status: head[9..12].parse().expect("a status"),
        head: head.to_lowercase(),
        body: body.to_owned(),
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.body.contains(text), "no {text:?} in:\n{}", self.body);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body)
            .unwrap_or_else(|error| panic!("{error} in:\n{}", self.body))
    }
}
