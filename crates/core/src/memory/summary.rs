//! Memory, as an operator reads it.

use std::time::SystemTime;

use serde::Serialize;

use super::Memory;
use super::records::{Disproof, GroupMemory, ObservedNode};
use crate::node_spec::{Field, NodeSpec};
use crate::reason::Backoff;
use crate::time;

/// What is remembered of one group.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GroupSummary {
    /// Its name.
    pub group: String,
    /// Its nodes as they settled, by zone and type.
    pub remembered: Vec<RememberedNode>,
    /// The fields that its nodes have disproved.
    pub disproofs: Vec<Disproved>,
    /// Its back-off, while that holds.
    pub backoff: Option<Backoff>,
    /// The sizes from and to which it was last ordered, until those nodes have joined.
    pub order: Option<(u32, u32)>,
}

/// What a group's nodes of one zone and type had in common.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RememberedNode {
    /// The zone.
    pub zone: String,
    /// The type.
    pub instance_type: String,
    /// When the group last had such a node.
    #[serde(with = "time::required")]
    pub last_seen: SystemTime,
    /// The node.
    pub node: NodeSpec,
}

/// A forecast field that a node did not show.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Disproved {
    /// The field.
    pub field: Field,
    /// The node.
    pub by_node: String,
    /// From when, once that node has gone, the field gets another trial.
    #[serde(with = "time::required")]
    pub until: SystemTime,
}

impl Memory {
    /// The groups of which something is remembered, by name.
    pub fn summary(&self, now: SystemTime) -> Vec<GroupSummary> {
        let remembered = |seen: &ObservedNode| RememberedNode {
            zone: seen.zone.clone(),
            instance_type: seen.instance_type.clone(),
            last_seen: seen.last_live.map_or(now, Into::into),
            node: NodeSpec {
                labels: seen.labels.clone(),
                taints: seen.taints.iter().cloned().collect(),
                capacity: seen.capacity.clone(),
                allocatable: seen.allocatable.clone(),
            },
        };
        let disproved = |disproof: &Disproof| Disproved {
            field: disproof.field.clone(),
            by_node: disproof.node.clone(),
            until: disproof.until.into(),
        };
        let summary = |(name, group): (&String, &GroupMemory)| GroupSummary {
            group: name.clone(),
            remembered: group.seen.iter().map(remembered).collect(),
            disproofs: group.disproofs.iter().map(disproved).collect(),
            backoff: group.launches.backoff(now.into()),
            order: group.launches.order().map(|order| (order.from, order.to)),
        };
        let says_something = |each: &GroupSummary| {
            each.remembered.len() + each.disproofs.len() > 0 || each.backoff.is_some() || each.order.is_some()
        };
        self.groups.iter().map(summary).filter(says_something).collect()
    }
}
