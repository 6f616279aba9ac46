use std::io::{BufRead, BufReader};
use std::process::Stdio;

use kapell_testkit::{Ran, Scratch};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{EDIT_BOTH, LINES, edit, two_repos};

fn sandbox(scratch: &Scratch, flags: &[&str], script: &str) -> Ran {
    scratch.kapell(&[&["sandbox", "--no-sandbox"], flags, &["--", "sh", "-c", script]].concat())
}

fn leaves_no_run(scratch: &Scratch) -> bool {
    std::fs::read_dir(scratch.home.join("runs")).unwrap().next().is_none()
}

#[test]
fn passes_the_streams_and_the_status_and_keeps_nothing() {
    let scratch = two_repos();
    let script = "cat; echo oops >&2; echo changed > api/main.txt; exit 7";
    let ran = scratch.kapell_with_stdin(&["sandbox", "--no-sandbox", "sh", "-c", script], "in");
    assert_eq!(
        ran.exits(7).says("oops\n").says("api/main.txt changed in the copy only").stdout,
        "in"
    );
    let json = sandbox(&scratch, &["--json"], script).exits(7).json();
    assert_eq!((&json["stderr"], &json["undone"]), (&json!("oops\n"), &json!(["api/main.txt"])));
    assert_eq!(scratch.read("api/main.txt"), LINES);
    assert!(leaves_no_run(&scratch));
}

#[test]
fn starts_where_the_user_stands_on_the_files_that_they_choose() {
    let scratch = two_repos();
    let id = edit(&scratch, EDIT_BOTH);
    scratch.write("api/main.txt", "on disk\n");
    let first = |flags: &[&str]| sandbox(&scratch, flags, "head -1 main.txt").exits(0).stdout;
    assert_eq!(first(&["--repo", "api"]), "on disk\n");
    assert_eq!(first(&["--repo", "api", "--ref", "main"]), "1\n");
    assert_eq!(first(&["-C", "api", "--run", &id]), "run\n");
    assert_eq!(sandbox(&scratch, &["-C", "web/src"], "ls").exits(0).stdout, "old.txt\n");
}

#[test]
fn has_the_projects_setup_and_copied_files() {
    let scratch = two_repos();
    scratch.write("api/.gitignore", "built\nlocal.ini\n");
    scratch.write("api/local.ini", "local\n");
    scratch.write("kapell.toml", "copy = ['local.ini']\nsetup = 'cp api/local.ini api/built'\n");
    assert_eq!(sandbox(&scratch, &[], "cat api/built").exits(0).stdout, "local\n");
    scratch.write("kapell.toml", "setup = 'echo why; exit 3'\n");
    assert_eq!(sandbox(&scratch, &[], "echo ran").exits(3).says("why").says("`setup`").stdout, "");
}

#[test]
fn bad_input_is_named() {
    let scratch = two_repos();
    scratch.kapell(&["sandbox"]).exits(2);
    sandbox(&scratch, &["--repo", "apo"], "true").exits(2).says("api, web");
    sandbox(&scratch, &["--ref", "nowhere"], "true").exits(2).says("`nowhere` names no commit");
    let missing =
        scratch.kapell(&["sandbox", "--no-sandbox", "no-such-program"]).says("no-such-program");
    assert_ne!(missing.code, Some(0));
    assert!(leaves_no_run(&scratch));
}

#[test]
fn an_interrupt_stops_the_command_and_removes_the_copy() {
    let scratch = two_repos();
    let mut command =
        scratch.command(&["sandbox", "--no-sandbox", "sh", "-c", "echo up; sleep 600"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(leaves_no_run(&scratch));
}

#[test]
fn a_missed_file_that_snapshots_leave_out_is_named_with_the_setting() {
    let scratch = two_repos();
    scratch.write("api/.gitignore", "*.local.json\ndist\n");
    scratch.write("api/.env", "export DATABASE_URL=hunter2\n");
    scratch.write("api/src/app.local.json", "{}");
    scratch.write("api/dist/index.js", "");
    let failing =
        |script: &str| sandbox(&scratch, &["--repo", "api"], &format!("{script}; exit 1"));
    for (script, file) in [
        ("cat .env", "api/.env"),
        ("cat ./.env", "api/.env"),
        ("cat $PWD/.env", "api/.env"),
        ("cd src; cat app.local.json", "api/src/app.local.json"),
        (r#"echo "Error: Cannot find module '../dist/index.js'""#, "api/dist/index.js"),
        (r#"echo "KeyError: 'DATABASE_URL'""#, "DATABASE_URL is set in your api/.env"),
    ] {
        let ran = failing(script).exits(1).says(file).says("under `copy` in kapell.toml");
        assert!(!ran.stderr.contains("hunter2"));
    }
    for script in ["cat nosuch.local.json", "rm main.txt; cat main.txt", "echo KeyError: OTHER"] {
        assert!(!failing(script).stderr.contains("`copy`"), "{script}");
    }
    scratch.write("kapell.toml", "copy = ['api/.env']");
    sandbox(&scratch, &["--repo", "api"], "cat .env").exits(0);
}

#[test]
fn maven_gets_a_local_repository_of_its_own_with_the_users_artifacts() {
    let scratch = two_repos();
    scratch.write("api/pom.xml", "<project/>");
    let users = scratch.user_home.join(".m2/repository/org/lib/1");
    scratch.write(users.join("lib-1.jar"), "jar ");
    scratch.write(users.join("_remote.repositories"), "lib-1.jar>mirror=");
    let script = r#"cd "${MAVEN_OPTS#*=}/org/lib/1"; cat *; touch new"#;
    assert_eq!(sandbox(&scratch, &["--repo", "api"], script).exits(0).stdout, "jar ");
    assert!(!users.join("new").exists());
}
