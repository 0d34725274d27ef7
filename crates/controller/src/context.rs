//! What the parts of a leading controller share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use nodecast_core::{
    CloudProvider, Cluster, Finding, Group, Instance, Inventory, Memory, Plan, Planner, ProviderError,
    ProviderErrorKind,
};
use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::api::Api;
use crate::config::{Config, Limits};
use crate::events::Recorder;
use crate::group_locks::GroupLocks;
use crate::health::Health;
use crate::metrics::{Fault, Metrics};
use crate::refresh::Schedule;
use crate::soft_taint::SoftTaints;
use crate::status::{Pause, StatusWriter};
use crate::tenure::Tenure;
use crate::watch::WatchStatus;

/// Tells the time of day. Waits are on tokio's clock, which a test can pause.
pub(crate) type Clock = Arc<dyn Fn() -> SystemTime + Send + Sync>;

/// What lasts as long as the process.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) api: Api,
    pub(crate) cloud: Arc<dyn CloudProvider>,
    pub(crate) planner: Planner,
    pub(crate) config: Config,
    pub(crate) limits: Limits,
    pub(crate) clock: Clock,
    pub(crate) metrics: Metrics,
    pub(crate) health: Arc<Health>,
}

/// One term as leader. A new term starts from what is stored, as a new process does.
pub(crate) struct Context {
    setup: Setup,
    pub(crate) tenure: Tenure,
    pub(crate) state: Mutex<State>,
    /// Rung whenever a watch or the inventory moves on.
    pub(crate) progress: Notify,
    /// Asks for a plan before the scan interval is over.
    pub(crate) wake: Notify,
    pub(crate) schedule: Schedule,
    pub(crate) gate: GroupLocks,
    pub(crate) events: Recorder,
    pub(crate) board: StatusWriter,
    pub(crate) soft_taints: SoftTaints,
}

/// The inputs of a plan, and how far they can be trusted. It is never locked across a wait.
pub(crate) struct State {
    pub(crate) planner: Planner,
    pub(crate) cluster: Cluster,
    pub(crate) feeds: WatchStatus,
    pub(crate) inventory: Inventory,
    /// When the read of `inventory` began. `None` before the first.
    pub(crate) read_began: Option<Instant>,
    pub(crate) memory: Memory,
    pub(crate) pause: Pause,
    /// The controller's own findings, by what they are about.
    pub(crate) findings: BTreeMap<&'static str, Finding>,
    /// Nodes that a task is removing or restoring.
    pub(crate) busy_nodes: BTreeSet<String>,
    /// Nodes whose instances are known to be ending, and since when.
    pub(crate) ended_nodes: BTreeMap<String, Instant>,
    /// Nodes that had the deletion taint when this term began, and have not been seen to yet.
    pub(crate) leftover_nodes: BTreeSet<String>,
    /// Whether a task is ending instances that never joined.
    pub(crate) ending_unregistered: bool,
}

impl std::ops::Deref for Context {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        &self.setup
    }
}

impl Context {
    pub(crate) fn new(mut setup: Setup, tenure: Tenure) -> Self {
        setup.api = tenure.fence(setup.api);
        let state = State {
            planner: setup.planner.clone(),
            cluster: Cluster::new(),
            feeds: WatchStatus::default(),
            inventory: Inventory::default(),
            read_began: None,
            memory: Memory::default(),
            pause: Pause::Unread,
            findings: BTreeMap::new(),
            busy_nodes: BTreeSet::new(),
            ended_nodes: BTreeMap::new(),
            leftover_nodes: BTreeSet::new(),
            ending_unregistered: false,
        };
        Self {
            tenure,
            state: Mutex::new(state),
            progress: Notify::new(),
            wake: Notify::new(),
            schedule: Schedule::default(),
            gate: GroupLocks::default(),
            events: Recorder::new(&setup.config),
            board: StatusWriter::default(),
            soft_taints: SoftTaints::default(),
            setup,
        }
    }

    pub(crate) fn now(&self) -> SystemTime {
        (self.clock)()
    }

    /// Waits until the watches or the inventory make `holds` true. False if `limit` passes first.
    pub(crate) async fn until(&self, limit: Duration, holds: impl Fn(&State) -> bool) -> bool {
        let wait = async {
            loop {
                let progress = self.progress.notified();
                if holds(&self.state.lock()) {
                    return;
                }
                progress.await;
            }
        };
        tokio::time::timeout(limit, wait).await.is_ok()
    }

    /// Makes a call to the cloud, and gives up on it after `limit`.
    pub(crate) async fn call_cloud<T>(
        &self,
        limit: Duration,
        call: impl Future<Output = Result<T, ProviderError>>,
    ) -> Result<T, ProviderError> {
        let late =
            |_| ProviderError::new(ProviderErrorKind::Uncertain, format!("no answer from the cloud in {limit:?}"));
        let outcome = tokio::time::timeout(limit, call).await.map_err(late).flatten();
        outcome.inspect_err(|_| self.metrics.fault(Fault::Cloud))
    }
}

impl State {
    /// Plans, and keeps the plan's memory.
    pub(crate) fn plan(&mut self, now: SystemTime) -> Plan {
        // Our findings go in with the provider's, so that they are sorted and waived alike.
        let listed = self.inventory.findings.len();
        self.inventory.findings.extend(self.findings.values().cloned());
        let plan = self.planner.plan(&self.cluster, &self.inventory, &self.memory, now);
        self.inventory.findings.truncate(listed);
        self.memory = plan.memory().clone();
        plan
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.pause != Pause::Off
    }

    pub(crate) fn group(&self, name: &str) -> Option<&Group> {
        self.inventory.groups.iter().find(|group| group.name == name)
    }

    /// The managed instance with this provider id, and its group.
    pub(crate) fn instance(&self, provider_id: &str) -> Option<(&Group, &Instance)> {
        let mut all = self.inventory.groups.iter().flat_map(|group| group.instances.iter().map(move |it| (group, it)));
        all.find(|(_, instance)| instance.is_named_by(provider_id))
    }
}

/// Runs work that may take seconds, and lets the runtime move its other tasks, such as the Lease's, to another thread.
pub(crate) fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// The time `wait` after `start`. A wait of centuries, which would overflow, is cut to ten years.
pub(crate) fn after(start: Instant, wait: Duration) -> Instant {
    start + wait.min(Duration::from_secs(10 * 365 * 86_400))
}

pub(crate) fn timestamp(time: SystemTime) -> jiff::Timestamp {
    time.try_into().unwrap_or_default()
}
