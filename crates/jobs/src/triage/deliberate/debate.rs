//! The cross-examination. Like triage's mail, it is replayed from the turns so far.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::statement::{Challenge, Defence, Hypothesis, Reply, Statement};
use crate::triage::citations::{Checker, Evidence, proven};
use crate::triage::desk::{Delivery, Desk, Turn, Turns};

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Round {
    pub challenges: Turns<Statement>,
    pub defences: Turns<Statement>,
}

/// From the best to the worst.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    // Every challenge to it was met with evidence.
    Upheld,
    // One was not.
    Contested,
    // None of its own citations is true.
    Unsupported,
    Conceded,
    // Its author offered another.
    Replaced,
}

/// A hypothesis, checked.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Thesis {
    pub id: usize,
    pub repo: String,
    /// The round in which it was raised; 0 for the opening.
    pub round: usize,
    pub cause: String,
    /// Only those that the incident really mentions.
    pub symptoms: Vec<String>,
    pub evidence: Vec<Evidence>,
    pub standing: Standing,
    /// Hypotheses that its author takes to be the same cause.
    pub same_as: Vec<usize>,
}

impl Thesis {
    pub fn is_alive(&self) -> bool {
        self.standing <= Standing::Contested
    }
}

/// A challenge and what became of it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Bout {
    pub id: usize,
    pub round: usize,
    pub from: String,
    pub to: String,
    pub hypothesis: usize,
    pub contract: String,
    pub objection: String,
    pub evidence: Vec<Evidence>,
    /// A challenge with no true citation is logged, and not delivered.
    pub delivered: bool,
    pub reply: Option<Reply>,
    pub detail: String,
    pub reply_evidence: Vec<Evidence>,
}

/// A hypothesis to examine, with the reader's own challenges to it in the last round.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Notice {
    pub hypothesis: Thesis,
    pub earlier: Vec<Bout>,
}

pub struct Debate<'a> {
    checker: &'a Checker<'a>,
    incident: String,
    pub round: usize,
    pub desks: Vec<Desk>,
    pub theses: Vec<Thesis>,
    pub bouts: Vec<Bout>,
}

impl<'a> Debate<'a> {
    pub fn replay(
        checker: &'a Checker,
        incident: &str,
        openings: &[Turn<Statement>],
        rounds: &[Round],
    ) -> Self {
        let (desks, theses, bouts) = Default::default();
        let mut debate =
            Self { checker, incident: words(incident), round: 0, desks, theses, bouts };
        debate.take(openings, false);
        for round in rounds.iter().filter(|round| !round.challenges.items.is_empty()) {
            debate.challenge(&round.challenges.items);
            debate.take(&round.defences.items, false);
        }
        debate
    }

    /// What each specialist has not yet examined: new hypotheses, and replies to its challenges.
    /// When there is nothing, the debate is over.
    pub fn board(&self) -> Delivery<Notice> {
        Delivery::to(&self.desks, |reader| {
            let others =
                self.theses.iter().filter(|other| other.is_alive() && other.repo != reader);
            let notices = others.filter_map(|thesis| {
                let answered = self.bouts.iter().filter(|bout| {
                    (bout.round, bout.hypothesis, &*bout.from) == (self.round, thesis.id, reader)
                        && bout.reply.is_some()
                });
                let earlier: Vec<Bout> = answered.cloned().collect();
                (thesis.round == self.round || !earlier.is_empty())
                    .then(|| Notice { hypothesis: thesis.clone(), earlier })
            });
            notices.collect()
        })
    }

    /// Begins a round with these challenges, and gives them to those who must reply.
    pub fn challenge(&mut self, turns: &[Turn<Statement>]) -> Delivery<Bout> {
        self.round += 1;
        self.take(turns, true);
        Delivery::to(&self.desks, |repo| {
            let due = self.bouts.iter().filter(|bout| bout.round == self.round && bout.delivered);
            due.filter(|bout| bout.to == repo).cloned().collect()
        })
    }

