//! The tools that start, follow and end runs. A run is always detached, so it outlives the client.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use kapell_ops::runs::{
    self, Conclusion, Cursor, Follower, Listing, Progress, Question, Resume, Resumed, RunStatus,
    Shown, Status,
};
use kapell_ops::{Env, Error};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::start::{Choices, start};
use super::tool::{Call, Effect, Tool};

/// Under the minute after which most clients give a call up.
const USUAL_WAIT: u64 = 45;
const LONGEST_WAIT: u64 = 600;
const MOST_STEPS: usize = 50;

/// The run that was followed last, so that the next call reads only what is new.
pub type LastFollower = Mutex<Option<(String, Follower)>>;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "start_run",
            Effect::Runs,
            "Start a job in the background, and get its run's id at once. Its agents work in a \
             sandbox, on a copy: no run changes the person's files. For a flag that this tool lacks, run \
             `kapell JOB - --detach FLAGS` in the shell, with the text in a quoted here-document.",
            start,
        ),
        Tool::new(
            "follow_run",
            Effect::Reads,
            "Wait until a run ends or needs a person, and get its status, steps, questions and \
             report. Call it again while the status is running.",
            follow,
        ),
        Tool::new("list_runs", Effect::Reads, "List this workspace's runs, newest first.", list),
        Tool::new(
            "resume_run",
            Effect::Runs,
            "Go on with a run that failed, was interrupted or paused. It answers no question.",
            resume,
        ),
        Tool::new("cancel_run", Effect::Changes, "End a run, and all of its processes.", cancel),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Following {
    /// Its id, or the start of it.
    run: String,
    /// The longest to wait, from 0 to 600. The default is 45.
    wait_seconds: Option<u64>,
    /// Every step, and the result's data beside the report. This can be very long.
    #[serde(default)]
    full: bool,
}

fn follow(call: &Call, Following { run, wait_seconds, full }: Following) -> Result<Value, Error> {
    let patience = Duration::from_secs(wait_seconds.unwrap_or(USUAL_WAIT).min(LONGEST_WAIT));
    let shown = settle(call, &run, patience)?;
    if full {
        return Ok(json!(shown));
    }
    let Shown { mut conclusion, steps, .. } = shown;
    if conclusion.report.is_some() {
        conclusion.result.take();
    }
    let mut counts = BTreeMap::<String, usize>::new();
    for step in &steps {
        *counts.entry(step.status.to_string()).or_default() += 1;
    }
    let notable = steps.iter().filter(|step| {
        matches!(
            step.status,
            Progress::Running | Progress::Waiting | Progress::Finished(Status::Failed)
        )
    });
    let notable = notable.take(MOST_STEPS);
    let mut answer = json!(conclusion);
    answer["next"] = next(&conclusion).into();
    answer["step_counts"] = json!(counts);
    answer["steps"] = notable
        .map(|step| json!({ "step": step.step, "status": step.status, "error": step.error }))
        .collect();
    Ok(answer)
}

/// What the client's model should do now. Every command's prompt leaves that to this.
fn next(Conclusion { run, status, workflow, questions, changed, .. }: &Conclusion) -> String {
    if let Some(Question { sha256, .. }) = questions.first() {
        return format!(
            "Show the person the first question whole, with its files, and stop. If they approve, run \
             `kapell approve {run} --sha256 {sha256} --detach` in the shell. If they do not, run \
             `kapell reject {run} --sha256 {sha256} --detach --comment -`, with their reason in a quoted \
             here-document. Then call follow_run."
        );
    }
    let advice = match status {
        RunStatus::Running => "Call follow_run again.",
        RunStatus::Done if workflow == "compile-protocol" => {
            "The protocol itself runs next: find that run with list_runs, and follow it."
        }
        RunStatus::Done => "Show the person the report or the result, whole.",
        RunStatus::Cancelled => "Tell the person that it was cancelled.",
        RunStatus::Waiting | RunStatus::Interrupted | RunStatus::Failed | RunStatus::Stopped => {
            "Tell the person why it stopped, with any report. If they want it, resume_run goes on from there."
        }
    };
    match changed {
        true if *status != RunStatus::Running => format!(
            "{advice} `kapell diff {run}` shows its changes. Ask before `kapell apply {run}`, which writes them into their files."
        ),
        _ => advice.to_owned(),
    }
}

/// The run once it has come to rest or asks something, or as it is when patience ends.
fn settle(call: &Call, run: &str, patience: Duration) -> Result<Shown, Error> {
    let last = || kapell_base::lock(call.follower);
    let kept = last().take_if(|(id, _)| id == run);
    let mut follower = kept.map_or_else(|| open(call.env, run), |(_, follower)| Ok(follower))?;
    let (began, mut cursor) = (Instant::now(), Cursor::default());
    while began.elapsed() < patience && !(call.is_cancelled)() {
        let news = follower.news(cursor)?;
        if news.run.is_some_and(|Shown { conclusion: now, .. }| {
            now.status != RunStatus::Running || !now.questions.is_empty()
        }) {
            break;
        }
        cursor = news.cursor;
        std::thread::sleep(Duration::from_millis(50));
    }
    let shown = follower.news(Cursor::default())?.run.expect("all is new to an empty cursor");
    *last() = Some((shown.conclusion.run.clone(), follower));
    Ok(shown)
}

fn open(env: &Env, run: &str) -> Result<Follower, Error> {
    Follower::open(env, named(run)?)
}

/// To the operations a blank name means whichever run fits, which a caller here never intends.
fn named(run: &str) -> Result<&str, Error> {
    Some(run.trim())
        .filter(|run| !run.is_empty())
        .ok_or_else(|| Error::usage("name a run").hint("list_runs gives their ids"))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Newest {
    /// The default is 20.
    limit: Option<usize>,
}

fn list(call: &Call, Newest { limit }: Newest) -> Result<Value, Error> {
    Ok(json!(runs::list(call.env, &Listing { limit: limit.or(Some(20)), ..Listing::default() })?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Resuming {
    run: String,
    /// Those to change, such as a larger budget.
    #[serde(default)]
    options: Choices,
}

fn resume(&Call { env, .. }: &Call, Resuming { run, options }: Resuming) -> Result<Value, Error> {
    let resume = Resume { options: options.options()?, retry: true, ..Resume::default() };
    Ok(match runs::resume(env, Some(named(&run)?), resume)? {
        Resumed::Run(run) => {
            json!({ "run": runs::detach(env, *run)?, "status": RunStatus::Running })
        }
        Resumed::Done(done) => json!({ "run": done.run, "status": done.status }),
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ending {
    run: String,
}

fn cancel(call: &Call, Ending { run }: Ending) -> Result<Value, Error> {
    let run = runs::cancel(call.env, Some(named(&run)?))?.detach(call.env)?;
    let mut status = RunStatus::Running;
    while status == RunStatus::Running && !(call.is_cancelled)() {
        status = settle(call, &run, Duration::from_secs(1))?.conclusion.status;
    }
    Ok(json!({ "run": run, "status": status }))
}
