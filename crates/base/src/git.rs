//! Starting git in one of the user's checkouts. Snapshots have a stricter way, in `runtime::trees`.

use std::path::Path;
use std::process::{Command, Stdio};

/// git sets these for its hooks, and kapell may run in one. They would override `-C`.
pub const HOOK_VARIABLES: [&str; 4] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

/// Settings by which a repository could start a program or change what `log` prints.
const DISTRUST: [&str; 8] = [
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "log.showSignature=false",
    "log.follow=false",
    "log.showRoot=true",
    "diff.relative=false",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// git in `dir`, with the user's own settings and logins.
pub fn users(dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C").arg(dir);
    for name in HOOK_VARIABLES {
        git.env_remove(name);
    }
    git
}

/// git in `dir`, for commands that read objects. It runs no hook, monitor, pager or transport,
/// and takes no lock. Commands that read the work tree, such as `status`, may still run filters.
pub fn reading(dir: &Path) -> Command {
    let mut git = users(dir);
    git.args(["--no-pager", "--no-optional-locks", "--literal-pathspecs"]);
    git.args(DISTRUST.iter().flat_map(|setting| ["-c", setting]));
    git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "").stdin(Stdio::null());
    git
}

/// What a [`reading`] command prints, trimmed. `None` if it fails.
pub fn answer(dir: &Path, args: &[&str]) -> Option<String> {
    let output = reading(dir).args(args).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub fn head(dir: &Path) -> Option<String> {
    answer(dir, &["rev-parse", "--verify", "HEAD"])
}
