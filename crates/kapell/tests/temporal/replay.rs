//! Saved histories and stores, which every later version must go on with.

use std::sync::Arc;

use kapell_runtime::catalog::{Finder, Folders};
use kapell_runtime::library::Library;

use crate::Cluster;

pub fn replay(history: &str) -> Result<(), String> {
    let compile = Arc::new(|bundle: &_| {
        let [dir, project, user_home, config] = <[_; 4]>::default();
        let folders = Folders { dir, project, user_home, config, skills: Vec::new() };
        let restored = Finder { folders: &folders, library: &Library::default() }.restore(bundle);
        restored.map(|loaded| loaded.program).map_err(|error| error.to_string())
    });
    kapell_temporal::replay(history.as_bytes(), compile).map_err(|error| error.to_string())
}

/// It has a takeover in it.
#[test]
fn a_saved_history_replays_and_an_altered_one_does_not() {
    let history = include_str!("saved/history.json");
    replay(history).unwrap();
    assert!(replay(&history.replace("::turn", "::other")).is_err());
}

#[test]
fn the_store_of_every_format_version_opens_and_finishes() {
    let cluster = Cluster::start();
    let (machine, _worker) = (cluster.machine(), cluster.worker());
    let saved = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/temporal/saved/v1");
    assert!(
        machine
            .sealed("cp")
            .args(["-R", saved])
            .arg(cluster.store.path())
            .status()
            .unwrap()
            .success()
    );
    let run = kapell_testkit::flow::text(
        &machine.kapell(&["runs", "--all", "--json"]).exits(0).json()["runs"][0]["run"],
    );
    let sha256 =
        machine.kapell(&["show", &run, "--json"]).exits(0).json()["questions"][0]["sha256"].take();
    let sha256 = kapell_testkit::flow::text(&sha256);
    machine
        .kapell(&["approve", &run, "--sha256", &sha256])
        .exits(0)
        .prints("start\nedited\nplanned");
    machine.kapell(&["diff", &run]).exits(0).prints("+planned");
}
