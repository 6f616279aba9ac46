//! Bubblewrap: new namespaces that hold only what the view names.
//!
//! The keeper runs inside, as process 1. A step cannot signal it, the kernel ends the whole tree
//! if it dies, and later steps with the same policy pay nothing for the namespaces.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::Host;
use crate::view::{Access, View};

#[rustfmt::skip]
const NAMESPACES: &[&str] = &[
    "--unshare-pid", "--as-pid-1", "--unshare-ipc", "--new-session", "--cap-drop", "ALL",
];
const SPECIAL: &[&str] = &["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm"];

fn program(host: &Host) -> Result<PathBuf, String> {
    host.which("bwrap").ok_or_else(|| "bubblewrap (bwrap) is not on PATH".to_owned())
}

/// Being installed is not enough: containers and AppArmor often forbid the namespaces.
pub fn probe(host: &Host) -> Result<(), String> {
    static WORKS: OnceLock<PathBuf> = OnceLock::new();
    let program = program(host)?;
    if WORKS.get() == Some(&program) {
        return Ok(());
    }
    let output = Command::new(&program)
        .args(NAMESPACES)
        .args(["--unshare-net", "--ro-bind", "/", "/"])
        .args(SPECIAL)
        .args(["/bin/sh", "-c", ":"])
        .env_clear()
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("bubblewrap cannot run ({error})"))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(format!("bubblewrap cannot start ({})", said.trim()));
    }
    WORKS.get_or_init(|| program);
    Ok(())
}

/// The command line up to the program to run.
pub fn command(host: &Host, view: &View, open_network: bool) -> Result<Command, String> {
    let mut command = Command::new(program(host)?);
    command.args(NAMESPACES).args(SPECIAL).args(["--tmpfs", "/tmp"]);
    if !open_network {
        command.arg("--unshare-net");
    }
    let mut empty = vec![PathBuf::from("/dev"), PathBuf::from("/")];

    // `/tmp` is the step's own. Folders made there only to reach a mount must not be writable, or
    // a write to a closed path would seem to succeed.
    let named = view.rules.keys().chain(view.links.keys());
    for top in named.filter_map(|path| path.ancestors().skip(1).find(|up| is_in_tmp(up))) {
        if view.access(top) == Access::Hidden && !empty.iter().any(|known| known == top) {
            command.arg("--tmpfs").arg(top);
            empty.push(top.to_owned());
        }
    }
    for (path, access) in view.changes() {
        match access {
            Access::Read => command.arg("--ro-bind").args([path, path]),
            Access::Write => command.arg("--bind").args([path, path]),
            Access::Hidden if path.is_dir() => {
                empty.push(path.to_owned());
                command.arg("--tmpfs").arg(path)
            }
            // Mounted without devices, so it cannot even be opened.
            Access::Hidden => command.args(["--ro-bind", "/dev/null"]).arg(path),
        };
    }
    for (link, target) in &view.links {
        if view.access(link) == Access::Hidden {
            command.arg("--symlink").args([target, link]);
        }
    }
    for folder in empty {
        command.arg("--remount-ro").arg(folder);
    }
    command.args(["--chdir", "/", "--"]);
    Ok(command)
}

fn is_in_tmp(path: &Path) -> bool {
    path.parent() == Some(Path::new("/tmp"))
}
