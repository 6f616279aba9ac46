//! GitHub, through the user's own `gh`. kapell never sees the login.

mod remote;
mod ticket;

use std::io::Write;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Env, Error};
pub(crate) use remote::{Checkout, Remote};
pub(crate) use ticket::locate;
pub use ticket::ticket;

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Repository {
    pub host: String,
    /// `OWNER/NAME`.
    pub name: String,
}

impl Repository {
    pub fn owner(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    pub fn get<T: DeserializeOwned>(&self, env: &Env, path: &str) -> Result<T, Error> {
        serde_json::from_slice(&self.api(env, path, &[], &[])?).map_err(unreadable)
    }

    /// Every page of a list.
    pub fn list<T: DeserializeOwned>(&self, env: &Env, path: &str) -> Result<Vec<T>, Error> {
        let pages = self.api(env, path, &["--paginate"], &[])?;
        let pages = serde_json::Deserializer::from_slice(&pages).into_iter::<Vec<T>>();
        let pages: Vec<Vec<T>> = pages.collect::<Result<_, _>>().map_err(unreadable)?;
        Ok(pages.into_iter().flatten().collect())
    }

    pub fn send<T: DeserializeOwned>(
        &self,
        env: &Env,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<T, Error> {
        let flags = ["--method", method, "--input", "-"];
        let answer = self.api(env, path, &flags, body.to_string().as_bytes())?;
        serde_json::from_slice(&answer).map_err(unreadable)
    }

    /// Only GraphQL can take a pull request out of draft.
    pub fn mark_ready(&self, env: &Env, node: &str) -> Result<(), Error> {
        let query = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }";
        let body = serde_json::json!({"query": query, "variables": {"id": node}}).to_string();
        self.call(env, "graphql", &["--method", "POST", "--input", "-"], body.as_bytes()).map(drop)
    }

    fn api(&self, env: &Env, path: &str, flags: &[&str], input: &[u8]) -> Result<Vec<u8>, Error> {
        self.call(env, &format!("repos/{}/{path}", self.name), flags, input)
    }

    fn call(&self, env: &Env, path: &str, flags: &[&str], input: &[u8]) -> Result<Vec<u8>, Error> {
        let mut gh = gh(env);
        gh.args(["api", path, "--hostname", &self.host]).args(flags);
        let output = run(gh, input, Some(PATIENCE))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        // gh leaves the reasons for a refusal in the answer.
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let reasons = answer["errors"].as_array().into_iter().flatten();
        let reasons: String = reasons.map(|reason| format!("; {reason}")).collect();
        let said = String::from_utf8_lossy(&output.stderr);
        Err(Error::failed(format!("{path}: {}{reasons}", said.trim()))
            .hint("`gh auth status` shows whether you are logged in, and with which rights"))
    }
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::failed(format!("GitHub's answer cannot be read: {error}"))
}

/// gh would offer an enterprise token to any host that it is pointed at, so it gets only the user's own.
fn is_users_host(env: &Env, host: &str) -> bool {
    let is_logged_in = || {
        let mut gh = gh(env);
        gh.args(["config", "get", "--host", host, "user"]);
        run(gh, &[], Some(PATIENCE)).is_ok_and(|output| !output.stdout.trim_ascii().is_empty())
    };
    host == "github.com" || env.var("GH_HOST") == Some(host) || is_logged_in()
}

fn gh(env: &Env) -> Command {
    let mut gh = Command::new("gh");
    gh.current_dir(&env.home).env_clear().envs(&env.vars);
    gh.env_remove("GH_FORCE_TTY").env_remove("CLICOLOR_FORCE");
    gh.envs([("GH_PROMPT_DISABLED", "1"), ("GH_NO_UPDATE_NOTIFIER", "1")]);
    gh
}

fn run(mut command: Command, input: &[u8], patience: Option<Duration>) -> Result<Output, Error> {
    let name = command.get_program().display().to_string();
    let cannot =
        |error: &dyn std::fmt::Display| Error::failed(format!("cannot run {name}: {error}"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = (command.spawn())
        .map_err(|error| cannot(&error).hint(format!("install {name}, and put it on your PATH")))?;
    let (pid, stdin, input) = (Pid::from_child(&child), child.stdin.take(), input.to_vec());
    // A program that fails may stop reading, and its own words say why.
    std::thread::spawn(move || stdin.map(|mut pipe| pipe.write_all(&input)));
    let (sender, ended) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    let output = ended.recv_timeout(patience.unwrap_or(Duration::MAX)).map_err(|_| {
        let _ = kill_process(pid, Signal::KILL);
        cannot(&"it gave no answer in time")
    })?;
    output.map_err(|error| cannot(&error))
}
