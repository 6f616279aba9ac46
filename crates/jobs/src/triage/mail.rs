//! Questions and answers between specialists.
//!
//! Nothing is kept between calls. Each one replays the turns so far, so a resumed run agrees.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::citations::{Checker, Evidence, proven};
use super::desk::{Delivery, Desk, Turn, Turns, report_of};
use super::report::{Message, Question, Report, YesNo};

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Round {
    pub answers: Turns<Message>,
    pub revised: Turns<Message>,
}

/// A question and what became of it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Exchange {
    pub id: usize,
    /// The round in which it was delivered, if it was.
    pub round: Option<usize>,
    pub from: String,
    pub to: String,
    pub contract: String,
    pub question: String,
    pub answer: Option<YesNo>,
    pub detail: String,
    pub evidence: Vec<Evidence>,
    /// Why it is not settled, if it is not.
    pub open: Option<String>,
}

pub struct Mail<'a> {
    checker: &'a Checker<'a>,
    round: usize,
    /// Each specialist's questions as of its latest turn.
    outboxes: BTreeMap<String, Vec<Question>>,
    pub desks: Vec<Desk>,
    pub exchanges: Vec<Exchange>,
}

impl<'a> Mail<'a> {
    pub fn replay(checker: &'a Checker, reports: &[Turn<Message>], rounds: &[Round]) -> Self {
        let (outboxes, desks, exchanges) = Default::default();
        let mut mail = Self { checker, round: 0, outboxes, desks, exchanges };
        mail.take(reports);
        for round in rounds {
            mail.deliver();
            mail.take(&round.answers.items);
            mail.take(&round.revised.items);
        }
        mail
    }

    /// Begins a round. All that a specialist is asked reaches it as one message.
    pub fn deliver(&mut self) -> Delivery<Exchange> {
        self.round += 1;
        self.post(Some(self.round));
        self.this_round(|exchange, repo| exchange.to == repo)
    }

    /// This round's answers, for those who asked.
    pub fn replies(&self) -> Delivery<Exchange> {
        self.this_round(|exchange, repo| exchange.from == repo && exchange.answer.is_some())
    }

    /// Records the questions that came too late, and drops the open ones of those who have left.
    pub fn close(&mut self) {
        self.post(None);
        let desks = &self.desks;
        self.exchanges
            .retain(|exchange| exchange.open.is_none() || !has_left(desks, &exchange.from));
    }

    pub fn take(&mut self, turns: &[Turn<Message>]) {
        for turn in turns {
            let Message { report, questions, answers } = self.checker.tagged(&turn.key, &turn.said);
            Desk::record(&mut self.desks, turn, report);
            if turn.error.is_none() {
                self.outboxes.insert(turn.key.clone(), questions.unwrap_or_default());
            }
            for answer in answers.into_iter().flatten() {
                let asked = self.exchanges.iter_mut().find(|exchange| exchange.id == answer.id);
                let Some(exchange) = asked.filter(|exchange| exchange.to == turn.key) else {
                    continue;
                };
                exchange.evidence = self.checker.evidence(&turn.key, &answer.evidence);
                exchange.open = match answer.answer {
                    YesNo::Unknown => Some(format!("{} could not tell", turn.key)),
                    _ if !proven(&exchange.evidence) => Some("evidence required".to_owned()),
                    _ => None,
                };
                (exchange.answer, exchange.detail) = (Some(answer.answer), answer.detail);
            }
        }
    }

