//! A comparison in GitHub's two forms. Names and paths come from the pull request, and stay text in both.

use std::path::Path;

use kapell_base::text::{first_few, shorten};
use kapell_engine::template::{code_span, markdown_with_code};
use kapell_workspace::Workspace;

use crate::contracts::{Break, Change, Diff, Evidence};
use crate::github::LONGEST_COMMENT;

const MOST_USES: usize = 10;
const MOST_ROWS: usize = 20;
const ALONE: &str =
    "There is no other service here to break. Check the others out beside this one.";

/// `root` is the pull request's checkout: GitHub can mark only its files.
pub fn annotations(diff: &Diff, workspace: &Workspace, root: Option<&Path>) -> Vec<String> {
    let file = |at: &Evidence| {
        let repo = workspace.repo(&at.repo).ok().filter(|repo| repo.git_root.as_deref() == root)?;
        Some(repo.dir.strip_prefix(root?).ok()?.join(&at.path).to_string_lossy().into_owned())
    };
    let mark = |at: &Evidence, text: String| {
        let (file, line) = (file(at)?, at.line.to_string());
        Some(command(
            "error",
            &[("file", &file), ("line", &line), ("title", "Breaking change")],
            &text,
        ))
    };
    let headline =
        |change: &Change| format!("{} ({}): {}", change.contract, change.kind, change.change);
    // GitHub shows only a step's first ten, so each change comes before any of the uses.
    let changes = diff.comparison.breaking.iter().map(|Break { change, consumers }| {
        let uses = first_few(consumers.iter().map(ToString::to_string), MOST_USES).join("\n");
        let text = format!("{}. It is used at:\n{uses}", headline(change));
        mark(&change.at, text.clone()).unwrap_or_else(|| command("error", &[], &text))
    });
    let uses = diff.comparison.breaking.iter().flat_map(|Break { change, consumers }| {
        let text = format!("This relies on {}, at {}", headline(change), change.at);
        consumers.iter().filter_map(move |at| mark(at, text.clone()))
    });
    let alone = is_alone(diff).then(|| command("warning", &[], ALONE));
    changes.chain(uses).chain(alone).collect()
}

pub fn command(name: &str, properties: &[(&str, &str)], text: &str) -> String {
    let escape = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let properties = properties.iter().map(|(key, value)| {
        format!("{key}={}", escape(value).replace(':', "%3A").replace(',', "%2C"))
    });
    let head = format!("{name} {}", properties.collect::<Vec<_>>().join(","));
    format!("::{}::{}", head.trim_end(), escape(text))
}

pub fn markdown(diff: &Diff) -> String {
    let found = &diff.comparison;
    let mut text = match found.breaking.len() {
        0 if is_alone(diff) => format!("### kapell: nothing to compare\n\n{ALONE}\n"),
        0 => "### kapell: no breaking change\n\nNothing here breaks a use that was found in another service.\n".into(),
        1 => "### kapell: 1 breaking change\n\n".into(),
        count => format!("### kapell: {count} breaking changes\n\n"),
    };
    let breaks = found.breaking.iter().map(|Break { change, consumers }| {
        let uses = first_few(consumers.iter().map(|at| format!("used at {}", code(at))), MOST_USES);
        uses.iter().fold(row(change), |text, used| format!("{text}\n  - {used}"))
    });
    text.extend(first_few(breaks, 5 * MOST_ROWS).iter().map(|item| format!("- {item}\n")));
    let unread = found.unparsed.iter().map(|file| code(format!("{}/{}", file.repo, file.path)));
    let lists = [
        ("Gone or changed, with no use found", first_few(found.removed.iter().map(row), MOST_ROWS)),
        ("Added", first_few(found.added.iter().map(row), MOST_ROWS)),
        ("Not read in full", first_few(unread, MOST_ROWS)),
    ];
    for (title, rows) in lists.iter().filter(|(_, rows)| !rows.is_empty()) {
        text += &format!("\n**{title}**\n\n");
        text.extend(rows.iter().map(|row| format!("- {row}\n")));
    }
    // Whole lines only: a cut inside a code span would let its text act as markup.
    let mut room = LONGEST_COMMENT - 1000;
    let fits = |line: &&str| room.checked_sub(line.len()).map(|left| room = left).is_some();
    let kept: String = text.split_inclusive('\n').take_while(fits).collect();
    let cut = if kept.len() < text.len() { "The list is cut short. " } else { "" };
    let command = code(format!("kapell impact --diff {}", diff.revision));
    format!("{kept}\n{cut}To see all of this yourself, run {command}.")
}

fn is_alone(diff: &Diff) -> bool {
    diff.compared.len() + diff.skipped.len() == 1
}

fn row(Change { kind, contract, change, at }: &Change) -> String {
    format!(
        "{} ({kind}): {}, at {}",
        code(contract),
        markdown_with_code(&shorten(change, 200)),
        code(at)
    )
}

fn code(text: impl ToString) -> String {
    code_span(&shorten(&text.to_string(), 200))
}
