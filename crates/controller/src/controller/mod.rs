//! The whole controller: it stands by, leads for a term, and shuts down.
//!
//! Nothing of a term outlives it. A new term starts from what is stored, just as a new process does.

mod term;

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{FusedFuture, pending};
use nodecast_core::{CloudProvider, Planner};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::api::Api;
use crate::clock::Clock;
use crate::config::Config;
use crate::connection::Connection;
use crate::error::Error;
use crate::health::Health;
use crate::http::{self, Explainer, HttpState};
use crate::lease::{LeaderElector, LeaseLost};
use crate::memory_store::MemoryStore;
use crate::metrics::Metrics;
use crate::tenure::Tenure;

/// How long releasing the Lease may take. It follows the end of the term, and a pod has 30 seconds in all by default.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(8);

/// Scales the groups of one cloud for one cluster.
pub struct Controller {
    api: Api,
    provider: Arc<dyn CloudProvider>,
    planner: Planner,
    config: Config,
    clock: Clock,
    /// The name under which the Lease is held.
    identity: String,
    metrics: Metrics,
    health: Arc<Health>,
    explainer: Arc<Explainer>,
    listener: Option<TcpListener>,
    memory_store: Option<Arc<dyn MemoryStore>>,
}

impl fmt::Debug for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Controller").field("identity", &self.identity).finish_non_exhaustive()
    }
}

impl Controller {
    /// A controller that has not started.
    ///
    /// The planner is made to wait for the scheduler, to use the config's namespace and scan interval, and to word
    /// fixes as `cloud` does.
    pub fn new(connection: Connection, cloud: Arc<dyn CloudProvider>, planner: Planner, config: Config) -> Self {
        let options = planner
            .options()
            .clone()
            .wait_for_scheduler(true)
            .namespace(config.namespace.clone())
            .scan_interval(config.scan_interval);
        Self {
            api: connection.into_api(),
            planner: planner.with_options(options).with_fix_wording(cloud.fix_wording()),
            provider: cloud,
            clock: Clock::system(),
            identity: new_identity(),
            metrics: Metrics::default(),
            health: Arc::new(Health::new(&config)),
            explainer: Arc::new(Explainer::new(&config)),
            listener: None,
            memory_store: None,
            config,
        }
    }

    /// Uses these metrics, to which a provider may add.
    #[must_use]
    pub fn with_metrics(mut self, metrics: Metrics) -> Self {
        self.metrics = metrics;
        self
    }

    /// Keeps memory in this store, and not in the status ConfigMap. The status, the pause and requests to forget a group
    /// stay in the ConfigMap.
    ///
    /// The ConfigMap's key `memory` is left as it is. To carry memory over, copy that key into the store first.
    #[must_use]
    pub fn with_memory_store(mut self, store: Arc<dyn MemoryStore>) -> Self {
        self.memory_store = Some(store);
        self
    }

    /// Serves `/metrics`, `/health-check` and `/explain` on this listener. Without one, nothing is served.
    #[must_use]
    pub fn serving(mut self, listener: TcpListener) -> Self {
        self.listener = Some(listener);
        self
    }

    /// Takes the time and its name from a simulation, so that one seed always gives one history.
    #[cfg(test)]
    pub(crate) fn simulated(mut self, clock: Clock, identity: &str) -> Self {
        self.clock = clock;
        self.identity = identity.to_owned();
        self
    }

    pub(crate) fn http_state(&self) -> HttpState {
        HttpState::new(self.metrics.clone(), self.health.clone(), self.explainer.clone(), self.config.dry_run)
    }

    /// Runs until `shutdown` ends. Then it undoes its drains, stores its memory and releases the Lease.
    ///
    /// It outlasts any failure of the API server or the cloud. If it loses the Lease, it stops acting at once and
    /// stands by. It fails only at the start, for settings that cannot work. Dropping it is as safe as a kill.
    ///
    /// Give it a multi-threaded runtime. On a single thread, a plan that outlasts the renew deadline costs the Lease.
    pub async fn run(mut self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        self.config.check()?;
        // The server has a task of its own, so that probes are answered during a plan. It ends when this is dropped.
        let mut server = JoinSet::new();
        if let Some(listener) = self.listener.take() {
            self.metrics.add_process_metrics();
            server.spawn(http::serve(listener, self.http_state()));
        }
        if self.config.elects_a_leader() {
            self.run_with_election(shutdown).await;
        } else {
            self.lead(&Tenure::default(), shutdown).await;
        }
        Ok(())
    }

    async fn run_with_election(&self, shutdown: impl Future<Output = ()>) {
        let mut shutdown = pin!(shutdown.fuse());
        let mut elector = LeaderElector::new(
            self.api.clone(),
            &self.config,
            self.clock.clone(),
            self.metrics.clone(),
            self.identity.clone(),
        );
        // The Lease can also be lost while a term is shutting down.
        while !shutdown.is_terminated() {
            let held_since = tokio::select! {
                biased;
                () = &mut shutdown => break,
                since = elector.acquire() => since,
            };
            tracing::info!("leading as {}", self.identity);
            // Renewal has a task of its own, so that a slow plan cannot lose the Lease. It ends when this is dropped.
            let tenure = Tenure::default();
            let mut renewal = JoinSet::new();
            renewal.spawn(elector.clone().hold(held_since, tenure.clone()));
            // The Lease is polled first, so that once it has run out nothing of the term is polled again.
            tokio::select! {
                biased;
                cause = loss_of_lease(&mut renewal) => tracing::warn!("lost the Lease, and standing by: {cause}"),
                () = self.lead(&tenure, &mut shutdown) => break,
            }
            self.health.stop_leading();
            self.metrics.set_leading(false);
        }
        let _ = timeout(RELEASE_TIMEOUT, elector.release()).await;
    }
}

async fn loss_of_lease(renewal: &mut JoinSet<LeaseLost>) -> String {
    match renewal.join_next().await {
        Some(Ok(lost)) => lost.to_string(),
        Some(Err(panic)) => panic.to_string(),
        None => pending().await,
    }
}

/// The host name, and a suffix that tells a restarted container from its predecessor and two processes on one host apart.
fn new_identity() -> String {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "nodecast".to_owned());
    format!("{}_{:08x}", host.trim(), fastrand::u32(..))
}
