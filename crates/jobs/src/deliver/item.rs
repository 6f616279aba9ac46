//! What is to be delivered: its name, and where its documents go.

use std::path::{Component, Path};

use jiff::Timestamp;
use kapell_runtime::library::{CallError, Context};
use kapell_runtime::trees::Layout;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Refusal;
use crate::files::small_text;
use crate::suites::{folder_of, snapshot};
use crate::ticket::{Binding, Ticket, one_line};

const MOST_SLUG_BYTES: usize = 48;

#[derive(Deserialize, JsonSchema)]
pub struct Item {
    text: String,
    key: Option<String>,
    ticket: Option<Ticket>,
    repos: Vec<String>,
    /// What the command worked out before the run, from the checkout itself.
    work: Option<Work>,
}

#[derive(Debug, Default)]
pub struct Wanted {
    pub text: String,
    pub key: Option<String>,
    pub ticket: Option<Ticket>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    pub title: String,
    /// The backlog key, or the title as a name.
    pub slug: String,
    pub commit: String,
    /// From the workspace's root.
    pub spec: String,
    pub plan: String,
    pub ticket: Option<Binding>,
}

pub fn open(context: &dyn Context, item: Item) -> Result<Work, CallError> {
    let Item { text, key, ticket, repos, work } = item;
    match work {
        Some(work) => Ok(work),
        None if text.trim().is_empty() && ticket.is_none() => {
            Err(CallError::new("the item is blank; say what is wanted"))
        }
        None => {
            let wanted = Wanted { text, key, ticket };
            work_on(&snapshot(context)?, &wanted, &repos, context.started())
                .map_err(Refusal::failure)
        }
    }
}

pub fn work_on(
    layout: &Layout,
    item: &Wanted,
    repos: &[String],
    now: Timestamp,
) -> Result<Work, Refusal> {
    let own_title = title_of(&item.text, item.key.as_deref());
    let title = match &item.ticket {
        Some(ticket) if own_title.is_empty() => ticket.title.clone(),
        _ => own_title,
    };
    let topic = slug(&format!("{} {title}", item.key.as_deref().unwrap_or_default()));
    // With one git repository to work on, the documents belong in it, so that they are in its pull request.
    let only = layout.repos.iter().find(|repo| repos == [repo.name.clone()]);
    let only = only.filter(|repo| repo.git_root.as_ref() == Some(&repo.dir));
    let (home, way) = match only {
        Some(repo) => (&repo.dir, folder_of(layout, repo)),
        None => (&layout.root, String::new()),
    };
    let [specs, plans] = folders(home)?;
    let day = now.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F").to_string();
    let paths = |number: usize| {
        let stem = if number == 1 { topic.clone() } else { format!("{topic}-{number}") };
        [format!("{specs}/{day}-{stem}-design.md"), format!("{plans}/{day}-{stem}.md")]
    };
    let is_free = |paths: &[String; 2]| paths.iter().all(|path| !home.join(path).exists());
    let [spec, plan] = (1..)
        .map(paths)
        .find(is_free)
        .unwrap_or_default()
        .map(|path| Path::new(&way).join(path).display().to_string());
    let commit = kapell_base::git::head(home).unwrap_or_else(|| "0000000".into());
    let ticket = item.ticket.as_ref().map(|ticket| ticket.binding.clone());
    Ok(Work { title, slug: item.key.clone().unwrap_or(topic), commit, spec, plan, ticket })
}

/// The first line with words in it, less its Markdown and its key.
fn title_of(text: &str, key: Option<&str>) -> String {
    let split = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
    let (matter, body) = split.unwrap_or(("", text));
    let declared = matter.lines().filter_map(|line| line.strip_prefix("title:"));
    let bare = |line: &str| {
        let line = key.map_or(line.to_owned(), |key| line.replacen(key, "", 1));
        let line = line.replace("**", "").replace("[x]", "").replace("`[]`", "").replace("``", "");
        let is_markup = |it: char| it.is_whitespace() || "#-*+>|[]:'\"—–".contains(it);
        let cell = line.trim_start_matches(is_markup);
        one_line(cell.split(" | ").next().unwrap_or_default().trim_end_matches(['|', '"', '\'']))
    };
    declared.chain(body.lines()).map(bare).find(|title| !title.is_empty()).unwrap_or_default()
}

/// The first words of `text`, fit for the name of a file or a branch.
pub fn slug(text: &str) -> String {
    let text = kapell_base::text::without_accents(text);
    let mut slug = String::new();
    for word in text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty()) {
        if slug.len() + word.len() >= MOST_SLUG_BYTES {
            break;
        }
        slug = format!("{slug}-{}", word.to_lowercase());
    }
    slug.strip_prefix('-').unwrap_or("change").to_owned()
}

/// The folders of specs and of plans: those that the project names, or those that it has.
fn folders(home: &Path) -> Result<[String; 2], Refusal> {
    let notes = ["CLAUDE.md", "AGENTS.md"].map(|name| small_text(&home.join(name)));
    let documents = |top: &&str| {
        let folders = ["specs", "plans"].map(|kind| home.join(top).join(kind).read_dir());
        folders.into_iter().flatten().flatten().count()
    };
    // The last wins a tie. Claude Code does not let an agent write under `.claude`.
    let top = ["docs/superpowers", "docs"].into_iter().max_by_key(documents).unwrap_or("docs");
    let folder = |kind: &str| {
        let mut lines = notes.iter().flatten().flat_map(|text| text.lines());
        let Some(named) = lines.find_map(|line| line.trim().strip_prefix(&format!("- {kind}:")))
        else {
            return Ok(format!("{top}/{}", kind.to_lowercase()));
        };
        let named = named.split('`').nth(1).unwrap_or(named).trim();
        let path = named.trim_start_matches("./").trim_end_matches('/');
        let is_plain = |part| matches!(part, Component::Normal(name) if name != ".git");
        if path.is_empty()
            || path.contains(['*', '\\'])
            || !Path::new(path).components().all(is_plain)
        {
            return Err(Refusal::new(
                "ORCH_DOC_LOCATION_INVALID",
                format!(
                    "`- {kind}: {named}` in CLAUDE.md or AGENTS.md is no folder of the project"
                ),
                "give a relative path, such as `docs/specs`",
            ));
        }
        Ok(path.to_owned())
    };
    Ok([folder("Specs")?, folder("Plans")?])
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_title_loses_its_markup_and_its_key() {
        for text in [
            "### [ ] `[PROJ-42]` Export as CSV\nMore.",
            "- [ ] **PROJ-42**: Export as CSV",
            "| PROJ-42 | Export as CSV | open |",
            "---\nid: PROJ-42\ntitle: \"Export as CSV\"\n---\n## Description",
            "\n# Export as CSV\r\n",
        ] {
            assert_eq!(super::title_of(text, Some("PROJ-42")), "Export as CSV", "{text}");
        }
        assert_eq!(super::slug("../Crème brûlée -- x"), "creme-brulee-x");
        assert_eq!(super::slug("導出"), "change");
    }
}
