//! The web page's server and its webhooks, with runs that workers drive.

use kapell_testkit::flow::{eventually, text};
use kapell_testkit::served::{Served, request};
use serde_json::json;

use crate::Cluster;

#[test]
fn the_page_lists_follows_and_approves_a_run_that_someone_else_sent() {
    let cluster = Cluster::start();
    let _worker = cluster.worker();
    let flow = cluster.flow("steps: [{ id: gate, approve: Go? }, { run: echo new > a, write: a }]");
    flow.run(&[]).exits(3);
    let mut elsewhere = cluster.machine();
    elsewhere.dir.clone_from(&flow.dir);
    let served = Served::start(&elsewhere, &[]);

    let run = text(&served.get("runs").is(200).json()["runs"][0]["run"]);
    let sha256 = served.await_run(&run, "waiting")["questions"][0]["sha256"].take();
    let answer = json!({"step": "gate", "sha256": sha256, "verdict": "approved", "comment": ""});
    served.post(&format!("runs/{run}/answer"), &answer).is(200);
    served.await_run(&run, "done");
    served.get(&format!("runs/{run}/diff")).is(200).says("+new");
}

#[test]
fn a_webhook_is_triaged_by_a_worker_that_must_have_the_full_sandbox() {
    let cluster = Cluster::start();
    let (worker, mut server) = (cluster.worker(), cluster.machine());
    let (secret, ticket) = ("a secret of some length", "issueRefund pays twice");
    server.set_var("KAPELL_PLAIN_SECRET", secret);
    server.repo("api", &[("server.js", "app.post('/refunds', issueRefund);\n")]);
    server.write("hooks.toml", "listen = '127.0.0.1:0'\nagents = false\n[plain]\n");
    let served = Served::start(&server, &["--webhooks", "hooks.toml"]);
    let mut openssl = server.sealed("openssl");
    let signed = openssl
        .args(["dgst", "-sha256", "-r", "-hmac", secret])
        .arg(server.write("ticket", ticket));
    let signature =
        format!("sha256={}", &kapell_testkit::Ran::from(signed.output().unwrap()).stdout[..64]);
    let headers = [("Content-Type", "text/plain"), ("X-Kapell-Signature", &signature)];

    let url = text(&served.webhooks["plain"]);
    eventually("the plan", || {
        request("POST", &url, &headers, ticket.as_bytes()).body.contains("server.js")
    });
    assert_eq!(worker.daemon.log().matches(" taken").count(), 1);
    let shown = server.kapell(&["show", "--json"]).exits(0).json();
    assert_eq!(shown["options"]["full_sandbox"], true);
}
