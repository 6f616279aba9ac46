use kapell_runtime::trees::{Error, Heads};

use crate::place::{LINES, Place, contents, globs, names, read};

#[test]
fn a_scope_takes_globs_files_and_folders() {
    let place = Place::plain(&[("src/a.rs", "1")]);
    let trees = place.run("r");
    let lease = trees.lease_alone("main", None, &Heads::default()).unwrap();
    let all =
        ["app/[id]/page.tsx", "docs/deep/b.md", "src/a.rs", "src/deep/c.rs", "src2", "top.md"];
    all.iter().for_each(|path| drop(place.write(lease.dir.join(path), "2")));
    let inside = |scope: &[&str]| {
        let outside = lease.outside(&globs(scope)).unwrap();
        all.into_iter().filter(|path| !outside.contains(&(*path).to_owned())).collect::<Vec<_>>()
    };
    assert_eq!(inside(&["src"]), ["src/a.rs", "src/deep/c.rs"]);
    assert_eq!(inside(&["./src/"]), inside(&["src/**"]));
    assert_eq!(inside(&["src/*.rs", "*.md"]), ["src/a.rs", "top.md"]);
    assert_eq!(inside(&["**/*.{md,txt}"]), ["docs/deep/b.md", "top.md"]);
    assert_eq!(inside(&["app/[id]/page.tsx", "[unclosed"]), ["app/[id]/page.tsx"]);
    assert_eq!(inside(&[lease.dir.join("top.md").to_str().unwrap()]), ["top.md"]);
    assert_eq!(inside(&["."]), all);
    assert!(inside(&[]).is_empty() && inside(&[""]).is_empty());
    assert!(matches!(lease.outside(&globs(&["/etc"])), Err(Error::BadScope { .. })));
}

#[test]
fn work_outside_the_scope_is_refused_undone_and_saved() {
    let place = Place::in_git(&[("a", "1\n"), ("b", "1\n")]);
    let trees = place.run("r");
    let lease = trees.lease_alone("main", None, &Heads::default()).unwrap();
    let dir = lease.dir.clone();
    place.sh(&dir, "echo 2 > a; rm b; mkdir new; echo 2 > new/c");
    let Err(Error::Outside { paths, saved }) = lease.keep(&globs(&["a"]), "edit") else {
        panic!("the work was kept");
    };
    assert_eq!(paths, ["b", "new/c"]);
    assert_eq!(contents(&dir), contents(&place.dir));
    assert!(!dir.join("new").exists());
    let shown = place.sh(
        &saved[0].git_dir,
        "git show $(git for-each-ref --format='%(refname)' 'refs/runs/r/refused-*'):a",
    );
    assert_eq!(shown, "2\n");
}

#[test]
fn a_repair_brings_a_step_back_into_its_scope() {
    let place = Place::plain(&[("a", "1\n"), ("b", "1\n")]);
    let trees = place.run("r");
    let lease = trees.lease_alone("main", None, &Heads::default()).unwrap();
    place.sh(&lease.dir, "echo 2 | tee a b");
    assert_eq!(lease.outside(&globs(&["a"])).unwrap(), ["b"]);
    place.sh(&lease.dir, "git show HEAD:b > b");
    let heads = lease.keep(&globs(&["a"]), "edit").unwrap();
    let diff = trees.diff(&Heads::default(), &heads).unwrap();
    assert!(diff.ends_with("--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n"), "{diff}");
}

#[test]
fn touching_a_file_is_no_change_and_a_disguised_edit_is_one() {
    let place = Place::plain(&[("a", "1")]);
    let trees = place.run("r");
    assert!(place.step(&trees, &Heads::default(), "touch a; printf 1 > a").is_empty());
    for round in 0..20 {
        let lease = trees.lease("main", None, &Heads::default()).unwrap();
        let file = lease.dir.join("a");
        assert_eq!(read(file.clone()), "1", "round {round}");
        let time = file.metadata().unwrap().modified().unwrap();
        std::fs::write(&file, "2").unwrap();
        std::fs::File::open(&file).unwrap().set_modified(time).unwrap();
        assert_eq!(lease.discard("test").unwrap(), ["a"]);
    }
}

#[test]
fn build_output_survives_and_an_ignored_file_is_kept_only_by_name() {
    let place = Place::plain(&[(".gitignore", "out/\n"), ("a", "1")]);
    let trees = place.run("r");
    let lease = trees.lease("main", None, &Heads::default()).unwrap();
    place.sh(&lease.dir, "mkdir out; touch out/built out/report stray");
    assert_eq!(lease.discard("build").unwrap(), ["stray"]);

    let lease = trees.lease_alone("main", None, &Heads::default()).unwrap();
    assert_eq!(names(&lease.dir), [".gitignore", "a", "out/built", "out/report"]);
    let heads = lease.keep(&globs(&["**", "out/report"]), "report").unwrap();
    assert_eq!(names(&trees.view(None, &heads).unwrap().dir), [".gitignore", "a", "out/report"]);
}

#[test]
fn merges_combine_lines_or_name_the_conflict() {
    let place = Place::of_two();
    let trees = place.run("r");
    let start = Heads::default();
    let edit = |from: &Heads, file: &str, line: &str, new: &str| {
        let script = format!("sed 's/^{line}$/{new}/' {file} > new; mv new {file}");
        place.step(&trees, from, &script)
    };
    let ours = edit(&start, "api/main.txt", "1", "ours");
    let theirs = edit(&edit(&start, "api/main.txt", "9", "theirs"), "web/main.txt", "5", "web");
    let merged = trees.merge(&start, &ours, &theirs, "item").unwrap();
    let files = contents(&trees.view(None, &merged).unwrap().dir);
    assert_eq!(files["api/main.txt"], LINES.replace('1', "ours").replace('9', "theirs"));
    assert_eq!(files["web/main.txt"], LINES.replace('5', "web"));

    let clash = edit(&start, "api/main.txt", "1", "clash");
    let error = trees.merge(&start, &merged, &clash, "item").unwrap_err();
    assert!(matches!(&error, Error::Conflict { paths } if paths == &["api/main.txt"]), "{error}");

    // The given base counts, not the common ancestor: this takes `ours` back out.
    let without = trees.merge(&ours, &merged, &start, "undo").unwrap();
    assert_eq!(trees.diff(&without, &theirs).unwrap(), "");
}

#[test]
fn many_commits_do_not_pile_up_packs() {
    let place = Place::in_git(&[("a", "")]);
    place.commit(".", "Second");
    let trees = place.run("r");
    let heads = (0..45).fold(Heads::default(), |heads, _| place.step(&trees, &heads, "echo >> a"));
    let files = names(&place.home.join("repos"));
    assert!(files.iter().filter(|name| name.ends_with(".pack")).count() < 15, "{files:?}");
    assert_eq!(read(trees.view(None, &heads).unwrap().dir.join("a")), "\n".repeat(45));
}

#[test]
fn a_tools_folder_is_source_where_the_repository_tracks_it() {
    let place = Place::in_git(&[("action/node_modules/a.js", "1")]);
    let trees = place.run("r");
    let script = "mkdir node_modules; touch node_modules/b.js action/node_modules/b.js";
    let heads = place.step(&trees, &Heads::default(), script);
    assert_eq!(trees.files(&Heads::default(), &heads).unwrap().added, ["action/node_modules/b.js"]);
}
