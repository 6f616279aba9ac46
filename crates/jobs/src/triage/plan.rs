//! The result of a triage.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::atlas::Atlas;
use super::citations::{Checker, proven};
use super::confidence::{Confidence, Vote};
use super::desk::Turn;
use super::mail::{Exchange, Mail, Round};
use super::report::{Message, Severity};
use super::tags::TagKind;
use super::team::Route;
use super::work::Work;

/// Raised when a reader of stored plans would misread an older one.
pub const VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub version: u32,
    /// The id of the run that made it.
    pub run: String,
    pub generated: String,
    pub route: Route,
    /// None when no specialist reported, and only the index has spoken.
    pub confidence: Option<Confidence>,
    #[serde(flatten)]
    pub work: Work,
    pub questions: Vec<Exchange>,
}

impl Plan {
    pub fn assemble(
        checker: &Checker,
        atlas: &Atlas,
        route: Route,
        reports: &[Turn<Message>],
        rounds: &[Round],
    ) -> Self {
        let mut mail = Mail::replay(checker, reports, rounds);
        mail.close();
        let mut work = Work::assemble(checker, atlas, &mail.desks, &mail.exchanges);
        for owner in route.cut.iter().filter(|_| !reports.is_empty()) {
            let text = format!(
                "It matches the ticket ({}% likely), but the team was full.",
                owner.likelihood
            );
            work.risks.push(TagKind::Uncovered.risk(Severity::Low, &owner.repo, text));
        }
        work.finish(&mail.exchanges);
        let votes = work.specialists.iter().filter_map(|specialist| {
            let (confidence, proven) = (specialist.confidence, proven(&specialist.evidence));
            Some(Vote { verdict: specialist.verdict?, confidence, proven })
        });
        let votes: Vec<Vote> = votes.collect();
        Self {
            version: VERSION,
            run: checker.context.run_id().to_owned(),
            generated: checker.context.started().strftime("%FT%TZ").to_string(),
            route,
            confidence: (!votes.is_empty()).then(|| Confidence::new(&votes, &work.tags)),
            work,
            questions: mail.exchanges,
        }
    }
}

#[cfg(test)]
mod tests {
    use kapell_index::contracts::{Edge, Evidence, Kind, Map, Side};
    use serde_json::{Value, json};

    use super::super::confidence::Level;
    use super::super::team::Owner;
    use super::super::testing::{Trees, failed, fixing, proof, report, turn, turns};
    use super::*;

    /// `web` and `app` call `GET /users` in `api`.
    fn map() -> Map {
        let at = |side, repo: &str| Evidence {
            side,
            repo: repo.into(),
            path: "main.js".into(),
            line: 1,
        };
        let edge = |from: &str| Edge {
            from: from.into(),
            to: "api".into(),
            kind: Kind::Http,
            contract: "GET /users".into(),
            evidence: vec![at(Side::Consumer, from), at(Side::Provider, "api")],
        };
        Map { edges: vec![edge("web"), edge("app")], ..Map::default() }
    }

    fn plan_for(route: Route, reports: &[(&str, Value)]) -> Plan {
        let trees = Trees::of(&["api", "web", "app", "jobs"]);
        let reports = reports.iter().map(|(repo, report)| match report {
            Value::Null => failed(repo),
            report => turn(repo, json!({"report": report})),
        });
        let profile =
            serde_json::from_value(json!({"authContracts": {"requires": ["sub (user id)"]}}));
        let (map, profiles) = (map(), vec![("jobs".to_owned(), profile.unwrap())]);
        let reports: Vec<_> = reports.collect();
        Plan::assemble(&trees.checker(), &Atlas::new(&map, profiles), route, &reports, &[])
    }

    fn plan(reports: &[(&str, Value)]) -> Plan {
        plan_for(Route::default(), reports)
    }

    fn breaks(contract: &str) -> Value {
        fixing(
            json!({"contracts": [{"contract": contract, "change": "", "breaking": true, "tested": true}]}),
        )
    }

    fn risks(plan: &Plan) -> Vec<String> {
        let risks = plan.work.risks.iter();
        risks.map(|risk| format!("{:?} {}: {}", risk.severity, risk.repo, risk.text)).collect()
    }

    #[test]
    fn providers_go_first_and_are_rolled_back_last() {
        let plan = plan(&[("web", fixing(json!({}))), ("api", fixing(json!({})))]);
        let steps: Vec<_> =
            plan.work.steps.iter().map(|s| (s.number, &*s.repo, &*s.depends_on)).collect();
        assert_eq!(steps, [(1, "api", &[][..]), (2, "web", &[1])]);
        let undone: Vec<_> = plan.work.rollback.iter().map(|undo| &undo.repo).collect();
        assert_eq!(undone, ["web", "api"]);
        assert_eq!(plan.work.tags, []);
        assert_eq!(plan.confidence.map(|sure| (sure.percent, sure.level)), Some((95, Level::High)));
    }

