//! How times, tokens, questions and endings are put into words.

use std::fmt::Write;

use console::style;
use kapell_ops::runs::{Conclusion, Driving, Question, RunStatus, Usage, Wait, Way};

use crate::cli::output::plain;

pub fn seconds(seconds: f64) -> String {
    let whole = seconds as u64;
    match whole {
        0..10 => format!("{seconds:.1}s"),
        10..60 => format!("{whole}s"),
        60..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        3600..86_400 => format!("{}h {:02}m", whole / 3600, whole / 60 % 60),
        _ => format!("{}d", whole / 86_400),
    }
}

pub fn count(tokens: u64) -> String {
    match tokens {
        0..1_000 => tokens.to_string(),
        1_000..1_000_000 => format!("{:.1}k", tokens as f64 / 1e3),
        _ => format!("{:.2}M", tokens as f64 / 1e6),
    }
}

pub fn cost(usage: &Usage) -> String {
    match usage.cost_usd {
        None => "cost unknown".to_owned(),
        Some(cost) if usage.unpriced_tokens > 0 => format!("${cost:.2} + unknown"),
        Some(cost) if cost > 0.0 && cost < 0.01 => "<$0.01".to_owned(),
        Some(cost) => format!("${cost:.2}"),
    }
}

pub fn moment(at: jiff::Timestamp) -> String {
    let is_far = at.duration_since(jiff::Timestamp::now()).as_hours() > 6 * 24;
    let format = if is_far { "%Y-%m-%d %H:%M %Z" } else { "%a %H:%M %Z" };
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(format).to_string()
}

/// With the time that is left, while there is any.
pub fn until(at: jiff::Timestamp) -> String {
    match at.duration_since(jiff::Timestamp::now()).as_secs_f64() {
        left if left > 0.0 => format!("until {} (in {})", moment(at), seconds(left)),
        _ => format!("until {} (now past)", moment(at)),
    }
}

/// Empty when nothing was spent.
pub fn usage(usage: &Usage) -> String {
    if usage.tokens() == 0 {
        String::new()
    } else {
        format!("{} tokens, {}", count(usage.tokens()), cost(usage))
    }
}

/// The parts that are not empty, between dots.
pub fn joined(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}

pub fn indented(text: &str) -> String {
    textwrap::indent(plain(text).trim_end(), "    ")
}

/// The start of a text, for one line of a table.
pub fn first_line(text: &str, width: usize) -> String {
    console::truncate_str(
        &plain(text.trim().lines().next().unwrap_or_default()).replace('\t', " "),
        width,
        "…",
    )
    .into_owned()
}

/// The first line of an error, with what follows if that line only leads up to it.
pub fn gist(error: &str) -> String {
    const WIDTH: usize = 200;
    if !error.lines().next().is_some_and(|line| line.ends_with(':')) {
        return first_line(error, WIDTH);
    }
    let words = error.split_whitespace().filter(|word| *word != "-").take(WIDTH);
    first_line(&words.collect::<Vec<_>>().join(" "), WIDTH)
}

pub fn driving(driving: &Driving) -> String {
    let backends = driving.backends.iter().map(|backend| {
        format!(
            "{} ({}, {})",
            backend.name,
            backend.model.as_deref().unwrap_or("default model"),
            backend.billing
        )
    });
    let stubs = driving.options.stubs.as_ref().map(|_| "with stubs".to_owned());
    plain(&joined(
        backends.chain(stubs).chain(driving.sandbox.map(|sandbox| format!("sandbox: {sandbox}"))),
    ))
}

pub fn question(question: &Question) -> String {
    let mut text = format!("\n{} asks:\n\n{}\n", plain(&question.step), indented(&question.text));
    for file in &question.files {
        let _ = write!(
            text,
            "\n  {}, as the run has it. Read or edit this copy: {}\n    its sha256 is {}",
            plain(&file.path),
            file.copy.display(),
            file.sha256
        );
    }
    format!("{text}\n  sha256 {}", question.sha256)
}

