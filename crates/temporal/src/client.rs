//! Temporal and the store, for callers that block.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use kapell_runtime::Error;
use kapell_runtime::replica::{Address, Cluster, Listed};
use temporalio_client::errors::{ClientConnectError, WorkflowInteractionError};
use temporalio_client::{
    Client, ClientOptions, ConnectionOptions, WorkflowExecutionStatus, WorkflowStartOptions,
};
use temporalio_common::envconfig::{LoadClientConfigProfileOptions, load_client_config_profile};
use tokio::runtime::Runtime;
use tokio::sync::OnceCell;

use crate::store::Store;
use crate::workflow::{Begin, RunWorkflow};

const PATIENCE: Duration = Duration::from_secs(5);

/// Started by the first call, so that a command which stays local pays nothing.
pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(2).enable_all().build().expect("threads can be started")
});

/// Looking at runs needs only the store, so Temporal is dialled when it is first wanted.
#[derive(Clone)]
pub struct Connection {
    address: Address,
    pub(crate) store: Store,
    options: ConnectionOptions,
    client: Arc<OnceCell<Client>>,
}

/// Workflows and workers of one version meet, since each piece of work names a node of a compiled program.
pub(crate) fn queue() -> String {
    format!("kapell-{}", env!("CARGO_PKG_VERSION"))
}

/// What only this worker polls.
pub(crate) fn queue_of(worker: &str) -> String {
    format!("{}@{worker}", queue())
}

fn workflow_id(run: &str) -> String {
    format!("kapell-{run}")
}

/// It works from any thread, also from one of another runtime.
fn wait<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> T {
    futures::executor::block_on(RUNTIME.spawn(task)).expect("the task does not panic")
}

impl Connection {
    /// `vars` holds Temporal's own variables for TLS and the API key, and those of AWS.
    pub fn new(address: Address, vars: &BTreeMap<String, String>) -> Result<Self, Error> {
        let mut own: HashMap<String, String> = vars.clone().into_iter().collect();
        own.insert("TEMPORAL_ADDRESS".to_owned(), address.temporal.clone());
        let from_variables = LoadClientConfigProfileOptions::builder().disable_file(true).build();
        let options = load_client_config_profile(from_variables, Some(&own))
            .and_then(ConnectionOptions::try_from)
            .map_err(|error| {
                Error::Input(format!(
                    "{error}; check --temporal, which takes HOST:PORT, and the TEMPORAL_* variables"
                ))
            })?;
        let store = Store::open(&address.store, vars)?;
        Ok(Self { address, store, options, client: Arc::default() })
    }

    pub(crate) async fn client(&self) -> Result<Client, Error> {
        let connect = || async {
            let connection = temporalio_client::Connection::connect(self.options.clone());
            let connection = self.in_time(connection).await?.map_err(|error| match error {
                ClientConnectError::SystemInfoCallError(status) => self.failure(status.message()),
                error => self.failure(root_cause(&error)),
            })?;
            let options = ClientOptions::new(self.address.namespace.clone())
                .data_converter(crate::codec::converter(self.store.clone()));
            Client::new(connection, options.build()).map_err(|error| self.failure(error))
        };
        self.client.get_or_try_init(connect).await.cloned()
    }

    /// The run's latest history, for [`crate::replay`].
    pub fn history(&self, run: &str) -> Result<Vec<u8>, Error> {
        RUNTIME.block_on(async {
            let workflow =
                self.client().await?.get_workflow_handle::<RunWorkflow>(workflow_id(run));
            workflow.fetch_history(<_>::default()).to_json().await.map_err(|it| self.failure(it))
        })
    }

    async fn describe(&self, run: &str) -> Result<bool, Error> {
        let workflow = self.client().await?.get_workflow_handle::<RunWorkflow>(workflow_id(run));
        match self.in_time(workflow.describe(<_>::default())).await? {
            Ok(found) => Ok(found.status() == WorkflowExecutionStatus::Running),
            // A namespace that does not exist gives the same code.
            Err(WorkflowInteractionError::NotFound(it))
                if !it.message().starts_with("Namespace") =>
            {
                Ok(false)
            }
            Err(WorkflowInteractionError::NotFound(it) | WorkflowInteractionError::Rpc(it)) => {
                Err(self.failure(it.message()))
            }
            Err(error) => Err(self.failure(error)),
        }
    }

    async fn in_time<T>(&self, call: impl Future<Output = T>) -> Result<T, Error> {
        tokio::time::timeout(PATIENCE, call).await.map_err(|_| self.failure("it does not answer"))
    }

    pub(crate) fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::Unreachable(format!(
            "cannot use Temporal at {}: {}; check --temporal and the TEMPORAL_* variables, and that the server is up",
            self.address.temporal,
            cause.to_string().trim_end_matches('.')
        ))
    }

    fn on_store<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        key: &str,
        call: impl FnOnce(Store, String) -> F,
    ) -> T {
        wait(call(self.store.clone(), key.to_owned()))
    }
}

pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

impl Cluster for Connection {
    fn address(&self) -> &Address {
        &self.address
    }

    fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Error> {
        self.on_store(key, async |store, key| store.get(&key).await)
    }

    fn put(&self, key: &str, bytes: Vec<u8>) -> Result<(), Error> {
        self.on_store(key, async move |store, key| store.put(&key, bytes).await)
    }

    fn create(&self, key: &str, bytes: Vec<u8>) -> Result<bool, Error> {
        self.on_store(key, async move |store, key| store.create(&key, bytes).await)
    }

    fn delete(&self, key: &str) -> Result<(), Error> {
        self.on_store(key, async |store, key| store.delete(&key).await)
    }

    fn list(&self, folder: &str, most: usize) -> Result<Vec<Listed>, Error> {
        self.on_store(folder, async move |store, folder| store.list(&folder, most).await)
    }

    fn reach(&self) -> Result<(), Error> {
        let this = self.clone();
        wait(async move { tokio::try_join!(this.describe("none"), this.store.probe()).map(drop) })
    }

    fn wake(&self, run: &str, worker: Option<&str>) -> Result<(), Error> {
        let begin = Begin { run: run.to_owned(), worker: worker.map(str::to_owned), carried: None };
        let (this, options) = (self.clone(), WorkflowStartOptions::new(queue(), workflow_id(run)));
        wait(async move {
            let client = this.client().await?;
            let (run, wake) = (RunWorkflow::run, RunWorkflow::wake);
            let started = client.signal_with_start_workflow(run, begin, wake, (), options.build());
            this.in_time(started).await?.map(drop).map_err(|error| this.failure(root_cause(&error)))
        })
    }

    fn is_awake(&self, run: &str) -> Result<bool, Error> {
        let (this, run) = (self.clone(), run.to_owned());
        wait(async move { this.describe(&run).await })
    }
}