    fn post(&mut self, round: Option<usize>) {
        for (from, questions) in std::mem::take(&mut self.outboxes) {
            for Question { to, contract, question } in questions {
                let is_repeat =
                    |old: &Exchange| (&old.from, &old.to, &old.question) == (&from, &to, &question);
                if to == from
                    || has_left(&self.desks, &from)
                    || self.exchanges.iter().any(is_repeat)
                {
                    continue;
                }
                let (round, open) = match (report_of(&self.desks, &to), round) {
                    (None, _) => (None, format!("no specialist reported for {to}")),
                    (_, None) => (None, "asked after the last round".to_owned()),
                    (_, round) => (round, format!("awaiting {to}")),
                };
                self.exchanges.push(Exchange {
                    id: self.exchanges.len() + 1,
                    round,
                    from: from.clone(),
                    to,
                    contract,
                    question,
                    answer: None,
                    detail: String::new(),
                    evidence: Vec::new(),
                    open: Some(open),
                });
            }
        }
    }

    fn this_round(&self, is_for: impl Fn(&Exchange, &str) -> bool) -> Delivery<Exchange> {
        Delivery::to(&self.desks, |repo| {
            let current = self.exchanges.iter().filter(|sent| sent.round == Some(self.round));
            current.filter(|exchange| is_for(exchange, repo)).cloned().collect()
        })
    }
}

fn has_left(desks: &[Desk], repo: &str) -> bool {
    report_of(desks, repo).is_some_and(Report::is_dismissal)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::testing::{Trees, failed, report, turn, turns};
    use super::*;

    fn asks(repo: &str, verdict: &str, questions: &[(&str, &str)]) -> Turn<Message> {
        let ask = |(to, text): &(&str, &str)| json!({"to": to, "contract": "c", "question": text});
        let questions: Vec<Value> = questions.iter().map(ask).collect();
        turn(repo, json!({"report": report(verdict, 90), "questions": questions}))
    }

    fn answers(repo: &str, id: usize, quote: &str) -> Turn<Message> {
        let evidence = json!([{"path": "main.js", "line": 1, "quote": quote}]);
        turn(
            repo,
            json!({"answers": [{"id": id, "answer": "no", "detail": "", "evidence": evidence}]}),
        )
    }

    fn recipients(delivery: &Delivery<Exchange>) -> Vec<(&str, usize)> {
        delivery.inboxes.iter().map(|inbox| (&*inbox.repo, inbox.mail.len())).collect()
    }

    #[test]
    fn mail_wakes_only_those_who_have_some() {
        let trees = Trees::of(&["a", "b", "c", "d"]);
        let checker = trees.checker();
        let reports = [
            asks("a", "RESPONSIBLE", &[("b", "1?"), ("b", "2?"), ("d", "3?"), ("a", "self?")]),
            asks("b", "NOT_RESPONSIBLE", &[("c", "from one who has left?")]),
            asks("c", "RESPONSIBLE", &[]),
            failed("d"),
        ];
        let mut mail = Mail::replay(&checker, &reports, &[]);
        assert_eq!(recipients(&mail.deliver()), [("b", 2)]);
        mail.take(&[answers("b", 1, "first line"), answers("c", 2, "first line")]);
        assert_eq!(recipients(&mail.replies()), [("a", 1)]);
        assert_eq!(recipients(&mail.deliver()), []);
        mail.close();
        let open: Vec<_> = mail.exchanges.iter().map(|sent| sent.open.as_deref()).collect();
        assert_eq!(open, [None, Some("awaiting b"), Some("no specialist reported for d")]);
    }

    #[test]
    fn what_the_rounds_leave_open_is_recorded() {
        let trees = Trees::of(&["a", "b"]);
        let checker = trees.checker();
        let reports = [asks("a", "RESPONSIBLE", &[("b", "1?")]), asks("b", "RESPONSIBLE", &[])];
        let rounds = [Round {
            answers: turns([answers("b", 1, "invented")]),
            revised: turns([asks("a", "RESPONSIBLE", &[("b", "1?"), ("b", "2?")])]),
        }];
        let mut mail = Mail::replay(&checker, &reports, &rounds);
        mail.close();
        let open: Vec<_> = mail.exchanges.iter().map(|sent| sent.open.as_deref()).collect();
        assert_eq!(open, [Some("evidence required"), Some("asked after the last round")]);
    }
}
