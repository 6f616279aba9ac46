//! A damaged journal, a full disk, and the journals that earlier releases wrote.

use std::fs;
use std::path::Path;

use kapell_testkit::Ran;
use kapell_testkit::flow::Flow;
use serde_json::json;

use crate::new_flow;

fn waiting() -> Flow {
    let flow = new_flow(
        "steps: [{ id: work, each: [a, b, c], run: TRACE }, { approve: Go? }, { id: last, run: TRACE }]",
    );
    flow.run(&[]).exits(3);
    flow
}

fn change(path: &Path, damage: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).expect("the file exists");
    damage(&mut bytes);
    fs::write(path, bytes).expect("the file is writable");
}

/// SQLite itself would not notice this.
fn alter_a_letter(bytes: &mut Vec<u8>) {
    *bytes = bytes
        .iter()
        .enumerate()
        .map(|(at, byte)| if bytes[at..].starts_with(b"work[1]") { b'f' } else { *byte })
        .collect();
}

#[test]
fn a_damaged_journal_is_named_and_rebuilt_without_repeating_work() {
    let damages: [fn(&mut Vec<u8>); 5] = [
        |bytes| bytes.fill(0xa5),
        |bytes| bytes.truncate(5000),
        |bytes| bytes[4096..8192].fill(0),
        Vec::clear,
        alter_a_letter,
    ];
    for damage in damages {
        let flow = waiting();
        change(&flow.run_folder().join("journal.db"), damage);
        flow.kapell(&["show"]).exits(1).says("is damaged").says("kapell resume");
        flow.kapell(&["gc", "--older-than", "0"]).exits(0).prints("kept");
        flow.kapell(&["resume"]).exits(3).says("has been rebuilt");
        flow.approve(&[]).exits(0);
        assert_eq!(flow.trace().len(), 4);
    }
}

#[test]
fn a_damaged_second_copy_is_written_anew_and_a_lost_summary_does_not_hide_the_run() {
    let flow = waiting();
    change(&flow.run_folder().join("journal.copy"), alter_a_letter);
    change(&flow.run_folder().join("summary.json"), Vec::clear);
    flow.kapell(&["runs"]).exits(0).prints("waiting");
    flow.kapell(&["resume"]).exits(3);
    fs::remove_file(flow.run_folder().join("journal.db")).unwrap();
    flow.kapell(&["resume"]).exits(3).says("has been rebuilt");
    assert_eq!(flow.trace().len(), 3);
}

#[test]
fn with_both_copies_damaged_nothing_runs_and_nothing_is_changed() {
    let flow = waiting();
    let files = ["journal.db", "journal.copy"].map(|name| flow.run_folder().join(name));
    files.iter().for_each(|file| change(file, alter_a_letter));
    let before = files.each_ref().map(|file| fs::read(file).unwrap());
    flow.kapell(&["resume"]).exits(1).says("so is its second copy");
    assert_eq!(files.each_ref().map(|file| fs::read(file).unwrap()), before);
    assert_eq!(flow.trace().len(), 3);
}

#[test]
fn a_journal_of_a_newer_format_is_left_alone() {
    let flow = waiting();
    rusqlite::Connection::open(flow.run_folder().join("journal.db"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    flow.kapell(&["resume"]).exits(1).says("needs a newer kapell");
}

/// The end-to-end tests fill a real file system.
#[test]
fn a_journal_that_cannot_grow_stops_the_run_and_keeps_what_it_holds() {
    let flow = new_flow(
        "steps: [{ id: work, each: range(40), jobs: 1, run: 'TRACE; echo $KAPELL_STEP; seq 3000' }]\nresult: '{{ work.items | length }}'",
    );
    let limited =
        format!("ulimit -f 400; exec {} run flow.yaml --no-sandbox", env!("CARGO_BIN_EXE_kapell"));
    let ran = Ran::from(flow.sealed("sh").args(["-c", &limited]).output().unwrap())
        .says("free some space");
    assert!(matches!(ran.code, Some(1 | 3)), "{ran:?}");
    assert!((2..40).contains(&flow.trace().len()), "{:?}", flow.trace());
    assert_eq!(flow.kapell(&["resume", "--json"]).exits(0).json()["result"], 40);
    assert!(flow.trace().len() <= 41, "{:?}", flow.trace());
}

/// Each folder holds a run that waits for its approval, as the release with that format left it.
#[test]
fn the_journal_of_every_format_version_opens_and_finishes() {
    let saved = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/engine/journals");
    let newest: u32 = rusqlite::Connection::open(waiting().run_folder().join("journal.db"))
        .and_then(|journal| journal.pragma_query_value(None, "user_version", |row| row.get(0)))
        .unwrap();
    for version in 1..=newest {
        let flow = new_flow("");
        let folder = flow.home.join("runs/0123456789");
        fs::create_dir_all(&folder).unwrap();
        fs::copy(saved.join(format!("v{version}/journal.db")), folder.join("journal.db")).unwrap();
        let shown = flow.kapell(&["show", "0123", "--json"]).exits(0).json();
        assert_eq!(shown["status"], "waiting");
        let before = flow.kapell(&["logs", "0123", "--json"]).exits(0).stdout.lines().count();
        let ran = flow
            .kapell(&[
                "approve",
                "0123",
                "--json",
                "--sha256",
                shown["questions"][0]["sha256"].as_str().unwrap(),
            ])
            .exits(0);
        assert_eq!(
            ran.json()["result"],
            json!({ "words": ["a1", "a2", "b1", "b2"], "late": "cancelled", "said": "stored", "last": "after" })
        );
        let logs = flow.kapell(&["logs", "0123", "--json"]).stdout;
        let recorded =
            logs.lines().skip(before).filter(|line| line.contains(r#""event":"recorded""#)).count();
        assert_eq!(
            recorded, 3,
            "only the approval, the last step and the run itself were left:\n{logs}"
        );
    }
}
