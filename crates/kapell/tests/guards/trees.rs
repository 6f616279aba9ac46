//! No descendant outlives its step, and a step gets nothing but its three streams.

use std::thread;

use kapell_sandbox::{Cancel, Error, Launch};
use kapell_testkit::flow::eventually;

use crate::cell::{LEAVE_A_DAEMON, each, each_with, is_locked};

#[test]
fn a_normal_exit_ends_the_whole_tree() {
    each(|cell| {
        let output =
            cell.run(&format!("{LEAVE_A_DAEMON}; flock -n held true || echo alive; exit 7"));
        assert_eq!((output.exit.code, &output.stdout[..]), (7, &b"alive\n"[..]));
        assert!(!is_locked(&cell.tree.join("held")));
    });
}

#[test]
fn cancelling_ends_the_whole_tree_and_no_other() {
    each(|cell| {
        let (run, held) = (Cancel::new(), cell.tree.join("held"));
        let mut other = cell.launcher.spawn(&cell.launch("cat"), &Cancel::new()).unwrap();
        let launch = cell.launch(&format!("trap '' TERM; {LEAVE_A_DAEMON}; sleep 300"));
        let step = cell.launcher.spawn(&launch, &run.child().child()).unwrap();
        eventually("the daemon is up", || cell.tree.join("up").exists());
        assert!(is_locked(&held));
        run.cancel();
        assert!(step.wait().unwrap().cancelled);
        assert!(!is_locked(&held));
        assert!(matches!(cell.launcher.spawn(&launch, &run), Err(Error::Cancelled)));
        other.stdin = None;
        assert_eq!(other.wait().unwrap().code, 0);
    });
}

#[test]
fn the_lock_is_held_until_the_tree_is_dead() {
    each(|cell| {
        let launch = cell.launch(&format!("{LEAVE_A_DAEMON}; sleep 300"));
        let step = cell.launcher.spawn(&launch, &Cancel::new()).unwrap();
        eventually("the daemon is up", || cell.tree.join("up").exists());
        let lock = cell.scratch.home.join("lock");
        drop(cell.launcher);
        assert!(is_locked(&lock));
        drop(step);
        assert!(!is_locked(&cell.tree.join("held")));
        eventually("the lock is free", || !is_locked(&lock));
    });
}

#[test]
fn a_step_that_kills_its_group_harms_only_itself() {
    each(|cell| {
        let exit = cell.run(&format!("{LEAVE_A_DAEMON}; kill -9 0")).exit;
        assert_eq!((exit.code, exit.signal, exit.cancelled), (137, Some(9), false));
        assert!(!is_locked(&cell.tree.join("held")));
    });
}

#[test]
fn a_step_inherits_no_file_terminal_or_secret() {
    // Open across `exec`, like one that kapell's own parent left.
    let stray = std::fs::File::open("/dev/null").unwrap();
    rustix::io::fcntl_setfd(&stray, rustix::io::FdFlags::empty()).unwrap();
    let prepare = |scratch: &mut kapell_testkit::Scratch| {
        scratch.set_var("DEPLOY_TOKEN", "secret");
        scratch.set_var("LC_ALL", "C");
    };
    each_with(prepare, |cell| {
        assert_eq!(cell.allows("ls /proc/$$/fd; true"), "0\n1\n2\n");
        assert_eq!(cell.allows("cut -d' ' -f7 /proc/self/stat"), "0\n", "the terminal's number");
        assert_eq!(cell.allows("echo $LC_ALL/$DEPLOY_TOKEN"), "C/\n");
        let host = Launch { host: true, ..cell.launch("echo $DEPLOY_TOKEN") };
        assert_eq!(
            cell.launcher.output(&host, b"", 99, &Cancel::new()).unwrap().stdout,
            b"secret\n"
        );
    });
}

#[test]
fn each_step_has_an_empty_temporary_folder() {
    each(|cell| {
        let folder = cell
            .allows("mkdir $TMPDIR/d && : >$TMPDIR/d/f && chmod 500 $TMPDIR/d && printf $TMPDIR");
        assert!(folder.len() < 24, "{folder}");
        assert_eq!(cell.allows("test -e $TMPDIR/d || echo gone"), "gone\n");
        assert!(folder == "/tmp" || !std::path::Path::new(&folder).exists());
    });
}

#[test]
fn large_streams_pass_whole_and_too_much_is_refused() {
    each(|cell| {
        let input: Vec<u8> = (0..3_000_000u32).map(|n| (n % 251) as u8).collect();
        let run = |script, limit| {
            cell.launcher.output(&cell.launch(script), &input, limit, &Cancel::new())
        };
        let output = run("tee /dev/stderr", 6_000_000).unwrap();
        assert!(output.stdout == input && output.stderr == input);
        assert_eq!(run("true", 0).unwrap().exit.code, 0, "input may go unread");
        assert!(matches!(run("yes", 1000), Err(Error::TooMuchOutput { limit: 1000 })));
    });
}

#[test]
fn what_cannot_start_says_why() {
    each(|cell| {
        let refusal = |launch: Launch| cell.launcher.spawn(&launch, &Cancel::new()).err().unwrap();
        let named = |program: &str| Launch { program: program.into(), ..cell.launch("") };
        assert!(
            matches!(refusal(named("no-such")), Error::MissingProgram { program } if program == "no-such")
        );
        assert!(matches!(refusal(named("./no-such")), Error::MissingProgram { .. }));
        cell.allows("echo true >plain");
        assert!(refusal(named("./plain")).to_string().contains("Permission denied"));
        assert!(refusal(cell.launch(&"x".repeat(1 << 20))).to_string().contains("too large"));
        assert!(matches!(
            refusal(Launch { cwd: cell.tree.join("no"), ..cell.launch("") }),
            Error::MissingFolder(_)
        ));
    });
}

#[test]
fn steps_side_by_side_keep_their_own_results() {
    each(|cell| {
        thread::scope(|scope| {
            for lane in 0..16 {
                let cell = &cell;
                scope.spawn(move || {
                    for turn in 0..10 {
                        let output = cell.run(&format!("echo {lane}; exit {turn}"));
                        assert_eq!(
                            (output.stdout, output.exit.code),
                            (format!("{lane}\n").into(), turn)
                        );
                    }
                });
            }
        });
    });
}

#[test]
fn a_worktree_made_anew_is_the_one_that_steps_see() {
    each(|cell| {
        cell.allows(": >old");
        std::fs::remove_dir_all(&cell.tree).unwrap();
        std::fs::create_dir(&cell.tree).unwrap();
        assert_eq!(cell.allows(": >new; ls"), "new\n");
        assert!(cell.tree.join("new").exists());
    });
}
