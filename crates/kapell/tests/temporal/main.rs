//! Runs on workers, with the real Temporal server. First the engine's own tests, unchanged.

#[path = "../engine/approvals.rs"]
mod approvals;
#[path = "../engine/changes.rs"]
mod changes;
#[path = "../engine/language.rs"]
mod language;
#[path = "../engine/resume.rs"]
mod resume;
#[path = "../engine/stubs.rs"]
mod stubs;
#[path = "../engine/values.rs"]
mod values;

mod access;
mod agents;
mod failures;
mod front_ends;
mod limits;
mod replay;
mod sharing;

use std::sync::LazyLock;

use kapell_testkit::Scratch;
use kapell_testkit::cluster::{Temporal, Worker};
use kapell_testkit::flow::Flow;
use tempfile::TempDir;

/// The steps of most tests leave a trace outside the sandbox.
const LENIENT: &[&str] = &["--allow-no-sandbox", "--allow-host"];

fn servers() -> std::path::PathBuf {
    let folder = std::env::var_os("KAPELL_TEST_SERVERS");
    folder.expect("KAPELL_TEST_SERVERS names their folder: run this with `cargo xtask e2e`").into()
}

struct Cluster {
    temporal: Temporal,
    store: TempDir,
    vars: Vec<(&'static str, String)>,
}

impl Cluster {
    fn start() -> Self {
        let (temporal, store) =
            (Temporal::start(&servers()), TempDir::new().expect("a temporary folder"));
        let vars = vec![
            ("KAPELL_TEMPORAL", temporal.address.clone()),
            ("KAPELL_STORE", store.path().display().to_string()),
        ];
        Self { temporal, store, vars }
    }

    /// Another machine that knows the cluster.
    fn join(&self, mut place: Scratch) -> Scratch {
        self.vars.iter().for_each(|(name, value)| place.set_var(name, value));
        place
    }

    fn machine(&self) -> Scratch {
        self.join(Scratch::new(env!("CARGO_BIN_EXE_kapell")))
    }

    fn worker(&self) -> Worker {
        Worker::start(self.machine(), LENIENT)
    }

    fn flow(&self, text: &str) -> Flow {
        Flow::new(self.machine(), text)
    }
}

fn new_flow(text: &str) -> Flow {
    static SHARED: LazyLock<(Cluster, Worker)> = LazyLock::new(|| {
        let cluster = Cluster::start();
        let worker = Worker::start(cluster.machine(), &[LENIENT, &["--slots", "32"]].concat());
        (cluster, worker)
    });
    SHARED.0.flow(text)
}

/// Starts the run, and gives its id.
fn detach(flow: &Flow, args: &[&str]) -> String {
    flow.run(&[&["--detach"], args].concat()).exits(0).stdout.trim().to_owned()
}

/// The run once no worker has it any more.
fn rested(machine: &Scratch, run: &str) -> serde_json::Value {
    machine.kapell(&["logs", run, "--follow"]).exits(0);
    machine.kapell(&["show", run, "--json"]).exits(0).json()
}
