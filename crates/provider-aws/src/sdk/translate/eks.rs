//! Managed node groups.

use aws_sdk_eks::types as sdk;

use super::{count, text, word};
use crate::records::{EksTaint, NodeGroup};

pub(in crate::sdk) fn node_group(node_group: &sdk::Nodegroup) -> NodeGroup {
    let taint = |it: &sdk::Taint| EksTaint { key: text(it.key()), value: text(it.value()), effect: text(it.effect()) };
    NodeGroup {
        nodegroup_name: text(node_group.nodegroup_name()),
        nodegroup_arn: word(node_group.nodegroup_arn()),
        cluster_name: text(node_group.cluster_name()),
        version: text(node_group.version()),
        status: text(node_group.status()),
        capacity_type: word(node_group.capacity_type()),
        ami_type: text(node_group.ami_type()),
        instance_types: node_group.instance_types().to_vec(),
        disk_size: count(node_group.disk_size()),
        labels: node_group.labels().cloned().into_iter().flatten().collect(),
        taints: node_group.taints().iter().map(taint).collect(),
        tags: node_group.tags().cloned().into_iter().flatten().collect(),
        ..NodeGroup::default()
    }
}
