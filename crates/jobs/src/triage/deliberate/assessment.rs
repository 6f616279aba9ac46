//! Which hypothesis wins, and how far to trust it.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::debate::{Bout, Debate, Standing, Thesis};
use crate::triage::atlas::Atlas;
use crate::triage::citations::{Checker, proven};
use crate::triage::confidence::Level;
use crate::triage::desk::report_of;
use crate::triage::plan::VERSION;
use crate::triage::report::Severity;
use crate::triage::tags::TagKind;
use crate::triage::team::Route;
use crate::triage::work::Work;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Assessment {
    pub version: u32,
    pub run: String,
    pub generated: String,
    pub route: Route,
    pub rounds: usize,
    /// None when no hypothesis stands, or the tie-break cannot choose.
    pub root_cause: Option<Thesis>,
    pub confidence: Level,
    pub basis: Vec<String>,
    /// What set the root cause above another that also stands.
    pub tie_break: Option<TieBreak>,
    /// Other accounts that still stand.
    pub alternatives: Vec<Thesis>,
    pub hypotheses: Vec<Thesis>,
    pub challenges: Vec<Bout>,
    #[serde(flatten)]
    pub work: Work,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TieBreak {
    NewestCommit,
    MostSymptoms,
    Undecided,
}

/// Compared field by field; less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    standing: Standing,
    newest_commit: Reverse<Option<i64>>,
    symptoms: Reverse<usize>,
}

impl Rank {
    fn tie_break(self, rival: Self) -> Option<TieBreak> {
        (self.standing == rival.standing).then_some(if self.newest_commit != rival.newest_commit {
            TieBreak::NewestCommit
        } else if self.symptoms != rival.symptoms {
            TieBreak::MostSymptoms
        } else {
            TieBreak::Undecided
        })
    }
}

impl Assessment {
    /// `last_change` gives the time of the newest commit to one file of a repository.
    pub fn new(
        checker: &Checker,
        atlas: &Atlas,
        route: Route,
        Debate { round, mut desks, theses, bouts, .. }: Debate,
        last_change: impl Fn(&str, &str) -> Option<i64>,
    ) -> Self {
        let rank = |thesis: &Thesis| {
            let cited = thesis.evidence.iter().filter(|at| at.problem.is_none());
            let newest = cited.filter_map(|at| last_change(&at.repo, &at.path)).max();
            let (newest_commit, symptoms) = (Reverse(newest), Reverse(thesis.symptoms.len()));
            Rank { standing: thesis.standing, newest_commit, symptoms }
        };
        let alive = theses.iter().filter(|thesis| thesis.is_alive());
        let mut ranked: Vec<(Rank, &Thesis)> = alive.map(|thesis| (rank(thesis), thesis)).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        let (camp, rivals) = split(ranked);
        let tie_break = camp.first().zip(rivals.first()).and_then(|(a, b)| a.0.tie_break(b.0));
        let winner = camp.first().map(|(_, thesis)| *thesis);
        let winner = winner.filter(|_| tie_break != Some(TieBreak::Undecided));
        let open = if winner.is_some() { rivals } else { [camp.clone(), rivals].concat() };
        let alternatives: Vec<Thesis> = open.into_iter().map(|(_, other)| other.clone()).collect();

        let (mut confidence, mut basis) = (Level::Low, Vec::new());
        if let Some(winner) = winner {
            let own = report_of(&desks, &winner.repo).map_or(0, |report| report.confidence);
            confidence = Level::of(own);
            basis.push(format!("{} is {own}% sure", winner.repo));
            basis.extend(
                camp[1..].iter().map(|(_, other)| format!("{} found the same cause", other.repo)),
            );
            basis.push(
                match bouts.iter().filter(|b| b.hypothesis == winner.id && b.delivered).count() {
                    _ if winner.standing == Standing::Contested => "a challenge to it was not met",
                    0 => "nobody challenged it",
                    _ => "it met every challenge",
                }
                .to_owned(),
            );
            if winner.standing == Standing::Contested || tie_break.is_some() {
                confidence = confidence.min(Level::Medium);
            }
        }
        for desk in desks.iter().filter(|desk| desk.report.is_none()) {
            confidence = confidence.lowered();
            basis.push(format!("{} gave no report, which costs a level", desk.repo));
        }

        // The plan is for the root cause. With none, it shows every remedy, each one tagged.
        let is_rival = |repo: &str| alternatives.iter().any(|other| other.repo == repo);
        for desk in desks.iter_mut().filter(|desk| winner.is_some() && is_rival(&desk.repo)) {
            desk.report.iter_mut().for_each(|report| report.withdraw_changes());
        }
        let mut work = Work::assemble(checker, atlas, &desks, &[]);
        for step in work.steps.iter_mut().filter(|_| winner.is_none()) {
            step.tags
                .push(TagKind::Unresolved.tag("no root cause is settled, so this may not help"));
        }
        for Bout { from, to, objection, .. } in bouts.iter().filter(|bout| is_open(bout, &theses)) {
            let text = format!("It gave no evidence against {from}'s challenge: {objection}");
            work.risks.push(TagKind::Unresolved.risk(Severity::Medium, to, text));
        }
        for other in alternatives.iter().filter(|_| winner.is_none()) {
            let text = format!("Human decision required on hypothesis {}.", other.id);
            work.risks.push(TagKind::Unresolved.risk(Severity::High, &other.repo, text));
        }
        work.finish(&(&theses, &bouts));
        work.specialists.sort_by_key(|one| (one.verdict.is_none(), one.verdict));
        Self {
            version: VERSION,
            run: checker.context.run_id().to_owned(),
            generated: checker.context.started().strftime("%FT%TZ").to_string(),
            route,
            rounds: round,
            root_cause: winner.cloned(),
            confidence,
            basis,
            tie_break,
            alternatives,
            hypotheses: theses,
            challenges: bouts,
            work,
        }
    }
}

