//! `runs`, `show`, and what `gc` and a dry resume print.

use std::fmt::Write;

use kapell_ops::runs::{
    self, Collection, Listing, Progress, RunStatus, Shown, Status, StepView, Summary, Wait,
};
use kapell_ops::{Env, Error};
use serde_json::json;

use super::{drive, words};
use crate::cli::layout::{age, count, cut_table, prose, sentences};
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
        _ => (if all { table } else { cut_table })(
            &[
                "RUN",
                "WORKFLOW",
                "STATUS",
                "STARTED",
                "COST",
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
    let cost = match run.usage.cost_usd {
        _ if run.usage.tokens() == 0 => String::new(),
        Some(_) => words::cost(&run.usage),
        None => format!("{} tokens", words::count(run.usage.tokens())),
    };
    let about = if all {
        plain(&run.workspace.to_string_lossy())
    } else {
        words::first_line(&run.title, 50)
    };
    vec![
        run.run.clone(),
        words::first_line(&run.workflow, 30),
        standing(run),
        age(run.started),
        cost,
        about,
    ]
}

fn standing(run: &Summary) -> String {
    match (run.waits_for.filter(|_| run.status == RunStatus::Waiting), run.until) {
        (None, _) => run.status.to_string(),
        (Some(_), Some(until)) => format!("waiting until {}", words::moment(until)),
        (Some(Wait::Answer), _) => "waiting: approval".to_owned(),
        (Some(Wait::Budget), _) => "waiting: budget".to_owned(),
        (Some(Wait::Limit), _) => "waiting: limit".to_owned(),
        (Some(Wait::Login), _) => "waiting: login".to_owned(),
        (Some(Wait::Repair), _) => "waiting: see `show`".to_owned(),
    }
}

pub fn run(
    env: &Env,
    output: &Output,
    run: Option<&str>,
    step: Option<&str>,
    as_markdown: bool,
    all: bool,
) -> Result<Exit, Error> {
    if let Some(step) = step {
        output.show(&runs::step_value(env, run, step)?, drive::value)?;
    } else if as_markdown && !output.json {
        print(&drive::result(&runs::conclusion(env, run)?, true))?;
    } else {
        output.show(&runs::show(env, run)?, |shown| whole(shown, all))?;
    }
    Ok(Exit::Done)
}

fn whole(shown: &Shown, all: bool) -> String {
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
        let _ = write!(text, "\n  caveat: {limit}");
    }
    text = prose(&text) + "\n";
    let listed: Vec<_> = shown.steps.iter().filter(|step| all || !is_routine(step)).collect();
    if !listed.is_empty() {
        let _ = write!(text, "\n{}", steps(&listed));
    }
    let result = drive::result(conclusion, false);
    if !result.is_empty() {
        let _ = writeln!(text, "\n{}", result.trim_end());
    }
    format!("{text}\n{}", sentences(&console::strip_ansi_codes(&words::ending(conclusion))))
}

/// A row that tells nothing that the rows of agents, commands and questions do not.
fn is_routine(step: &StepView) -> bool {
    match step.status {
        Progress::Finished(Status::Done) => !matches!(step.kind, "agent" | "run" | "approve"),
        Progress::Finished(Status::Skipped) => matches!(step.kind, "call" | "stop"),
        Progress::Finished(Status::Blocked) | Progress::Pending => step.kind == "stop",
        // A block only repeats the error of the step inside it.
        Progress::Finished(Status::Failed) => step.error.as_ref().is_some_and(|error| {
            error.strip_prefix(&*step.step).is_some_and(|rest| rest.starts_with(['.', '[']))
        }),
        _ => false,
    }
}

fn steps(steps: &[&StepView]) -> String {
    let has_agents = steps.iter().any(|step| step.usage.is_some());
    let mut models = steps.iter().filter_map(|step| step.model.as_ref());
    let models_differ = models.next().is_some_and(|first| models.any(|model| model != first));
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
        if models_differ {
            row.push(words::first_line(step.model.as_deref().unwrap_or_default(), 30));
        }
        row.push(step.error.as_deref().map(words::gist).unwrap_or_default());
        row
    });
    let usage: &[&str] = if has_agents { &["TOKENS", "CACHED", "COST"] } else { &[] };
    let model: &[&str] = if models_differ { &["MODEL"] } else { &[] };
    table(
        &[&["STEP", "KIND", "STATUS", "TIME"], usage, model, &[""]].concat(),
        &rows.collect::<Vec<_>>(),
    )
}

pub fn preview(output: &Output, views: Vec<StepView>) -> Result<Exit, Error> {
    let is_finished = |step: &StepView| {
        matches!(step.status, Progress::Finished(Status::Done | Status::Skipped | Status::Failed))
    };
    let (finished, left): (Vec<_>, Vec<_>) = views.into_iter().partition(is_finished);
    output.show(&json!({ "finished": finished, "left": left }), |_| {
        format!(
            "{} would be kept. These would run:\n\n{}",
            count(finished.len(), "finished step"),
            steps(&left.iter().collect::<Vec<_>>())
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
            .unwrap_or_else(|| {
                "No run is old enough to remove; --older-than sets the age.".to_owned()
            })
    })?;
    Ok(Exit::Done)
}
