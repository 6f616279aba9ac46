//! The workflow: it finds the run a worker, and runs the core for it until the run ends or waits.
//!
//! One activity, a *turn*, hands the core's orders to that worker and comes back with the events
//! that followed. Steps do not live inside turns, so the history can start afresh while they run.

use std::sync::Arc;
use std::time::Duration;

use kapell_engine::Program;
use kapell_engine::core::{Afar, Event, Orders};
use kapell_runtime::Footing;
use kapell_runtime::catalog::Bundle;
use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, ApplicationFailure, SyncWorkflowContext,
    WorkflowContext, WorkflowResult,
};

use crate::activities::Activities;

/// A worker is given up after two failures in a row, each of which takes one of these at most.
const SILENCE: Duration = Duration::from_secs(6);
const UNANSWERED: Duration = Duration::from_secs(10);
/// A turn lasts until a step ends, and steps have their own limits.
const FOR_EVER: Duration = Duration::from_secs(365 * 24 * 3600);
/// A worker that takes over replays them all, so this is well short of Temporal's own limit.
const MOST_EVENTS: u32 = 1000;

/// Checks a stored workflow again, which reads no file.
pub type Compile = Arc<dyn Fn(&Bundle) -> Result<Arc<Program>, String> + Send + Sync>;

#[derive(Serialize, Deserialize)]
pub struct Begin {
    pub run: String,
    /// The one to ask first, because it has the run's worktrees.
    pub worker: Option<String>,
    /// From the history before this one.
    pub carried: Option<Carried>,
}

#[derive(Serialize, Deserialize)]
pub struct Carried {
    taken: Taken,
    /// All since it was taken. The core is rebuilt from them.
    events: Vec<Event>,
    next: Option<(u64, Orders)>,
    is_woken: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Taken {
    pub worker: String,
    /// Tells this hold from an earlier one by the same worker.
    pub hold: u64,
    pub footing: Footing,
}

#[derive(Serialize, Deserialize)]
pub struct Turn {
    pub run: String,
    pub hold: u64,
    /// From 1. A turn that is tried again has the same.
    pub number: u64,
    pub orders: Orders,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Report {
    Events(Vec<Event>),
    /// The run has ended or waits, and the store says so.
    Rested,
    /// The worker does not hold the run any more.
    Gone,
}

#[workflow]
pub struct RunWorkflow {
    compile: Compile,
    /// The run, and the worker that holds it.
    held: Option<(String, String)>,
    /// Something was put in the store that the latest claim may not have seen.
    is_woken: bool,
}

impl RunWorkflow {
    pub fn with(compile: Compile) -> Self {
        Self { compile, held: None, is_woken: false }
    }
}

#[workflow_methods(factory_only)]
impl RunWorkflow {
    #[run(name = "kapell")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, begin: Begin) -> WorkflowResult<()> {
        let Begin { run, mut worker, mut carried } = begin;
        loop {
            if carried.is_none() {
                ctx.state_mut(|this| (this.held, this.is_woken) = (None, false));
                let taken = claim(ctx, &run, worker.take()).await?;
                let fresh =
                    |taken| Carried { taken, events: Vec::new(), next: None, is_woken: false };
                carried = taken.map(fresh);
            }
            let is_rested = match carried.take() {
                Some(carried) => {
                    let holder = carried.taken.worker.clone();
                    let is_rested = steer(ctx, &run, carried).await?;
                    worker = is_rested.then_some(holder);
                    is_rested
                }
                None => true,
            };
            if is_rested && !ctx.state(|this| this.is_woken) {
                return Ok(());
            }
        }
    }

    /// Sent after the store was given a message or a resume.
    #[signal]
    pub fn wake(&mut self, ctx: &mut SyncWorkflowContext<Self>) {
        self.is_woken = true;
        if let Some((run, worker)) = &self.held {
            // Nothing waits for it: the worker also looks by itself, only less often.
            drop(ctx.execute_activity(Activities::look, run.clone(), once_on(worker)));
        }
    }
}

/// `None` if the run wants no worker.
async fn claim(
    ctx: &WorkflowContext<RunWorkflow>,
    run: &str,
    worker: Option<String>,
) -> WorkflowResult<Option<Taken>> {
    if let Some(worker) = worker {
        let asked = ctx.execute_activity(Activities::claim, run.to_owned(), once_on(&worker));
        if let Some(taken) = unless_failed(asked.await)? {
            return Ok(taken);
        }
    }
    let retry = RetryPolicy::builder().maximum_interval(UNANSWERED).build();
    let anyone = ActivityOptions::with_start_to_close_timeout(FOR_EVER)
        .heartbeat_timeout(SILENCE)
        .retry_policy(retry)
        .do_not_eagerly_execute(true);
    Ok(ctx.execute_activity(Activities::claim, run.to_owned(), anyone.build()).await?)
}

/// Runs the core for one hold. True if the run came to rest, and false if it needs another worker.
async fn steer(
    ctx: &WorkflowContext<RunWorkflow>,
    run: &str,
    Carried { taken, mut events, next, is_woken }: Carried,
) -> WorkflowResult<bool> {
    ctx.state_mut(|this| {
        this.held = Some((run.to_owned(), taken.worker.clone()));
        this.is_woken |= is_woken;
    });
    let Footing { workflow, jobs, records } = &taken.footing;
    let program = ctx.state(|this| (this.compile)(workflow)).map_err(ApplicationFailure::new)?;
    let (mut core, first) = Afar::restore(program, *jobs, records.iter().cloned().collect())
        .map_err(ApplicationFailure::new)?;
    core.apply(&events).map_err(ApplicationFailure::new)?;
    let (mut number, mut orders) = next.unwrap_or((1, first));
    let mut has_failed = false;
    loop {
        if ctx.history_length() > MOST_EVENTS {
            let is_woken = ctx.state(|this| this.is_woken);
            let carried = Some(Carried { taken, events, next: Some((number, orders)), is_woken });
            let begin = Begin { run: run.to_owned(), worker: None, carried };
            match ctx.continue_as_new(begin, <_>::default())? {}
        }
        let turn = Turn { run: run.to_owned(), hold: taken.hold, number, orders: orders.clone() };
        let report = ctx.execute_activity(Activities::turn, turn, once_on(&taken.worker)).await;
        match unless_failed(report)? {
            Some(Report::Events(new)) => {
                orders = core.apply(&new).map_err(ApplicationFailure::new)?;
                events.extend(new);
                (number, has_failed) = (number + 1, false);
            }
            Some(Report::Rested) => return Ok(true),
            // After an outage of the server, the first failure says nothing about the worker.
            None if !has_failed => has_failed = true,
            Some(Report::Gone) | None => return Ok(false),
        }
    }
}

fn once_on(worker: &str) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(FOR_EVER)
        .task_queue(crate::client::queue_of(worker))
        .schedule_to_start_timeout(UNANSWERED)
        .heartbeat_timeout(SILENCE)
        .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
        .do_not_eagerly_execute(true)
        .build()
}

fn unless_failed<T>(ended: Result<T, ActivityExecutionError>) -> WorkflowResult<Option<T>> {
    match ended {
        Err(ActivityExecutionError::Failed(_)) => Ok(None),
        ended => Ok(Some(ended?)),
    }
}
