//! A worker's process: it polls the queue that all share, and one of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kapell_runtime::catalog::Folders;
use kapell_runtime::folder::RunFolder;
use kapell_runtime::replica::Cluster;
use kapell_runtime::{Error, Leave, Machine};
use temporalio_client::WorkflowHistory;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use crate::Connection;
use crate::activities::Activities;
use crate::client::{RUNTIME, queue, queue_of, root_cause};
use crate::workflow::{Compile, RunWorkflow};

/// What runs are driven with, given the folder of their workspace.
type Equip = Box<dyn Fn(&Path) -> Result<(Arc<Machine>, Folders), String> + Send + Sync>;

pub struct Site {
    pub cluster: Connection,
    /// No other worker has it, and it stays the same for as long as `home` does.
    pub name: String,
    /// This worker's alone.
    pub home: PathBuf,
    /// How many runs it holds at a time.
    pub slots: usize,
    pub leave: Leave,
    pub vars: BTreeMap<String, String>,
    pub compile: Compile,
    pub equip: Equip,
    /// Is shown each run that has ended here, or waits.
    pub rested: Box<dyn Fn(&RunFolder) + Send + Sync>,
    /// Takes a line for the worker's log.
    pub say: Box<dyn Fn(&str) + Send + Sync>,
    /// Set to stop the worker. Its runs go to others.
    pub stop: Arc<AtomicBool>,
}

impl Site {
    pub(crate) fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::SeqCst)
    }
}

/// Takes runs until it is told to stop.
pub fn serve(site: Site) -> Result<(), Error> {
    site.cluster.reach()?;
    let site = Arc::new(site);
    RUNTIME.block_on(async {
        let failed =
            |error: &(dyn std::error::Error + 'static)| site.cluster.failure(root_cause(error));
        let runtime = Runtime::from_current_tokio(<_>::default()).map_err(|it| failed(&it))?;
        let activities = Activities::new(site.clone());
        let options = |queue: String, slots: usize| {
            let some = || FixedSizeSlotSupplier::new(16);
            let tuner = TunerHolder::builder()
                .workflow_task_slot_supplier(some())
                .activity_task_slot_supplier(FixedSizeSlotSupplier::new(slots))
                .local_activity_task_slot_supplier(some())
                .nexus_task_slot_supplier(some());
            WorkerOptions::new(queue)
                .client_identity_override(site.name.clone())
                .tuner(tuner.build())
                .max_heartbeat_throttle_interval(Duration::from_secs(2))
                // It adds to the time that a takeover needs.
                .sticky_queue_schedule_to_start_timeout(Duration::from_secs(2))
                .register_activities(activities.clone())
        };
        let compile = site.compile.clone();
        let shared = options(queue(), site.slots)
            .register_workflow_with_factory(move || RunWorkflow::with(compile.clone()))
            .map_err(|error| failed(&error))?;
        // Turns must never wait behind claims, which wait for slots.
        let own = options(queue_of(&site.name), 10_000);
        let client = site.cluster.client().await?;
        let start =
            |options| Worker::new(&runtime, client.clone(), options).map_err(|it| failed(&it));
        let (mut shared, mut own) = (start(shared.build())?, start(own.build())?);
        let (end_shared, end_own) = (shared.shutdown_handle(), own.shutdown_handle());
        let stopping = async {
            (site.say)(&format!("worker {} is ready, with {} slots", site.name, site.slots));
            while !site.is_stopping() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            end_shared();
            activities.interrupt_all();
            end_own();
            Ok(())
        };
        let served = tokio::try_join!(shared.run(), own.run(), stopping);
        served.map(drop).map_err(|error| failed(&error))
    })
}

/// Checks that today's workflow would have made a history that Temporal's Rust SDK saved.
pub fn replay(history: &[u8], compile: Compile) -> Result<(), Box<dyn std::error::Error>> {
    let options = WorkflowReplayerOptions::new()
        .register_workflow_with_factory(move || RunWorkflow::with(compile.clone()))?;
    let history = WorkflowHistory::from_json(history)?;
    RUNTIME.block_on(async {
        Ok(WorkflowReplayer::new(options.build())?.replay_workflow(history).await?)
    })
}
