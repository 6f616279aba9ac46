//! The tools that answer from the index and the registry. The first five keep repo-orchestrator's names.

use kapell_ops::{Error, contracts, knowledge};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::tool::{Call, Effect, Tool, only};

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "list_repos",
            Effect::Reads,
            "List the workspace's repositories, each with its specialist, languages and topics.",
            list_repos,
        ),
        Tool::new(
            "get_repo_context",
            Effect::Reads,
            "Get a repository's registry entry: its path, topics, endpoints, events and dependencies.",
            |call, Named { name }| knowledge::entry(call.env, &name),
        ),
        Tool::new(
            "update_repo_context",
            Effect::Changes,
            "Replace fields of a repository's entry and context file. Other fields stay as they are.",
            |call, Patch { name, patch }| knowledge::patch_entry(call.env, &name, &patch),
        ),
        Tool::new(
            "register_agent",
            Effect::Changes,
            "Add a registry entry, or replace the one of that name whole. A repository that is on \
             disk also gets its context file and specialist.",
            |call, Registration { entry }| knowledge::register_entry(call.env, &entry),
        ),
        Tool::new(
            "find_owning_repos",
            Effect::Reads,
            "Rank the repositories by keywords, best first. route gives the same ranking with its reasons.",
            find_owning_repos,
        ),
        Tool::new(
            "route",
            Effect::Reads,
            "Rank the repositories that may own a ticket, with the reasons and the lines to open.",
            |call, Ticket { text }| Ok(json!(knowledge::route(call.env, &text)?)),
        ),
        Tool::new(
            "map",
            Effect::Reads,
            "Show which service depends on which, and through what. An edge goes from consumer to provider.",
            map,
        ),
        Tool::new(
            "impact",
            Effect::Reads,
            "Show who uses a contract or a file, or what the working files break since a git revision.",
            impact,
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

fn list_repos(call: &Call, _: Nothing) -> Result<Value, Error> {
    let entries = knowledge::entries(call.env)?;
    Ok(entries
        .iter()
        .map(|entry| only(entry, &["name", "agentType", "languages", "owns"]))
        .collect())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Named {
    /// As list_repos gives it.
    name: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Patch {
    name: String,
    /// Fields as get_repo_context gives them, such as {"owns": ["refunds"]}. null clears one.
    patch: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Registration {
    /// Fields as get_repo_context gives them. Only name is required.
    entry: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Keywords {
    keywords: Vec<String>,
}

fn find_owning_repos(call: &Call, Keywords { keywords }: Keywords) -> Result<Value, Error> {
    if keywords.iter().all(|keyword| keyword.trim().is_empty()) {
        return Ok(json!([]));
    }
    let candidates = knowledge::route(call.env, &keywords.join(" "))?.candidates;
    Ok(candidates.iter().map(|found| json!({ "name": found.repo, "score": found.score })).collect())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ticket {
    /// The ticket, with any stack trace or log.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Mapping {
    /// Only the edges of this repository, each with its file:line evidence.
    repo: Option<String>,
    /// Also every contract that each repository provides, uses and shares. This can be very long.
    #[serde(default)]
    full: bool,
}

/// A large system's whole map would fill the client's context, so by default this is its outline.
fn map(call: &Call, Mapping { repo, full }: Mapping) -> Result<Value, Error> {
    let map = json!(contracts::map(call.env, repo.as_deref())?);
    if full {
        return Ok(with_scope(call, map));
    }
    let each = |list: &str, fields: &[&str]| -> Value {
        map[list].as_array().into_iter().flatten().map(|item| only(item, fields)).collect()
    };
    let mut outline = only(&map, if repo.is_some() { &["edges", "unmatched"] } else { &[] });
    outline["repos"] = each("repos", &["name", "languages", "frameworks"]);
    if repo.is_none() {
        outline["edges"] = each("edges", &["from", "to", "kind", "contract"]);
    }
    Ok(with_scope(call, outline))
}

/// A session is often opened in one clone, where "nobody uses it" would mislead.
fn with_scope(call: &Call, mut answer: Value) -> Value {
    if let Some(warning) = knowledge::neighbours_left_out(call.env) {
        answer["warnings"] = json!([warning]);
    }
    answer
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Impact {
    /// A contract, such as "POST /orders", "Cart/AddItem", "order.paid" or "claim sub"; or a file.
    subject: Option<String>,
    /// Instead of subject: a git revision to compare the working files with, such as HEAD.
    diff: Option<String>,
}

fn impact(call: &Call, asked: Impact) -> Result<Value, Error> {
    let answer = match (asked.subject, asked.diff) {
        (Some(subject), None) => json!(contracts::impact(call.env, &subject)?),
        (None, Some(revision)) => json!(contracts::impact_diff(call.env, &revision)?),
        _ => return Err(Error::usage("give either subject or diff")),
    };
    Ok(with_scope(call, answer))
}
