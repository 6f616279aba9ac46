//! However the binary is stopped, no descendant lives on.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kapell_sandbox::Confinement;
use kapell_testkit::Scratch;
use kapell_testkit::flow::eventually;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// A run whose step leaves a daemon. Both have `mark` among their arguments.
fn hanging_run(scratch: &Scratch, confinement: Confinement, mark: &str, more: &str) -> Command {
    scratch.repo(".", &[("a.txt", "a")]);
    let hang = format!("sh -c 'sleep 300; :' {mark}");
    let script = format!("(setsid {hang}-daemon <&- >/dev/null 2>&1 &); {hang}");
    let flow = format!("name: hang\nsteps:\n  - id: hang\n    run: \"{script}\"\n{more}");
    scratch.write("hang.yaml", flow);
    let mut command = scratch.command(&["run", "hang.yaml"]);
    match confinement {
        Confinement::None => command.arg("--no-sandbox"),
        chosen => command.env("KAPELL_SANDBOX", chosen.to_string()),
    };
    command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// The processes with an argument that `wanted` accepts.
fn living(wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let all = Path::new("/proc").read_dir().expect("Linux has /proc").flatten();
    let has = |process: &PathBuf| {
        let line = std::fs::read_to_string(process.join("cmdline")).unwrap_or_default();
        line.split('\0').any(&wanted)
    };
    all.map(|entry| entry.path()).filter(has).collect()
}

#[test]
fn no_signal_to_kapell_leaves_a_descendant() {
    for confinement in crate::CONFINEMENTS {
        for (signal, to_group) in [
            (Signal::KILL, false),
            (Signal::KILL, true),
            (Signal::INT, true),
            (Signal::TERM, false),
            (Signal::HUP, true),
        ] {
            println!("{signal:?} under {confinement}");
            let scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
            let mark = scratch.top.display().to_string() + "-mark";
            let mut kapell = hanging_run(&scratch, *confinement, &mark, "").spawn().unwrap();
            eventually("the daemon is up", || {
                !living(|it| it == format!("{mark}-daemon")).is_empty()
            });
            let pid = Pid::from_child(&kapell);
            if to_group { kill_process_group(pid, signal) } else { kill_process(pid, signal) }
                .unwrap();
            kapell.wait().unwrap();
            eventually("the tree is dead", || living(|it| it.contains(&mark)).is_empty());
        }
    }
}

#[test]
fn a_timeout_leaves_no_descendant() {
    for confinement in crate::CONFINEMENTS {
        let scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
        let mark = scratch.top.display().to_string() + "-mark";
        let status = hanging_run(&scratch, *confinement, &mark, "    timeout: 1s\n").status();
        assert_eq!(status.unwrap().code(), Some(1));
        assert_eq!(living(|it| it.contains(&mark)), [] as [PathBuf; 0]);
    }
}
