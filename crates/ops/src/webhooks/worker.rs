//! From a queued delivery to its comment. The run is a detached process, which outlives the server.

use std::time::Duration;

use jiff::Timestamp;

use super::service::Plan;
use super::{Delivery, Stage, Webhooks};
use crate::http::Trouble;
use crate::runs::{self, Conclusion, Cursor, Follower, Resume, Resumed, RunStatus, Start};
use crate::{Error, triage};

/// With the waits below, about a day.
const MOST_TRIES: u32 = 30;
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

enum Setback {
    Passing(Trouble),
    /// Another try would end the same way, or would pay for a second run.
    Lasting(String),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Passing(Trouble::new(error))
    }
}

impl Webhooks {
    pub(super) fn work_forever(&self, tell: fn(&Delivery)) {
        loop {
            let (mut delivery, text) = self.queue.claim();
            delivery.tries += 1;
            (delivery.stage, delivery.error) = match self.attempt(&mut delivery, text) {
                Ok(()) => (Stage::Done, None),
                Err(Setback::Passing(Trouble { reason, wait })) if delivery.tries < MOST_TRIES => {
                    let backoff =
                        Duration::from_secs(4_u64.pow(delivery.tries - 1)).min(LONGEST_WAIT);
                    delivery.not_before =
                        Timestamp::now() + backoff.max(wait) + Duration::from_secs(1);
                    (Stage::Queued, Some(reason))
                }
                Err(Setback::Passing(Trouble { reason, .. }) | Setback::Lasting(reason)) => {
                    (Stage::Failed, Some(reason))
                }
            };
            tell(&delivery);
            // On a full disk it stays in hand, so that its work is not done over.
            while self.queue.release(&delivery).is_err() {
                std::thread::sleep(Duration::from_secs(5));
            }
        }
    }

    fn attempt(&self, delivery: &mut Delivery, text: String) -> Result<(), Setback> {
        let service = self.services.get(&*delivery.service).ok_or_else(|| {
            Setback::Lasting(format!("[{}] is no longer set up", delivery.service))
        })?;
        let run = self.set_going(delivery, text)?;
        let conclusion = self.wait_for(&run)?;
        if let Some(markdown) = &plan(&conclusion) {
            let plan =
                Plan { ticket: &delivery.ticket, run: &run, markdown, result: &conclusion.result };
            return service.post(&plan).map_err(Setback::Passing);
        }
        let until = runs::reset_time(&conclusion);
        // An error can name paths and accounts, so it is for the operator and not for the ticket.
        let Conclusion { status, error, pauses, .. } = conclusion;
        let why = error.or(pauses.first().map(|pause| pause.reason.clone()));
        let reason =
            format!("the run is {status}{}", why.map(|why| format!(": {why}")).unwrap_or_default());
        if status.is_over() {
            return Err(Setback::Lasting(reason));
        }
        let wait = until.and_then(|until| Timestamp::now().duration_until(until).try_into().ok());
        Err(Setback::Passing(Trouble { reason, wait: wait.unwrap_or_default() }))
    }

    /// Starts the delivery's run, or takes up the one that it has.
    fn set_going(&self, delivery: &mut Delivery, text: String) -> Result<String, Error> {
        let env = &self.env;
        let undriven = match &delivery.run {
            None => {
                let start = triage::triage(env, text, self.agents)?;
                Some(
                    runs::prepare(env, Start { options: self.options.clone(), ..start })?
                        .begin()?,
                )
            }
            Some(id) => match runs::conclusion(env, Some(id))?.status {
                RunStatus::Waiting | RunStatus::Interrupted => {
                    match runs::resume(env, Some(id), Resume::default())? {
                        Resumed::Run(run) => Some(*run),
                        Resumed::Done(_) => None,
                    }
                }
                _ => None,
            },
        };
        let id = undriven.as_ref().map(|run| run.folder.id.clone()).or(delivery.run.take());
        // On record before it can spend anything, so that no crash leads to a second run.
        (delivery.stage, delivery.run) = (Stage::Running, id.clone());
        self.queue.save(delivery)?;
        undriven.map_or(Ok(id.unwrap_or_default()), |run| runs::detach(env, run))
    }

    fn wait_for(&self, run: &str) -> Result<Conclusion, Error> {
        let (mut follower, mut seen) = (Follower::open(&self.env, run)?, Cursor::default());
        loop {
            let news = follower.news(seen)?;
            match news.run {
                Some(shown) if shown.conclusion.status != RunStatus::Running => {
                    return Ok(shown.conclusion);
                }
                _ => seen = news.cursor,
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

/// What a run has to say to the ticket. One that stopped says why, in its workflow's words.
pub fn plan(run: &Conclusion) -> Option<String> {
    let report = run.report.as_deref().unwrap_or_default().trim();
    match (run.status, &run.error) {
        (RunStatus::Done, _) => Some(report.to_owned()),
        (RunStatus::Stopped, Some(why)) => Some(format!("{why}\n\n{report}").trim().to_owned()),
        _ => None,
    }
}
