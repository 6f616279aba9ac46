//! What every command that starts or resumes a run shares: flags, signals, questions and the last word.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kapell_ops::runs::{
    self, Budget, Conclusion, Driven, Logged, MOST_JOBS, Options, Resume, Resumed, Run, RunStatus,
    Start,
};
use kapell_ops::{Env, Error};
use serde_json::{Value, json};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::progress::Progress;
use super::{answer, words};
use crate::cli::output::{Exit, Output, plain, remark};
use crate::cli::{dry_run, markdown};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Running")]
pub struct RunArgs {
    /// claude, codex, opencode, acp, anthropic or openai [default: the first that is set up]
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,
    /// The model to use, unless a step names one [default: the back end's own]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// How many steps run at a time [default: 8]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_JOBS)))]
    jobs: Option<u32>,
    /// Pause once this is spent: '$5', or 2M tokens
    #[arg(long, value_name = "AMOUNT")]
    budget: Option<Budget>,
    /// Fail after this long, such as 90s or 20m
    #[arg(long, value_name = "TIME", value_parser = runs::parse_duration)]
    timeout: Option<Duration>,
    /// Work on this git ref instead of the files on disk
    #[arg(long = "ref", value_name = "REF")]
    git_ref: Option<String>,
    /// Say what would run, and run nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Print the run's id, and let it go on in the background
    #[arg(long, conflicts_with = "dry_run")]
    detach: bool,
    /// At a usage limit, sleep until it is over and then go on
    #[arg(long, conflicts_with = "dry_run")]
    pub wait: bool,
    /// Run agents and commands without a sandbox, with all of your access
    #[arg(long)]
    no_sandbox: bool,
    /// Let steps with `host: true` run outside the sandbox without asking
    #[arg(long)]
    allow_host: bool,
    /// Do not pause before each agent. Approvals are still asked for
    #[arg(long)]
    auto: bool,
    /// Print the report as Markdown
    #[arg(long)]
    pub markdown: bool,
    /// The workflow is the user's, so a dry run shows all of it.
    #[arg(skip)]
    pub runs_own: bool,
}

impl RunArgs {
    /// Whether the command sees the run through, rather than listing or detaching it.
    pub fn is_attended(&self) -> bool {
        !self.dry_run && !self.detach
    }

    pub fn options(&self) -> Options {
        Options {
            backend: self.backend.clone(),
            model: self.model.clone().filter(|name| !name.trim().is_empty()),
            jobs: self.jobs,
            budget: self.budget,
            timeout_seconds: self.timeout.map(|limit| limit.as_secs_f64()),
            git_ref: self.git_ref.clone(),
            no_sandbox: self.no_sandbox,
            allow_host: self.allow_host,
            auto: self.auto,
            ..Options::default()
        }
    }
}

/// Starts a run with these flags, sees it through, and prints how it ended.
pub fn launch(env: &Env, output: &Output, args: &RunArgs, start: Start) -> Result<Exit, Error> {
    launch_quietly(env, output, args, start)?
        .map_or(Ok(Exit::Done), |conclusion| conclude(output, args, &conclusion))
}

/// Leaves the ending to the caller. There is none after `--dry-run` or `--detach`.
pub fn launch_quietly(
    env: &Env,
    output: &Output,
    args: &RunArgs,
    start: Start,
) -> Result<Option<Conclusion>, Error> {
    let prepared =
        runs::prepare(env, Start { options: args.options().over(start.options), ..start })?;
    prepared.warnings.iter().for_each(|warning| output.note(&format!("warning: {warning}")));
    if args.dry_run {
        let outline = prepared.outline();
        // Until a protocol is compiled, the steps that `run` would take are kapell's own.
        let is_own = args.runs_own && outline.workflow != "compile-protocol";
        return output
            .show(&outline, if is_own { dry_run::in_detail } else { dry_run::plan })
            .map(|()| None);
    }
    attend(env, output, args, prepared.begin()?)
}

pub fn go_on(env: &Env, output: &Output, args: &RunArgs, run: Run) -> Result<Exit, Error> {
    attend(env, output, args, run)?
        .map_or(Ok(Exit::Done), |conclusion| conclude(output, args, &conclusion))
}

