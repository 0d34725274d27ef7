//! A digest of all that decides a launch, template tags aside.
//!
//! Stored memory is tied to it. Changing what goes in, or how, demotes every remembered node in every cluster.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::launch::{Choice, Launch};
use crate::account::{Account, Call};
use crate::records::{GroupRecord, NodeGroup};

/// Empty if some of the settings could not be read.
pub(super) fn of(group: &GroupRecord, launches: &[Launch<'_>], account: &Account) -> String {
    let node_group = account.node_groups.get(&group.name);
    let awaits_node_group =
        group.node_group().is_some() && node_group.is_none() && account.failing.contains(&Call::NodeGroups);
    if awaits_node_group || !launches.iter().all(|launch| launch.is_read) {
        return String::new();
    }
    // Sets, as the order of overrides and zones does not change what a node may be.
    let launches: BTreeSet<String> = launches.iter().map(|launch| of_launch(group, launch).to_string()).collect();
    let zones: BTreeSet<&String> = group.availability_zones.iter().collect();
    let digest = Sha256::digest(json!([launches, zones, node_group.map(of_node_group)]).to_string());
    digest.iter().take(12).map(|byte| format!("{byte:02x}")).collect()
}

fn of_launch(group: &GroupRecord, launch: &Launch<'_>) -> Value {
    let source = match launch.version {
        Some(version) => {
            json!([version.launch_template_id.as_ref().or(version.launch_template_name.as_ref()), version.number()])
        }
        None => json!([group.launch_configuration_name]),
    };
    let types = match &launch.choice {
        Choice::Named(names) => json!(names),
        Choice::Attributes(requirements, _) => json!(requirements.canonical()),
    };
    // AWS never changes a version, but people edit files.
    let content = launch.data.map(|data| {
        let disks = data.block_device_mappings.iter();
        let disks: Vec<_> =
            disks.map(|disk| (&disk.device_name, disk.ebs.as_ref().map(|ebs| ebs.volume_size))).collect();
        json!([data.user_data, disks])
    });
    json!([source, types, launch.image_id, content])
}

fn of_node_group(node_group: &NodeGroup) -> Value {
    let labels: Vec<_> = node_group.labels.iter().collect();
    let taints: BTreeSet<_> = node_group.taints.iter().map(|taint| (&taint.key, &taint.value, &taint.effect)).collect();
    json!([labels, taints, node_group.capacity_type, node_group.ami_type, node_group.disk_size])
}
