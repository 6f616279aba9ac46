//! What pull requests say: their title and body, the order to merge them in, and the ticket's comment.

use std::fmt::Write;

use kapell_jobs::ticket::one_line;
use kapell_jobs::triage::{Link, Order};
use kapell_runtime::journal::Manifest;
use kapell_runtime::trees::{Edits, Repo};
use serde::Deserialize;
use serde_json::Value;

use super::private::Private;
use crate::runs::{Conclusion, RunStatus};
use crate::{Env, Error};

/// GitHub takes 65,536 characters, and the order needs some of them.
const MOST_BODY_BYTES: usize = 60_000;

/// `pull_request` in a workflow's result.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Given {
    title: Option<String>,
    body: Option<String>,
    order: Option<Vec<String>>,
}

pub struct Text {
    pub title: String,
    pub body: String,
    pub is_verified: bool,
    /// The services that change, providers first.
    pub services: Vec<Repo>,
}

impl Text {
    pub fn of(
        env: &Env,
        manifest: &Manifest,
        run: &Conclusion,
        edits: &[Edits],
        private: &Private,
    ) -> Result<Self, Error> {
        let given = Given::deserialize(&run.result["pull_request"]).unwrap_or_default();
        let asked = manifest.inputs.as_object().into_iter().flat_map(|inputs| inputs.values());
        let asked = asked.filter_map(Value::as_str).filter_map(|text| text.trim().lines().next());
        let titles = given.title.as_deref().into_iter().chain(asked).map(one_line);
        let mut titles = titles.filter(|title| !title.is_empty());
        let title = titles.find(|title| matches!(private.is_quoted_in(title), Ok(false)));
        let mut body = private.without_quotes(given.body.unwrap_or_default().trim())?;
        if body.len() > MOST_BODY_BYTES {
            body.truncate(
                body[..body.floor_char_boundary(MOST_BODY_BYTES)].rfind('\n').unwrap_or(0),
            );
            body.push_str("\n\nThe rest does not fit here; `kapell show` has it.");
        }

        let repos = &manifest.layout.repos;
        let paths = edits.iter().flat_map(|it| it.files.iter().map(|file| it.dir.join(&file.path)));
        let owner = |path: std::path::PathBuf| {
            repos.iter().filter(|repo| path.starts_with(&repo.dir)).max_by_key(|repo| &repo.dir)
        };
        let mut services: Vec<Repo> = paths.filter_map(owner).cloned().collect();
        services.sort_by(|a, b| a.name.cmp(&b.name));
        services.dedup();
        let order = given.order.unwrap_or_else(|| by_contracts(env, manifest, &services));
        services
            .sort_by_key(|repo| order.iter().position(|it| *it == repo.name).unwrap_or(usize::MAX));
        let title = title.unwrap_or_else(|| one_line(&manifest.name));
        Ok(Self { title, body, is_verified: run.status == RunStatus::Done, services })
    }
}

fn by_contracts(env: &Env, manifest: &Manifest, services: &[Repo]) -> Vec<String> {
    let env = Env { dir: manifest.layout.root.clone(), ..env.clone() };
    let opened = (services.len() > 1).then(|| crate::knowledge::open(&env).ok()).flatten();
    let edges = opened.iter().flat_map(|opened| &opened.index.map().edges);
    let links: Vec<Link> = edges.map(|edge| Link::new(&edge.to, &edge.from)).collect();
    let names: Vec<&str> = services.iter().map(|repo| &*repo.name).collect();
    Order::new(&names, &[], &links).repos().cloned().collect()
}

/// A pull request as the others name it.
pub struct Entry {
    pub name: String,
    pub url: Option<String>,
    /// Its own services, where it changes several.
    pub services: Vec<String>,
}

/// The numbered list of pull requests. `this` is the one that it stands in.
pub fn order(entries: &[Entry], this: Option<usize>) -> String {
    let mut text = String::new();
    for (index, Entry { name, url, services }) in entries.iter().enumerate() {
        let link =
            if this == Some(index) { "this one" } else { url.as_deref().unwrap_or("to follow") };
        let _ = write!(text, "{}. `{name}`: {link}", index + 1);
        let services: Vec<_> =
            services.iter().map(|it| format!("`{}`", one_line(it).replace('`', "'"))).collect();
        if services.len() > 1 {
            let _ = write!(text, " (deploy {})", services.join(", then "));
        }
        text.push('\n');
    }
    text
}

pub fn opening(run: &str) -> String {
    format!("<!-- kapell:{run} -->")
}

/// `body` with this as the part that kapell keeps up. What people wrote around it stays.
pub fn with_section(body: &str, run: &str, section: &str) -> String {
    let (opening, closing) = (opening(run), format!("<!-- /kapell:{run} -->"));
    let marked = body
        .rsplit_once(&opening)
        .and_then(|(head, rest)| Some((head, rest.split_once(&closing)?)));
    match marked {
        // A body that was edited on the web comes back with CRLF.
        Some((_, (own, _))) if own.replace('\r', "").trim() == section.trim() => body.to_owned(),
        Some((head, (_, tail))) => format!("{head}{opening}\n{section}\n{closing}{tail}"),
        None => format!("{body}\n\n{opening}\n{section}\n{closing}").trim_start().to_owned(),
    }
}
