use kapell_testkit::Scratch;
use kapell_testkit::flow::text;
use kapell_testkit::served::Served;
use serde_json::{Value, json};

use crate::scratch;

const RUNS: i64 = 1500;

fn id(number: i64) -> String {
    format!("{:010x}", number * 7919 % 10_007)
}

/// Every third is another workspace's, and every hundredth failed.
fn write_run(scratch: &Scratch, number: i64) {
    let summary = json!({
        "version": 1, "run": id(number), "workflow": "triage", "title": format!("Ticket {number}."),
        "workspace": if number % 3 == 0 { &scratch.user_home } else { &scratch.dir },
        "status": if number % 100 == 0 { "failed" } else { "done" },
        "started": jiff::Timestamp::from_second(1_700_000_000 + number).expect("a time"), "usage": {},
    });
    scratch.write(
        scratch.home.join("runs").join(id(number)).join("summary.json"),
        summary.to_string(),
    );
}

fn ids(listed: &Value) -> Vec<String> {
    listed["runs"].as_array().expect("a list").iter().map(|run| text(&run["run"])).collect()
}

#[test]
fn a_long_list_opens_only_the_runs_that_it_shows() {
    let scratch = scratch();
    (1..=RUNS).for_each(|number| write_run(&scratch, number));
    let latest = |args: &[&str]| {
        ids(&scratch.kapell(&[&["runs", "--json", "-n", "3"], args].concat()).exits(0).json())
    };
    assert_eq!(latest(&[]), [1499, 1498, 1496].map(id));
    assert_eq!(latest(&["--all"]), [1500, 1499, 1498].map(id));

    let served = Served::start(&scratch, &[]);
    let failed = served.get("runs?status=failed,stopped&limit=20").is(200).json();
    assert_eq!(ids(&failed), [1400, 1300, 1100, 1000, 800, 700, 500, 400, 200, 100].map(id));
    assert_eq!((&failed["more"], &failed["total"]), (&json!(false), &json!(1000)));
    assert_eq!(ids(&served.get("runs?words=TICKET+1499.").is(200).json()), [id(1499)]);
    served.get("runs?status=odd").is(400);

    // To open a pipe with no writer would hang.
    let old = scratch.home.join("runs").join(id(10)).join("summary.json");
    std::fs::remove_file(&old).unwrap();
    assert!(scratch.sealed("mkfifo").arg(&old).status().unwrap().success());
    write_run(&scratch, 1501);
    std::fs::remove_dir_all(scratch.home.join("runs").join(id(1499))).unwrap();
    assert_eq!(latest(&[]), [1501, 1498, 1496].map(id));
    scratch.kapell(&["runs"]).exits(0).says("and 970 older ones");

    std::fs::remove_file(&old).unwrap();
    scratch.write(scratch.home.join("runs.v1.json"), "{\"workspaces\": [");
    assert_eq!(latest(&[]), [1501, 1498, 1496].map(id));
}
