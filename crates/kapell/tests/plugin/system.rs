//! The workspace that these tests and their end-to-end twins share.

use kapell_testkit::Scratch;
pub use kapell_testkit::manual::repository;

pub const API: &str = "const express = require('express');
const app = express();
// The loyalty balance, in pennies.
app.get('/members/:id', (req, res) => res.json({ points: 1 }));
";
pub const WEB: &str = "const axios = require('axios');
const show = async (id) => (await axios.get(`http://api:3000/members/${id}`)).data.points;
";

/// All that a shell, or a command's template, might take for its own.
pub const AWKWARD: &str = "It's \"odd\": $(touch ran) `touch ran` !`touch ran` $1 $HOME \\n *; the loyalty balance\nEOF\né";

/// A workflow that waits for a person, and starts no process.
pub const GATE: &str =
    "inputs: { text: string }\nsteps: [{ id: gate, approve: '{{ inputs.text }}' }]\n";

/// Adds `web`, which calls `api`, and puts kapell on the PATH.
pub fn system(scratch: Scratch) -> Scratch {
    scratch.repo("api", &[("server.js", API)]);
    scratch.repo("web", &[("page.js", WEB)]);
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_kapell"), scratch.top.join("bin/kapell"))
        .expect("a link");
    scratch
}

pub fn new_system() -> Scratch {
    system(Scratch::new(env!("CARGO_BIN_EXE_kapell")))
}
