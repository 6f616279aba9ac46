use std::fmt::Write;

use kapell_ops::knowledge::{self, Layout, RepoStatus, Status};
use kapell_ops::{Env, Error};
use serde_json::json;

use crate::cli::layout::{age, prose};
use crate::cli::output::{Exit, Output, plain, table};

pub fn run(env: &Env, output: &Output) -> Result<Exit, Error> {
    output.show(&knowledge::status(env)?, render)?;
    super::mention_neighbours(env, output);
    Ok(Exit::Done)
}

fn render(status: &Status) -> String {
    let layout = match status.layout {
        Layout::Repositories => "a folder of repositories",
        Layout::Monorepo => "a monorepo",
        Layout::Single => "one repository",
    };
    let mut text = format!("{}: {layout}\n\n", plain(&status.root.to_string_lossy()));
    let header = ["REPO", "FILES", "SYNCED", "CONTEXT", "NOTES", "SPECIALIST", "SUMMARY", "FLAGS"];
    text += &table(&header, &status.repos.iter().map(row).collect::<Vec<_>>());
    if !status.recommendations.is_empty() {
        text.push('\n');
    }
    for recommendation in &status.recommendations {
        let _ = writeln!(text, "{}", prose(&plain(recommendation)));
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
