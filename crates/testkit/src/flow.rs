//! A workflow in a scratch folder, whose steps leave a trace outside it.

use std::ops::Deref;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::{Ran, Scratch};

pub struct Flow(pub Scratch);

impl Deref for Flow {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0
    }
}

impl Flow {
    pub fn new(scratch: Scratch, text: &str) -> Self {
        let flow = Self(scratch);
        flow.edit(text);
        flow
    }

    /// `TOP` stands for a folder outside the workspace, and `TRACE` for a command that notes the step's name there.
    pub fn edit(&self, text: &str) {
        let text = text
            .replace("TRACE", "echo $KAPELL_STEP >> TOP/trace")
            .replace("TOP", &self.top.to_string_lossy());
        self.write("flow.yaml", text);
    }

    /// Unconfined, so that steps can leave their trace. The sandbox has tests of its own.
    pub fn run(&self, args: &[&str]) -> Ran {
        self.kapell(&[&["run", "flow.yaml", "--no-sandbox"], args].concat())
    }

    #[track_caller]
    pub fn result(&self, code: i32) -> Value {
        self.run(&["--json"]).exits(code).json()["result"].take()
    }

    pub fn start(&self, args: &[&str]) -> Child {
        let mut command = self.command(&[&["run", "flow.yaml", "--no-sandbox"], args].concat());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("kapell starts")
    }

    pub fn trace(&self) -> Vec<String> {
        std::fs::read_to_string(self.top.join("trace"))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    pub fn touch(&self, name: &str) {
        self.write(self.top.join(name), "");
    }

    #[track_caller]
    pub fn await_trace(&self, step: &str) {
        eventually(step, || self.trace().iter().any(|line| line == step));
    }

    #[track_caller]
    pub fn show(&self) -> Value {
        self.kapell(&["show", "--json"]).exits(0).json()
    }

    /// Each step with its status.
    #[track_caller]
    pub fn statuses(&self) -> String {
        let shown = self.show();
        let steps = shown["steps"].as_array().into_iter().flatten();
        steps
            .map(|step| format!("{}={}", text(&step["step"]), text(&step["status"])))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[track_caller]
    pub fn sha256(&self) -> String {
        text(&self.show()["questions"][0]["sha256"])
    }

    #[track_caller]
    pub fn approve(&self, args: &[&str]) -> Ran {
        self.kapell(&[&["approve", "--sha256", &self.sha256()], args].concat())
    }

    pub fn events(&self) -> Vec<Value> {
        let logs = self.kapell(&["logs", "--json"]).exits(0).stdout;
        logs.lines().map(|line| serde_json::from_str(line).expect("a JSON line")).collect()
    }

    pub fn run_folder(&self) -> std::path::PathBuf {
        std::fs::read_dir(self.home.join("runs"))
            .expect("there are runs")
            .flatten()
            .next()
            .expect("one run")
            .path()
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

pub fn finish(child: Child) -> Ran {
    child.wait_with_output().expect("kapell ends").into()
}

/// The limit only ends a test that would hang; nothing is timed.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "still waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
