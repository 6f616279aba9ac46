//! Each back end's real client on workers.

use kapell_testkit::cluster::Worker;
use kapell_testkit::{Model, Reply, Rule};

use crate::Cluster;

#[path = "../e2e/support.rs"]
#[expect(dead_code, reason = "the rest serves the other suite")]
mod support;

#[test]
fn a_conversation_moves_to_another_worker_and_the_key_does_not() {
    let cluster = Cluster::start();
    let backends = ["claude", "codex", "opencode", "acp", "anthropic"];
    let model = Model::start(vec![
        Rule::new([Reply::text("Marmalade.")]).last_contains("Which word"),
        Rule::new([Reply::text("Noted.")]),
    ]);
    for backend in backends {
        let worker = || Worker::start(cluster.join(support::set_up(backend, &model)), &[]);
        // The sender has no agent and no key.
        let flow = cluster.flow(
            "steps:
  - { id: tell, agent: Remember marmalade, session: one }
  - { approve: Go on? }
  - { id: ask, agent: Which word?, session: one }
result: '{{ ask.text }}'",
        );
        let first = worker();
        flow.kapell(&["run", "flow.yaml", "--backend", backend]).exits(3);
        drop(first);
        let _second = worker();
        flow.approve(&[]).exits(0).prints("Marmalade.");
        let asked = model.requests().pop().unwrap().text();
        assert!(
            asked.contains("Remember marmalade") && asked.contains("Noted."),
            "{backend}: {asked}"
        );
    }
    let store_has = |text| {
        let grep = std::process::Command::new("grep")
            .args(["-rq", text])
            .arg(cluster.store.path())
            .status();
        grep.unwrap().success()
    };
    assert!(store_has("Remember marmalade") && !store_has(support::KEY));
}
