use kapell_runtime::trees::{Error, Heads};

use crate::place::{Place, contents, fingerprint, globs, names};

#[test]
fn dependencies_are_copied_with_the_checkouts_path_rewritten() {
    let mut place = Place::in_git(&[(".gitignore", "env\n.env\ndist\n"), ("pkg/a.js", "1")]);
    let checkout = place.dir.display().to_string();
    place.write("env/pyvenv.cfg", "");
    place.write("env/app.pth", format!("{checkout}/src\n{checkout}-old\n/mnt{checkout}\n"));
    place.write("env/native.so", format!("\0{checkout}"));
    place.write("pkg/node_modules/m/index.js", "1");
    place.write(".env", "PORT=1");
    place.write("dist/old.js", "1");
    place.sh(&place.dir, "ln -s $PWD/pkg pkg/node_modules/self");
    place.settings.copy = vec![".env".into(), "missing".into()];
    let before = fingerprint(&place.dir);

    let trees = place.run("r");
    let lease = trees.lease("main", None, &Heads::default()).unwrap();
    let (files, tree) = (contents(&lease.dir), lease.dir.display().to_string());
    assert_eq!(files["env/app.pth"], format!("{tree}/src\n{checkout}-old\n/mnt{checkout}\n"));
    assert_eq!(files["env/native.so"], format!("\0{checkout}"));
    assert_eq!(files["pkg/node_modules/self"], format!("-> {tree}/pkg"));
    assert!(files.contains_key(".env") && !files.contains_key("dist/old.js"));

    place.sh(&lease.dir, "echo 2 > pkg/node_modules/m/index.js");
    assert!(lease.discard("test").unwrap().is_empty());
    assert_eq!(fingerprint(&place.dir), before);
    assert_eq!(
        names(&trees.view(None, &Heads::default()).unwrap().dir),
        [".gitignore", "pkg/a.js"]
    );
}

#[test]
fn copy_cannot_name_a_file_outside_the_repository() {
    let mut place = Place::plain(&[("../home/token", "1")]);
    place.sh(&place.dir, "ln -s ../home link");
    place.settings.copy = vec!["link/token".into()];
    let trees = place.run("r");
    assert_eq!(names(&trees.lease("main", None, &Heads::default()).unwrap().dir), ["link"]);
    for entry in ["../home/token", "/etc/hostname", ".git", "."] {
        place.settings.copy = vec![entry.into()];
        assert!(matches!(place.run("bad").pin_all(), Err(Error::BadScope { .. })), "{entry}");
    }
}

#[test]
fn only_the_ignored_part_of_a_named_folder_is_copied() {
    let mut place =
        Place::in_git(&[(".gitignore", "deps/*\n!deps/README\n"), ("deps/README", "1")]);
    place.write("deps/lib/a", "1");
    place.settings.copy = vec!["deps/".into()];
    let trees = place.run("r");
    let lease = trees.lease("main", None, &Heads::default()).unwrap();
    assert_eq!(contents(&lease.dir), contents(&place.dir));
    place.sh(&lease.dir, "echo 2 | tee deps/README deps/lib/a");
    assert_eq!(lease.discard("test").unwrap(), ["deps/README"]);
}

#[test]
fn an_agents_edits_to_dependencies_are_undone_unless_it_installs_one() {
    let place = Place::plain(&[("package.json", "{}"), ("node_modules/m/index.js", "1")]);
    let trees = place.run("r");
    trees.lease("main", None, &Heads::default()).unwrap().ready().unwrap();
    let after = |script: &str| {
        let mut lease = trees.lease_alone("main", None, &Heads::default()).unwrap();
        lease.guard_dependencies().unwrap();
        lease.allow_installs();
        place.sh(&lease.dir.join("node_modules"), script);
        let heads = lease.keep(&globs(&["."]), "agent").unwrap();
        let lease = trees.lease("main", None, &heads).unwrap();
        let found = (lease.fresh, contents(&lease.dir.join("node_modules")));
        lease.ready().unwrap();
        lease.discard("test").unwrap();
        found
    };
    let original = contents(&place.dir.join("node_modules"));
    for script in ["echo 2 > m/index.js", "rm m/index.js", "touch m/hook.js", "rm -r $PWD"] {
        assert_eq!(after(script), (true, original.clone()), "{script}");
    }
    assert!(matches!(after("mkdir .cache; touch .cache/a"), (false, files) if files.len() == 2));
    let (fresh, files) = after("touch new.js; echo >> ../package.json");
    assert!(!fresh && files.contains_key("new.js"));
}

#[test]
fn a_repository_that_the_build_reaches_by_a_path_comes_along() {
    let mut place = Place::of_two();
    place.repo("lib", &[("go.mod", "module lib\n")]);
    place.name("lib", "lib", Some("lib"));
    place.write("api/go.mod", "module api\nreplace lib => ../lib\n");
    let trees = place.run("r");
    let lease = trees.lease_alone("main", Some("api"), &Heads::default()).unwrap();
    assert_eq!(names(&lease.dir.join("..")), ["api/go.mod", "api/main.txt", "lib/go.mod"]);
    place.sh(&lease.dir, "touch ../lib/new");
    assert_eq!(lease.outside(&globs(&["**"])).unwrap(), ["../lib/new"]);
}

#[test]
fn compiled_python_never_outlives_its_source() {
    let place = Place::plain(&[("app/a.py", "1"), ("other/b.py", "1")]);
    let trees = place.run("r");
    let script =
        "for it in app other; do mkdir $it/__pycache__; touch $it/__pycache__/old.pyc; done
                  printf 2 > app/a.py";
    let heads = place.step(&trees, &Heads::default(), script);
    let lease = trees.lease("main", None, &heads).unwrap();
    assert_eq!(names(&lease.dir), ["app/a.py", "other/__pycache__/old.pyc", "other/b.py"]);
}
