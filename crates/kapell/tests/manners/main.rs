//! What a new user meets: help, advice after a slip, and text that fits the window.

mod first_contact;
mod help;
mod runs;
mod window;

use kapell_testkit::Scratch;
use kapell_testkit::flow::Flow;

fn scratch() -> Scratch {
    Scratch::new(env!("CARGO_BIN_EXE_kapell"))
}

fn new_flow(text: &str) -> Flow {
    Flow::new(scratch(), text)
}

const CALLER: &str = "src/main/python/helpdesk/refunds/issue_refund.py";

/// Two clones, of which `desk` calls `billing`.
fn two_services() -> Scratch {
    let scratch = scratch();
    let server = "const app = require('express')();\napp.post('/refunds', issueRefund);\n";
    scratch.repo("billing", &[("src/server.js", server), ("notes.txt", "")]);
    let client = "import requests\nrequests.post('http://billing:8000/refunds')\n";
    scratch.repo("desk", &[(CALLER, client), ("notes.txt", "")]);
    scratch
}
