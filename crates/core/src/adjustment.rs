//! Amounts of a node that depend on how the cluster is set up, which a provider cannot see.

use serde::{Deserialize, Serialize};

use crate::node_spec::Amounts;

/// Amounts that replace a [`Machine`](crate::Machine)'s own in a cluster that has some setting.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Adjustment {
    /// The setting.
    pub when: ClusterSetting,
    /// Entries of [`Machine::capacity`](crate::Machine::capacity).
    #[serde(default, skip_serializing_if = "Amounts::is_empty")]
    pub capacity: Amounts,
    /// Entries of [`Machine::reserved`](crate::Machine::reserved).
    #[serde(default, skip_serializing_if = "Amounts::is_empty")]
    pub reserved: Amounts,
}

impl Adjustment {
    /// One that changes nothing yet.
    pub fn new(when: ClusterSetting) -> Self {
        Self { when, capacity: Amounts::new(), reserved: Amounts::new() }
    }

    /// Sets a resource's capacity.
    #[must_use]
    pub fn resource(mut self, name: impl Into<String>, amount: i64) -> Self {
        self.capacity.insert(name.into(), amount);
        self
    }
}

/// Something that a cluster may have in `kube-system`, each by its name there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ClusterSetting {
    /// This DaemonSet exists.
    DaemonSet(String),
    /// The input has DaemonSets, and this is not one of them.
    NoDaemonSet(String),
    /// A container of this DaemonSet has this environment variable set to `true`.
    DaemonSetVariable(String, String),
    /// This ConfigMap has this key set to `true`.
    ConfigMapKey(String, String),
}
