//! What the workflow asks of a worker.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use temporalio_client::ActivityIdentifier;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::{Semaphore, oneshot};

use crate::Site;
use crate::link::Link;
use crate::workflow::{Report, Taken, Turn};

const BEAT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Activities {
    site: Arc<Site>,
    /// By run.
    links: Arc<Mutex<BTreeMap<String, Arc<Link>>>>,
    slots: Arc<Semaphore>,
}

impl Activities {
    pub fn new(site: Arc<Site>) -> Self {
        Self { links: Arc::default(), slots: Arc::new(Semaphore::new(site.slots)), site }
    }

    pub fn interrupt_all(&self) {
        self.slots.close();
        self.links().values().for_each(|link| link.interrupt());
    }

    fn links(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Link>>> {
        self.links.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends this worker's earlier hold of the run, if it has one, and makes way for a new one.
    async fn link_anew(&self, run: &str) -> Arc<Link> {
        let link = Arc::new(Link::new(jiff::Timestamp::now().as_nanosecond() as u64));
        loop {
            let held = self.links().entry(run.to_owned()).or_insert_with(|| link.clone()).clone();
            if Arc::ptr_eq(&held, &link) {
                return link;
            }
            held.interrupt();
            let _ = held.report.subscribe().wait_for(has_ended).await;
        }
    }
}

fn has_ended(report: &Option<Report>) -> bool {
    matches!(report, Some(Report::Rested | Report::Gone))
}

/// Frees the run and answers its turn, however the hold ends.
struct Release {
    activities: Activities,
    run: String,
    link: Arc<Link>,
    report: Report,
}

impl Drop for Release {
    fn drop(&mut self) {
        self.activities.links().remove(&self.run);
        self.link.report.send_replace(Some(self.report.clone()));
    }
}

#[activities]
impl Activities {
    /// Takes the run, and answers as soon as it has. It returns only when the hold ends, so that
    /// its slot stays taken and Temporal gives the next run to a worker that has room.
    #[activity]
    pub async fn claim(
        self: Arc<Self>,
        ctx: ActivityContext,
        run: String,
    ) -> Result<Option<Taken>, ActivityError> {
        let link = beating(&ctx, self.link_anew(&run)).await?;
        let activities = Self::clone(&self);
        let mut release = Release { activities, run, link: link.clone(), report: Report::Gone };
        let slot = beating(&ctx, self.slots.clone().acquire_owned()).await??;
        let (ready, footing) = oneshot::channel();
        let site = self.site.clone();
        let holding = tokio::task::spawn_blocking(move || {
            let ready = |footing| _ = ready.send(footing);
            let held = crate::hold::hold(&site, &release.run, &release.link, ready);
            match &held {
                Ok(report) => release.report = report.clone(),
                Err(error) => (site.say)(&format!("run {}: {error}", release.run)),
            }
            drop((slot, release));
            held
        });
        let footing = beating(&ctx, footing).await.inspect_err(|_| link.interrupt())?;
        let Ok(footing) = footing else {
            return match holding.await?? {
                Report::Rested => Ok(None),
                _ => Err(std::io::Error::other("another worker took it meanwhile").into()),
            };
        };
        let taken = Taken { worker: self.site.name.clone(), hold: link.hold, footing };
        let this = ActivityIdentifier::from_task_token(ctx.info().task_token.clone().into());
        let answer = ctx.client().get_async_activity_handle(this);
        if answer.complete(Some(Some(taken)), <_>::default()).await.is_err() {
            link.interrupt();
        }
        let _ = holding.await;
        Err(ActivityError::WillCompleteAsync)
    }

    #[activity]
    pub async fn turn(
        self: Arc<Self>,
        ctx: ActivityContext,
        turn: Turn,
    ) -> Result<Report, ActivityError> {
        let link = self.links().get(&turn.run).filter(|link| link.hold == turn.hold).cloned();
        let Some(link) = link else { return Ok(Report::Gone) };
        link.order(turn.number, turn.orders);
        let mut reports = link.report.subscribe();
        let reported = async {
            loop {
                link.note_heard();
                let report = reports.wait_for(Option::is_some);
                if let Ok(Ok(report)) = tokio::time::timeout(BEAT, report).await {
                    return report.clone().unwrap_or(Report::Gone);
                }
            }
        };
        beating(&ctx, reported).await
    }

    #[activity]
    pub async fn look(
        self: Arc<Self>,
        _ctx: ActivityContext,
        run: String,
    ) -> Result<(), ActivityError> {
        self.links().get(&run).inspect(|link| link.announce_mail());
        Ok(())
    }
}

/// Shows Temporal that this worker lives, until the work is done or Temporal has given it up.
async fn beating<T>(
    ctx: &ActivityContext,
    work: impl Future<Output = T>,
) -> Result<T, ActivityError> {
    let mut work = std::pin::pin!(work);
    while !ctx.is_cancelled() {
        match tokio::time::timeout(BEAT, &mut work).await {
            Ok(done) => return Ok(done),
            Err(_) => ctx.record_heartbeat(()).await?,
        }
    }
    Err(ActivityError::Cancelled { details: None })
}