/// How the run stands, and the commands that go on from there.
pub fn ending(conclusion: &Conclusion) -> String {
    let Conclusion { run, status, questions, .. } = conclusion;
    let mut text = String::new();
    for asked in questions {
        let step = if questions.len() > 1 {
            format!(" --step '{}'", plain(&asked.step).replace('\'', r"'\''"))
        } else {
            String::new()
        };
        let _ = writeln!(text, "{}\n", question(asked));
        let _ = writeln!(
            text,
            "  kapell approve {run}{step} --sha256 {}\n  kapell reject {run}{step} --comment TEXT\n",
            asked.sha256
        );
    }
    for pause in &conclusion.pauses {
        let until = pause.until.map(|at| format!(" {}", until(at)));
        let _ = writeln!(
            text,
            "{} is paused{}: {}",
            plain(&pause.step),
            until.unwrap_or_default(),
            plain(&pause.reason)
        );
    }
    let mark = match status {
        RunStatus::Done | RunStatus::Running => style(status).green(),
        RunStatus::Waiting | RunStatus::Interrupted => style(status).yellow(),
        RunStatus::Failed | RunStatus::Stopped | RunStatus::Cancelled => style(status).red(),
    };
    text.push_str(&joined([
        format!("run {run} {}", mark.for_stderr().bold()),
        usage(&conclusion.usage),
    ]));
    if let Some(error) = &conclusion.error {
        let _ = write!(text, ": {}", indented(error).trim_start());
    }
    if conclusion.changed {
        let _ = write!(
            text,
            "\nIts changes are not in your files yet: `kapell diff {run}` shows them, and `kapell apply {run}` brings them in."
        );
    }
    let _ = match status {
        RunStatus::Failed => write!(
            text,
            "\n`kapell logs {run}` has the details. `kapell resume {run}` tries again."
        ),
        RunStatus::Waiting if !conclusion.pauses.is_empty() => {
            write!(text, "\n{}", ways_on(conclusion))
        }
        RunStatus::Interrupted | RunStatus::Waiting if questions.is_empty() => {
            write!(text, "\n`kapell resume {run}` goes on with it.")
        }
        RunStatus::Running => write!(
            text,
            "\nIt goes on: `kapell logs {run} --follow` follows it, and `kapell cancel {run}` ends it."
        ),
        _ => Ok(()),
    };
    text
}

/// The commands that go on with a paused run, each with what it does.
fn ways_on(conclusion: &Conclusion) -> String {
    let only_budget = conclusion.pauses.iter().all(|pause| pause.waits_for == Wait::Budget);
    let is_limited = conclusion.pauses.iter().any(|pause| pause.waits_for == Wait::Limit);
    let usual = match kapell_ops::runs::reset_time(conclusion) {
        Some(at) if at > jiff::Timestamp::now() => {
            Some((" --wait", "sleeps until then, and goes on"))
        }
        Some(_) => Some(("", "goes on")),
        None if only_budget => None,
        None if is_limited => Some(("", "goes on, once the limit is over")),
        None => Some(("", "goes on, once that is put right")),
    };
    let mut ways: Vec<_> = usual.iter().map(|it| (it.0.to_owned(), it.1.to_owned())).collect();
    for way in conclusion.pauses.iter().flat_map(|pause| &pause.ways) {
        let way = match way {
            Way::Backend { name, billing } => {
                (format!(" --backend {name}"), format!("goes on there now ({billing})"))
            }
            Way::Budget(budget) => {
                (format!(" --budget {}", budget.argument()), "goes on, up to that in all".into())
            }
        };
        ways.extend((!ways.contains(&way)).then_some(way));
    }
    let width = ways.iter().map(|(flag, _)| flag.len()).max().unwrap_or(0);
    let line = |(flag, does)| format!("  kapell resume {}{flag:width$}   {does}", conclusion.run);
    plain(&ways.into_iter().map(line).collect::<Vec<_>>().join("\n"))
}
