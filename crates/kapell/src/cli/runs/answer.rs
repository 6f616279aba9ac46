//! `approve`, `reject` and `cancel`, and a run's questions at the terminal.

use kapell_ops::runs::{
    self, Conclusion, Delivery, Options, Question, Reply, Run, RunStatus, Topic, Verdict,
};
use kapell_ops::{Env, Error};

use super::drive::{self, RunArgs};
use super::words;
use crate::cli::input;
use crate::cli::output::{Exit, Output, remark};

#[derive(clap::Args)]
pub struct Args {
    /// The start of its id, or `last` [default: the only run that asks something]
    run: Option<String>,
    /// The SHA-256 of what you read, as `show` prints it. Without a terminal, an approval needs it
    #[arg(long, value_name = "HASH")]
    sha256: Option<String>,
    /// Which step, when several are waiting
    #[arg(long)]
    step: Option<String>,
    /// A comment, which the workflow can read; `-` reads standard input
    #[arg(
        long,
        short = 'm',
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true,
        allow_hyphen_values = true
    )]
    comment: String,
    #[command(flatten)]
    args: RunArgs,
}

impl Args {
    pub fn give(mut self, env: &Env, output: &Output, verdict: Verdict) -> Result<Exit, Error> {
        let must_ask =
            verdict != Verdict::Rejected && self.sha256.is_none() && input::at_terminal();
        if must_ask || self.args.dry_run {
            let (id, question) = runs::question(
                env,
                self.run.as_deref(),
                self.step.as_deref(),
                self.sha256.as_deref(),
            )?;
            if self.args.dry_run {
                return output.show(&question, words::question).map(|()| Exit::Done);
            }
            remark(&words::question(&question));
            if !input::confirm(if verdict == Verdict::AlreadyDone {
                "Count it as done?"
            } else {
                "Approve?"
            }) {
                return Ok(Exit::Waiting);
            }
            (self.run, self.step, self.sha256) =
                (Some(id), Some(question.step.to_string()), Some(question.sha256.to_string()));
        }
        let reply = Reply {
            step: self.step,
            sha256: self.sha256,
            verdict,
            comment: input::text(&[self.comment])?,
            options: self.args.options(),
        };
        match runs::answer(env, self.run.as_deref(), reply)? {
            Delivery::Yours(run) => drive::go_on(env, output, &self.args, *run),
            Delivery::Taken { run } => tell(env, output, &run, "has the answer, and goes on"),
        }
    }
}

pub fn cancel(env: &Env, output: &Output, run: Option<&str>) -> Result<Exit, Error> {
    let id = match runs::cancel(env, run)? {
        Delivery::Yours(run) => drive::unattended(env, *run)?.run,
        Delivery::Taken { run } => run,
    };
    let conclusion = runs::conclusion(env, Some(&id))?;
    output
        .show(&conclusion, |conclusion| format!("run {id} is {}", conclusion.status))
        .map(|()| Exit::Done)
}

fn tell(env: &Env, output: &Output, id: &str, news: &str) -> Result<Exit, Error> {
    output
        .show(&runs::conclusion(env, Some(id))?, |_| format!("run {id} {news}"))
        .map(|()| Exit::Done)
}

/// Puts the run's questions to the person, if there is one. Gives the run back once one is answered.
pub fn at_terminal(env: &Env, conclusion: &Conclusion) -> Result<Option<Run>, Error> {
    if conclusion.status != RunStatus::Waiting || !input::at_terminal() {
        return Ok(None);
    }
    for asked in &conclusion.questions {
        let Some((question, verdict)) = ask(env, &conclusion.run, asked.clone())? else { continue };
        let comment = (verdict == Verdict::Rejected)
            .then(|| input::ask("Comment:"))
            .flatten()
            .unwrap_or_default();
        let (step, sha256) = (Some(question.step.to_string()), Some(question.sha256.to_string()));
        if let Delivery::Yours(run) = runs::answer(
            env,
            Some(&conclusion.run),
            Reply { step, sha256, verdict, comment, options: Options::default() },
        )? {
            return Ok(Some(*run));
        }
    }
    Ok(None)
}

fn ask(env: &Env, run: &str, mut question: Question) -> Result<Option<(Question, Verdict)>, Error> {
    let choices = if question.topic == Topic::HostAgain {
        "[y]es, [n]o, it is already [d]one, or [l]ater?"
    } else {
        "[y]es, [n]o or [l]ater?"
    };
    remark(&words::question(&question));
    loop {
        let verdict = match input::ask(&format!("Approve: {choices}"))
            .map(|answer| answer.to_lowercase())
            .as_deref()
        {
            Some("y" | "yes") => Verdict::Approved,
            Some("n" | "no") => Verdict::Rejected,
            Some("d" | "done") if question.topic == Topic::HostAgain => Verdict::AlreadyDone,
            Some("l" | "later") | None => return Ok(None),
            Some(_) => continue,
        };
        let (_, now) = runs::question(env, Some(run), Some(&question.step), None)?;
        if now.sha256 == question.sha256 {
            return Ok(Some((question, verdict)));
        }
        question = now;
        remark(&format!(
            "The files have been edited since they were shown.\n{}",
            words::question(&question)
        ));
    }
}
