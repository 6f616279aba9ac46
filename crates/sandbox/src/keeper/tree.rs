//! Finds and kills a step's descendants.

use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};

/// Collects the children that have ended, and gives the status of `step` if it is one of them.
pub fn reap(step: Pid) -> Option<i32> {
    while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
        if pid == step {
            return Some(status.as_raw());
        }
    }
    None
}

/// The keeper is a subreaper: each orphan becomes its child, so no child means no descendant.
#[cfg(target_os = "linux")]
pub fn kill(step: Pid) {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => continue,
            Ok(None) => {}
            Err(_) => return,
        }
        let mut killed = false;
        for (child, group) in children() {
            killed |= kill_process(child, Signal::KILL).is_ok();
            // A group dies at one stroke, which catches a process that keeps forking to flee.
            if group != rustix::process::getpid() {
                let _ = kill_process_group(group, Signal::KILL);
            }
        }
        if killed {
            let _ = wait(WaitOptions::empty());
        } else {
            // Only `sudo` in an unconfined step gets here. Nothing can be done but wait for it.
            let _ = kill_process_group(step, Signal::KILL);
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }
}

/// This process's children, and the group of each.
#[cfg(target_os = "linux")]
fn children() -> impl Iterator<Item = (Pid, Pid)> {
    let own = rustix::process::getpid();
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = parse(entry.file_name().to_str()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name before the last bracket is the process's own choice, and may hold anything.
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        let mut fields = str::from_utf8(after_name).ok()?.split_whitespace().skip(1).map(parse);
        (fields.next()?? == own).then_some((pid, fields.next()??))
    })
}

/// A variable that tells a step's descendants apart, on systems that have no subreaper.
pub fn mark() -> Option<(&'static str, String)> {
    (!cfg!(target_os = "linux")).then(|| ("KAPELL_KEEPER", format!("{}.", std::process::id())))
}

#[cfg(not(target_os = "linux"))]
pub fn kill(step: Pid) {
    let _ = kill_process_group(step, Signal::KILL);
    let Some(mark) = mark().map(|(name, value)| format!("{name}={value}")) else { return };
    let mut list = std::process::Command::new("/bin/ps");
    list.args(["-xEww", "-o", "pid=,command="]);
    while let Ok(output) = list.output() {
        let text = String::from_utf8_lossy(&output.stdout);
        let marked = text.lines().filter(|line| line.contains(&mark));
        let pids = marked.filter_map(|line| parse(line.split_whitespace().next()?));
        if pids.filter(|pid| kill_process(*pid, Signal::KILL).is_ok()).count() == 0 {
            break;
        }
    }
    let _ = wait(WaitOptions::empty());
}

fn parse(number: &str) -> Option<Pid> {
    Pid::from_raw(number.parse::<u32>().ok()?.try_into().ok()?)
}