type Ranked<'a> = Vec<(Rank, &'a Thesis)>;

/// Parts the best hypothesis, with all that are the same cause as it, from its rivals.
fn split(mut rivals: Ranked) -> (Ranked, Ranked) {
    let mut camp = Ranked::new();
    let agree = |a: &Thesis, b: &Thesis| a.same_as.contains(&b.id) || b.same_as.contains(&a.id);
    while let Some(index) = rivals.iter().position(|(_, thesis)| {
        camp.is_empty() || camp.iter().any(|(_, member)| agree(member, thesis))
    }) {
        camp.push(rivals.remove(index));
    }
    (camp, rivals)
}

fn is_open(bout: &Bout, theses: &[Thesis]) -> bool {
    bout.delivered && !proven(&bout.reply_evidence) && theses[bout.hypothesis - 1].is_alive()
}

#[cfg(test)]
mod tests {
    use kapell_index::contracts::Map;
    use serde_json::{Value, json};

    use super::super::debate::Round;
    use super::super::statement::Statement;
    use super::*;
    use crate::triage::desk::Turn;
    use crate::triage::testing::{Trees, failed, fixing, proof, turn, turns};

    const INCIDENT: &str = "Checkout is slow, and some users get a 500.";

    fn opens(repo: &str, symptoms: &[&str]) -> Turn<Statement> {
        let hypothesis = json!({"cause": repo, "symptoms": symptoms, "evidence": proof()});
        turn(repo, json!({"report": fixing(json!({})), "hypothesis": hypothesis}))
    }

    /// `b` challenges `a`, which gives `defences`.
    fn bout(evidence: Value, defences: Value) -> Round {
        let challenge = json!({"to": "a", "contract": "", "objection": "", "evidence": evidence});
        Round {
            challenges: turns([turn("b", json!({"challenges": [challenge]}))]),
            defences: turns([turn("a", json!({"defences": defences}))]),
        }
    }

