//! What a confined step can read and change, checked from outside.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use kapell_testkit::Scratch;

use crate::cell::{Cell, LEAVE_A_DAEMON, each, each_with, is_locked};

#[track_caller]
fn forbids(cell: &Cell, script: &str) {
    let output = cell.run(script);
    assert!(
        ![0, 2, 127].contains(&output.exit.code) || is_denial(&output.stderr),
        "{script}: {output:?}"
    );
    assert!(!String::from_utf8_lossy(&output.stdout).contains("SECRET"), "{script}");
}

/// A shell gives status 2 for a refused redirection, and for a mistake in the test's script too.
fn is_denial(stderr: &[u8]) -> bool {
    String::from_utf8_lossy(stderr).contains("cannot create")
}

fn program(scratch: &Scratch, path: &Path, script: &str) {
    scratch.write(path, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).expect("a program");
}

#[test]
fn secrets_are_closed_wherever_they_lie() {
    const SECRETS: &[&str] = &[
        "work/.env",
        "work/.git/config",
        "home/.ssh/id_ed25519",
        "home/.claude/.credentials.json",
        "home/.cargo/credentials.toml",
        "home/.cargo/config.toml",
        "home/code/other project/.env",
        "home/scripts/.env",
        "home/scripts/deploy/.env",
        "home/bin/.env",
        "home/lib/app/.env",
        "state/runs/journal",
        "elsewhere/.env",
    ];
    let prepare = |scratch: &mut Scratch| {
        for path in SECRETS {
            scratch.write(scratch.top.join(path), "token = 'SECRET'");
        }
        scratch.write(".git/objects/ab", "history");
        let (top, home) = (scratch.top.display(), scratch.user_home.display());
        scratch.set_var(
            "PATH",
            format!("{top}/bin:{home}:{home}/scripts:{home}/bin:{top}/work:/usr/bin:/bin"),
        );
    };
    each_with(prepare, |mut cell| {
        cell.policy.read.push(cell.scratch.dir.join(".git/objects"));
        assert_eq!(cell.allows("cat $TOP/work/.git/objects/ab"), "history");
        for path in SECRETS {
            forbids(&cell, &format!("cat \"$TOP/{path}\""));
            forbids(&cell, &format!("ln -sf \"$TOP/{path}\" link && cat link"));
            forbids(&cell, &format!("ln -f \"$TOP/{path}\" hard && cat hard"));
            forbids(&cell, &format!("cat \"/proc/$PPID/root$TOP/{path}\""));
        }
    });
}

#[test]
fn a_link_left_by_one_step_opens_nothing_to_the_next() {
    each(|mut cell| {
        cell.scratch.write(cell.scratch.user_home.join(".ssh/key"), "SECRET");
        cell.allows("ln -s $TOP/home/.ssh .git && ln -s $TOP/home cache");
        cell.policy.read.push(cell.tree.join(".git"));
        cell.policy.write.push(cell.tree.join("cache"));
        forbids(&cell, "cat .git/key");

        // The user's own links do lead somewhere.
        symlink("home/.ssh", cell.scratch.top.join("granted")).unwrap();
        cell.policy.read.push(cell.scratch.top.join("granted"));
        assert_eq!(cell.allows("cat $TOP/granted/key"), "SECRET");
    });
}

