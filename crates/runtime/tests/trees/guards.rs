//! What a step, or a repository, must not be able to do through the engine's own hands.

use kapell_runtime::trees::{Error, Heads};

use crate::place::{Place, contents, fingerprint, globs, names};

#[test]
fn the_engines_git_runs_nothing_that_a_repository_or_a_step_configured() {
    let place = Place::in_git(&[("a", "1\n"), (".gitattributes", "* filter=x diff=x merge=x\n")]);
    let mark = place.top.join("ran");
    let configure = format!(
        "for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external \
         merge.x.driver; do git config $scope $key 'touch {0}; cat'; done
         hooks=$(git rev-parse --git-dir)/hooks; mkdir -p $hooks
         for hook in post-checkout post-index-change reference-transaction; do
           printf '#!/bin/sh\\ntouch {0}\\n' > $hooks/$hook; chmod +x $hooks/$hook; done",
        mark.display()
    );
    place.sh(&place.dir, &format!("{configure}; scope=--global; {configure}"));

    let trees = place.run("r");
    let start = Heads::default();
    let nested = format!(
        "git init -q --template= sub; cd sub; {configure}; touch b; rm -f {}",
        mark.display()
    );
    let ours = place.step(&trees, &start, &format!("{configure}; {nested}"));
    let theirs = place.step(&trees, &start, "rm .git; mkdir .git; echo 2 >> a");
    let merged = trees.merge(&start, &ours, &theirs, "merge").unwrap();
    assert!(trees.diff(&start, &merged).unwrap().contains("b/sub/b"));
    trees.apply(&merged).unwrap();
    assert!(!mark.exists() && !place.dir.join("sub/.git").exists());

    place.sh(&place.dir, "git status < /dev/null");
    assert!(mark.exists(), "the trap must be a real one");
}

#[test]
fn a_link_in_a_folders_place_is_never_followed() {
    let place = Place::of_two();
    place.write("api/dir/main.txt", "1");
    let outside = place.top.join("outside");
    place.write(outside.join("main.txt"), "private");
    let before = fingerprint(&outside);
    let trees = place.run("r");
    let script =
        format!("for it in api/dir web; do rm -r $it; ln -s {} $it; done", outside.display());

    let lease = trees.lease("main", None, &Heads::default()).unwrap();
    let dir = lease.dir.clone();
    place.sh(&dir, &script);
    assert_eq!(lease.discard("step").unwrap(), ["api/dir", "api/dir/main.txt", "web/main.txt"]);
    assert_eq!(contents(&dir), contents(&place.dir));

    let heads = place.step(&trees, &Heads::default(), &script);
    assert!(!trees.diff(&Heads::default(), &heads).unwrap().contains("private"));
    place.step(&trees, &Heads::default(), "true");
    assert_eq!((contents(&dir), fingerprint(&outside)), (contents(&place.dir), before));
}

#[test]
fn a_service_whose_folder_became_a_link_is_not_entered() {
    let mut place = Place::in_git(&[("cart/a", "1")]);
    place.name("cart", "cart", Some("."));
    let trees = place.run("r");
    let heads = place.step(&trees, &Heads::default(), "rm -r cart; ln -s .. cart");
    assert!(matches!(trees.view(Some("cart"), &heads), Err(Error::NotAFolder { .. })));
    assert!(matches!(trees.lease("main", Some("cart"), &heads), Err(Error::NotAFolder { .. })));
}

#[test]
fn files_that_a_step_hides_with_its_own_rules_do_not_stay() {
    let place = Place::in_git(&[(".gitignore", "out\n"), ("tests/test.py", "1")]);
    let trees = place.run("r");
    let script = "touch out tests/conftest.py hook.py; echo '*' > tests/.gitignore
                  mkdir new; touch new/conftest.py; echo '*' > new/.gitignore
                  echo hook.py >> .gitignore";
    let heads = place.step(&trees, &Heads::default(), script);
    let lease = trees.lease("main", None, &heads).unwrap();
    assert_eq!(names(&lease.dir), [".gitignore", "out", "tests/test.py"]);
}

#[test]
fn a_rule_that_a_step_removes_uncovers_its_files() {
    let place = Place::in_git(&[(".gitignore", "*.gen\n"), ("src/a", "1")]);
    let trees = place.run("r");
    place.step(&trees, &Heads::default(), "touch src/b.gen");
    let lease = trees.lease_alone("main", None, &Heads::default()).unwrap();
    place.write(lease.dir.join(".gitignore"), "");
    assert_eq!(lease.outside(&globs(&[".gitignore"])).unwrap(), ["src/b.gen"]);
}
