use std::fmt::Write;

use jiff::Timestamp;
use kapell_ops::knowledge::{self, Layout, RepoStatus, Status};
use kapell_ops::{Env, Error};
use serde_json::json;

use crate::cli::output::{Exit, Output, plain, table};

pub fn run(env: &Env, output: &Output) -> Result<Exit, Error> {
    output.show(&knowledge::status(env)?, render)?;
    Ok(Exit::Done)
}

fn render(status: &Status) -> String {
    let layout = match status.layout {
        Layout::Repositories => "a folder of repositories",
        Layout::Monorepo => "a monorepo",
        Layout::Single => "one repository",
    };
    let mut text = format!("{}: {layout}\n\n", plain(&status.root.to_string_lossy()));
    let header = ["repo", "files", "synced", "context", "notes", "specialist", "summary", "flags"];
    text += &table(&header, &status.repos.iter().map(row).collect::<Vec<_>>());
    if !status.recommendations.is_empty() {
        text.push('\n');
    }
    for recommendation in &status.recommendations {
        let _ = writeln!(text, "{}", plain(recommendation));
    }
    text
}

fn row(repo: &RepoStatus) -> Vec<String> {
    let mark = |present: bool| if present { "yes" } else { "-" }.to_owned();
    // The table spells these as the JSON does.
    let word = |value: serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let flags: Vec<_> = repo.flags.iter().map(|flag| format!("[{}]", word(json!(flag)))).collect();
    vec![
        plain(&repo.name),
        repo.files.to_string(),
        repo.last_indexed.map_or("never".into(), age),
        mark(repo.context),
        mark(repo.notes),
        mark(repo.specialist),
        word(json!(repo.summary)),
        flags.join(" "),
    ]
}

fn age(time: Timestamp) -> String {
    let age = Timestamp::now().duration_since(time);
    match (age.as_mins(), age.as_hours()) {
        (..=0, _) => "just now".into(),
        (minutes, 0) => format!("{minutes} min ago"),
        (_, hours @ ..48) => format!("{hours} h ago"),
        (_, hours @ ..=720) => format!("{} days ago", hours / 24),
        _ => time.strftime("%F").to_string(),
    }
}
