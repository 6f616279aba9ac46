//! `approve`, `reject` and `cancel`: a message in the run's inbox, and a driver if it has none.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use kapell_engine::unknown;
use kapell_runtime::folder::{Message, RunFolder};
use kapell_runtime::inspect::Inspection;
use kapell_runtime::journal::Entry;
use kapell_runtime::options::Options;
use kapell_runtime::question::{Answer, Question, Topic, Verdict};
use kapell_runtime::replica::{Cluster, Replica};
use kapell_runtime::{Machine, Resume, Run};

use super::find::find_among;
use super::{Wanted, find, project_of};
use crate::{Env, Error, cluster};

/// The fewest digits of a hash that are accepted.
const SHORTEST_HASH: usize = 12;
const PATIENCE: Duration = Duration::from_secs(15);

pub struct Reply {
    pub step: Option<String>,
    /// The hash of what the person saw. A rejection needs none.
    pub sha256: Option<String>,
    pub verdict: Verdict,
    pub comment: String,
    pub options: Options,
}

pub enum Delivery {
    /// Another process drives the run, and has taken the message.
    Taken { run: String },
    /// Nobody drives it, so the caller should.
    Yours(Box<Run>),
}

/// The open question that is meant, as it stands now, with the id of its run.
pub fn question(
    env: &Env,
    run: Option<&str>,
    step: Option<&str>,
    sha256: Option<&str>,
) -> Result<(String, Question), Error> {
    let sha256 = sha256.map(str::to_lowercase);
    let is_named = |question: &Question| {
        let hash = sha256.as_ref().filter(|hash| hash.len() >= SHORTEST_HASH);
        hash.is_some_and(|hash| question.sha256.to_string().starts_with(hash))
    };
    let asks_it = |folder: &RunFolder| {
        let run = Inspection::open(folder).and_then(|run| run.conclusion());
        run.is_ok_and(|run| run.questions.iter().any(is_named))
    };
    let run = Inspection::open(&find_among(env, run, Wanted::Asking, asks_it)?)?;
    let id = &run.folder.id;
    let mut open = run.conclusion()?.questions;
    let steps: Vec<_> = open.iter().map(|question| question.step.clone()).collect();
    if open.is_empty() {
        return Err(Error::usage(format!("run {id} is {} and asks nothing", run.status))
            .hint(format!("see `kapell show {id}`")));
    }
    if let Some(step) = step {
        open.retain(|question| *question.step == *step);
        open.first().ok_or_else(|| Error::usage(unknown("waiting step", step, &steps)))?;
    }
    if sha256.is_some() {
        open.retain(is_named);
        open.first().ok_or_else(|| {
            Error::usage("that is not the SHA-256 of what waits for approval; the text or a file may have changed since you read it")
                .hint(format!("read it again with `kapell show {id}`"))
        })?;
    }
    match open.len() {
        1 => Ok((id.clone(), open.remove(0))),
        _ => Err(Error::usage(format!("several steps are waiting: {}", steps.join(", ")))
            .hint("choose one with --step")),
    }
}

pub fn answer(env: &Env, run: Option<&str>, reply: Reply) -> Result<Delivery, Error> {
    refuse_steps(env)?;
    let (id, question) = question(env, run, reply.step.as_deref(), reply.sha256.as_deref())?;
    if reply.verdict != Verdict::Rejected && reply.sha256.is_none() {
        return Err(Error::usage("without a terminal, an approval has to name what it approves")
            .hint(format!(
                "read it with `kapell show {id}`, then pass the --sha256 that it gives"
            )));
    }
    if reply.verdict == Verdict::AlreadyDone && question.topic != Topic::HostAgain {
        return Err(Error::usage(
            "--already-done is only for a `host` command that has been started before",
        )
        .hint("approve or reject this question without it"));
    }
    let Question { step, sha256, .. } = question;
    let answer = Answer {
        step,
        sha256,
        verdict: reply.verdict,
        comment: reply.comment,
        by: user(env),
        at: jiff::Timestamp::now(),
    };
    let folder = find(env, Some(&id), Wanted::Asking)?;
    let delivery = deliver(env, folder.clone(), &Message::Answer(answer.clone()), reply.options)?;
    if let Delivery::Taken { .. } = delivery {
        let mut stands = false;
        Inspection::open_with(&folder, |logged| {
            stands |= matches!(logged.entry, Entry::Answered(logged) if logged == answer);
        })?;
        stands.then_some(()).ok_or_else(|| too_late(&id))?;
    }
    Ok(delivery)
}

fn too_late(run: &str) -> Error {
    Error::failed(format!(
        "your answer did not count: run {run} had been given another, or had ended"
    ))
    .hint(format!("see `kapell logs {run}`"))
}

