//! `cargo xtask bench`: the same graphs of trivial commands on kapell, make and LangGraph, in turn.

pub mod agents;
mod graphs;
pub mod workers;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use wait4::Wait4;

use crate::{Outcome, root, run};
use graphs::{Graph, WORKLOADS};

struct Cost {
    seconds: f64,
    mebibytes: f64,
}

pub fn main(args: &[String]) -> Outcome {
    let (mut kapell, mut python, mut runs, mut chosen) = (None, None, 5, Vec::new());
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let mut value = || args.next().ok_or_else(|| format!("{arg} needs a value"));
        match &**arg {
            "--kapell" => kapell = Some(std::path::absolute(value()?)?),
            "--langgraph" => python = Some(std::path::absolute(value()?)?),
            "--runs" => runs = value()?.parse::<usize>()?.max(1),
            name if WORKLOADS.iter().any(|(known, _)| *known == name) => chosen.push(name),
            other => {
                return Err(
                    format!("`{other}` is none of {:?}", WORKLOADS.map(|(name, _)| name)).into()
                );
            }
        }
    }
    let kapell = kapell.map_or_else(build, Ok)?;
    println!("| Workload | Engine | Seconds | MiB |\n|---|---|---|---|");
    for (name, make) in
        WORKLOADS.iter().filter(|(name, _)| chosen.is_empty() || chosen.contains(name))
    {
        let graph = make();
        let engines = engines(&graph, &kapell, python.as_deref());
        // Taking turns spreads any disturbance over all of them.
        let mut costs: Vec<Vec<Cost>> = engines.iter().map(|_| Vec::new()).collect();
        for _ in 0..runs {
            for ((_, argv), costs) in engines.iter().zip(&mut costs) {
                costs.push(measure(argv, &graph)?);
            }
        }
        for ((engine, _), costs) in engines.iter().zip(&costs) {
            println!(
                "| {name} | {engine} | {:.3} | {:.0} |",
                median(costs, |cost| cost.seconds),
                median(costs, |cost| cost.mebibytes)
            );
        }
        if graph.critical_path() > 0.0 {
            println!("| {name} | the critical path | {:.3} | |", graph.critical_path());
        }
    }
    Ok(())
}

fn build() -> Outcome<PathBuf> {
    run(Command::new(env!("CARGO"))
        .args(["build", "--release", "--features", "temporal", "--target-dir", "target"])
        .current_dir(root()))?;
    Ok(root().join("target/release/kapell"))
}

fn engines(
    graph: &Graph,
    kapell: &Path,
    python: Option<&Path>,
) -> Vec<(&'static str, Vec<String>)> {
    let words = |words: &[&str]| words.iter().map(ToString::to_string).collect::<Vec<_>>();
    let jobs = graph.jobs.to_string();
    let confined = words(&[&kapell.to_string_lossy(), "run", "flow.yaml", "--jobs", &jobs]);
    let mut engines = vec![
        ("kapell", [confined.clone(), words(&["--no-sandbox"])].concat()),
        ("kapell, confined", confined),
        ("make", words(&["make", "-s", "-j", &jobs])),
    ];
    let peer = root().join("xtask/src/bench/peer.py");
    // The large workloads only show how kapell itself grows.
    let python = python.filter(|_| graph.steps.len() <= 1000);
    engines.extend(python.map(|python| {
        ("LangGraph", words(&[&python.to_string_lossy(), &peer.to_string_lossy(), &jobs]))
    }));
    engines
}

/// One run, in a new folder with a new `KAPELL_HOME`.
fn measure(argv: &[String], graph: &Graph) -> Outcome<Cost> {
    let top = tempfile::tempdir()?;
    let (work, log) = (top.path().join("work"), top.path().join("log"));
    std::fs::create_dir(&work)?;
    graph.write(&work)?;
    let mut command = Command::new(&argv[0]);
    command
        .args(&argv[1..])
        .current_dir(&work)
        .env("KAPELL_HOME", top.path().join("home"))
        .env("LANGSMITH_TRACING", "false");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
    let began = Instant::now();
    let ended = command.spawn()?.wait4()?;
    let seconds = began.elapsed().as_secs_f64();
    if !ended.status.success() {
        return Err(format!("{} failed: {}", argv[0], std::fs::read_to_string(log)?).into());
    }
    Ok(Cost { seconds, mebibytes: ended.rusage.maxrss as f64 / f64::from(1 << 20) })
}

fn median(costs: &[Cost], figure: impl Fn(&Cost) -> f64) -> f64 {
    let mut figures: Vec<f64> = costs.iter().map(figure).collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
