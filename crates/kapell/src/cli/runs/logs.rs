//! `logs`.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use jiff::tz::TimeZone;
use kapell_ops::runs::{self, AgentEvent, Entry, LogLine, Outcome, Recorded, Verdict};
use kapell_ops::{Env, Error};
use serde_json::Value;

use super::words;
use crate::cli::layout::count;
use crate::cli::output::{Exit, Output, json, plain, print_line};

pub fn print(
    env: &Env,
    output: &Output,
    run: Option<&str>,
    step: Option<&str>,
    follow: bool,
) -> Result<Exit, Error> {
    let zone = TimeZone::system();
    let mut printing = BTreeSet::new();
    runs::logs(env, run, step, follow, |line| {
        let text = match output.json {
            true => serde_json::to_string(&line).ok().map(|line| json(&line)),
            false => describe(&line, &mut printing).map(|(what, body)| {
                let step = line
                    .logged
                    .entry
                    .step()
                    .filter(|step| !step.is_empty())
                    .map(|step| format!("{step}  "))
                    .unwrap_or_default();
                let head = plain(&format!(
                    "{}  {step}{what}",
                    line.logged.at.to_zoned_datetime(zone.clone()).strftime("%H:%M:%S")
                ));
                if body.trim().is_empty() {
                    head
                } else {
                    format!("{head}\n{}", words::indented(&body))
                }
            }),
        };
        // A reader that has left, such as `head`, ends a follow too.
        match text.map(|text| print_line(&text)) {
            Some(Err(_)) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    })?;
    Ok(Exit::Done)
}

/// What happened, and the text that goes under it. `printing` holds the steps whose output is out already.
fn describe(line: &LogLine, printing: &mut BTreeSet<Arc<str>>) -> Option<(String, String)> {
    let alone = |what: String| (what, String::new());
    Some(match &line.logged.entry {
        Entry::Began(manifest) => {
            alone(format!("{} began in {}", manifest.name, manifest.layout.root.display()))
        }
        Entry::Reloaded { .. } => alone("the workflow was reloaded".to_owned()),
        Entry::Driving(driving) => {
            alone(words::joined(["running".to_owned(), words::driving(driving)]))
        }
        Entry::Started { step, .. } => {
            printing.remove(step);
            alone("started".to_owned())
        }
        Entry::Prompted { text, .. } => ("was told".to_owned(), text.clone()),
        Entry::Agent { detail, .. } => match detail {
            AgentEvent::Started { model } => alone(format!("uses {model}")),
            AgentEvent::Text { text } => ("said".to_owned(), text.clone()),
            AgentEvent::ToolCall { name, input, .. } => {
                (format!("called {name}"), input.to_string())
            }
            AgentEvent::ToolResult { text, failed, .. } => {
                (if *failed { "got an error" } else { "got" }.to_owned(), text.clone())
            }
            AgentEvent::Notice { text } => alone(text.clone()),
            AgentEvent::Usage(_) => return None,
        },
        Entry::Acting { .. } => alone("runs on the host".to_owned()),
        Entry::Printed { step, text } => {
            printing.insert(step.clone());
            ("printed".to_owned(), text.clone())
        }
        Entry::Notice { text, .. } => ("note".to_owned(), text.clone()),
        Entry::Asked(question) => {
            (format!("asks (sha256 {})", question.sha256), question.text.clone())
        }
        Entry::Answered(answer) => (
            match answer.verdict {
                Verdict::Approved => format!("approved by {}", answer.by),
                Verdict::Rejected => format!("rejected by {}", answer.by),
                Verdict::AlreadyDone => format!("counted as done by {}", answer.by),
            },
            answer.comment.clone(),
        ),
        Entry::Paused(pause) => ("paused".to_owned(), pause.reason.clone()),
        Entry::Recorded(recorded) => {
            let gave = line.gave.as_ref().filter(|_| !printing.remove(&recorded.key.step));
            return finished(recorded, gave.unwrap_or(&Value::Null));
        }
        Entry::Forgot { keys } => {
            let steps = keys.iter().map(|key| &*key.step).filter(|step| !step.is_empty());
            let steps: Vec<_> = steps.collect::<BTreeSet<_>>().into_iter().collect();
            ("these steps will be done again".to_owned(), steps.join(", "))
        }
        Entry::Ended { status, message, .. } => {
            (status.to_string(), message.clone().unwrap_or_default())
        }
    })
}

fn finished(recorded: &Recorded, gave: &Value) -> Option<(String, String)> {
    let what = match &recorded.record.outcome {
        _ if recorded.key.step.is_empty() => return None,
        Outcome::Opened | Outcome::Rounds { .. } => return None,
        Outcome::Items { items, .. } => format!("has {}", count(items.len(), "item")),
        Outcome::Missed => "ended short of its goal".to_owned(),
        Outcome::Stalled => "ended short of its goal, and no closer to it".to_owned(),
        outcome => format!("{outcome:?}").to_lowercase(),
    };
    let output: String =
        ["stdout", "stderr"].iter().filter_map(|stream| gave[stream].as_str()).collect();
    Some(match &recorded.error {
        // The error of a command only repeats the end of its output.
        Some(error) if !output.is_empty() => {
            (format!("{what}: {}", words::first_line(error, 200)), output)
        }
        Some(error) => (what, error.clone()),
        None => (what, output),
    })
}
