use std::time::Duration;

use kapell_runtime::trees::{self, Heads};

use crate::place::{Place, contents, names, read};

#[test]
fn a_view_is_shared_stays_still_while_in_use_and_is_moved_once_free() {
    let place = Place::in_git(&[("a", "1")]);
    let view = |run| place.run(run).view(None, &Heads::default()).unwrap();
    let (first, same) = (view("first"), view("same"));
    assert_eq!(first.dir, same.dir);

    place.write("a", "2");
    let second = view("second");
    trees::sweep(&place.home, Duration::ZERO, &place.settings.vars).unwrap();
    assert_eq!([read(first.dir.join("a")), read(second.dir.join("a"))], ["1", "2"]);

    let dir = first.dir.clone();
    drop((first, same));
    place.write("a", "3");
    let third = view("third");
    assert_eq!((&third.dir, read(third.dir.join("a")).as_str()), (&dir, "3"));
}

#[test]
fn a_cached_view_that_was_damaged_is_mended() {
    let place = Place::in_git(&[("a", "1"), ("dir/b", "1"), (".gitignore", "*.log\n")]);
    let dir = place.run("first").view(None, &Heads::default()).unwrap().dir;
    let script =
        "echo x > a; rm -r dir; touch new x.log; echo torn > $(git rev-parse --git-dir)/index";
    place.sh(&dir, script);
    let view = place.run("second").view(None, &Heads::default()).unwrap();
    assert_eq!((&view.dir, contents(&view.dir)), (&dir, contents(&place.dir)));
}

#[test]
fn gc_drops_only_the_work_of_forgotten_runs() {
    let place = Place::in_git(&[("a", "1\n")]);
    place.commit(".", "Second");
    let work = |run: &str| {
        place.write(run, "uncommitted");
        place.step(&place.run(run), &Heads::default(), &format!("echo {run} >> a"))
    };
    let (kept, dropped) = (work("kept"), work("dropped"));
    let sweep = || trees::sweep(&place.home, Duration::ZERO, &place.settings.vars).unwrap();
    trees::forget_run(&place.home, "dropped").unwrap();
    sweep();

    let trees = place.run("kept");
    let view = trees.view(None, &kept).unwrap();
    assert_eq!(place.sh(&view.dir, "cat a; git log --format=%s | tail -1"), "1\nkept\nStart\n");
    assert!(trees.diff(&Heads::default(), &dropped).is_err());
    assert_eq!(
        names(&place.run("new").view(None, &Heads::default()).unwrap().dir),
        names(&place.dir)
    );
    drop((view, trees));

    ["kept", "new"].iter().for_each(|run| trees::forget_run(&place.home, run).unwrap());
    sweep();
    let left = [names(&place.home.join("repos")), names(&place.home.join("views"))].concat();
    assert!(left.iter().all(|name| name.ends_with(".lock")), "{left:?}");
}
