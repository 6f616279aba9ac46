use kapell_runtime::trees::{Error, Heads};

use crate::place::{Place, contents, fingerprint, names};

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