    fn take(&mut self, turns: &[Turn<Statement>], is_examination: bool) {
        let mut raised = Vec::new();
        for turn in turns {
            let said = self.checker.tagged(&turn.key, &turn.said);
            let conceded = said.defences.into_iter().flatten().map(|d| self.defend(&turn.key, d));
            let conceded = conceded.filter(|reply| *reply == Some(Reply::Conceded)).count() > 0;
            // A remedy falls with its hypothesis, unless the report is given anew.
            let desk = self.desks.iter_mut().find(|desk| conceded && desk.repo == turn.key);
            if let Some(report) = desk.and_then(|desk| desk.report.as_mut()) {
                report.withdraw_changes();
            }
            Desk::record(&mut self.desks, turn, said.report);
            if is_examination {
                said.challenges.into_iter().flatten().for_each(|c| self.dispute(&turn.key, c));
                self.agree(&turn.key, &said.same_cause.unwrap_or_default());
            }
            raised.extend(said.hypothesis.map(|hypothesis| (&turn.key, hypothesis)));
        }
        // Last, so that this turn's challenges meet the hypotheses that they were written against.
        raised.into_iter().for_each(|(repo, hypothesis)| self.raise(repo, hypothesis));
        for thesis in self.theses.iter_mut().filter(|thesis| thesis.is_alive()) {
            let mut faced = self.bouts.iter().filter(|b| b.hypothesis == thesis.id && b.delivered);
            let met = faced.all(|bout| proven(&bout.reply_evidence));
            thesis.standing = if met { Standing::Upheld } else { Standing::Contested };
        }
    }

    fn alive(&self, repo: &str) -> Option<usize> {
        self.theses.iter().position(|thesis| thesis.repo == repo && thesis.is_alive())
    }

    fn raise(&mut self, repo: &str, Hypothesis { cause, symptoms, evidence }: Hypothesis) {
        if let Some(old) = self.alive(repo) {
            if self.theses[old].cause == cause {
                return;
            }
            self.theses[old].standing = Standing::Replaced;
        }
        // Symptoms break ties, so none may be invented or counted twice.
        let mut unexplained = self.incident.clone();
        let symptoms = symptoms.into_iter().filter(|symptom| {
            let rest = unexplained.replace(&words(symptom), " | ");
            !words(symptom).trim().is_empty()
                && std::mem::replace(&mut unexplained, rest) != unexplained
        });
        let evidence = self.checker.evidence(repo, &evidence);
        self.theses.push(Thesis {
            id: self.theses.len() + 1,
            repo: repo.to_owned(),
            round: self.round,
            cause,
            symptoms: symptoms.collect(),
            standing: if proven(&evidence) { Standing::Upheld } else { Standing::Unsupported },
            evidence,
            same_as: Vec::new(),
        });
    }

    fn agree(&mut self, repo: &str, others: &[String]) {
        let Some(own) = self.alive(repo) else { return };
        let same: Vec<usize> = others.iter().filter_map(|other| self.alive(other)).collect();
        self.theses[own].same_as.extend(same.into_iter().map(|index| index + 1));
    }

    fn dispute(&mut self, from: &str, Challenge { to, contract, objection, evidence }: Challenge) {
        let Some(target) = self.alive(&to).filter(|_| to != from) else { return };
        let evidence = self.checker.evidence(from, &evidence);
        self.bouts.push(Bout {
            id: self.bouts.len() + 1,
            round: self.round,
            from: from.to_owned(),
            to,
            hypothesis: target + 1,
            contract,
            objection,
            delivered: proven(&evidence),
            evidence,
            reply: None,
            detail: String::new(),
            reply_evidence: Vec::new(),
        });
    }

    fn defend(&mut self, repo: &str, defence: Defence) -> Option<Reply> {
        let is_due = |bout: &&mut Bout| bout.id == defence.id && bout.to == repo && bout.delivered;
        let bout = self.bouts.iter_mut().find(is_due)?;
        (bout.reply, bout.detail) = (Some(defence.reply), defence.detail);
        bout.reply_evidence = self.checker.evidence(repo, &defence.evidence);
        if defence.reply == Reply::Conceded {
            self.theses[bout.hypothesis - 1].standing = Standing::Conceded;
        }
        bout.reply
    }
}

/// Lower-case words with a space on each side, so that only whole words match.
fn words(text: &str) -> String {
    let words =
        text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    format!(" {} ", words.collect::<Vec<_>>().join(" ").to_lowercase())
}
