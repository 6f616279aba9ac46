//! `graph`: a summary of each repository, written by a model and checked against the files.
//!
//! The run only returns the summaries. No run writes `.repo-orchestrator`.

use std::collections::BTreeSet;
use std::sync::Arc;

use kapell_index::Index;
use kapell_runtime::library::{CallError, Context, Library, Review};
use kapell_workspace::Findings;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Known;
use crate::known::Lazy;

const MOST_CONTRACTS: usize = 40;

#[derive(Deserialize, JsonSchema)]
struct Wanted {
    repos: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Briefs {
    repos: Vec<Brief>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Brief {
    repo: String,
    fingerprint: String,
    stack: Vec<String>,
    provides: Vec<String>,
    more: usize,
    depends_on: Vec<String>,
    used_by: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Answered {
    briefs: Vec<Brief>,
    /// The step's result for each brief.
    answers: Vec<Value>,
}

/// The result of the workflow.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Surveys {
    pub surveys: Vec<Survey>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Survey {
    pub repo: String,
    /// Of the code as it was when the run began.
    pub fingerprint: String,
    pub findings: Option<Findings>,
    /// Why there are no findings.
    pub error: Option<String>,
}

pub(crate) fn register(library: &mut Library, known: &Arc<Lazy>) {
    let [for_briefs, for_review, for_collect] = [(); 3].map(|()| known.clone());
    library.add_function("graph.briefs", move |context, Wanted { repos }| {
        briefs(for_briefs.get(context)?, &repos)
    });
    library.add_type("graph.Findings", move |context, findings: &Findings| {
        let (index, repo) = (&for_review.get(context)?.index, context.repo().unwrap_or_default());
        let doubts = drop_false(context, index, repo, &mut findings.clone())?;
        let errors = findings.purpose.trim().is_empty().then(|| "`purpose` is blank.".to_owned());
        Ok(Review { errors: errors.into_iter().collect(), doubts })
    });
    library.add_function("graph.collect", move |context, answered| {
        collect(context, &for_collect.get(context)?.index, answered)
    });
}

fn briefs(Known { workspace, index }: &Known, repos: &[String]) -> Result<Briefs, CallError> {
    let dependencies = index.map().dependencies();
    let brief = |name: &String| {
        let name = &*workspace.service(name).map_err(CallError::new)?.name;
        let mapped = index.map().repo(name).cloned().unwrap_or_default();
        let provides = mapped.provides.iter().filter(|contract| !contract.kind.is_shared());
        let mut provides: Vec<String> =
            provides.map(|c| format!("{} {} at {}:{}", c.kind, c.name, c.path, c.line)).collect();
        let more = provides.len().saturating_sub(MOST_CONTRACTS);
        provides.truncate(MOST_CONTRACTS);
        let callers = dependencies.iter().filter(|(_, callees)| callees.contains(name));
        Ok(Brief {
            repo: name.to_owned(),
            fingerprint: index.fingerprint(name),
            stack: [mapped.languages, mapped.frameworks].concat(),
            provides,
            more,
            depends_on: dependencies
                .get(name)
                .into_iter()
                .flatten()
                .map(|&repo| repo.into())
                .collect(),
            used_by: callers.map(|(&repo, _)| repo.into()).collect(),
        })
    };
    Ok(Briefs { repos: repos.iter().map(brief).collect::<Result<_, CallError>>()? })
}

fn collect(context: &dyn Context, index: &Index, answered: Answered) -> Result<Surveys, CallError> {
    let mut surveys = Vec::new();
    for (Brief { repo, fingerprint, .. }, answer) in
        answered.briefs.into_iter().zip(answered.answers)
    {
        let mut findings = Findings::deserialize(&answer).ok().filter(|_| answer["ok"] == true);
        if let Some(findings) = &mut findings {
            drop_false(context, index, &repo, findings)?;
        }
        let error =
            findings.is_none().then(|| answer["error"].as_str().unwrap_or("no answer").into());
        surveys.push(Survey { repo, fingerprint, findings, error });
    }
    Ok(Surveys { surveys })
}

/// Removes the modules and handlers that are not in the repository, and says which they were.
/// Only files that the index knows are opened, so no path leads to a secret or out of the tree.
fn drop_false(
    context: &dyn Context,
    index: &Index,
    repo: &str,
    findings: &mut Findings,
) -> Result<Vec<String>, CallError> {
    let tree = context.tree(Some(repo))?;
    let files: BTreeSet<&str> = index.files(repo).collect();
    let mut doubts = Vec::new();
    findings.key_modules.retain(|module| {
        let path = module.path.trim_start_matches("./").trim_end_matches('/');
        let folder = format!("{path}/");
        let exists = files.contains(path) || files.iter().any(|file| file.starts_with(&folder));
        doubts.extend((!exists).then(|| format!("The key module {} does not exist.", module.path)));
        exists
    });
    findings.entry_points.retain(|entry| {
        let (path, line) =
            entry.handler.trim_start_matches("./").rsplit_once(':').unwrap_or_default();
        let text = files.contains(path).then(|| crate::files::small_text(&tree.join(path)));
        let lines = text.flatten().map_or(0, |text| text.lines().count());
        let exists = line.parse().is_ok_and(|line: usize| (1..=lines).contains(&line));
        doubts.extend(
            (!exists).then(|| format!("The handler {} is not a `file:line` here.", entry.handler)),
        );
        exists
    });
    Ok(doubts)
}
