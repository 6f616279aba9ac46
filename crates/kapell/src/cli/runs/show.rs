//! `runs`, `show`, and what `gc` and a dry resume print.

use std::fmt::Write;

use jiff::Timestamp;
use kapell_ops::runs::{self, Collection, Listing, Progress, Shown, Status, StepView, Summary};
use kapell_ops::{Env, Error};
use serde_json::json;

use super::{drive, words};
use crate::cli::output::{Exit, Output, plain, print, table};

/// A screenful. JSON lists them all.
const USUAL_RUNS: usize = 30;

pub fn list(env: &Env, output: &Output, all: bool, limit: Option<usize>) -> Result<Exit, Error> {
    let most = limit.or((!output.json).then_some(USUAL_RUNS));
    let listed = runs::list(env, &Listing { everywhere: all, limit: most, ..Listing::default() })?;
    let shown = &listed.runs[..];
    output.show(&json!({ "runs": shown }), |_| match shown {
        [] if all => "There are no runs yet.".to_owned(),
        [] => "This workspace has no runs; --all lists those of others.".to_owned(),
        _ => table(
            &[
                "RUN",
                "WORKFLOW",
                "STATUS",
                "STARTED",
                "USAGE",
                if all { "WORKSPACE" } else { "ABOUT" },
            ],
            &shown.iter().map(|run| row(run, all)).collect::<Vec<_>>(),
        ),
    })?;
    if limit.is_none() && listed.more {
        output.note(&format!("and {} older ones; --limit lists more", listed.total - shown.len()));
    }
    Ok(Exit::Done)
}

fn row(run: &Summary, all: bool) -> Vec<String> {
    let ago = format!(
        "{} ago",
        words::seconds(Timestamp::now().duration_since(run.started).as_secs_f64())
    );
    let about = if all {
        plain(&run.workspace.to_string_lossy())
    } else {
        words::first_line(&run.title, 50)
    };
    vec![
        run.run.clone(),
        words::first_line(&run.workflow, 30),
        run.status.to_string(),
        ago,
        words::usage(&run.usage),
        about,
    ]
}

pub fn run(
    env: &Env,
    output: &Output,
    run: Option<&str>,
    step: Option<&str>,
    as_markdown: bool,
) -> Result<Exit, Error> {
    if let Some(step) = step {
        output.show(&runs::step_value(env, run, step)?, drive::value)?;
    } else if as_markdown && !output.json {
        print(&drive::result(&runs::conclusion(env, run)?, true))?;
    } else {
        output.show(&runs::show(env, run)?, whole)?;
    }
    Ok(Exit::Done)
}

fn whole(shown: &Shown) -> String {
    let conclusion = &shown.conclusion;
    let started = shown
        .started
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("started %Y-%m-%d %H:%M %Z")
        .to_string();
    let driving = shown.driving.as_ref();
    let mut text = words::joined(
        [format!("{} {}", plain(&conclusion.workflow), conclusion.run), started]
            .into_iter()
            .chain(driving.map(words::driving)),
    );
    for limit in driving.into_iter().flat_map(|driving| &driving.limits) {
        let _ = write!(text, "\n  not stopped: {limit}");
    }
    let _ = write!(text, "\n\n{}", steps(&shown.steps));
    let result = drive::result(conclusion, false);
    if !result.is_empty() {
        let _ = writeln!(text, "\n{}", result.trim_end());
    }
    format!("{text}\n{}", console::strip_ansi_codes(&words::ending(conclusion)))
}

fn steps(steps: &[StepView]) -> String {
    let has_agents = steps.iter().any(|step| step.usage.is_some());
    let rows = steps.iter().map(|step| {
        let mut row = vec![
            words::first_line(&step.step, 60),
            step.kind.to_owned(),
            step.status.to_string(),
            step.seconds.map(words::seconds).unwrap_or_default(),
        ];
        if has_agents {
            row.extend(
                step.usage
                    .map(|usage| {
                        [
                            words::count(usage.tokens()),
                            words::count(usage.cache_read),
                            words::cost(&usage),
                        ]
                    })
                    .unwrap_or_default(),
            );
        }
        row.push(
            step.error.as_deref().map(|error| words::first_line(error, 80)).unwrap_or_default(),
        );
        row
    });
    let usage: &[&str] = if has_agents { &["TOKENS", "CACHED", "COST"] } else { &[] };
    table(&[&["STEP", "KIND", "STATUS", "TIME"], usage, &[""]].concat(), &rows.collect::<Vec<_>>())
}

pub fn preview(output: &Output, views: Vec<StepView>) -> Result<Exit, Error> {
    let is_finished = |step: &StepView| {
        matches!(step.status, Progress::Finished(Status::Done | Status::Skipped | Status::Failed))
    };
    let (finished, left): (Vec<_>, Vec<_>) = views.into_iter().partition(is_finished);
    output.show(&json!({ "finished": finished, "left": left }), |_| {
        format!(
            "{} finished steps would be kept. These would run:\n\n{}",
            finished.len(),
            steps(&left)
        )
    })?;
    Ok(Exit::Done)
}

pub fn collection(output: &Output, collection: &Collection, dry_run: bool) -> Result<Exit, Error> {
    output.show(collection, |collection| {
        let verb = if dry_run { "would remove" } else { "removed" };
        let removed = collection.removed.iter().map(|run| format!("{verb} {run}\n"));
        let kept =
            collection.kept.iter().map(|kept| format!("kept {}: {}\n", kept.run, kept.reason));
        Some(removed.chain(kept).collect::<String>())
            .filter(|lines| !lines.is_empty())
            .unwrap_or_else(|| "No run is old enough to remove.".to_owned())
    })?;
    Ok(Exit::Done)
}