    #[test]
    fn consumers_that_nobody_covered_are_risks() {
        let plan = plan(&[("api", breaks("GET /users")), ("web", report("NOT_RESPONSIBLE", 90))]);
        let uses = "It uses GET /users at main.js:1, which api changes.";
        let expected = [
            format!("High app: {uses} No specialist covered it."),
            format!("High web: {uses} Its specialist was not asked about that."),
        ];
        assert_eq!(risks(&plan), expected);
    }

    #[test]
    fn a_contract_off_the_map_falls_back_on_context_files_and_callers() {
        let plan = plan(&[("api", breaks("claim `sub`")), ("web", fixing(json!({})))]);
        let rest = "claim `sub`, which api changes. No specialist covered it.";
        let expected =
            [format!("High jobs: It uses {rest}"), format!("Medium app: It may use {rest}")];
        assert_eq!(risks(&plan), expected);
    }

    #[test]
    fn a_caller_that_may_use_a_compatible_change_is_named_and_is_no_risk() {
        let mut report = breaks("claim `role`");
        report["contracts"][0]["breaking"] = json!(false);
        let plan = plan(&[("api", report)]);
        let named = plan.work.contract_changes[0].consumers.iter().map(|one| &one.repo);
        assert_eq!(named.collect::<Vec<_>>(), ["app", "web"]);
        assert_eq!(risks(&plan), [""; 0]);
    }

    #[test]
    fn disagreements_are_conflicts() {
        let change = json!({"what": "", "why": "", "repo": "web", "files": ["./main.js"], "evidence": proof()});
        let meddling = fixing(json!({"changes": [change]}));
        let same_file = plan(&[("api", meddling.clone()), ("web", fixing(json!({})))]);
        for step in &same_file.work.steps {
            assert_eq!(step.tags[0].text, "web and api both change main.js, in steps 1 and 2");
        }
        let denied = plan(&[("api", meddling), ("web", report("NOT_RESPONSIBLE", 90))]);
        let after = |repo| fixing(json!({"after": [repo]}));
        let cycle = plan(&[("api", after("web")), ("web", after("api"))]);
        for plan in [same_file, denied, cycle] {
            assert_eq!(plan.work.tags, [TagKind::Conflict]);
        }
    }

    #[test]
    fn a_missing_report_marks_only_the_steps_next_to_it() {
        let plan =
            plan(&[("api", Value::Null), ("web", fixing(json!({}))), ("jobs", fixing(json!({})))]);
        let marked: Vec<_> = plan.work.steps.iter().map(|s| (&*s.repo, s.tags.len())).collect();
        assert_eq!(marked, [("web", 1), ("jobs", 0)]);
        assert_eq!(plan.work.tags, [TagKind::Incomplete]);
    }

    #[test]
    fn unsound_paths_never_reach_a_step() {
        let change = json!({"what": "", "why": "", "files": ["main.js", "gone.js", "../web/main.js"],
            "new_files": ["test/new.js", ".git/hooks/pre-push", "."], "evidence": proof()});
        let plan = plan(&[("api", fixing(json!({"changes": [change]})))]);
        let step = &plan.work.steps[0];
        assert_eq!(step.paths().collect::<Vec<_>>(), ["main.js", "test/new.js"]);
        assert_eq!(step.tags.len(), 4);
    }

    #[test]
    fn only_what_the_plan_shows_can_leave_it_unresolved() {
        let (trees, map) = (Trees::of(&["api"]), Map::default());
        let said = |summary| turn("api", json!({"report": fixing(json!({"summary": summary}))}));
        let tags = |first, revised| {
            let rounds = [Round { answers: turns([]), revised: turns([said(revised)]) }];
            let (checker, atlas) = (trees.checker(), Atlas::new(&map, Vec::new()));
            Plan::assemble(&checker, &atlas, Route::default(), &[said(first)], &rounds).work.tags
        };
        assert_eq!(tags("See main.js:9.", "See main.js:1."), []);
        assert_eq!(tags("See main.js:1.", "See main.js:9."), [TagKind::Unresolved]);
    }

    #[test]
    fn a_candidate_cut_by_the_cap_is_named() {
        let cut = vec![Owner { repo: "jobs".into(), likelihood: 12, ..Owner::default() }];
        let plan = plan_for(Route { cut, ..Route::default() }, &[("api", fixing(json!({})))]);
        assert_eq!(
            risks(&plan),
            ["Low jobs: It matches the ticket (12% likely), but the team was full."]
        );
    }
}
