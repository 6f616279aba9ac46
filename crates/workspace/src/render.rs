//! The first text of a repository's context, notes and specialist files.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kapell_base::text::shorten;
use kapell_index::Index;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use crate::{Profile, Repo, frontmatter, registry};

const NOTHING: &str = "None identified.";
const MAX_LISTED: usize = 5;
const MAX_DESCRIBED_ENDPOINTS: usize = 10;

pub(crate) fn context(index: &Index, repo: &Repo, profile: &Profile) -> String {
    let mut profile = profile.clone();
    let lists = Profile::LISTS.into_iter().zip(profile.lists().map(|list| json!(list)));
    let head = [("name", json!(repo.name)), ("path", json!(registry::path_of(repo)))];
    let folders = index.source_files(&repo.name).filter_map(|path| Some(path.rsplit_once('/')?.0));
    fill(
        include_str!("templates/context.md"),
        &[
            ("FIELDS", &fields(head.into_iter().chain(lists))),
            ("NAME", &repo.name),
            ("PURPOSE", purpose(index, repo).as_deref().unwrap_or(NOTHING)),
            ("MODULES", &commonest(folders, "source file")),
        ],
    )
}

pub(crate) fn notes(index: &Index, repo: &Repo) -> String {
    let head = [
        ("name", json!(format!("{}-domain-knowledge", repo.name))),
        ("description", json!(format!("What to know before changing {}.", repo.name))),
    ];
    let mapped = index.map().repo(&repo.name);
    let contracts = mapped.iter().flat_map(|mapped| mapped.provides.iter().chain(&mapped.uses));
    let files =
        contracts.filter(|contract| !contract.kind.is_shared()).map(|contract| &*contract.path);
    fill(
        include_str!("templates/notes.md"),
        &[("FIELDS", &fields(head)), ("FILES", &commonest(files, "contract"))],
    )
}

pub(crate) fn specialist(repo: &Repo, profile: &Profile) -> String {
    let title = |word: &str| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    let words = repo.name.split(['-', '_']).chain(["Specialist"]);
    let display_name = words.map(title).collect::<Vec<_>>().join(" ");
    let csv = |items: &[String]| if items.is_empty() { "none".into() } else { items.join(", ") };
    let endpoints = &profile.endpoints[..profile.endpoints.len().min(MAX_DESCRIBED_ENDPOINTS)];
    let description = format!(
        "{display_name}. Ask it about architecture, the impact of a change, where code is, and \
         incidents in {}. Owns: {}. Endpoints: {}.",
        repo.name,
        csv(&profile.owns),
        csv(endpoints),
    );
    let head =
        [("name", json!(format!("repo-{}", repo.name))), ("description", json!(description))];
    fill(
        include_str!("templates/specialist.md"),
        &[
            ("FIELDS", &fields(head)),
            ("DISPLAY_NAME", &display_name),
            ("NAME", &repo.name),
            ("PATH", &registry::path_of(repo)),
        ],
    )
}

/// In one pass, so that a value is never read as a template.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut parts = template.split("{{");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for (name, rest) in parts.filter_map(|part| part.split_once("}}")) {
        text.extend(values.iter().find(|(known, _)| *known == name).map(|(_, value)| *value));
        text += rest;
    }
    text
}

fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> String {
    let lines = fields.into_iter().flat_map(|(key, value)| frontmatter::field(key, &value, false));
    lines.collect::<Vec<_>>().join("\n")
}

/// A Markdown list of the paths that occur most, each with its count of `unit`.
fn commonest<'a>(paths: impl Iterator<Item = &'a str>, unit: &str) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for path in paths {
        *counts.entry(path).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let line = |(path, count): &(&str, usize)| {
        format!("- `{path}`: {}", kapell_base::text::count(*count, unit))
    };
    let lines: Vec<_> = counts.iter().take(MAX_LISTED).map(line).collect();
    if lines.is_empty() { NOTHING.into() } else { lines.join("\n") }
}

/// The README's first paragraph that is more than badges.
fn purpose(index: &Index, repo: &Repo) -> Option<String> {
    let readme = index.files(&repo.name).find(|path| path.eq_ignore_ascii_case("readme.md"))?;
    let readme = kapell_base::text::read_lossy(&repo.dir.join(readme)).ok()?;
    let (mut paragraph, mut in_image) = (None::<String>, false);
    for event in Parser::new(&readme) {
        match (event, &mut paragraph) {
            (Event::Start(Tag::Paragraph), _) => paragraph = Some(String::new()),
            (Event::Start(Tag::Image { .. }), _) => in_image = true,
            (Event::End(TagEnd::Image), _) => in_image = false,
            (Event::Text(text) | Event::Code(text), Some(so_far)) if !in_image => {
                so_far.push_str(&text)
            }
            (Event::SoftBreak | Event::HardBreak, Some(so_far)) => so_far.push(' '),
            (Event::End(TagEnd::Paragraph), Some(text)) if text.split_whitespace().count() > 3 => {
                return Some(shorten(text.trim(), 400));
            }
            (Event::End(TagEnd::Paragraph), _) => paragraph = None,
            _ => {}
        }
    }
    None
}
