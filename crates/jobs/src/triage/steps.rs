//! The specialists' changes as one numbered list, providers first.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::citations::{Checker, Evidence, proven};
use super::desk::{Desk, report_of};
use super::order::{Link, Order};
use super::report::{Change, Report, Verdict};
use super::review::Files;
use super::tags::{Tag, TagKind};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// From 1.
    pub number: usize,
    pub repo: String,
    /// The specialist that proposed it.
    pub author: String,
    pub change: String,
    pub why: String,
    /// Relative to the repository. Each exists.
    pub files: Vec<String>,
    pub new_files: Vec<String>,
    pub evidence: Vec<Evidence>,
    /// Numbers of earlier steps.
    pub depends_on: Vec<usize>,
    pub tags: Vec<Tag>,
}

impl Step {
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.files.iter().chain(&self.new_files)
    }

    fn new(
        checker: &Checker,
        desks: &[Desk],
        author: &str,
        report: &Report,
        change: &Change,
    ) -> Self {
        let Files { repo, existing, new, problems } = Files::of(checker, author, change);
        let evidence = checker.evidence(author, &change.evidence);
        let mut tags: Vec<Tag> = problems.into_iter().map(|p| TagKind::Unresolved.tag(p)).collect();
        if !proven(&evidence) {
            tags.push(TagKind::Unresolved.tag("evidence required"));
        }
        if report.verdict == Verdict::PartiallyResponsible {
            tags.push(TagKind::Partial.tag(format!("{author} owns only part of the problem")));
        }
        match report_of(desks, &repo) {
            _ if repo == author => {}
            Some(own) if own.changes.is_empty() => tags.push(TagKind::Conflict.tag(format!(
                "{author} wants this, but the specialist for {repo} sees nothing to change"
            ))),
            Some(_) => {}
            None => tags.push(TagKind::Uncovered.tag(format!(
                "{author} proposes this, and no specialist for {repo} has checked it"
            ))),
        }
        Self {
            number: 0,
            repo,
            author: author.to_owned(),
            change: change.what.clone(),
            why: change.why.clone(),
            files: existing,
            new_files: new,
            evidence,
            depends_on: Vec::new(),
            tags,
        }
    }
}

/// Every proposed change, not yet in order.
pub fn proposed(checker: &Checker, desks: &[Desk]) -> Vec<Step> {
    let mut steps = Vec::new();
    for desk in desks {
        let Some(report) = &desk.report else { continue };
        let step = |change| Step::new(checker, desks, &desk.repo, report, change);
        steps.extend(report.changes.iter().map(step));
    }
    steps
}

/// Sorts and numbers the steps, and tags those that cannot all be followed.
pub fn arrange(steps: &mut [Step], stated: &[Link], mapped: &[Link]) -> Order {
    let mut repos: Vec<&str> = Vec::new();
    for step in steps.iter() {
        if !repos.contains(&&*step.repo) {
            repos.push(&step.repo);
        }
    }
    let order = Order::new(&repos, stated, mapped);
    let place = |step: &Step| order.repos().position(|repo| *repo == step.repo);
    steps.sort_by_key(|step| (place(step), step.author != step.repo));
    for index in 0..steps.len() {
        let (before, [step, ..]) = steps.split_at_mut(index) else { break };
        step.number = index + 1;
        let last_of = |repo: &str| before.iter().rfind(|s| s.repo == repo).map(|s| s.number);
        step.depends_on = match last_of(&step.repo) {
            Some(previous) => vec![previous],
            None => order.providers(&step.repo).filter_map(last_of).collect(),
        };
        step.depends_on.sort_unstable();
        for rival in before.iter_mut().filter(|s| s.repo == step.repo && s.author != step.author) {
            let Some(path) = step.paths().find(|path| rival.paths().any(|p| p == *path)) else {
                continue;
            };
            let tag = TagKind::Conflict.tag(format!(
                "{} and {} both change {path}, in steps {} and {}",
                rival.author, step.author, rival.number, step.number
            ));
            rival.tags.push(tag.clone());
            step.tags.push(tag);
        }
    }
    for link in order.cycles.iter().filter(|link| stated.contains(link)) {
        if let Some(step) = steps.iter_mut().find(|step| step.repo == link.consumer) {
            step.tags.push(TagKind::Conflict.tag(format!(
                "{} and {} must each be deployed before the other; make one of them accept both forms first",
                link.provider, link.consumer
            )));
        }
    }
    order
}
