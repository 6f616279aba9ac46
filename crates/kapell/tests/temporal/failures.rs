//! Workers and servers that die, stall and come back.

use kapell_runtime::replica::Address;
use kapell_temporal::Connection;
use kapell_testkit::flow::{eventually, finish};
use serde_json::json;

use crate::{Cluster, detach, rested};

/// `slow` ends once TOP/go exists, and writes which worker's home it ran in.
const THREE: &str = "steps:
  - { id: first, run: 'TRACE; echo one > file', write: file }
  - id: slow
    run: 'TRACE; until test -e TOP/go; do sleep 0.02; done; echo $PWD >> file; echo ended >> TOP/trace'
    write: file
  - { id: last, run: 'TRACE; cat file' }
result: '{{ last.stdout }}'";

fn was_made_by(shown: &serde_json::Value, worker: &kapell_testkit::cluster::Worker) -> bool {
    let lines: Vec<&str> = shown["result"].as_str().unwrap_or_default().lines().collect();
    matches!(lines[..], ["one", place] if place.starts_with(&*worker.place.home.to_string_lossy()))
}

#[test]
fn after_kill_9_of_its_worker_another_goes_on_from_the_last_finished_step() {
    let cluster = Cluster::start();
    let (first, flow) = (cluster.worker(), cluster.flow(THREE));
    let run = detach(&flow, &[]);
    flow.await_trace("slow");
    let second = cluster.worker();
    first.daemon.signal("KILL");
    eventually("the takeover", || flow.trace().len() == 3);
    flow.touch("go");

    let shown = rested(&flow, &run);
    assert!(was_made_by(&shown, &second), "{shown}");
    assert_eq!(flow.trace(), ["first", "slow", "slow", "ended", "last"]);

    let (temporal, store) = (cluster.temporal.address.clone(), cluster.store.path().display());
    let address =
        Address { temporal, namespace: "default".into(), store: format!("file://{store}") };
    let history = Connection::new(address, &<_>::default()).unwrap().history(&run).unwrap();
    crate::replay::replay(std::str::from_utf8(&history).unwrap()).unwrap();
}

#[test]
fn a_worker_that_comes_back_late_overwrites_nothing() {
    let cluster = Cluster::start();
    let (late, flow) = (cluster.worker(), cluster.flow(THREE));
    let run = detach(&flow, &[]);
    flow.await_trace("slow");
    let second = cluster.worker();
    // Its step goes on, and finishes with another result.
    late.daemon.signal("STOP");
    eventually("the takeover", || flow.trace().len() == 3);
    flow.touch("go");
    let before = rested(&flow, &run);
    late.daemon.signal("CONT");
    eventually("it to notice", || late.daemon.log().contains("left to another worker"));

    let after = rested(&cluster.machine(), &run);
    assert!(was_made_by(&after, &second), "{after}");
    assert_eq!(after, before);
    assert_eq!(flow.trace().iter().filter(|step| *step == "last").count(), 1);
}

#[test]
fn a_worker_that_is_told_to_stop_hands_its_runs_on() {
    let cluster = Cluster::start();
    let (first, flow) = (cluster.worker(), cluster.flow(THREE));
    let run = detach(&flow, &[]);
    flow.await_trace("slow");
    let second = cluster.worker();
    first.daemon.signal("TERM");
    eventually("the takeover", || flow.trace().len() == 3);
    flow.touch("go");
    assert!(was_made_by(&rested(&flow, &run), &second));
    assert!(first.daemon.log().contains("left to another worker"));
}

#[test]
fn a_stopped_server_pauses_the_run_and_loses_nothing() {
    let mut cluster = Cluster::start();
    let (worker, flow) = (cluster.worker(), cluster.flow(THREE));
    let follower = flow.start(&["--json"]);
    flow.await_trace("slow");
    cluster.temporal.kill();
    flow.touch("go");
    // The store alone says so.
    eventually("the step's end", || flow.statuses() == "first=done slow=done last=pending");
    flow.run(&[]).exits(2).says("cannot use Temporal at");
    cluster.temporal.start_again();

    assert!(was_made_by(&finish(follower).exits(0).json(), &worker));
    assert_eq!(flow.trace(), ["first", "slow", "ended", "last"]);
}

