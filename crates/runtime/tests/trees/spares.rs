//! A finished run's worktree serves the next, and carries nothing over.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use kapell_runtime::trees::{self, Heads};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::place::{Place, globs};

const FILES: &[(&str, &str)] = &[
    (".gitignore", "out\n*.local\n"),
    ("still", "0"),
    ("a/one", "1"),
    ("a/two", "1"),
    ("b/one", "2"),
    ("b/deep/two", "3"),
];

/// Every name with its kind, mode and count of links, and every file's content.
const LISTING: &str = "git status --porcelain --ignored; for it in $(find . ! -name .git | sort); do \
    ls -ld $it | cut -c 1-10; echo $it; if [ -f $it ]; then ls -l $it | awk '{print $2}'; cat $it; fi; done";

const STEPS: &[&str] = &[
    "echo x >> a/one",
    "printf 9 > a/two",
    "chmod 600 b/one",
    "chmod 700 b",
    "chmod 700 .",
    "mkdir -p out b/deep/out; touch out/built b/deep/out/built a/x.local",
    "mkdir -p empty/too",
    "ln -f a/one a/two",
    "mv a c; mv b a; mv c b",
    "rm -rf b; ln -s a b",
    "rm -rf a; touch a",
    "echo new > new; echo new >> .gitignore",
];

const EDITS: &[&str] = &[
    "true",
    "printf 7 > a/one",
    "rm -r b",
    "rm -r a; echo > a",
    "chmod +x b/one",
    "echo > a/added",
];

/// Runs the script in a new run's worktree, and ends the run. Gives what it printed.
fn run(place: &Place, name: &str, script: &str, is_kept: bool) -> String {
    let trees = place.run(name);
    let lease = trees.lease_alone("main", None, &Heads::default()).unwrap();
    let printed = place.sh(&lease.dir, script);
    if is_kept {
        drop(lease.keep(&globs(&["**"]), "step"))
    } else {
        drop(lease.discard("step"))
    }
    trees.remove_worktrees().unwrap();
    printed
}

fn spare(place: &Place) -> Option<std::path::PathBuf> {
    let stores = fs::read_dir(place.home.join("repos/v1")).unwrap().flatten();
    stores.map(|store| store.path().join("spare")).find(|spare| spare.exists())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_worktree_from_a_spare_is_the_same_as_a_new_one(
        steps in proptest::sample::subsequence(STEPS, 1..5),
        edit in proptest::sample::select(EDITS),
        is_kept: bool,
    ) {
        let place = Place::in_git(FILES);
        run(&place, "first", &format!("set +e; {}; true", steps.join("; ")), is_kept);
        place.sh(&place.dir, edit);
        let reused = run(&place, "second", LISTING, false);
        fs::remove_dir_all(spare(&place).unwrap()).unwrap();
        prop_assert_eq!(reused, run(&place, "third", LISTING, false));
    }
}

#[test]
fn an_untouched_file_is_not_written_again_and_gc_removes_the_spare() {
    let place = Place::in_git(FILES);
    run(&place, "first", "echo x >> a/one", true);
    let written = || {
        let found = spare(&place).unwrap().join("files/still").metadata().unwrap();
        (found.ino(), found.ctime(), found.ctime_nsec())
    };
    // Git writes a file again if it may have changed in the second of the index.
    let index = fs::File::options().write(true).open(spare(&place).unwrap().join("index")).unwrap();
    index.set_modified(std::time::SystemTime::now() + Duration::from_secs(5)).unwrap();
    let before = written();
    run(&place, "second", "true", false);
    assert_eq!(written(), before);

    trees::sweep(&place.home, Duration::ZERO, &place.settings.vars).unwrap();
    assert_eq!(spare(&place), None);
}

#[test]
fn a_damaged_spare_is_not_trusted() {
    let place = Place::in_git(FILES);
    run(&place, "first", "true", false);
    fs::write(spare(&place).unwrap().join("index"), "torn").unwrap();
    fs::remove_file(place.dir.join("still")).unwrap();
    assert_eq!(run(&place, "second", "ls", false), "a\nb\n");

    fs::write(spare(&place).unwrap().join("files/a/one"), "").unwrap();
    assert_eq!(run(&place, "third", "cat a/one", false), "1");
}
