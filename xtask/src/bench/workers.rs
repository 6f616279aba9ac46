//! `cargo xtask bench-workers`: the same runs, whose agents wait on a scripted model, on one worker and on four.

use std::path::Path;
use std::time::Instant;

use kapell_testkit::cluster::{Temporal, Worker};
use kapell_testkit::{Model, Reply, Rule, Scratch};

use crate::Outcome;

const RUNS: usize = 40;
const SLOTS: &str = "2";
const MODEL_MILLISECONDS: u64 = 2000;
const WORKFLOW: &str = "steps: [{ agent: Look }, { agent: Conclude }]";

pub fn main(args: &[String]) -> Outcome {
    let kapell = args.first().map(std::path::absolute).transpose()?;
    let kapell = kapell.map_or_else(super::build, Ok)?;
    let servers = crate::servers::install()?;
    let model = Model::start(vec![Rule::new([Reply::text("Done.").delay_ms(MODEL_MILLISECONDS)])]);
    println!("| Workers | Seconds |\n|---|---|");
    for workers in [1, 4] {
        println!("| {workers} | {:.1} |", measure(&kapell, &servers, &model, workers)?);
    }
    Ok(())
}

/// From sending the first run until the last is done.
fn measure(kapell: &Path, servers: &Path, model: &Model, workers: usize) -> Outcome<f64> {
    let (temporal, store) = (Temporal::start(servers), tempfile::tempdir()?);
    let machine = || {
        let mut place = Scratch::new(kapell);
        place.set_var("KAPELL_TEMPORAL", &temporal.address);
        place.set_var("KAPELL_STORE", store.path().to_string_lossy());
        place.set_var("KAPELL_BACKEND", "anthropic");
        place.set_var("ANTHROPIC_BASE_URL", model.url());
        place.set_var("ANTHROPIC_API_KEY", "dummy");
        place
    };
    let _workers: Vec<_> =
        (0..workers).map(|_| Worker::start(machine(), &["--slots", SLOTS])).collect();
    let sender = machine();
    sender.repo(".", &[("flow.yaml", WORKFLOW)]);
    let began = Instant::now();
    let send = |_| sender.kapell(&["run", "flow.yaml", "--detach"]).exits(0).stdout;
    for run in (0..RUNS).map(send).collect::<Vec<_>>() {
        sender.kapell(&["logs", run.trim(), "--follow"]).exits(0);
    }
    let seconds = began.elapsed().as_secs_f64();
    let listed = sender.kapell(&["runs", "--json"]).exits(0).json();
    let done =
        listed["runs"].as_array().into_iter().flatten().filter(|run| run["status"] == "done");
    if done.count() == RUNS {
        Ok(seconds)
    } else {
        Err(format!("not all are done: {listed}").into())
    }
}
