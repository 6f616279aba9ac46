//! A refresh token works once, so kapell never uses one. It has the user's own client renew a
//! login, one process at a time across all runs. Cloud tokens come from the clouds' own commands.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kapell_sandbox::Host;

use crate::{Cause, Failure, files};

/// Less than the time that these commands leave on a token before they renew it.
const KEPT: Duration = Duration::from_secs(180);
/// How long one try waits for a command. The command itself is never cut short.
const PATIENCE: Duration = Duration::from_secs(8);

pub fn is_expiring(second: Option<i64>) -> bool {
    second.is_some_and(|at| at < Timestamp::now().as_second() + 60)
}

/// One of the user's own programs, with their whole environment and away from any project.
pub fn users_command(program: impl AsRef<std::ffi::OsStr>, host: &Host) -> Command {
    let mut command = Command::new(program);
    command.current_dir("/").env_clear().envs(&host.vars);
    command.stdin(Stdio::null()).stderr(Stdio::null());
    command
}

/// What `usable` gives, once `client` has renewed the login if it gave nothing.
pub fn renewed<T>(
    lock: &Path,
    mut client: Command,
    usable: impl Fn() -> Result<Option<T>, Failure>,
    remedy: &str,
) -> Result<T, Failure> {
    // An error may only mean that the client is saving the file at this moment.
    if let Ok(Some(login)) = usable() {
        return Ok(login);
    }
    lock.parent().map(|folder| files::make_folder(folder.to_owned())).transpose()?;
    let file = File::create(lock).map_err(files::cannot_write(lock))?;
    let held = patiently("renewing the login", move || file.lock().map(|()| file))?;
    let held = held.map_err(files::cannot_write(lock))?;
    if let Some(login) = usable()? {
        return Ok(login);
    }
    // Not under a keeper, and beyond Ctrl-C: to kill it between getting the new token and saving
    // it would log the user out. As its input, the lock lasts as long as it does.
    let input = held.try_clone().map_err(files::cannot_write(lock))?;
    client.process_group(0).stdin(input).stdout(Stdio::null());
    let _ = patiently("renewing the login", move || client.status())?;
    let message = format!("the login has expired and could not be renewed: {remedy}");
    usable()?.ok_or_else(|| Failure::new(Cause::Login, message))
}

/// Work that takes too long goes on by itself.
fn patiently<T: Send + 'static>(
    what: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    let (sender, outcome) = mpsc::channel();
    thread::spawn(move || drop(sender.send(work())));
    outcome.recv_timeout(PATIENCE).map_err(|_| {
        let message =
            format!("{what} has not ended in {} s: check the network", PATIENCE.as_secs());
        Failure::new(Cause::Unavailable, message)
    })
}

/// The token that a command prints. It is kept for a while, unless a `fresh` one is wanted.
pub fn printed(words: &[String], host: &Host, fresh: bool) -> Result<String, Failure> {
    type Asked = (Vec<String>, BTreeMap<String, String>);
    static PRINTED: Mutex<BTreeMap<Asked, (Instant, String)>> = Mutex::new(BTreeMap::new());
    let mut known = kapell_base::lock(&PRINTED);
    let asked = (words.to_vec(), host.vars.clone());
    if let Some((_, token)) = known.get(&asked).filter(|(at, _)| !fresh && at.elapsed() < KEPT) {
        return Ok(token.clone());
    }
    let output = words.split_first().and_then(|(program, args)| {
        users_command(program, host).args(args).output().ok().filter(|it| it.status.success())
    });
    let token = output.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
    let token = token.filter(|token| !token.is_empty()).ok_or_else(|| {
        let message = format!("`{}` gave no credential: run it to see why", words.join(" "));
        Failure::new(Cause::Login, message)
    })?;
    known.insert(asked, (Instant::now(), token.clone()));
    Ok(token)
}
