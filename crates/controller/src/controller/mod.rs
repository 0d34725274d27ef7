//! The whole controller: stands by, leads for a term, and winds up.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::future::{FusedFuture, FutureExt};
use futures::stream::{FuturesUnordered, StreamExt};
use nodecast_core::{CloudProvider, Planner};

use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::config::{Config, Limits};
use crate::connection::Connection;
use crate::context::{Clock, Context, Setup};
use crate::error::Error;
use crate::http::{self, HttpState};
use crate::lease::LeaderElector;
use crate::metrics::Metrics;
use crate::tenure::Tenure;
use crate::{drain, events, reconciler, refresh, soft_taint, status, watch};

/// For winding up, and again for releasing the Lease. A pod has 30 seconds in all by default.
const FAREWELL: Duration = Duration::from_secs(8);

/// Scales the groups of one cloud for one cluster.
pub struct Controller {
    pub(crate) setup: Setup,
    /// The name under which the Lease is held.
    pub(crate) identity: String,
    listener: Option<TcpListener>,
}

impl fmt::Debug for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Controller").field("identity", &self.identity).finish_non_exhaustive()
    }
}

impl Controller {
    /// A controller that has not started.
    ///
    /// The planner is made to wait for the scheduler, to use the config's namespace, and to word fixes as `cloud` does.
    pub fn new(connection: Connection, cloud: Arc<dyn CloudProvider>, planner: Planner, config: Config) -> Self {
        Self::with_clock(connection, cloud, planner, config, Arc::new(SystemTime::now))
    }

    pub(crate) fn with_clock(
        connection: Connection,
        cloud: Arc<dyn CloudProvider>,
        planner: Planner,
        config: Config,
        clock: Clock,
    ) -> Self {
        let options = planner
            .options()
            .clone()
            .wait_for_scheduler(true)
            .namespace(config.namespace.clone())
            .scan_interval(config.scan_interval);
        let limits = Limits::of(&options);
        let planner = planner.with_options(options).with_fix_wording(cloud.fix_wording());
        let (api, metrics, health) = (connection.api, Metrics::default(), Arc::default());
        // The suffix tells a restarted container from its predecessor, and two processes on one host apart.
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "nodecast".to_owned());
        let identity = format!("{}_{:08x}", host.trim(), fastrand::u32(..));
        Self { setup: Setup { api, cloud, planner, config, limits, clock, metrics, health }, identity, listener: None }
    }

    /// Uses these metrics, to which a provider may add.
    #[must_use]
    pub fn with_metrics(mut self, metrics: Metrics) -> Self {
        self.setup.metrics = metrics;
        self
    }

    /// Serves `/metrics`, `/health-check` and `/explain` on this listener. Without one, nothing is served.
    #[must_use]
    pub fn serving(mut self, listener: TcpListener) -> Self {
        self.listener = Some(listener);
        self
    }

    /// Runs until `shutdown` ends. Then it undoes its drains, stores its memory and releases the Lease.
    ///
    /// It outlasts any failure of the API server or the cloud. If it loses the Lease, it stops acting at once and
    /// stands by. It fails only at the start, for settings that cannot work. Dropping it is as safe as a kill.
    ///
    /// Give it a multi-threaded runtime. On a single thread, a plan that outlasts the renew deadline costs the Lease.
    pub async fn run(mut self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        let config = &self.setup.config;
        if config.leader_elect
            && !(config.lease_duration > config.renew_deadline && config.renew_deadline > config.retry_period)
        {
            let rule = "the lease duration must be over the renew deadline, and that over the retry period";
            return Err(Error::Invalid(rule.to_owned()));
        }
        let site = Arc::new(HttpState::new(self.setup));
        // A task of its own, so that probes are answered during a plan. It ends when this is dropped.
        let mut server = JoinSet::new();
        if let Some(listener) = self.listener.take() {
            server.spawn(http::serve(listener, site.clone()));
        }
        serve_terms(&site, &self.identity, shutdown).await;
        Ok(())
    }
}

pub(crate) async fn serve_terms(site: &HttpState, identity: &str, shutdown: impl Future<Output = ()>) {
    let setup = &site.setup;
    let mut shutdown = std::pin::pin!(shutdown.fuse());
    let elects = setup.config.leader_elect && !setup.config.dry_run;
    let mut elector = LeaderElector::new(setup, identity);
    while !shutdown.is_terminated() {
        let tenure = Tenure::default();
        // A task of its own, so that a slow plan cannot lose the Lease. It ends when this is dropped.
        let mut renewal = JoinSet::new();
        if elects {
            tokio::select! {
                biased;
                () = &mut shutdown => break,
                since = elector.acquire() => renewal.spawn(elector.clone().hold(since, tenure.clone())),
            };
            tracing::info!("leading as {identity}");
        }
        let context = Arc::new(Context::new(setup.clone(), tenure));
        *site.leader.lock() = Arc::downgrade(&context);
        set_leading(setup, true);
        let lost = async {
            match renewal.join_next().await {
                Some(how) => how.unwrap_or_else(|error| error.to_string()),
                None => std::future::pending().await,
            }
        };
        let term = async {
            tokio::select! {
                biased;
                () = &mut shutdown => {}
                () = lead(&context) => {}
            }
            wind_up(&context).await;
        };
        // The Lease comes first: once it has run out, nothing else is polled again.
        tokio::select! {
            biased;
            how = lost => tracing::warn!("lost the Lease, and standing by: {how}"),
            () = term => break,
        }
        set_leading(setup, false);
    }
    if elects {
        let _ = timeout(FAREWELL, elector.release()).await;
    }
}

fn set_leading(setup: &Setup, leading: bool) {
    setup.health.set_leading(leading);
    setup.metrics.set_leading(leading);
}

/// All of a term's work, in one task, so that nothing of it outlives the term.
async fn lead(context: &Context) {
    let parts = [
        watch::run(context).boxed(),
        refresh::run(context).boxed(),
        reconciler::run(context).boxed(),
        status::run(context).boxed(),
        events::run(context).boxed(),
        soft_taint::run(context).boxed(),
    ];
    FuturesUnordered::from_iter(parts).collect::<()>().await;
}

async fn wind_up(context: &Context) {
    tracing::info!("shutting down");
    let work = async { futures::join!(drain::undo_drains(context), status::write(context), events::flush(context)) };
    if timeout(FAREWELL, work).await.is_err() {
        tracing::warn!("not all was put away in {FAREWELL:?}; the next leader will see to the rest");
    }
}
