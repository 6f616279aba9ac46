//! The real Claude Code on workers.

use kapell_testkit::cluster::Worker;
use kapell_testkit::{Model, Reply, Rule};

use crate::Cluster;

#[path = "../e2e/support.rs"]
mod support;

#[test]
fn a_conversation_moves_to_another_worker_and_the_key_does_not() {
    let model = Model::start(vec![
        Rule::new([Reply::text("Marmalade.")]).last_contains("Which word"),
        Rule::new([Reply::text("Noted.")]),
    ]);
    let cluster = Cluster::start();
    let worker = || Worker::start(cluster.join(support::with_claude(&model)), &[]);
    // The sender has no agent and no key.
    let flow = cluster.flow(
        "steps:
  - { id: tell, agent: Remember marmalade, session: one }
  - { approve: Go on? }
  - { id: ask, agent: Which word?, session: one }
result: '{{ ask.text }}'",
    );
    let first = worker();
    flow.kapell(&["run", "flow.yaml"]).exits(3).says("claude");
    drop(first);
    let _second = worker();
    flow.approve(&[]).exits(0).prints("Marmalade.");

    let asked = model.requests().pop().unwrap().text();
    assert!(asked.contains("Remember marmalade") && asked.contains("Noted."), "{asked}");
    let mut grep = flow.sealed("grep");
    let finds = |grep: &mut std::process::Command, text| {
        grep.args(["-rq", text]).arg(cluster.store.path()).status().unwrap().success()
    };
    assert!(
        finds(&mut grep, "Remember marmalade") && !finds(&mut flow.sealed("grep"), support::KEY)
    );
}
