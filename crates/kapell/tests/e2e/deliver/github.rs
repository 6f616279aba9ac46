//! Starts the stand-in for GitHub, and leads gh and git to it.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use kapell_testkit::Scratch;
use serde_json::Value;

pub struct GitHub {
    server: Child,
    root: PathBuf,
}

impl GitHub {
    pub fn start(scratch: &mut Scratch) -> Self {
        let root = scratch.top.join("github");
        let mut python = scratch.sealed("python3");
        python.arg(scratch.write(root.join("github.py"), include_str!("github.py"))).arg(&root);
        let mut server =
            python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("python3");
        let port = BufReader::new(server.stdout.take().expect("a pipe")).lines().next();
        let proxy = format!("http://127.0.0.1:{}", port.and_then(Result::ok).expect("its port"));
        for name in ["http_proxy", "https_proxy"] {
            scratch.set_var(name, &proxy);
        }
        // gh speaks plain HTTP to this name, which it keeps for testing.
        let vars =
            [("GH_HOST", "github.localhost"), ("GH_TOKEN", "dummy"), ("GH_TELEMETRY", "false")];
        for (name, value) in vars.into_iter().chain([("no_proxy", "127.0.0.1")]) {
            scratch.set_var(name, value);
        }
        scratch.write(
            scratch.user_home.join(".gitconfig"),
            "[user]\nname = test\nemail = test@example.com\n",
        );
        Self { server, root }
    }

    /// Publishes a repository of the workspace as `acme/NAME`, and makes that its `origin`.
    pub fn host(&self, scratch: &Scratch, name: &str) {
        self.host_as(scratch, name, "acme", "origin");
    }

    pub fn host_as(&self, scratch: &Scratch, name: &str, owner: &str, remote: &str) {
        let bare = self.root.join(format!("{owner}/{name}.git"));
        scratch.git(name, &["init", "-q", "--bare", "-b", "main", &bare.to_string_lossy()]);
        let url = format!("http://github.localhost/{owner}/{name}.git");
        scratch.git(name, &["remote", "add", remote, &url]);
        scratch.git(name, &["push", "-qu", remote, "main"]);
    }

    /// git, in the server's copy of `acme/NAME`.
    pub fn git(&self, scratch: &Scratch, name: &str, args: &[&str]) -> String {
        scratch.git(&self.root.join(format!("acme/{name}.git")).to_string_lossy(), args)
    }

    pub fn state(&self) -> Value {
        let state = std::fs::read(self.root.join("state.json")).expect("the state");
        serde_json::from_slice(&state).expect("JSON")
    }

    pub fn change(&self, change: impl FnOnce(&mut Value)) {
        let mut state = self.state();
        change(&mut state);
        std::fs::write(self.root.join("state.json"), state.to_string()).expect("the state");
    }

    pub fn issue(&self, number: u32, fields: Value) {
        self.change(|state| state["issues"][number.to_string()] = fields);
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.server.wait();
    }
}