fn attend(
    env: &Env,
    output: &Output,
    args: &RunArgs,
    mut run: Run,
) -> Result<Option<Conclusion>, Error> {
    if args.detach {
        let id = runs::detach_with(env, run, args.wait)?;
        output.note(&format!("follow it with `kapell logs {id} --follow`"));
        return output.show(&json!({ "run": id, "status": RunStatus::Running, "result": null, "usage": runs::Usage::default() }), |_| id.clone()).map(|()| None);
    }
    loop {
        let mut progress = Progress::new(&run);
        let Driven { conclusion, next } = drive(env, run, &mut |logged| progress.show(logged))?;
        drop(progress);
        match next.map_or_else(|| answer::at_terminal(env, &conclusion), |run| Ok(Some(run)))? {
            Some(answered) => run = answered,
            None => {
                let Some(until) = runs::reset_time(&conclusion).filter(|_| args.wait) else {
                    return Ok(Some(conclusion));
                };
                // A limit that outlasts its own reset time must not be asked about without rest.
                let is_past = until < Timestamp::now();
                let until =
                    if is_past { Timestamp::now() + SignedDuration::from_mins(1) } else { until };
                if let Some(moved_on) = wait(env, output, &conclusion.run, until)? {
                    return Ok(Some(moved_on));
                }
                match runs::resume(env, Some(&conclusion.run), Resume::default())? {
                    Resumed::Run(resumed) => run = *resumed,
                    Resumed::Done(conclusion) => return Ok(Some(*conclusion)),
                }
            }
        }
    }
}

/// Gives the run as it stands, if someone else has dealt with it before `until`.
pub fn wait(
    env: &Env,
    output: &Output,
    run: &str,
    until: Timestamp,
) -> Result<Option<Conclusion>, Error> {
    if until > Timestamp::now() {
        let until = words::until(until);
        output.note(&format!("run {run} waits for a limit {until}; Ctrl-C leaves it paused"));
    }
    runs::wait(env, run, until)
}

pub fn in_background(env: &Env, output: &Output, run: Run, wait: bool) -> Result<(), Error> {
    if wait {
        return attend(env, output, &RunArgs { wait, ..RunArgs::default() }, run).map(drop);
    }
    unattended(env, run).map(drop)
}

pub fn unattended(env: &Env, run: Run) -> Result<Conclusion, Error> {
    let Driven { conclusion, next } = drive(env, run, &mut |_| {})?;
    next.map_or(Ok(conclusion), |run| unattended(env, run))
}

fn drive(env: &Env, run: Run, observer: &mut dyn FnMut(&Logged)) -> Result<Driven, Error> {
    // While the flag is up, as after a first signal or at a question, a signal ends kapell at once.
    static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
        let flag = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            let _ = signal_hook::flag::register_conditional_shutdown(
                signal,
                Exit::Interrupted as i32,
                flag.clone(),
            );
            let _ = signal_hook::flag::register(signal, flag.clone());
        }
        flag
    });
    let id = run.folder.id.clone();
    INTERRUPTED.store(false, Ordering::SeqCst);
    let driven = runs::drive(env, run, INTERRUPTED.clone(), observer);
    INTERRUPTED.store(true, Ordering::SeqCst);
    if let Err(error) = kapell_ops::telemetry::export(env, &id) {
        remark(&plain(&format!("warning: the trace was not sent: {error}")));
    }
    driven
}

/// Prints the result, and says what can be done next.
pub fn conclude(output: &Output, args: &RunArgs, conclusion: &Conclusion) -> Result<Exit, Error> {
    // Where progress and the result share a screen, empty lines set the result apart.
    let is_set_apart = conclusion.report.is_some() && !output.json && console::user_attended();
    let gap = || is_set_apart.then(|| remark(""));
    gap();
    output.show(conclusion, |conclusion| result(conclusion, args.markdown))?;
    gap();
    Ok(sign_off(conclusion))
}

/// The same without the result, for a command that prints its own.
pub fn sign_off(conclusion: &Conclusion) -> Exit {
    remark(&words::ending(conclusion));
    match conclusion.status {
        RunStatus::Done => Exit::Done,
        RunStatus::Failed | RunStatus::Stopped | RunStatus::Cancelled => Exit::Failed,
        RunStatus::Waiting => Exit::Waiting,
        // A run on a worker goes on when its follower is interrupted.
        RunStatus::Interrupted | RunStatus::Running => Exit::Interrupted,
    }
}

pub fn result(conclusion: &Conclusion, as_markdown: bool) -> String {
    match &conclusion.report {
        Some(report) if as_markdown => plain(report),
        Some(report) => markdown::for_terminal(report),
        None => value(&conclusion.result),
    }
}

pub fn value(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => plain(text),
        value => plain(&format!("{value:#}")),
    }
}