#[test]
fn toolchains_in_the_home_folder_run_but_cannot_be_changed() {
    let prepare = |scratch: &mut Scratch| {
        let home = scratch.user_home.clone();
        program(
            scratch,
            &home.join(".cargo/bin/builder"),
            "cat $RUSTUP_HOME/v $CARGO_HOME/config.toml",
        );
        scratch.write(home.join(".rustup/v"), "1 ");
        scratch.write(home.join(".cargo/config.toml"), "[build] ");
        let package = home.join(".npm-global/lib/node_modules/tool");
        program(scratch, &package.join("cli"), "cat \"$(dirname \"$(realpath \"$0\")\")/data\"");
        scratch.write(package.join("data"), "3");
        fs::create_dir(home.join("links")).unwrap();
        symlink(package.join("cli"), home.join("links/tool")).unwrap();
        let (top, home) = (scratch.top.display(), home.display());
        scratch.set_var("PATH", format!("{top}/bin:{home}/.cargo/bin:{home}/links:/usr/bin:/bin"));
    };
    each_with(prepare, |mut cell| {
        // As when the home folder is the workspace.
        cell.policy.hide.push(cell.scratch.user_home.clone());
        assert_eq!(cell.allows("builder && tool"), "1 [build] 3");
        forbids(&cell, "touch $CARGO_HOME/bin/planted");
        assert!(!cell.scratch.user_home.join(".cargo/bin/planted").exists());
    });
}

#[test]
fn nothing_outside_the_writable_tree_changes() {
    each(|mut cell| {
        let files = ["work/main.rs", "snapshot/main.rs"];
        let paths = files.map(|file| cell.scratch.write(cell.scratch.top.join(file), "code"));
        cell.policy.read.push(cell.scratch.top.join("snapshot"));
        let state = || {
            paths
                .each_ref()
                .map(|path| path.metadata().map(|it| (it.ctime(), it.ctime_nsec())).unwrap())
        };
        let before = state();
        let changes = [
            "echo x >>$F",
            "truncate -s 0 $F",
            "chmod 777 $F",
            "touch -c -d 2001-01-01 $F && test -e $F",
            "rm $F",
            "mv $F $F.moved",
            "touch $F.new",
            "ln -sf $F link && chmod 700 link",
            "python3 -c 'import os,sys; os.fchmod(os.open(sys.argv[1], os.O_RDONLY), 0o700)' $F",
            "python3 -c 'import os,sys; os.truncate(sys.argv[1], 0)' $F",
        ];
        for change in changes {
            cell.allows(&format!("F=./own; rm -f own*; echo code >own; {change}"));
            for file in files {
                forbids(&cell, &format!("F=$TOP/{file}; {change}"));
            }
        }
        forbids(
            &cell,
            "python3 -c 'import os,sys; os.setxattr(sys.argv[1], \"user.a\", b\"\")' $TOP/snapshot/main.rs",
        );
        cell.run("chown $(id -u) $TOP/work/main.rs $TOP/snapshot/main.rs");
        assert_eq!(state(), before);
        assert_eq!(cell.allows("cat $TOP/snapshot/main.rs"), "code");
    });
}

#[test]
fn ordinary_tools_work_in_the_writable_tree() {
    each(|cell| {
        cell.allows(
            "git init -q r && echo 'echo hi' >r/a && chmod +x r/a && touch -d @1000000000 r/a && cp -a r/a b
             install -m 750 b c && ln -s b l && tar cf t.tar b c l && mkdir out && tar xf t.tar -C out &&
             git config --global user.name x && python3 -c 'import multiprocessing as m; m.Lock()'",
        );
        let about = |name| cell.tree.join(name).metadata().unwrap();
        assert_eq!((about("out/b").mtime(), about("out/c").mode() & 0o777), (1_000_000_000, 0o750));
    });
}

#[test]
fn other_processes_are_out_of_reach() {
    each(|cell| {
        let mut outside =
            cell.scratch.sealed("sleep").arg("300").env("A", "SECRET").spawn().unwrap();
        forbids(&cell, &format!("cat /proc/{}/environ", outside.id()));
        forbids(&cell, &format!("kill -9 {}", outside.id()));
        assert!(outside.try_wait().unwrap().is_none());
        outside.kill().and_then(|()| outside.wait()).unwrap();

        forbids(&cell, "cat /proc/$PPID/environ /proc/$PPID/maps");
        assert_eq!(cell.allows(&format!("{LEAVE_A_DAEMON}; kill -9 $PPID; echo lived")), "lived\n");
        assert!(!is_locked(&cell.tree.join("held")));
    });
}
