//! Taints that come and go, and so say nothing of the next node.

use crate::conventions::Conventions;
use crate::options::Options;
use crate::well_known::{DELETION_CANDIDATE, TO_BE_DELETED};

const STARTUP_KEYS: [&str; 3] = [
    "karpenter.sh/unregistered",
    "node.cluster.x-k8s.io/uninitialized",
    "node.cloudprovider.kubernetes.io/uninitialized",
];
const STARTUP_PREFIXES: [&str; 3] = [
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "readiness.k8s.io/",
];
/// `node.kubernetes.io/not-ready`, `node.cilium.io/agent-not-ready`, `cni.istio.io/not-ready` and the like.
const STARTUP_SUFFIXES: [&str; 2] = ["/not-ready", "-not-ready"];

const STATUS_KEYS: [&str; 12] = [
    TO_BE_DELETED,
    DELETION_CANDIDATE,
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/shutdown",
    "karpenter.sh/disrupted",
    "weave.works/kured-node-reboot",
];
const STATUS_PREFIX: &str = "status-taint.cluster-autoscaler.kubernetes.io/";

impl Options {
    pub(crate) fn is_startup_taint(&self, key: &str) -> bool {
        let mut prefixes = STARTUP_PREFIXES.into_iter().chain(self.startup_taint_prefixes.iter().map(String::as_str));
        let is_common = STARTUP_KEYS.contains(&key) || STARTUP_SUFFIXES.iter().any(|suffix| key.ends_with(suffix));
        (is_common && !self.is_status_taint(key))
            || self.startup_taints.iter().any(|named| named == key)
            || prefixes.any(|prefix| key.starts_with(prefix))
    }

    fn is_status_taint(&self, key: &str) -> bool {
        STATUS_KEYS.contains(&key)
            || key.starts_with(STATUS_PREFIX)
            || self.status_taints.iter().any(|named| named == key)
    }

    pub(crate) fn is_passing_taint(&self, key: &str, conventions: &Conventions) -> bool {
        self.is_startup_taint(key)
            || self.is_status_taint(key)
            || conventions.status_taints.iter().any(|named| named == key)
            || conventions.status_taint_prefixes.iter().any(|prefix| key.starts_with(prefix))
    }
}
