//! What is remembered of one group. These types are the stored format: a change needs a default or a migration.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::node_spec::{Amounts, Field, Taint};
use crate::time::Time;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A struct whose fields are stored only where they differ from their defaults.
macro_rules! sparse {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub(crate) struct $name {
            $($(#[$field_doc])* #[serde(skip_serializing_if = "is_default")] pub(crate) $field: $type,)+
        }
    };
}

sparse! {
    GroupMemory {
        /// When an inventory last had the group.
        listed_at: Option<Time>,
        seen: Vec<Seen>,
        newest: Option<Newest>,
        /// Young nodes that have settled, and stay so when the forecast changes.
        settled: BTreeSet<String>,
        disproofs: Vec<Disproof>,

        order: Option<Order>,
        /// An order that the cloud refused, for which the next plan backs the group off.
        refusal: Option<String>,
        backoff: Option<Rest>,
        /// Since when the group has been waiting for instances.
        short_since: Option<Time>,
        /// Launches that failed or timed out, and no longer count as upcoming.
        unfilled: u32,
        /// The time of the last failed launch that was acted on.
        failure_at: Option<Time>,
        cancelled_at: Option<Time>,
        unregistered: BTreeMap<String, Unregistered>,
        endings: BTreeMap<String, Ending>,

        /// By node, since when.
        unneeded: BTreeMap<String, Time>,
        /// Nodes that are being removed, and whether that takes a drain.
        removals: BTreeMap<String, bool>,
        failed_removals: BTreeMap<String, Time>,
        grown_at: Option<Time>,
        shrunk_at: Option<Time>,
        removal_failed_at: Option<Time>,
    }
}

sparse! {
    /// What the settled nodes of one zone and type have in common.
    Seen {
        zone: String,
        instance_type: String,
        /// The group's, when these nodes were current.
        fingerprint: String,
        outdated: bool,
        /// The newest of them.
        node: String,
        last_live: Option<Time>,
        labels: BTreeMap<String, String>,
        /// Keys that all have, with values that differ; and whether each value is its node's own.
        varying: BTreeMap<String, bool>,
        taints: BTreeSet<Taint>,
        /// Labels and taints that only one node has shown.
        lone: BTreeSet<Field>,
        capacity: Amounts,
        allocatable: Amounts,
        drivers: BTreeMap<String, Option<u32>>,
        /// The requests of static pods, and of daemons that no DaemonSet accounts for.
        residents: Amounts,
    }
}

sparse! {
    /// The newest node that has settled, and what was declared when it was first seen.
    Newest {
        node: String,
        created: Option<Time>,
        /// Whether the group was known before the node was.
        watched: bool,
        declared: Vec<(Field, String)>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Disproof {
    pub(crate) field: Field,
    pub(crate) node: String,
    /// Whether the node lacked the field altogether, and did not just have another value.
    pub(crate) absent: bool,
    /// A digest of the settings and DaemonSets under which it holds.
    pub(crate) context: String,
    pub(crate) strikes: u32,
    pub(crate) until: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) from: u32,
    pub(crate) to: u32,
    /// From before it was first sent.
    pub(crate) at: Time,
    /// When it was last sent or answered.
    pub(crate) touched: Time,
    pub(crate) confirmed: bool,
    /// The last error, unless that only asked for patience.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) error: Option<String>,
    /// The zone that a trial node should land in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) zone: Option<String>,
}

/// A back-off. It is kept after it has ended, so that the next one is longer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rest {
    pub(crate) at: Time,
    pub(crate) until: Time,
    pub(crate) strikes: u32,
    pub(crate) code: String,
    pub(crate) message: String,
}

impl Rest {
    pub(crate) fn holding(&self, now: Time) -> Option<crate::Backoff> {
        (now < self.until).then(|| crate::Backoff {
            until: self.until.into(),
            code: self.code.clone(),
            message: self.message.clone(),
        })
    }
}

/// An instance without a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unregistered {
    pub(crate) since: Time,
    /// Whether its time-out has been acted on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) late: bool,
}

/// A termination that an inventory may not show yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub(crate) at: Time,
    pub(crate) confirmed: bool,
}
