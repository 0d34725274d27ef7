//! A pod on a node that is going, as the API server has just described it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::Deserialize;

use crate::context::timestamp;

const MIRROR: &str = "kubernetes.io/config.mirror";
const DAEMON: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
/// A pod that is still there so long after its grace period is stuck, as on a dead node.
const STUCK_SECONDS: i64 = 30;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Resident {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    resource_version: String,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<Owner>,
    deletion_timestamp: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Owner {
    kind: String,
    controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    termination_grace_period_seconds: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
}

impl Resident {
    pub(super) fn uid(&self) -> &str {
        &self.metadata.uid
    }

    pub(super) fn version(&self) -> &str {
        &self.metadata.resource_version
    }

    pub(super) fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub(super) fn forbids_eviction(&self) -> bool {
        self.annotation(SAFE_TO_EVICT) == Some("false")
    }

    /// Whether it has finished, or is stuck in its deletion.
    pub(super) fn is_over(&self, now: SystemTime) -> bool {
        let grace = self.spec.termination_grace_period_seconds.unwrap_or(30);
        let since = |deleted: Timestamp| timestamp(now).as_second() - deleted.as_second();
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
            || self.metadata.deletion_timestamp.is_some_and(|at| since(at) > grace.saturating_add(STUCK_SECONDS))
    }

    /// Whether it would be lost if its instance ended now.
    pub(super) fn needs_its_node(&self, now: SystemTime) -> bool {
        let daemon = self.metadata.owner_references.iter().any(|owner| owner.controller && owner.kind == "DaemonSet");
        !(daemon || self.annotation(DAEMON) == Some("true") || self.annotation(MIRROR).is_some() || self.is_over(now))
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key).map(String::as_str)
    }
}

impl fmt::Display for Resident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.metadata.namespace, self.metadata.name)
    }
}
