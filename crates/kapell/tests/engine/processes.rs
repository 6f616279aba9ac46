//! However a run ends, no process of it lives on, and it never has two drivers.

use std::fs::File;
use std::os::unix::process::CommandExt;

use kapell_testkit::flow::{Flow, eventually, finish};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::new_flow;

/// Leaves a daemon in a session of its own, which holds a lock for as long as it lives.
const DAEMON: &str = "steps:
  - id: serve
    run: |
      test -e TOP/go && exec flock -n TOP/alive true
      (setsid flock TOP/alive sh -c 'trap \"\" TERM INT HUP; TRACE; sleep 600' >/dev/null 2>&1 &)
      sleep 600";

fn is_alive(flow: &Flow) -> bool {
    File::open(flow.top.join("alive")).expect("the daemon made it").try_lock().is_err()
}

/// The resumed step fails if the first one's daemon still holds the lock.
fn resumes_alone(flow: &Flow) {
    flow.touch("go");
    flow.kapell(&["resume"]).exits(0);
}

#[test]
fn kill_9_of_the_process_or_its_group_leaves_nothing_beside_the_resume() {
    for kill in [kill_process, kill_process_group] {
        let flow = new_flow(DAEMON);
        let mut driver = flow
            .command(&["run", "flow.yaml", "--no-sandbox"])
            .stderr(std::process::Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        flow.await_trace("serve");
        assert!(is_alive(&flow));
        kill(Pid::from_child(&driver), Signal::KILL).unwrap();
        driver.wait().unwrap();
        assert_eq!(flow.show()["status"], "interrupted");
        resumes_alone(&flow);
    }
}

#[test]
fn kill_9_alone_ends_the_daemon() {
    let flow = new_flow(DAEMON);
    let mut driver = flow.start(&[]);
    flow.await_trace("serve");
    driver.kill().unwrap();
    finish(driver);
    eventually("the daemon's end", || !is_alive(&flow));
}

#[test]
fn ctrl_c_and_sigterm_exit_130_with_nothing_left() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let flow = new_flow(DAEMON);
        let driver = flow.start(&["--json"]);
        flow.await_trace("serve");
        kill_process(Pid::from_child(&driver), signal).unwrap();
        assert_eq!(finish(driver).exits(130).says("kapell resume").json()["status"], "interrupted");
        assert!(!is_alive(&flow));
        resumes_alone(&flow);
    }
}

#[test]
fn cancel_returns_once_nothing_is_left() {
    let flow = new_flow(DAEMON);
    let driver = flow.start(&[]);
    flow.await_trace("serve");
    flow.kapell(&["cancel"]).exits(0).prints("is cancelled");
    assert!(!is_alive(&flow));
    finish(driver).exits(1).says("cancelled");
    flow.kapell(&["cancel"]).exits(2).says("has ended already");
    resumes_alone(&flow);
}

#[test]
fn a_timeout_and_a_normal_end_both_take_the_daemon_along() {
    let wait = "until test -s TOP/trace; do sleep 0.01; done";
    for (ending, code) in [(format!("{wait}; sleep 600\n    timeout: 2"), 1), (wait.to_owned(), 0)]
    {
        let flow = new_flow(&DAEMON.replace("      sleep 600", &format!("      {ending}")));
        flow.run(&[]).exits(code);
        assert_eq!(flow.trace(), ["serve"]);
        assert!(!is_alive(&flow));
    }
}

#[test]
fn a_second_driver_is_refused_and_the_first_goes_on() {
    let flow =
        new_flow("steps: [{ id: wait, run: 'TRACE; until test -e TOP/go; do sleep 0.01; done' }]");
    let driver = flow.start(&[]);
    flow.await_trace("wait");
    flow.kapell(&["resume"]).exits(2).says("is being driven by another process");
    flow.kapell(&["gc", "--older-than", "0", "--force"]).exits(0).prints("it is running");
    flow.touch("go");
    finish(driver).exits(0);
    assert_eq!(flow.trace(), ["wait"]);
}

#[test]
fn cancelling_a_run_that_waits_runs_nothing_more() {
    let flow =
        new_flow("steps: [{ id: gate, approve: Go? }, { id: after, always: true, run: TRACE }]");
    flow.run(&[]).exits(3);
    flow.kapell(&["cancel"]).exits(0);
    assert_eq!(flow.statuses(), "gate=cancelled after=cancelled");
    assert!(flow.trace().is_empty());
}

#[test]
fn a_resumed_run_never_repeats_an_outward_action_without_asking() {
    for (answer, pushes) in [(&[][..], 2), (&["--already-done"][..], 1)] {
        let flow = new_flow(
            "steps: [{ id: push, host: true, run: 'TRACE; test -e TOP/go || sleep 600' }, { run: 'true' }]",
        );
        let mut driver = flow.start(&["--allow-host"]);
        flow.await_trace("push");
        driver.kill().unwrap();
        finish(driver);
        flow.touch("go");
        flow.kapell(&["resume", "--allow-host"]).exits(3).says("may already have had its effect");
        assert_eq!(flow.trace().len(), 1);
        flow.approve(answer).exits(0);
        assert_eq!(flow.trace().len(), pushes);
    }
}
