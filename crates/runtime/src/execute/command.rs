//! `run` steps.

use kapell_engine::Hash;
use kapell_engine::core::Status;
use kapell_engine::evaluate::Given;
use kapell_engine::program::Run;
use kapell_sandbox::{Launch, Output, Policy};
use serde_json::json;

use super::site::Site;
use super::{Break, Done, Job, denial};
use crate::journal::Entry;
use crate::question::{Question, Topic, Verdict};
use crate::trees::Lease;

/// Of standard output and standard error together.
pub const MOST_OUTPUT_BYTES: usize = 64 << 20;
const MOST_PRINTED_BYTES: usize = 16 << 10;
/// Linux takes no longer argument or variable.
const MOST_WORD_BYTES: usize = 128 * 1024 - 1;
/// macOS takes 1 MiB in all, and the environment needs some of that.
const MOST_ARGUMENT_BYTES: usize = 900 * 1024;

impl<'a> Job<'a> {
    pub(super) fn command(&self, run: &Run) -> Result<Done<'a>, Break> {
        let argv = self.words(Some(&run.argv))?;
        let vars = run
            .env
            .iter()
            .map(|(name, value)| Ok((name.clone(), self.text(value)?)))
            .collect::<Result<Vec<_>, Break>>()?;
        let stdin = run.stdin.as_ref().map(|text| self.text(text)).transpose()?.unwrap_or_default();
        let stub = if run.host { self.required_stub()? } else { self.stub() };
        if let Some(stub) = stub {
            return Ok(stub.into());
        }
        check_size(&argv, &vars).map_err(Break::Fail)?;
        let (repo, scope) = (self.repo()?, self.scope()?);
        let act = run.host.then(|| act_of(&argv, &vars, &stdin, repo.as_deref()));
        if let Some(act) = &act
            && !self.may_act(act)?
        {
            return Ok(
                Given::done(json!({ "code": 0, "stdout": "", "stderr": "", "undone": [] })).into()
            );
        }
        let lease = match run.clean {
            true => self.clean_lease(repo.as_deref())?,
            false => self.lease(repo.as_deref(), scope.is_some())?,
        };
        let Site { dir, policy, env } = self.site(&lease)?;
        // On the host, toolchains use the user's own caches and logins.
        let env = if run.host { self.own_env().to_vec() } else { env };
        let mut argv = argv.into_iter();
        let program =
            argv.next().ok_or_else(|| Break::Fail("the command came out empty".to_owned()))?;
        let launch = Launch {
            program,
            args: argv.collect(),
            cwd: dir,
            env: [env, vars].concat(),
            policy,
            host: run.host,
            ..Launch::default()
        };
        self.announce();
        if let Some(act) = act {
            let mut book = self.executor.book.open();
            book.log(Entry::Acting { step: self.name(), sha256: Some(Hash::of(act)) });
            book.commit()?;
            drop(book);
            // Whoever takes over must know of it, and a worker that was overtaken must not act.
            self.executor.remote.iter().try_for_each(|remote| remote.keep())?;
        }
        let child = self.executor.launcher.spawn(&launch, &self.leash.cancel)?;
        let mut log = |bytes: &[u8]| self.log_printed(bytes);
        let output = child.watched_output(stdin.as_bytes(), MOST_OUTPUT_BYTES, &mut log)?;

