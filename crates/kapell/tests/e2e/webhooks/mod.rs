//! Webhooks, from a signed delivery to a comment at a stand-in. kapell has no default address for
//! any service, so no test can reach a real one.

mod manual;
mod queue;
mod services;
mod stand_in;

use std::io::Write;
use std::process::{Command, Stdio};

use kapell_testkit::Scratch;
use kapell_testkit::flow::{eventually, finish, text};
use kapell_testkit::served::{Answer, Served, request};
use serde_json::{Value, json};

use stand_in::{StandIn, TOKEN};

const SECRET: &str = "a secret of some length";
const SERVER: &str = "const app = require('express')();\napp.post('/refunds', issueRefund);\n";

struct Site {
    scratch: Scratch,
    tracker: StandIn,
}

impl Site {
    fn new(mut scratch: Scratch, settings: &str) -> Self {
        let tracker = StandIn::start();
        let url = &tracker.url;
        scratch.repo("billing", &[("server.js", SERVER)]);
        let file = format!(
            "listen = '127.0.0.1:0'\n{settings}
            [github]\napi = '{url}'\nrepos = ['acme/shop']\nauthors = ['staff']\nlabels = ['triage']
            [jira]\nurl = '{url}/'\nemail = 'bot@acme.test'\nprojects = ['SHOP']\nlabels = ['triage']
            [plain]\nreply_to = '{url}/replies'"
        );
        scratch.write(scratch.top.join("hooks.toml"), file);
        for service in ["GITHUB", "JIRA", "PLAIN"] {
            scratch.set_var(&format!("KAPELL_{service}_SECRET"), SECRET);
        }
        for service in ["GITHUB", "JIRA"] {
            scratch.set_var(&format!("KAPELL_{service}_TOKEN"), TOKEN);
        }
        Self { scratch, tracker }
    }

    fn without_agents() -> Self {
        Self::new(Scratch::new(env!("CARGO_BIN_EXE_kapell")), "agents = false")
    }

    fn serve(&self) -> Served {
        Served::start(&self.scratch, &["--webhooks", "../hooks.toml"])
    }

    fn runs(&self) -> Vec<Value> {
        let listed = self.scratch.kapell(&["runs", "--json"]).exits(0).json();
        listed["runs"].as_array().expect("a list").clone()
    }
}

/// By another implementation than kapell's.
fn sign(secret: &str, body: &str) -> String {
    let mut openssl = Command::new("openssl");
    openssl
        .args(["dgst", "-sha256", "-r", "-hmac", secret])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = openssl.spawn().expect("openssl is installed");
    child.stdin.take().expect("a pipe").write_all(body.as_bytes()).expect("openssl reads");
    format!("sha256={}", &finish(child).exits(0).stdout[..64])
}

/// A sample payload, with some of its fields set.
fn payload(service: &str, edits: &[(&str, Value)]) -> String {
    let sample = match service {
        "github" => include_str!("payloads/github-issues.json"),
        _ => include_str!("payloads/jira-issue-updated.json"),
    };
    let mut payload: Value = serde_json::from_str(sample).expect("a sample");
    for (place, value) in edits {
        *place.split('.').fold(&mut payload, |inner, key| &mut inner[key]) = value.clone();
    }
    payload.to_string()
}

/// `headers` come before the usual ones, and win over them.
fn deliver_with(served: &Served, service: &str, headers: &[(&str, &str)], body: &str) -> Answer {
    let name = match service {
        "github" => "X-Hub-Signature-256",
        "jira" => "X-Hub-Signature",
        _ => "X-Kapell-Signature",
    };
    let signature = sign(SECRET, body);
    let usual =
        [(name, &*signature), ("Content-Type", "application/json"), ("X-GitHub-Event", "issues")];
    let usual =
        usual.into_iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
    let headers: Vec<_> = headers.iter().copied().chain(usual).collect();
    request("POST", &text(&served.webhooks[service]), &headers, body.as_bytes())
}

fn deliver(served: &Served, service: &str, body: &str) -> Answer {
    deliver_with(served, service, &[], body)
}

fn issue(served: &Served, number: usize) -> Answer {
    deliver(served, "github", &payload("github", &[("issue.number", json!(number))]))
}

/// Newest first.
fn deliveries(served: &Served) -> Vec<Value> {
    served.get("deliveries").is(200).json().as_array().expect("a list").clone()
}

/// Each delivery has the whole patience of `eventually`, so a long queue on a busy machine is no failure.
#[track_caller]
fn await_done(served: &Served) {
    let left = || deliveries(served).iter().filter(|delivery| delivery["stage"] != "done").count();
    while let before @ 1.. = left() {
        eventually("a delivery to be done", || {
            std::thread::sleep(std::time::Duration::from_millis(100));
            left() < before
        });
    }
}
