//! What travels through the store, and what other people can do with a run.

use std::path::Path;

use kapell_testkit::cluster::{S3, Worker};
use kapell_testkit::flow::text;
use serde_json::json;

use crate::{Cluster, detach, rested};

const PLANNED: &str = "steps:
  - { id: draft, repo: api, run: 'echo one > plan.md', write: plan.md }
  - { id: gate, repo: api, approve: Build it?, files: [plan.md] }
  - { id: build, repo: api, run: 'cat plan.md >> main.txt; echo $PWD', write: main.txt }
result: '{{ build.stdout }}'";

#[test]
fn through_s3_a_third_person_edits_approves_and_applies() {
    let (mut cluster, s3) = (Cluster::start(), S3::start(&crate::servers()));
    cluster.vars.extend(s3.vars());
    // These steps run in the sandbox.
    let first = Worker::start(cluster.machine(), &[]);
    let flow = cluster.flow(PLANNED);
    flow.repo("api", &[("main.txt", "start\n")]);
    let run = text(&flow.kapell(&["run", "flow.yaml", "--json"]).exits(3).json()["run"]);
    let _others = [cluster.worker(), cluster.worker()];

    let third = cluster.machine();
    third.kapell(&["runs", "--all"]).exits(0).prints(&run).prints("waiting");
    let question =
        || third.kapell(&["show", &run[..6], "--json"]).exits(0).json()["questions"][0].take();
    let copy = text(&question()["files"][0]["copy"]);
    assert!(Path::new(&copy).starts_with(&third.home));
    assert_eq!(third.read(&copy), "one\n");
    third.write(&copy, "two\n");
    let approved =
        third.kapell(&["approve", &run, "--sha256", &text(&question()["sha256"]), "--json"]);
    // It stayed with the worker that had its worktrees.
    assert!(Path::new(&text(&approved.exits(0).json()["result"])).starts_with(&first.place.home));

    flow.kapell(&["apply"]).exits(0);
    assert_eq!(flow.read("api/main.txt"), "start\ntwo\n");
    let elsewhere = third.dir.join("api");
    flow.git(".", &["clone", "-q", "api", &elsewhere.to_string_lossy()]);
    std::fs::remove_dir_all(&flow.dir).unwrap();
    let fourth = cluster.machine();
    fourth.kapell(&["diff", &run]).exits(0).prints("+two");
    fourth.kapell(&["apply", &run]).exits(2).says("not on this machine");
    third.kapell(&["apply", &run]).exits(0);
    assert_eq!(third.read("api/main.txt"), "start\ntwo\n");

    third.kapell(&["gc", &run]).exits(0);
    cluster.machine().kapell(&["show", &run]).exits(2).says("there is no run");
}

#[test]
fn a_worker_gets_files_and_history_and_nothing_ignored() {
    let cluster = Cluster::start();
    let flow = cluster.flow(
        "steps: [{ id: look, repo: api, run: 'ls -A; cat main.txt; git log --format=%s' }]\nresult: '{{ look.stdout }}'",
    );
    flow.repo("api", &[("main.txt", "old\n"), (".gitignore", "node_modules\nlocal.conf\n")]);
    flow.commit("api", "Second");
    for path in [".env", "local.conf", "node_modules/a/index.js"] {
        flow.write(format!("api/{path}"), "a secret");
    }
    flow.write("api/main.txt", "edited\n");
    let _worker = cluster.worker();
    let files = ".git\n.gitignore\nmain.txt\n";
    assert_eq!(flow.result(0), format!("{files}edited\nUncommitted changes\nSecond\nStart\n"));

    // Only the new commit travels, and a worker that has never seen the repository gets all of it.
    flow.commit("api", "Third");
    drop(_worker);
    let run = detach(&flow, &[]);
    std::fs::remove_dir_all(flow.dir.join("api")).unwrap();
    let _fresh = cluster.worker();
    let history = "Third\nSecond\nStart\n";
    assert_eq!(rested(&flow, &run)["result"], format!(".env\n{files}edited\n{history}"));
    let packs = std::fs::read_dir(cluster.store.path().join("v1/packs")).unwrap();
    assert_eq!(packs.count(), 2);
}

#[test]
fn a_shallow_clone_and_an_unborn_repository_travel_too() {
    let flow = crate::new_flow(
        "steps: [{ id: look, run: 'git -C cut log --format=%s; cat new/a' }]\nresult: '{{ look.stdout }}'",
    );
    let whole = flow.top.join("whole").display().to_string();
    flow.repo(&whole, &[("a", "a")]);
    flow.commit(&whole, "Second");
    flow.git(".", &["clone", "-q", "--depth=1", &format!("file://{whole}"), "cut"]);
    flow.write("new/a", "unborn");
    flow.git("new", &["init", "-q"]);
    assert_eq!(flow.result(0), "Second\nunborn");
}

#[test]
fn triage_sends_the_workspaces_notes_and_no_other_loose_file() {
    let cluster = Cluster::start();
    let (worker, sender) = (cluster.worker(), cluster.machine());
    sender.repo("api", &[("server.js", "app.post('/refunds', issueRefund);\n")]);
    sender.repo("web", &[("page.js", "show();\n")]);
    sender.write("diary.txt", "private");
    sender.write(".repo-orchestrator/context/web.md", "---\nname: web\nowns: [zebra]\n---\n");
    let route = |ticket: &str| {
        sender.kapell(&["triage", "--no-model", "--json", ticket]).exits(0).json()["result"]["route"].take()
    };
    let owner = route("issueRefund pays twice")["owners"][0].take();
    assert_eq!((&owner["repo"], &owner["commits"][0]["subject"]), (&json!("api"), &json!("Start")));
    assert_eq!(route("The zebra is gone")["owners"][0]["repo"], "web");
    let mut find = sender.sealed("find");
    let found = find.arg(&worker.place.home).args(["-name", "diary.txt", "-o", "-name", "web.md"]);
    let found = kapell_testkit::Ran::from(found.output().unwrap()).prints("web.md");
    assert!(!found.stdout.contains("diary"));
}

#[test]
fn an_altered_object_is_named_and_not_used() {
    let cluster = Cluster::start();
    let flow = cluster.flow("steps: [{ run: TRACE }]");
    let run = detach(&flow, &[]);
    let objects = cluster.store.path().join(format!("v1/runs/{run}/objects"));
    for object in std::fs::read_dir(objects).unwrap() {
        std::fs::write(object.unwrap().path(), "altered").unwrap();
    }
    let _worker = cluster.worker();
    assert!(text(&rested(&flow, &run)["error"]).contains("missing or altered"));
    assert!(flow.trace().is_empty());
}
