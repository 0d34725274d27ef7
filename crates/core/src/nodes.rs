//! A registered node, and where it is in its life.

use std::sync::LazyLock;

use crate::change::FixWording;
use crate::cluster::Cluster;
use crate::cluster::intern::Sym;
use crate::cluster::model::{CsiNode, Node};
use crate::cluster::pods::NodeUsage;
use crate::inventory::Instance;
use crate::memory::launches::Read;
use crate::options::Options;
use crate::time::Time;
use crate::well_known::{self, TO_BE_DELETED, is_accelerator};

static KEYS: LazyLock<[Sym; 6]> = LazyLock::new(|| {
    use well_known::{ACCELERATOR, BETA_INSTANCE_TYPE, BETA_ZONE, INSTANCE_TYPE, OS, ZONE};
    [ZONE, BETA_ZONE, INSTANCE_TYPE, BETA_INSTANCE_TYPE, OS, ACCELERATOR].map(Sym::of)
});

/// The circumstances of one planning run.
#[derive(Clone, Copy)]
pub(crate) struct PlanInput<'c> {
    pub(crate) cluster: &'c Cluster,
    pub(crate) options: &'c Options,
    pub(crate) wording: FixWording,
    pub(crate) now: Time,
    pub(crate) read: Read,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Settled,
    /// Ready and young. Its group's forecast decides whether it is settled or upcoming.
    Arriving,
    Upcoming,
    Unready,
    /// On standby, or in a warm pool.
    Parked,
}

impl Phase {
    fn of(is_usable: bool, started: Option<Time>, options: &Options, now: Time) -> Self {
        let is_under = |age| started.is_some_and(|started| now < started + age);
        match is_usable {
            true if is_under(options.max_node_provision_time) => Self::Arriving,
            true => Self::Settled,
            false if is_under(options.startup_time()) => Self::Upcoming,
            false => Self::Unready,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deletion {
    /// Still counted in its group's desired size.
    Draining,
    Ending,
}

pub(crate) struct NodeState<'c> {
    pub(crate) name: &'c Sym,
    pub(crate) node: &'c Node,
    pub(crate) csi: Option<&'c CsiNode>,
    pub(crate) load: Option<&'c NodeUsage>,
    pub(crate) zone: &'c str,
    pub(crate) instance_type: &'c str,
    pub(crate) os: &'c str,
    pub(crate) gpu_type: Option<&'c str>,
    /// The position of its group, and its instance.
    pub(crate) managed: Option<(usize, &'c Instance)>,
    pub(crate) phase: Phase,
    pub(crate) deletion: Option<Deletion>,
    /// When it was created, or when its instance last came back.
    pub(crate) started: Option<Time>,
    /// Whether its taint and cordon are left over from before its instance came back, and are about to be lifted.
    pub(crate) has_stale_marks: bool,
    /// Ready, with no start-up taint and with its accelerators.
    pub(crate) is_usable: bool,
    pub(crate) lacks_gpu: bool,
}

impl<'c> NodeState<'c> {
    pub(crate) fn new(cluster: &'c Cluster, (name, node): (&'c Sym, &'c Node), options: &Options, now: Time) -> Self {
        let [zone, beta_zone, instance_type, beta_type, os, accelerator] = &*KEYS;
        let label = |key| node.attributes.labels.get(key).map(Sym::as_str);
        let gpu_type = label(accelerator);
        let lacks_gpu = gpu_type.is_some() && node.allocatable.extended().iter().all(|(name, _)| !is_accelerator(name));
        let starting = node.attributes.taints.iter().any(|taint| options.is_startup_taint(&taint.key));
        let is_usable = node.ready && !starting && !lacks_gpu;
        Self {
            name,
            node,
            csi: cluster.csi_nodes.named(name),
            load: cluster.pods.load(name),
            zone: label(zone).or_else(|| label(beta_zone)).unwrap_or_default(),
            instance_type: label(instance_type).or_else(|| label(beta_type)).unwrap_or_default(),
            os: label(os).unwrap_or_default(),
            gpu_type,
            managed: None,
            phase: Phase::of(is_usable, node.created, options, now),
            started: node.created,
            has_stale_marks: false,
            is_usable,
            deletion: (node.deleting || node.attributes.taint(TO_BE_DELETED).is_some()).then_some(Deletion::Draining),
            lacks_gpu: lacks_gpu && node.ready && !starting,
        }
    }

    /// Counts its age from this time on.
    pub(crate) fn start_again(&mut self, at: Time, input: &PlanInput<'_>) {
        self.started = self.started.max(Some(at));
        self.phase = Phase::of(self.is_usable, self.started, input.options, input.now);
    }

    /// When it got the taint of a node that is being removed.
    pub(crate) fn marked_at(&self) -> Option<Time> {
        Time::from_unix_seconds(self.node.attributes.taint(TO_BE_DELETED)?.value.parse().ok()?)
    }

    pub(crate) fn group(&self) -> Option<usize> {
        self.managed.map(|(group, _)| group)
    }

    pub(crate) fn is_outdated(&self) -> bool {
        self.managed.is_some_and(|(_, instance)| instance.outdated)
    }

    pub(crate) fn is_upcoming(&self) -> bool {
        self.phase == Phase::Upcoming && self.deletion.is_none()
    }

    /// Whether it counts towards its group's size.
    pub(crate) fn is_counted(&self) -> bool {
        self.phase != Phase::Parked && self.deletion != Some(Deletion::Ending)
    }

    pub(crate) fn has_workloads(&self) -> bool {
        self.load.is_some_and(|load| load.workloads > 0)
    }

    /// Its accelerators, of whichever sort it has most.
    pub(crate) fn gpus(&self) -> Option<(&'c Sym, i64)> {
        let all = self.node.allocatable.extended().iter().filter(|(name, _)| is_accelerator(name));
        all.map(|(name, amount)| (name, *amount)).max_by_key(|(_, amount)| *amount)
    }

    /// Whether a label's value is this node's name or instance id, or a name's first part.
    pub(crate) fn is_own(&self, value: &str) -> bool {
        let id = self.node.provider_id.rsplit('/').next().unwrap_or_default();
        !value.is_empty()
            && (value == id
                || value == self.name.as_str()
                || self.name.split_once('.').is_some_and(|(host, _)| host == value))
    }

    /// Later is newer.
    pub(crate) fn birth(&self) -> (Option<Time>, &'c str) {
        (self.node.created, self.name.as_str())
    }
}