pub fn cancel(env: &Env, run: Option<&str>) -> Result<Delivery, Error> {
    let folder = find(env, run, Wanted::Unfinished)?;
    if let Some(summary) = folder.summary().filter(|summary| summary.status.is_over()) {
        return Err(Error::usage(format!(
            "run {} has ended already: it is {}",
            folder.id, summary.status
        )));
    }
    let delivery =
        deliver(env, folder.clone(), &Message::Cancel { by: user(env) }, Options::default())?;
    while matches!(delivery, Delivery::Taken { .. }) && folder.is_driven() {
        std::thread::sleep(cluster::pace(&folder) / 5);
        cluster::catch_up(env, &folder)?;
    }
    Ok(delivery)
}

/// Returns once a driver has the message, or once we are the driver. One that is leaving may not read it.
fn deliver(
    env: &Env,
    folder: RunFolder,
    message: &Message,
    options: Options,
) -> Result<Delivery, Error> {
    let machine = project_of(env, &folder)?.machine;
    if let Some(cluster) = machine.cluster.clone() {
        return deliver_afar(&*cluster, machine, folder, message, options);
    }
    let posted = folder.post(message)?;
    // An answer whose command fails must not count later, when the person has given another.
    let withdraw = || {
        if let Message::Answer(_) = message {
            let _ = std::fs::remove_file(&posted);
        }
    };
    let began = std::time::Instant::now();
    while posted.exists() {
        match Run::open(machine.clone(), folder.clone()) {
            Ok(mut run) if posted.exists() => {
                if is_forestalled(&folder, &posted, message) {
                    withdraw();
                    let hint = format!(
                        "`kapell resume {0}` goes on with the first, and `kapell cancel {0}` ends it",
                        folder.id
                    );
                    return Err(too_late(&folder.id).hint(hint));
                }
                run.amend(Resume { options, ..Resume::default() }).inspect_err(|_| withdraw())?;
                return Ok(Delivery::Yours(Box::new(run)));
            }
            Err(kapell_runtime::Error::Busy { id }) if began.elapsed() > PATIENCE => {
                return Err(Error::failed(format!("the process that drives run {id} does not respond; the message stays in its inbox"))
                    .hint("it may be suspended; continue it, or end it and resume the run"));
            }
            Ok(_) | Err(kapell_runtime::Error::Busy { .. }) => {}
            Err(error) => {
                withdraw();
                return Err(error.into());
            }
        }
    }
    Ok(Delivery::Taken { run: folder.id })
}

/// Whether the same question has an earlier answer that no driver has read yet.
fn is_forestalled(folder: &RunFolder, posted: &Path, message: &Message) -> bool {
    let Message::Answer(own) = message else { return false };
    let mut earlier = folder.inbox().into_iter().take_while(|(path, _)| path != posted);
    earlier.any(|(_, it)| matches!(it, Message::Answer(it) if it.step == own.step && it.sha256 == own.sha256))
}

/// The same through the store, for a run that workers drive.
fn deliver_afar(
    cluster: &dyn Cluster,
    machine: Arc<Machine>,
    folder: RunFolder,
    message: &Message,
    options: Options,
) -> Result<Delivery, Error> {
    cluster.reach()?;
    let replica = || Replica::open(cluster, &folder);
    if !folder.is_driven()
        && let Message::Answer(answer) = message
    {
        let mut run = Run::open(machine, folder.clone())?;
        run.amend(Resume { options, ..Resume::default() })?;
        return match run.answer(answer.clone()) {
            true => Ok(Delivery::Yours(Box::new(run))),
            false => Err(too_late(&folder.id)),
        };
    }
    let letter = replica()?.post(message)?;
    let worker = replica()?.mark.worker;
    cluster.wake(&folder.id, worker.as_deref())?;
    let began = std::time::Instant::now();
    while replica()?.letters()?.contains(&letter) {
        // Long enough for another worker to take over.
        if began.elapsed() > 2 * PATIENCE {
            return Err(Error::failed(format!("no worker has taken run {}; the message stays in its inbox, and is the first thing that one will read", folder.id))
                .hint("check that a worker is running, and has a free slot"));
        }
        std::thread::sleep(cluster::pace(&folder));
    }
    replica()?.pull()?;
    Ok(Delivery::Taken { run: folder.id })
}

/// The sandbox hides the inbox from steps. This holds for those that run without one.
pub(crate) fn refuse_steps(env: &Env) -> Result<(), Error> {
    if env.var("KAPELL_STEP").is_some() || descends_from(&env.program) {
        return Err(Error::usage("a step of a run cannot give a person's answer")
            .hint("give it from your own terminal"));
    }
    Ok(())
}

/// A step cannot leave its keeper, which is this same program, however it forks.
fn descends_from(program: &Path) -> bool {
    let parent = |process: &String| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status
            .lines()
            .find_map(|line| line.strip_prefix("PPid:"))
            .map(|parent| parent.trim().to_owned())
    };
    let mut ancestors = std::iter::successors(Some("self".to_owned()), parent).skip(1);
    ancestors.any(|process| {
        std::fs::read_link(format!("/proc/{process}/exe")).is_ok_and(|exe| exe == program)
    })
}

fn user(env: &Env) -> String {
    env.var("USER").or(env.var("LOGNAME")).unwrap_or("the user").to_owned()
}
