use kapell_runtime::trees::{Error, Heads, Limits};

use crate::place::{LINES, Place, contents, fingerprint, globs, names, read};

fn seen(place: &Place, run: &str) -> Vec<String> {
    names(&place.run(run).view(None, &Heads::default()).unwrap().dir)
}

#[test]
fn holds_the_files_on_disk_without_ignored_ones_or_secrets() {
    let place =
        Place::in_git(&[("a", "1"), ("gone", "1"), ("test.key", "tracked"), ("out/kept", "1")]);
    place.write(".gitignore", "\u{feff}out/\r\n*.log\r\n!wanted.log\r\n{x,y}\r\n");
    place.write(place.user_home.join(".gitconfig"), "[core]\nexcludesFile = ~/mine\n");
    place.write(place.user_home.join("mine"), "*.swp\n");
    place.write(".git/info/exclude", "local\n");
    let key = "-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n";
    for (path, content) in [("deploy", key), ("cert.pem", "-----BEGIN CERTIFICATE-----\n")] {
        place.write(path, content);
    }
    place.write("sa.json", r#"{"private_key": "-----BEGIN PRIVATE KEY-----\n"}"#);
    for path in ["a", "new é", "x", "out/built", "x.log", "wanted.log", "a.swp", "local", ".env"] {
        place.write(path, "2");
    }
    for path in ["sub/.env.local", ".env.example", "id_rsa", ".aws/config", "node_modules/m/i.js"] {
        place.write(path, "2");
    }
    std::fs::remove_file(place.dir.join("gone")).unwrap();

    let view = place.run("r").view(None, &Heads::default()).unwrap();
    let wanted = [".env.example", ".gitignore", "a", "cert.pem", "new é", "out/kept", "test.key"];
    assert_eq!(names(&view.dir), [&wanted[..], &["wanted.log", "x"]].concat());
    assert_eq!(read(view.dir.join("a")), "2");
}

#[test]
fn untracked_data_named_for_secrets_stays_behind_and_code_about_them_does_not() {
    let place = Place::in_git(&[("k8s/secret.yaml", "tracked")]);
    let secret =
        ["secrets.yaml", "config/Secrets.local.JSON", "secrets/db", "db_password.txt", ".token"];
    let harmless =
        ["secrets.example.yaml", "secrets/rotate.go", "token.service.ts", "tokenizer.json"];
    secret.iter().chain(&harmless).for_each(|path| _ = place.write(path, "1"));
    let view = place.run("r").view(None, &Heads::default()).unwrap();
    assert_eq!(names(&view.dir), [&["k8s/secret.yaml"][..], &harmless].concat());
}

#[test]
fn a_plain_folder_honours_global_excludes() {
    let place = Place::plain(&[("a", "1"), ("a.swp", "1"), ("a.bak", "1")]);
    place.write(place.user_home.join(".config/git/ignore"), "*.swp\n");
    assert_eq!(seen(&place, "one"), ["a", "a.bak"]);
    place.write(place.user_home.join(".gitconfig"), "[core]\nexcludesFile = ~/mine\n");
    place.write(place.user_home.join("mine"), "*.bak\n");
    assert_eq!(seen(&place, "two"), ["a", "a.swp"]);
}

#[test]
fn odd_names_links_and_line_ends_come_back_as_they_were() {
    let place = Place::in_git(&[(".gitattributes", "* text=auto eol=crlf ident\n")]);
    for path in ["q\"uote", "back\\slash", "new\nline", "-dash", ":(glob)*", "git~1", "a b/c"] {
        place.write(path, "$Id$\nmixed\r\n");
    }
    place.sh(
        &place.dir,
        "ln -s /etc/hostname link; echo x > tool; chmod +x tool; mkdir logs; mkfifo pipe",
    );
    let view = place.run("r").view(None, &Heads::default()).unwrap();
    std::fs::remove_file(place.dir.join("pipe")).unwrap();
    assert_eq!(contents(&view.dir), contents(&place.dir));
    assert!(view.dir.join("logs").is_dir());
    assert_eq!(place.sh(&view.dir, "git status --porcelain"), "");
}

#[test]
fn a_resumed_or_inheriting_run_keeps_its_snapshot_and_a_new_one_does_not() {
    let place = Place::plain(&[("a", "1"), ("dir/b", "1")]);
    place.run("first").pin_all().unwrap();
    place.sh(&place.dir, "printf 2 > a; rm -r dir; printf 2 > dir");
    let at = |trees: kapell_runtime::trees::Trees| {
        contents(&trees.view(None, &Heads::default()).unwrap().dir)
    };
    let heir = place.run("heir");
    heir.inherit(&place.folder("first")).unwrap();
    let first = at(place.run("first"));
    assert_eq!((first["a"].as_str(), first["dir/b"].as_str()), ("1", "1"));
    assert_eq!(at(heir), first);
    assert_eq!(at(place.run("second")), contents(&place.dir));
}

#[test]
fn history_works_in_a_tree_and_the_users_files_are_untouched() {
    let place = Place::in_git(&[("a", LINES)]);
    place.git(".", &["tag", "v1"]);
    let clean = place.run("clean").view(None, &Heads::default()).unwrap();
    assert_eq!(place.sh(&clean.dir, "git log --format=%s; git describe --tags"), "Start\nv1\n");

    place.write("a", format!("{LINES}10\n"));
    let before = fingerprint(&place.dir);
    let trees = place.run("dirty");
    let heads = place.step(&trees, &Heads::default(), "echo 11 >> a");
    let lease = trees.lease("main", None, &heads).unwrap();
    let said =
        place.sh(&lease.dir, "git log --format=%s; git blame -L1,1 a; echo 12 >> a; git diff");
    assert!(said.starts_with("step\nUncommitted changes\nStart\n"), "{said}");
    assert!(said.contains("(test ") && said.ends_with(" 11\n+12\n"), "{said}");
    assert_eq!(fingerprint(&place.dir), before);
}

#[test]
fn work_survives_the_loss_of_the_users_objects() {
    let place = Place::in_git(&[("a", "1\n"), ("b", LINES)]);
    let heads = place.step(&place.run("r"), &Heads::default(), "echo 2 >> a");
    place.sh(&place.dir, "git checkout -q --orphan other; git branch -D main; git rm -qrf .");
    place.commit(".", "Other");
    place.sh(&place.dir, "git reflog expire --expire=now --all; git gc -q --prune=now");

    let trees = place.run("r");
    trees.remove_worktrees().unwrap();
    let heads = place.step(&trees, &heads, "echo 3 >> a");
    let files = contents(&trees.view(None, &heads).unwrap().dir);
    assert_eq!((files["a"].as_str(), files["b"].as_str()), ("1\n2\n3\n", LINES));
}

#[test]
fn unborn_shallow_blobless_linked_and_sha256_repositories_work() {
    let mut place = Place::plain(&[]);
    let origin = place.top.join("origin").display().to_string();
    place.repo(&origin, &[("a", "old\n")]);
    place.write(format!("{origin}/a"), "new\n");
    place.commit(&origin, "Second");
    place.git(&origin, &["config", "uploadpack.allowFilter", "true"]);
    let url = format!("file://{origin}");
    place.git(".", &["clone", "-q", "--depth=1", &url, "shallow"]);
    place.git(".", &["clone", "-q", "--filter=blob:none", &url, "blobless"]);
    place.git(&origin, &["worktree", "add", "-q", "../work/linked"]);
    place.git(".", &["init", "-q", "unborn"]);
    place.git(".", &["init", "-q", "--object-format=sha256", "sha256"]);
    place.write("unborn/a", "new\n");
    place.write("sha256/a", "new\n");
    place.commit("sha256", "Start");
    let logs = [
        ("shallow", "Second\n"),
        ("blobless", "Second\nStart\n"),
        ("linked", "Second\nStart\n"),
        ("unborn", "Snapshot\n"),
        ("sha256", "Start\n"),
    ];
    logs.iter().for_each(|(name, _)| place.name(name, name, Some(name)));

    let trees = place.run("r");
    let heads = place.step(&trees, &Heads::default(), "for it in */a; do echo more >> $it; done");
    for (name, log) in logs {
        let view = trees.view(Some(name), &heads).unwrap();
        assert_eq!(
            place.sh(&view.dir, "cat a; git log --format=%s"),
            format!("new\nmore\nstep\n{log}")
        );
    }
    assert!(trees.hidden().contains(&origin.into()));
}

#[test]
fn submodules_and_lfs_files_have_their_content_also_at_a_ref() {
    let id = "ab".repeat(32);
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{id}\nsize 5\n");
    let mut place = Place::in_git(&[("big", &pointer), (".gitignore", "*.txt\n")]);
    place.repo("lib", &[("code.txt", "committed")]);
    place.commit(".", "Add the library");
    place.write(format!(".git/lfs/objects/ab/ab/{id}"), "large");
    place.write("big", "large, edited");
    place.write("lib/code.txt", "edited");
    place.write("lib/new.txt", "new");
    assert_eq!(
        contents(&place.run("disk").view(None, &Heads::default()).unwrap().dir),
        contents(&place.dir)
    );

    place.settings.git_ref = Some("main".into());
    let files = contents(&place.run("ref").view(None, &Heads::default()).unwrap().dir);
    assert_eq!(files.into_values().collect::<Vec<_>>(), ["*.txt\n", "large", "committed"]);

    place.settings.git_ref = Some("nowhere".into());
    assert!(matches!(place.run("bad").pin_all(), Err(Error::NoSuchRef { .. })));
}

#[test]
fn a_submodule_that_is_a_repository_of_the_workspace_is_at_the_commit_that_the_ref_pins() {
    let mut place = Place::in_git(&[("app", "app")]);
    place.repo("lib", &[("code", "one")]);
    place.name("lib", "lib", Some("lib"));
    place.write("lib/code", "two");
    place.commit("lib", "Two");
    place.commit(".", "Add the library");
    place.git(".", &["tag", "v1"]);
    place.commit(".", "Go on");
    for (run, name) in [("a", "HEAD~1"), ("b", "v1")] {
        place.settings.git_ref = Some(name.into());
        let files = contents(&place.run(run).view(None, &Heads::default()).unwrap().dir);
        assert_eq!(files.into_values().collect::<Vec<_>>(), ["app", "two"]);
    }
}

#[test]
fn a_folder_of_repositories_shows_loose_files_only_to_writers() {
    let mut place = Place::of_two();
    place.repo("unlisted", &[("x", "1")]);
    place.repo("../far", &[("y", "1\n")]);
    place.name("far", "../far", Some("../far"));
    let trees = place.run("r");
    assert_eq!(seen(&place, "other"), ["api/main.txt", "web/main.txt"]);

    let lease = trees.lease_alone("main", None, &Heads::default()).unwrap();
    assert_eq!(names(&lease.dir), ["api/main.txt", "compose.yml", "web/main.txt"]);
    place.sh(&lease.dir, "echo 2 | tee -a compose.yml api/main.txt ../far/y");
    assert_eq!(lease.outside(&globs(&["**"])).unwrap(), ["../far/y"]);
    let heads = lease.keep(&globs(&["**", "../far"]), "all").unwrap();
    let diff = trees.diff(&Heads::default(), &heads).unwrap();
    let files: Vec<&str> = diff.lines().filter_map(|line| line.strip_prefix("+++ b/")).collect();
    assert_eq!(files, ["../far/y", "compose.yml", "api/main.txt"]);
    assert!(matches!(trees.view(Some("apo"), &heads), Err(Error::UnknownRepo { .. })));
}

#[test]
fn a_workspace_inside_a_bigger_repository_sees_all_of_it() {
    let mut place = Place::plain(&[]);
    place.repo(".", &[("shared", "1\n"), ("shop/cart/a", "1\n"), ("shop/pay/b", "1\n")]);
    place.layout.root = place.dir.join("shop");
    place.name("cart", "shop/cart", Some("."));
    let trees = place.run("r");
    let lease = trees.lease_alone("main", Some("cart"), &Heads::default()).unwrap();
    place.sh(&lease.dir, "echo 2 | tee -a a ../pay/b ../../shared");
    assert_eq!(lease.outside(&globs(&[".", "../*"])).unwrap(), ["../../shared"]);
    let heads = lease.keep(&globs(&["a", "../pay", "../../shared"]), "all").unwrap();
    let diff = trees.diff(&Heads::default(), &heads).unwrap();
    let files: Vec<&str> = diff.lines().filter_map(|line| line.strip_prefix("+++ b/")).collect();
    assert_eq!(files, ["cart/a", "pay/b", "../shared"]);
    assert_eq!(trees.hidden(), std::slice::from_ref(&place.dir));
}

#[test]
fn a_home_folder_gives_away_only_its_projects() {
    let mut place = Place::plain(&[("../home/.config/token", "1"), ("../home/notes", "1")]);
    place.write("../home/app/main.py", "1");
    place.name("app", "../home/app", None);
    place.layout.root = place.top.clone();
    std::fs::remove_dir_all(place.top.join("bin")).unwrap();
    place.settings.vars.insert("PATH".into(), std::env::var("PATH").unwrap());
    place.write(place.home.join("journal"), "1");
    assert_eq!(seen(&place, "r"), ["home/app/main.py"]);
    assert_eq!(place.run("r").hidden(), [place.user_home.join("app")]);
}

#[test]
fn a_project_that_a_repository_of_dotfiles_ignores_is_still_seen() {
    let mut place = Place::plain(&[]);
    place.repo("../home", &[(".profile", "1")]);
    for (path, content) in [(".gitignore", "*\n"), ("code/app/a", "1"), ("taxes", "1")] {
        place.write(place.user_home.join(path), content);
    }
    place.layout.root = place.user_home.join("code/app");
    place.name("app", "../home/code/app", Some("../home"));
    let trees = place.run("r");
    let heads = place.step(&trees, &Heads::default(), "echo 1 > b");
    let view = trees.view(None, &heads).unwrap();
    assert_eq!(names(&view.dir.join("../..")), [".profile", "code/app/a", "code/app/b"]);
}

#[test]
fn too_much_is_refused_before_anything_is_stored() {
    let mut place = Place::plain(&[("a", "1"), ("b", "1"), ("c", "1")]);
    place.settings.limits = Limits { files: 2, ..Limits::default() };
    let error = place.run("r").pin_all().unwrap_err();
    assert!(error.is_bad_input() && error.to_string().contains("more than 2 files"), "{error}");
    assert!(!place.home.exists());
}

#[test]
fn runs_that_start_together_share_one_private_repository() {
    let place = Place::in_git(&[("a", "1\n")]);
    std::thread::scope(|scope| {
        for run in ["a", "b", "c", "d"] {
            let place = &place;
            scope.spawn(move || {
                let trees = place.run(run);
                let heads = place.step(&trees, &Heads::default(), &format!("echo {run} >> a"));
                let view = trees.view(None, &heads).unwrap();
                assert_eq!(read(view.dir.join("a")), format!("1\n{run}\n"));
            });
        }
    });
}