#[test]
fn a_run_whose_workflow_is_lost_can_be_resumed() {
    let cluster = Cluster::start();
    let (_worker, flow) = (cluster.worker(), cluster.flow(THREE));
    let run = detach(&flow, &[]);
    flow.await_trace("slow");
    flow.kapell(&["resume"]).exits(2).says("is being driven");
    cluster.temporal.cli(&["workflow", "terminate", "-w", &format!("kapell-{run}")]).exits(0);
    assert_eq!(rested(&flow, &run)["status"], "waiting");
    flow.kapell(&["resume", "--detach"]).exits(0);
    eventually("the step's second start", || flow.trace().len() == 3);
    flow.touch("go");
    assert_eq!(rested(&flow, &run)["status"], "done");
    assert_eq!(flow.trace(), ["first", "slow", "slow", "ended", "last"]);
}

#[test]
fn an_outward_action_is_not_repeated_by_the_next_worker_without_asking() {
    let cluster = Cluster::start();
    let first = cluster.worker();
    let flow = cluster.flow("steps: [{ id: push, host: true, run: 'TRACE; sleep 600' }]");
    let run = detach(&flow, &["--allow-host"]);
    flow.await_trace("push");
    let _second = cluster.worker();
    first.daemon.signal("TERM");
    assert_eq!(rested(&flow, &run)["questions"][0]["topic"], "host_again");
    flow.approve(&["--already-done"]).exits(0);
    assert_eq!(flow.trace(), ["push"]);
}

#[test]
fn cancel_ends_a_run_on_its_worker_and_one_that_waits() {
    let cluster = Cluster::start();
    let (_worker, flow) = (cluster.worker(), cluster.flow(THREE));
    let run = detach(&flow, &[]);
    flow.await_trace("slow");
    cluster.machine().kapell(&["cancel", &run]).exits(0).prints("is cancelled");
    assert_eq!(flow.statuses(), "first=done slow=cancelled last=cancelled");

    let waits = cluster.flow("steps: [{ approve: Go? }]");
    waits.run(&[]).exits(3);
    assert_eq!(waits.kapell(&["cancel", "--json"]).exits(0).json()["status"], json!("cancelled"));
}

#[test]
fn interrupting_the_sender_leaves_the_run_going() {
    let cluster = Cluster::start();
    let (_worker, flow) = (cluster.worker(), cluster.flow(THREE));
    let follower = flow.start(&[]);
    flow.await_trace("slow");
    let pid = rustix::process::Pid::from_child(&follower);
    rustix::process::kill_process(pid, rustix::process::Signal::INT).unwrap();
    finish(follower).exits(130).says("It goes on");
    flow.touch("go");
    assert_eq!(rested(&flow, "")["status"], "done");
}

#[test]
fn a_folder_that_is_unmounted_pauses_the_run_and_takes_no_part() {
    let cluster = Cluster::start();
    let (_worker, flow) = (cluster.worker(), cluster.flow(THREE));
    let run = detach(&flow, &[]);
    flow.await_trace("slow");
    let (mounted, away) = (cluster.store.path().join("v1"), cluster.store.path().join("away"));
    std::fs::rename(&mounted, &away).unwrap();
    flow.touch("go");
    flow.await_trace("ended");
    flow.kapell(&["cancel", &run]).exits(2).says("is no longer in");
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert!(!mounted.join(format!("runs/{run}/parts")).exists() && flow.trace().len() == 3);
    let _ = std::fs::remove_dir_all(&mounted);
    std::fs::rename(away, mounted).unwrap();
    assert_eq!(rested(&cluster.machine(), &run)["status"], "done");
    assert_eq!(flow.trace(), ["first", "slow", "ended", "last"]);
}

#[test]
fn of_two_answers_at_once_one_counts_and_the_other_is_told() {
    let cluster = Cluster::start();
    let (_worker, flow) =
        (cluster.worker(), cluster.flow("steps: [{ approve: Go?, may_fail: true }]"));
    for _ in 0..3 {
        let run = kapell_testkit::flow::text(&flow.run(&["--json"]).exits(3).json()["run"]);
        let (sha256, other) = (flow.sha256(), cluster.machine());
        let [approved, rejected] = std::thread::scope(|scope| {
            let rejecting = scope.spawn(|| other.kapell(&["reject", &run]));
            [flow.kapell(&["approve", &run, "--sha256", &sha256]), rejecting.join().unwrap()]
        })
        .map(|ran| ran.code == Some(0));
        assert_ne!(approved, rejected);
        assert_eq!(
            rested(&flow, &run)["steps"][0]["status"],
            if approved { "done" } else { "failed" }
        );
    }
}
