use std::os::unix::fs::MetadataExt;

use kapell_runtime::trees::{Error, Files, Heads, is_applied};

use crate::place::{LINES, Place, contents, fingerprint, names};

const FIRST_LINES: &str =
    "for it in api web; do sed 's/^1$/run/' $it/main.txt > new; mv new $it/main.txt; done";

#[test]
fn changes_merge_with_what_the_user_did_meanwhile() {
    let place = Place::of_two();
    let trees = place.run("r");
    let heads = place.step(
        &trees,
        &Heads::default(),
        &format!("{FIRST_LINES}; rm compose.yml; touch api/b"),
    );
    place.write("api/main.txt", LINES.replace('9', "user"));
    place.sh(&place.dir, "chmod 600 api/main.txt");
    let git = fingerprint(&place.dir.join("api/.git"));
    assert!(!is_applied(&place.folder("r"), &heads));

    let Files { added, modified, removed } = trees.apply(&heads).unwrap();
    assert_eq!(
        [added, modified, removed].map(|it| it.join(" ")),
        ["api/b", "api/main.txt web/main.txt", "compose.yml"]
    );
    assert_eq!(place.read("api/main.txt"), LINES.replace('9', "user").replace('1', "run"));
    assert_eq!(place.dir.join("api/main.txt").metadata().unwrap().mode() & 0o777, 0o600);
    assert_eq!(names(&place.dir), ["api/b", "api/main.txt", "web/main.txt"]);
    assert_eq!(fingerprint(&place.dir.join("api/.git")), git);
    assert!(is_applied(&place.folder("r"), &heads));
    assert_eq!(trees.apply(&heads).unwrap(), Files::default());

    let later =
        place.step(&trees, &heads, "sed 's/run/later/' web/main.txt > new; mv new web/main.txt");
    assert!(!is_applied(&place.folder("r"), &later));
    assert_eq!(trees.apply(&later).unwrap().modified, ["web/main.txt"]);
}

#[test]
fn a_conflict_in_one_repository_changes_none() {
    let step = format!("{FIRST_LINES}; mkdir web/new; touch web/new/a; echo run > web/.env");
    for (meanwhile, conflict) in [
        ("echo user > web/main.txt", "web/main.txt"),
        ("rm web/main.txt", "web/main.txt"),
        ("echo secret > web/.env", "web/.env"),
        ("ln -s ../../home web/new", "web/new/a"),
        ("mkdir -p web/new/a; touch web/new/a/mine", "web/new/a"),
    ] {
        let place = Place::of_two();
        let trees = place.run("r");
        let heads = place.step(&trees, &Heads::default(), &step);
        place.sh(&place.dir, meanwhile);
        let before = fingerprint(&place.dir);
        let error = trees.apply(&heads).unwrap_err();
        assert!(matches!(&error, Error::Conflict { paths } if paths == &[conflict]), "{error}");
        assert_eq!(fingerprint(&place.dir), before, "{meanwhile}");
        assert!(!is_applied(&place.folder("r"), &heads));
    }
}

#[test]
fn a_write_that_fails_takes_the_others_back() {
    let place = Place::of_two();
    place.write("web/old/a", "1");
    let trees = place.run("r");
    let step =
        format!("{FIRST_LINES}; rm -r compose.yml web/old; mkdir api/new; touch api/new/a web/old");
    let heads = place.step(&trees, &Heads::default(), &step);
    // Empty folders pass the merge, and are then in the way of the last file.
    place.sh(&place.dir, "mkdir -p web/old/empty/inner");
    let before = contents(&place.dir);
    assert!(matches!(trees.apply(&heads), Err(Error::Io { .. })));
    assert_eq!(contents(&place.dir), before);
    assert!(!place.dir.join("api/new").exists());
}