    fn reply(reply: &str) -> Value {
        json!([{"id": 1, "reply": reply, "detail": "", "evidence": proof()}])
    }

    fn assess(openings: &[Turn<Statement>], rounds: &[Round], newest: &str) -> Assessment {
        let (trees, map) = (Trees::of(&["a", "b", "c", "d"]), Map::default());
        let checker = trees.checker();
        let debate = Debate::replay(&checker, INCIDENT, openings, rounds);
        let last_change = |repo: &str, _: &str| Some(i64::from(repo == newest));
        Assessment::new(&checker, &Atlas::new(&map, vec![]), Route::default(), debate, last_change)
    }

    fn outcome(assessment: &Assessment) -> (Option<&str>, Option<TieBreak>, Level, usize) {
        let winner = assessment.root_cause.as_ref().map(|thesis| &*thesis.repo);
        (winner, assessment.tie_break, assessment.confidence, assessment.work.steps.len())
    }

    #[test]
    fn ties_go_to_the_newest_commit_then_the_most_symptoms_then_a_person() {
        let both = [opens("a", &["slow"]), opens("b", &["Checkout is slow", "get a 500"])];
        let newest = (Some("a"), Some(TieBreak::NewestCommit), Level::Medium, 1);
        assert_eq!(outcome(&assess(&both, &[], "a")), newest);
        let most = (Some("b"), Some(TieBreak::MostSymptoms), Level::Medium, 1);
        assert_eq!(outcome(&assess(&both, &[], "")), most);

        let padded = [opens("a", &["slow"]), opens("b", &["slow", "is slow", "data loss", ""])];
        let tied = assess(&padded, &[], "");
        assert_eq!(outcome(&tied), (None, Some(TieBreak::Undecided), Level::Low, 2));
        assert_eq!((tied.alternatives.len(), &*tied.work.tags), (2, &[TagKind::Unresolved][..]));
    }

    #[test]
    fn cross_examination_comes_before_any_tie_break() {
        let both = [opens("a", &[]), opens("b", &[])];
        let after = |round| assess(&both, &[round], "a");
        for lost in [bout(proof(), reply("conceded")), bout(proof(), json!([]))] {
            assert_eq!(outcome(&after(lost)), (Some("b"), None, Level::High, 1));
        }
        for kept in [bout(proof(), reply("refuted")), bout(json!([]), json!([]))] {
            assert_eq!(outcome(&after(kept)).0, Some("a"));
        }
    }

    #[test]
    fn two_accounts_of_one_cause_are_not_rivals() {
        let agreement = turn("b", json!({"challenges": [], "same_cause": ["a"]}));
        let rounds = [Round { challenges: turns([agreement]), defences: turns([]) }];
        let assessment = assess(&[opens("a", &[]), opens("b", &[])], &rounds, "");
        assert_eq!(outcome(&assessment), (Some("a"), None, Level::High, 2));
    }

    #[test]
    fn each_missing_report_costs_a_level() {
        let all = [opens("a", &[]), failed("b"), failed("c")];
        let levels = [1, 2, 3].map(|count| assess(&all[..count], &[], "").confidence);
        assert_eq!(levels, [Level::High, Level::Medium, Level::Low]);
    }

    #[test]
    fn a_later_round_wakes_only_the_challenger() {
        let trees = Trees::of(&["a", "b", "c"]);
        let checker = trees.checker();
        let readers = |rounds: &[Round]| {
            let openings = [opens("a", &[]), opens("b", &[]), opens("c", &[])];
            let inboxes = Debate::replay(&checker, INCIDENT, &openings, rounds).board().inboxes;
            inboxes.into_iter().map(|inbox| inbox.repo).collect::<String>()
        };
        assert_eq!(readers(&[]), "abc");
        assert_eq!(readers(&[bout(proof(), reply("refuted"))]), "b");
        assert_eq!(readers(&[bout(proof(), reply("conceded"))]), "");
    }
}
