use kapell_testkit::Scratch;
use kapell_testkit::flow::text;
use kapell_testkit::served::Served;
use serde_json::json;

use crate::scratch;

const TICKET: &str = "POST /refunds fails";

fn system() -> Scratch {
    let scratch = scratch();
    let server = "const app = require('express')();\r\napp.post('/refunds', issueRefund);\r\n";
    scratch.repo("billing", &[("server.js", server), (".env", "KEY=hidden")]);
    scratch.repo(
        "desk",
        &[("app.py", "import requests\nrequests.post('http://billing:8000/refunds')\n")],
    );
    scratch
}

#[test]
fn it_answers_as_the_commands_do() {
    let scratch = system();
    let served = Served::start(&scratch, &[]);
    assert_eq!(
        served.get("map").is(200).json(),
        scratch.kapell(&["map", "--json"]).exits(0).json()
    );
    let routed = served.post("route", &json!({"text": TICKET})).is(200).json();
    assert_eq!(routed, scratch.kapell(&["route", "--json", TICKET]).exits(0).json());
    let run = text(&served.post("triage", &json!({"text": TICKET})).is(200).json()["run"]);
    assert_eq!(served.await_run(&run, "done")["result"]["route"]["owners"][0]["repo"], "billing");
    served.post("triage", &json!({"text": " "})).is(400).says("the ticket is blank");
}

#[test]
fn source_is_shown_from_inside_the_workspace_and_without_secrets() {
    let scratch = system();
    let outside = scratch.write(scratch.top.join("outside.js"), "hidden");
    std::os::unix::fs::symlink(&outside, scratch.dir.join("billing/link.js")).unwrap();
    let served = Served::start(&scratch, &[]);
    for place in ["repo=billing&path=server.js", "path=billing/server.js"] {
        let excerpt = served.get(&format!("source?{place}&line=2")).is(200).json();
        assert_eq!(excerpt["path"], "billing/server.js");
        assert_eq!(
            (&excerpt["first"], &excerpt["lines"][1]),
            (&json!(1), &json!("app.post('/refunds', issueRefund);"))
        );
    }
    for path in
        [".env", ".git/config", "link.js", "../../outside.js", outside.to_str().unwrap(), "gone.js"]
    {
        for place in [format!("repo=billing&path={path}"), format!("path=billing/{path}")] {
            let refused = served.get(&format!("source?{place}&line=1")).is(400).says("cannot show");
            assert!(!refused.body.contains("hidden"));
        }
    }
    scratch
        .write("billing/long.js", (1..=1000).map(|line| format!("{line}\n")).collect::<String>());
    let excerpt = served.get("source?path=billing/long.js&line=600").is(200).json();
    assert_eq!((&excerpt["first"], &excerpt["lines"][150]), (&json!(450), &json!("600")));
}