        let text = |bytes| String::from_utf8_lossy(bytes);
        let given = Given::done(
            json!({ "code": output.exit.code, "stdout": text(&output.stdout), "stderr": text(&output.stderr), "undone": [] }),
        );
        let mut done = Done::from(
            failure_of(&output, &launch.policy, &lease).into_iter().fold(given, Given::failed),
        );
        match scope.filter(|_| done.given.status == Status::Done) {
            Some(globs) => match self.keep(lease, repo.as_deref(), &globs)? {
                Ok(after) => done.after = Some(after),
                Err(refusal) => done.given = done.given.failed(refusal),
            },
            None => {
                let undone = lease.discard(&self.name())?;
                if !undone.is_empty() && done.given.status == Status::Done {
                    self.notice(format!(
                        "its changes were undone, because it has no `write`: {}",
                        listing(&undone)
                    ));
                }
                done.given.fields["undone"] = undone.into();
            }
        }
        Ok(done)
    }

    /// Whether a `host` command is to run. It is not if a person says that it has had its effect already.
    fn may_act(&self, act: &str) -> Result<bool, Break> {
        let earlier = self.executor.book.open().history.earlier_acts(&self.name(), Hash::of(act));
        let (topic, question) = match earlier {
            0 if self.executor.options.allow_host => return Ok(true),
            0 => {
                (Topic::Host, "Run this command outside the sandbox, with your logins?".to_owned())
            }
            count => (
                Topic::HostAgain,
                format!(
                    "Attempt {count} of this step or command may already have had its effect. Run it again, outside the sandbox?"
                ),
            ),
        };
        let text = format!("{question}\n\n{act}");
        Ok(self.permission(Question::new(self.name(), topic, text, Vec::new()))?.verdict
            == Verdict::Approved)
    }

    /// The record has the whole output, so a flood is not stored twice.
    fn log_printed(&self, bytes: &[u8]) {
        let (left_out, kept) = bytes.split_at(bytes.len().saturating_sub(MOST_PRINTED_BYTES));
        let mut text = String::from_utf8_lossy(kept).into_owned();
        if !left_out.is_empty() {
            text.insert_str(
                0,
                &format!("[{} bytes are only in the step's value]\n", left_out.len()),
            );
        }
        self.executor.book.log(Entry::Printed { step: self.name(), text });
    }
}

/// A `host` command as a person is shown it.
fn act_of(argv: &[String], vars: &[(String, String)], stdin: &str, repo: Option<&str>) -> String {
    let env: serde_json::Value = vars.iter().cloned().collect();
    let mut shown =
        json!({ "command": argv, "repo": repo.unwrap_or_default(), "env": env, "stdin": stdin });
    if let Some(parts) = shown.as_object_mut() {
        parts.retain(|_, part| *part != json!({}) && *part != "");
    }
    format!("{shown:#}")
}

fn check_size(argv: &[String], vars: &[(String, String)]) -> Result<(), String> {
    let arguments = argv
        .iter()
        .enumerate()
        .map(|(index, word)| (format!("argument {index}"), word, word.len()));
    let words = arguments.chain(vars.iter().map(|(name, value)| {
        (format!("the variable {name}"), value, name.len() + 1 + value.len())
    }));
    let mut total = 0;
    for (name, word, bytes) in words {
        total += bytes + 9;
        if word.contains('\0') {
            return Err(format!(
                "{name} holds a NUL byte, which no command line can carry; pass it through `stdin`"
            ));
        }
        if bytes > MOST_WORD_BYTES {
            return Err(format!(
                "{name} has {bytes} bytes, which is too much for a command line; pass it through `stdin`"
            ));
        } else if total > MOST_ARGUMENT_BYTES {
            return Err(format!(
                "the arguments and variables have over {} KiB in all; pass the data through `stdin`",
                MOST_ARGUMENT_BYTES >> 10
            ));
        }
    }
    Ok(())
}

/// Why a command failed, with the end of what it said.
pub fn failure_of(output: &Output, policy: &Policy, lease: &Lease) -> Option<String> {
    const LINES: usize = 12;
    const LINE_LENGTH: usize = 300;
    let exit = &output.exit;
    let mut failure = match exit.signal {
        _ if exit.code == 0 && !exit.cancelled => return None,
        Some(signal) => format!("killed by signal {signal}"),
        None => format!("exit status {}", exit.code),
    };
    let said = String::from_utf8_lossy(if output.stderr.trim_ascii().is_empty() {
        &output.stdout
    } else {
        &output.stderr
    });
    let last: Vec<&str> = said.trim_end().lines().rev().take(LINES).collect();
    for line in last.iter().rev() {
        failure.extend(['\n'].into_iter().chain(line.chars().take(LINE_LENGTH)));
    }
    let said = [&output.stdout, &output.stderr].map(|it| &it[it.len().saturating_sub(8 << 10)..]);
    let said = String::from_utf8_lossy(&said.join(&b'\n')).into_owned();
    if let Some(denied) =
        denial::explain(exit, &said, policy).or_else(|| denial::left_out(&said, lease))
    {
        failure.push_str(&format!("\n{denied}"));
    }
    Some(failure)
}

pub fn listing(names: &[String]) -> String {
    kapell_base::text::first_few(names.iter().cloned(), 8).join(", ")
}
