use std::sync::Barrier;

use kapell_runtime::trees::Heads;

use crate::place::{Place, contents, globs, names, read};

#[test]
fn a_step_that_changes_no_source_starts_no_process() {
    let mut place = Place::plain(&[(".gitignore", "out\n"), ("dir/a", "1")]);
    let git = place.top.join("own/git");
    std::fs::create_dir(place.top.join("own")).unwrap();
    std::os::unix::fs::symlink(place.top.join("bin/git"), &git).unwrap();
    place.settings.vars.insert("PATH".into(), place.top.join("own").display().to_string());
    let trees = place.run("r");
    trees.lease("main", None, &Heads::default()).unwrap().discard("first").unwrap();

    std::fs::remove_file(git).unwrap();
    for script in ["true", "mkdir out; touch out/built dir/temporary; rm dir/temporary", "true"] {
        let lease = trees.lease("main", None, &Heads::default()).unwrap();
        place.sh(&lease.dir, script);
        assert!(lease.discard("step").unwrap().is_empty());
    }
}

#[test]
fn the_last_of_many_holders_undoes_stray_changes() {
    let place = Place::plain(&[("a", "1")]);
    let trees = place.run("r");
    let all_in = Barrier::new(16);
    let step = |number: usize| {
        let lease = trees.lease("main", None, &Heads::default()).unwrap();
        if lease.fresh {
            lease.ready().unwrap();
        }
        let (file, fresh) = (place.write(lease.dir.join(number.to_string()), "1"), lease.fresh);
        all_in.wait();
        assert!(file.exists());
        (fresh, lease.discard("step").unwrap().len())
    };
    let mut ends: Vec<(bool, usize)> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..16).map(|number| scope.spawn(move || step(number))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(ends.iter().filter(|(fresh, _)| *fresh).count(), 1);
    ends.retain(|(_, undone)| *undone > 0);
    assert!(matches!(ends[..], [(_, 16)]), "{ends:?}");
}

#[test]
fn a_crash_in_mid_step_is_undone_and_build_output_is_found_again() {
    let place = Place::in_git(&[(".gitignore", "out\n"), ("a", "1\n"), ("dir/b", "1\n")]);
    let trees = place.run("r");
    drop(trees.lease("other", None, &Heads::default()).unwrap());
    let heads = place.step(&trees, &Heads::default(), "echo 2 > a; touch out");
    let lease = trees.lease("main", None, &heads).unwrap();
    let wanted = contents(&lease.dir);
    place.sh(
        &lease.dir,
        "echo torn > a; rm -r dir; touch new $(git rev-parse --git-dir)/index.lock",
    );
    drop(lease);
    drop(trees);

    let trees = place.run("r");
    let lease = trees.lease("main", None, &heads).unwrap();
    assert_eq!(contents(&lease.dir), wanted);
    assert!(lease.fresh, "its setup never finished");
    lease.ready().unwrap();
    place.sh(&lease.dir, "touch stray");
    drop(lease);
    let lease = trees.lease("main", None, &heads).unwrap();
    assert_eq!((lease.fresh, contents(&lease.dir)), (false, wanted));
}

#[test]
fn lanes_work_apart_and_a_released_worktree_is_used_again() {
    let place = Place::plain(&[("a", "1")]);
    let trees = place.run("r");
    let lease = |lane| trees.lease_alone(lane, None, &Heads::default()).unwrap();
    let (one, two) = (lease("one"), lease("two"));
    let dir = one.dir.clone();
    place.write(dir.join("a"), "2");
    assert_eq!(read(two.dir.join("a")), "1");
    one.keep(&globs(&["a"]), "one").unwrap();
    trees.release("one");

    let three = lease("three");
    assert_eq!((&three.dir, read(dir.join("a")).as_str()), (&dir, "1"));
    drop((two, three));
    trees.remove_worktrees().unwrap();
    assert!(!dir.exists());
}

#[test]
fn repositories_of_one_lane_are_held_apart_and_join_up_later() {
    let place = Place::of_two();
    let trees = place.run("r");
    let start = Heads::default();
    let [api, web] = ["api", "web"].map(|it| trees.lease_alone("main", Some(it), &start).unwrap());
    assert!(!api.write.iter().any(|dir| web.dir.starts_with(dir)));
    place.sh(&api.dir, "touch new ../web/also");
    let api = api.keep(&globs(&["new"]), "api").unwrap();
    assert_eq!(web.discard("web").unwrap(), ["also"]);

    let all = trees.lease("main", None, &api).unwrap();
    assert_eq!(names(&all.dir), ["api/main.txt", "api/new", "compose.yml", "web/main.txt"]);
    assert!(all.discard("all").unwrap().is_empty());
}
