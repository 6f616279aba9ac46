//! Runs that are far larger than Temporal's histories and payloads may be.

use kapell_testkit::flow::text;
use serde_json::Value;

use crate::{Cluster, detach, rested};

/// The number of events and of bytes in each history of the run.
fn histories(cluster: &Cluster) -> Vec<[u64; 2]> {
    let listed = cluster.temporal.cli(&["workflow", "list", "-o", "json"]).exits(0).json();
    let number =
        |value: &Value| value.as_str().map_or(0, |digits| digits.parse().expect("a number"));
    let sizes = |it: &Value| [number(&it["historyLength"]), number(&it["historySizeBytes"])];
    listed.as_array().expect("a list").iter().map(sizes).collect()
}

#[test]
fn five_thousand_steps_pass_through_short_histories_while_one_step_runs_on() {
    let cluster = Cluster::start();
    let flow = cluster.flow(
        "steps:
  - { id: long, run: 'TRACE; until test -e TOP/go; do sleep 0.2; done' }
  - { id: many, needs: [], each: range(5000), jobs: 25, run: [echo, '{{ item }}'] }
  - { run: touch TOP/go }
result: ['{{ many.items | length }}', '{{ many.items[4999].stdout }}']",
    );
    let _worker = cluster.worker();
    let run = detach(&flow, &["--jobs", "26"]);
    assert_eq!(rested(&flow, &run)["result"], serde_json::json!([5000, "4999\n"]));
    assert_eq!(flow.trace(), ["long"]);
    let histories = histories(&cluster);
    assert!(histories.len() > 1, "{histories:?}");
    assert!(
        histories.iter().all(|[events, bytes]| *events < 1100 && *bytes < 8 << 20),
        "{histories:?}"
    );
}

#[test]
fn a_value_of_20_mb_never_enters_temporal() {
    let cluster = Cluster::start();
    let flow = cluster.flow(
        "steps:
  - { id: make, run: 'head -c 15000000 /dev/urandom | base64 -w 0' }
  - { id: gate, approve: Count it? }
  - { id: count, run: wc -c, stdin: '{{ make.stdout }}' }
result: '{{ count.stdout }}'",
    );
    let first = cluster.worker();
    flow.run(&[]).exits(3);
    first.daemon.signal("TERM");
    let _second = cluster.worker();
    assert_eq!(text(&flow.approve(&["--json"]).exits(0).json()["result"]).trim(), "20000000");
    assert!(histories(&cluster).iter().all(|[_, bytes]| *bytes < 100_000));
}
