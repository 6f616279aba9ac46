use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kapell_testkit::{Model, Reply};

use super::*;
use crate::support::with_claude;

fn plan() -> Reply {
    let proof = json!([{"path": "server.js", "line": 2, "quote": "issueRefund"}]);
    Reply::structured(json!({"report": {
        "verdict": "RESPONSIBLE", "confidence": 95, "summary": "Refunds are issued here.",
        "evidence": proof, "baseline": "It refunds in full.",
        "changes": [{"what": "Take an amount.", "why": "It has none.", "files": ["server.js"], "evidence": proof}],
        "rollout": {"rolling_safe": "yes", "blast_radius": "Refunds.", "roll_back_if": "they fail", "roll_back_by": "Revert it."},
        "validation": ["npm test"]}}))
}

/// A model that answers once the flag is up.
fn held_model() -> (Model, Arc<AtomicBool>) {
    let flag = Arc::new(AtomicBool::new(false));
    let seen = flag.clone();
    let model = Model::start_with(move |_| {
        eventually("the test to let the model answer", || seen.load(Ordering::SeqCst));
        plan()
    });
    (model, flag)
}

#[test]
fn a_burst_of_200_is_queued_worked_two_at_a_time_and_outlasts_a_crash() {
    const BURST: usize = 200;
    let site = Site::without_agents();
    site.tracker.state().is_stalled = true;
    let served = site.serve();
    std::thread::scope(|scope| {
        for number in 1..=BURST {
            let served = &served;
            scope.spawn(move || issue(served, number).is(202));
        }
    });
    eventually("both workers to be posting", || site.tracker.state().requests == 2);
    assert_eq!((deliveries(&served).len(), site.runs().len()), (BURST, 2));
    site.scratch
        .kapell(&["serve", "--port", "0", "--webhooks", "../hooks.toml"])
        .exits(2)
        .says("another `kapell serve`");

    drop(served);
    site.tracker.state().is_stalled = false;
    let served = site.serve();
    issue(&served, 100).is(200).says("duplicate");
    await_done(&served);
    assert!((1..=BURST).all(|number| site.tracker.comments_on(&number.to_string()).len() == 1));
    let time = |run: &Value, field: &str| text(&run[field]).parse::<jiff::Timestamp>().unwrap();
    let spans: Vec<_> =
        site.runs().iter().map(|run| time(run, "started")..time(run, "ended")).collect();
    let beside = |start| spans.iter().filter(|span| span.contains(start)).count();
    assert_eq!(spans.len(), BURST);
    assert!(spans.iter().all(|span| beside(&span.start) <= 2));
}

#[test]
fn a_comment_whose_answer_was_lost_is_not_posted_again() {
    let site = Site::without_agents();
    site.tracker.state().lost_answers = 1;
    let served = site.serve();
    issue(&served, 1).is(202);
    await_done(&served);
    assert_eq!(deliveries(&served)[0]["tries"], 2);
    assert_eq!((site.tracker.comments_on("1").len(), site.runs().len()), (1, 1));
    assert!(site.scratch.read("../serve.log").contains("will be tried again: POST"));
}

/// The process that drives a run, by what it was started with.
fn driver_of(run: &str) -> std::path::PathBuf {
    let folders =
        std::fs::read_dir("/proc").expect("/proc is there").flatten().map(|entry| entry.path());
    let is_it = |folder: &std::path::PathBuf| {
        let arguments = std::fs::read_to_string(folder.join("cmdline")).unwrap_or_default();
        arguments.ends_with(&format!("\0drive\0{run}\0"))
    };
    folders.into_iter().find(is_it).expect("the run has a driver")
}

#[test]
fn specialists_go_on_while_the_server_is_down_and_their_plan_is_posted() {
    let (model, may_answer) = held_model();
    let site = Site::new(with_claude(&model), "");
    let served = site.serve();
    issue(&served, 1).is(202);
    eventually("the specialist's request", || !model.requests().is_empty());
    let run = text(&deliveries(&served)[0]["run"]);
    let variables = std::fs::read_to_string(driver_of(&run).join("environ")).unwrap();
    assert!(
        variables.contains("KAPELL_HOME=")
            && !variables.contains(SECRET)
            && !variables.contains(TOKEN)
    );

    drop(served);
    may_answer.store(true, Ordering::SeqCst);
    eventually("the run's end", || site.runs()[0]["status"] == "done");
    await_done(&site.serve());
    assert!(site.tracker.comments_on("1")[0].contains("Take an amount."));
    assert_eq!((model.requests().len(), site.runs().len()), (1, 1));
    assert_eq!(site.scratch.kapell(&["show", "--json"]).exits(0).json()["sandbox"], "bubblewrap");
}

#[test]
fn a_killed_run_is_resumed_and_a_cancelled_one_waits_for_a_retry() {
    let (model, may_answer) = held_model();
    let site = Site::new(with_claude(&model), "");
    let served = site.serve();
    issue(&served, 1).is(202);
    eventually("the specialist's request", || model.requests().len() == 1);
    let run = text(&deliveries(&served)[0]["run"]);
    let driver = driver_of(&run).file_name().unwrap().to_str().unwrap().parse().unwrap();
    let driver = rustix::process::Pid::from_raw(driver).unwrap();
    rustix::process::kill_process(driver, rustix::process::Signal::KILL).unwrap();
    eventually("its second request", || model.requests().len() == 2);
    assert_eq!(site.runs().len(), 1);

    served.post(&format!("runs/{run}/cancel"), &json!({})).is(200);
    eventually("the delivery to fail", || deliveries(&served)[0]["stage"] == "failed");
    issue(&served, 1).is(200).says("duplicate");
    assert!(site.tracker.comments_on("1").is_empty());
    may_answer.store(true, Ordering::SeqCst);
    site.scratch.kapell(&["logs", "--follow"]).exits(0);
    site.scratch.kapell(&["resume", &run, "--no-sandbox"]).exits(2).says("only in bubblewrap");
    served.post("deliveries/1/retry", &json!({})).is(200);
    await_done(&served);
    assert_eq!((site.tracker.comments_on("1").len(), site.runs().len()), (1, 2));
    served.post("deliveries/1/retry", &json!({})).is(400);
}

#[test]
fn webhooks_refuse_what_they_have_no_room_for_and_recover() {
    let site = Site::without_agents();
    let served = site.serve();
    let url = text(&served.webhooks["plain"]);
    let unsigned = || request("POST", &url, &[], &[b'a'; 100]);
    let unfinished = |sent: usize| {
        let address = url.split('/').nth(2).expect("an address");
        let mut stream = std::net::TcpStream::connect(address).expect("it listens");
        let head =
            format!("POST /plain HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n", 4 << 20);
        stream.write_all(&[head.into_bytes(), vec![b'a'; sent]].concat()).expect("it reads");
        stream
    };
    let announced: Vec<_> = (0..40).map(|_| unfinished(0)).collect();
    unsigned().is(401);
    let sending: Vec<_> = (0..32).map(|_| unfinished((4 << 20) - 1)).collect();
    eventually("a refusal", || unsigned().status == 429);
    assert!(unsigned().is(429).says("again in a few seconds").head.contains("retry-after"));
    drop((announced, sending));
    eventually("room", || unsigned().status == 401);
}
