//! The part of a plan that triage and deliberation share: what to change, and what could go wrong.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::atlas::{Atlas, Consumer};
use super::citations::{Checker, Evidence, holds_false, proven};
use super::desk::{Desk, Read, report_of};
use super::mail::Exchange;
use super::order::{Link, Order};
use super::report::{ContractChange, Report, Rollout, Severity, Verdict, YesNo};
use super::steps::{self, Step};
use super::tags::{Risk, TagKind};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    pub specialists: Vec<Specialist>,
    pub steps: Vec<Step>,
    /// Of the repositories that have steps.
    pub order: Order,
    pub contract_changes: Vec<Changed>,
    /// The worst first.
    pub risks: Vec<Risk>,
    /// In the order to undo them: the reverse of the deployment.
    pub rollback: Vec<Rollback>,
    pub validation: Vec<Check>,
    /// Each kind of tag that occurs anywhere in the plan.
    pub tags: Vec<TagKind>,
    /// Every request to read another repository.
    pub reads: Vec<Read>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Specialist {
    pub repo: String,
    /// None when it gave no report.
    pub verdict: Option<Verdict>,
    pub confidence: u8,
    /// Its reason for the verdict, or why there is none.
    pub summary: String,
    pub baseline: String,
    pub evidence: Vec<Evidence>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Changed {
    pub repo: String,
    pub contract: String,
    pub change: String,
    pub breaking: bool,
    pub consumers: Vec<Consumer>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Rollback {
    pub repo: String,
    #[serde(flatten)]
    pub rollout: Rollout,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub repo: String,
    pub check: String,
}

impl Work {
    /// Add any further risks and tags, then call [`Work::finish`].
    pub fn assemble(checker: &Checker, atlas: &Atlas, desks: &[Desk], mail: &[Exchange]) -> Self {
        let mut work = Self { steps: steps::proposed(checker, desks), ..Self::default() };
        let mut stated = Vec::new();
        for desk in desks {
            work.reads.extend_from_slice(&desk.reads);
            let Some(report) = &desk.report else { continue };
            stated.extend(report.after.iter().map(|provider| Link::new(provider, &desk.repo)));
            for contract in &report.contracts {
                work.add_contract(checker, atlas, &desk.repo, contract);
            }
        }
        // A contract that is changing is better evidence of order than the map, and worse than
        // a specialist's word: a consumer must sometimes learn the new form first.
        let changing = work.contract_changes.iter().flat_map(|changed| {
            let users = changed.consumers.iter().filter(|consumer| consumer.certain);
            users.map(|consumer| Link::new(&changed.repo, &consumer.repo))
        });
        let mapped: Vec<Link> = changing.chain(atlas.links()).collect();
        work.order = steps::arrange(&mut work.steps, &stated, &mapped);
        for desk in desks {
            match &desk.report {
                Some(report) => work.add_report(checker, desks, desk, report),
                None => work.add_missing(desk, &mapped),
            }
        }
        work.add_uncovered(desks, mail);
        mail.iter().for_each(|exchange| work.add_open_question(exchange));
        for repo in work.order.repos().rev() {
            let step = work.steps.iter().find(|step| step.repo == *repo);
            let rollout = step.and_then(|step| report_of(desks, &step.author)?.rollout.clone());
            work.rollback.extend(rollout.map(|rollout| Rollback { repo: repo.clone(), rollout }));
        }
        work
    }

    /// The specialist that is surest of its own part in the matter.
    pub fn most_responsible(&self) -> Option<&str> {
        let reported = self.specialists.iter().filter_map(|one| Some((one.verdict?, one)));
        let first = reported.min_by_key(|(verdict, one)| (*verdict, Reverse(one.confidence)));
        first.map(|(_, one)| &*one.repo)
    }

    /// `beside` is whatever else the report shows of what specialists said.
    pub fn finish(&mut self, beside: &impl Serialize) {
        self.risks.sort_by_key(|risk| risk.severity);
        let on_steps = self.steps.iter().flat_map(|step| &step.tags).map(|tag| tag.kind);
        self.tags = self.risks.iter().filter_map(|risk| risk.tag).chain(on_steps).collect();
        let has_false = holds_false(&(&*self, beside));
        self.tags.extend(has_false.then_some(TagKind::Unresolved));
        self.tags.sort();
        self.tags.dedup();
    }

    fn add_contract(
        &mut self,
        checker: &Checker,
        atlas: &Atlas,
        repo: &str,
        given: &ContractChange,
    ) {
        let ContractChange { contract, change, breaking, tested, mut consumers } = given.clone();
        if !tested {
            let text = format!("No test covers the change to {contract}.");
            self.risks.push(Risk::new(Severity::High, repo, text));
        }
        consumers.retain(|consumer| checker.repos.contains(consumer));
        let consumers = atlas.consumers(repo, &contract, &consumers);
        let repo = repo.to_owned();
        self.contract_changes.push(Changed { repo, contract, change, breaking, consumers });
    }

    fn add_report(&mut self, checker: &Checker, desks: &[Desk], desk: &Desk, report: &Report) {
        let repo = &desk.repo;
        let evidence = checker.evidence(repo, &report.evidence);
        let mut unresolved = |severity, text: String| {
            self.risks.push(TagKind::Unresolved.risk(severity, repo, text));
        };
        if !proven(&evidence) {
            unresolved(
                Severity::Medium,
                "Evidence required: no true citation backs its verdict.".into(),
            );
        }
        if let Some(error) = &desk.error {
            unresolved(
                Severity::Medium,
                format!("Its last turn failed, so its earlier report stands: {error}"),
            );
        }
        for suspect in report.suspects.iter().filter(|suspect| checker.repos.contains(suspect)) {
            if desks.iter().all(|desk| desk.repo != *suspect) {
                let text = format!("{repo} believes it must change, and it had no specialist.");
                self.risks.push(TagKind::Uncovered.risk(Severity::High, suspect, text));
            }
        }
        let rolling = report.rollout.as_ref().map_or(YesNo::Unknown, |plan| plan.rolling_safe);
        let danger = match rolling {
            YesNo::Yes => None,
            YesNo::No => Some((Severity::High, "Old and new versions cannot run side by side.")),
            YesNo::Unknown => Some((Severity::Medium, "A rolling deploy is not known to be safe.")),
        };
        let danger = danger.filter(|_| !report.changes.is_empty());
        self.risks.extend(danger.map(|(severity, text)| Risk::new(severity, repo, text)));
        self.risks
            .extend(report.risks.iter().map(|risk| Risk::new(risk.severity, repo, &risk.text)));
        let check = |check: &String| Check { repo: repo.clone(), check: check.clone() };
        self.validation.extend(report.validation.iter().map(check));
        self.specialists.push(Specialist {
            repo: repo.clone(),
            verdict: Some(report.verdict),
            confidence: report.confidence,
            summary: report.summary.clone(),
            baseline: report.baseline.clone(),
            evidence,
        });
    }

    fn add_missing(&mut self, desk: &Desk, links: &[Link]) {
        let repo = &desk.repo;
        for step in &mut self.steps {
            let either_way = [Link::new(repo, &step.repo), Link::new(&step.repo, repo)];
            if either_way.iter().any(|link| links.contains(link)) {
                let text =
                    format!("{repo} shares a contract with {} and gave no report", step.repo);
                step.tags.push(TagKind::Incomplete.tag(text));
            }
        }
        let text = "Its specialist gave no report, so its part is unknown.";
        self.risks.push(TagKind::Incomplete.risk(Severity::High, repo, text));
        self.specialists.push(Specialist {
            repo: repo.clone(),
            verdict: None,
            confidence: 0,
            summary: desk.error.clone().unwrap_or_else(|| "Its answer held no report.".to_owned()),
            baseline: String::new(),
            evidence: Vec::new(),
        });
    }

    /// Being on the team does not cover a breaking change that a specialist never heard of.
    fn add_uncovered(&mut self, desks: &[Desk], mail: &[Exchange]) {
        for Changed { repo: provider, contract, breaking, consumers, .. } in &self.contract_changes
        {
            for Consumer { repo, at, certain } in consumers {
                let spoke = mail.iter().filter(|exchange| exchange.answer.is_some()).any(|sent| {
                    [(&sent.from, &sent.to), (&sent.to, &sent.from)].contains(&(provider, repo))
                });
                let gap = match report_of(desks, repo) {
                    _ if !breaking && !certain => continue,
                    Some(report) if !breaking || spoke || !report.changes.is_empty() => continue,
                    Some(_) => "Its specialist was not asked about that.",
                    None => "No specialist covered it.",
                };
                let severity = match (breaking, certain) {
                    (true, true) => Severity::High,
                    _ => Severity::Medium,
                };
                let uses = if *certain { "It uses" } else { "It may use" };
                let place = at.as_ref().map(|at| format!(" at {}:{}", at.path, at.line));
                let place = place.unwrap_or_default();
                let text = format!("{uses} {contract}{place}, which {provider} changes. {gap}");
                self.risks.push(TagKind::Uncovered.risk(severity, repo, text));
            }
        }
    }

    fn add_open_question(&mut self, exchange: &Exchange) {
        let Exchange { from, to, question, open: Some(why), .. } = exchange else { return };
        let check = format!("check in {to} by hand ({why}): {question}");
        match self.steps.iter_mut().find(|step| step.author == *from) {
            Some(step) => {
                step.tags.push(TagKind::Unresolved.tag(format!("before this step, {check}")))
            }
            None => {
                let text = format!("Its question is open, so {check}");
                self.risks.push(TagKind::Unresolved.risk(Severity::Medium, from, text));
            }
        }
    }
}
